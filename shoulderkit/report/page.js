// A report's 3D views, whose data is that of scenes.py, and its button for copying. The page is whole without them.

const CLEAR = 0.35; // the opacity of what is seen through

function create(parent, tag, attributes = {}, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  Object.entries(attributes).forEach(([name, value]) => child.setAttribute(name, value));
  child.textContent = text;
  return child;
}

// The patient's directions that a unit vector in LPS points to, as camera.py gives them.
function directionLetters(way) {
  const axes = [0, 1, 2].filter((n) => Math.abs(way[n]) > 0.4).sort((a, b) => Math.abs(way[b]) - Math.abs(way[a]));
  return axes.map((n) => (way[n] > 0 ? "LPS" : "RAI")[n]).join("");
}

class Viewer {
  constructor(element) {
    this.$ = (selector) => element.querySelector(selector);
    this.scales = element.querySelectorAll(".scales");
    this.manifest = JSON.parse(this.$("[type='application/json']").textContent);
    this.view = new BoneView(this.$("canvas"));
    this.view.ondraw = () => this.drawLines();
  }

  async start() {
    this.arrays = await decodeTriples(atob(this.$("[type='text/plain']").textContent), this.manifest.arrays);
    const select = this.$("select"), stage = this.$(".stage");
    for (const { group, title } of this.manifest.views) {
      if (select.lastChild?.label !== group) create(select, "optgroup", { label: group });
      create(select.lastChild, "option", {}, title);
    }
    select.onchange = () => this.show(select.selectedIndex);
    this.$(".clear").onchange = () => this.restyle();
    this.$("button").onclick = () => this.view.lookAt(this.scene.look);
    // Until the view is clicked, the wheel scrolls the page.
    let zooms = false;
    stage.onpointerdown = () => (zooms = true);
    stage.onpointerleave = () => (zooms = false);
    stage.addEventListener("wheel", (event) => zooms || event.stopPropagation(), { capture: true, passive: true });
    this.show(0);
  }

  mesh(number) {
    const { first, painted } = this.manifest.meshes[number], [steps, faces, colours] = this.arrays.slice(first);
    const vertices = new Float32Array(steps).map((value) => value / this.manifest.stepsPerMm);
    return { vertices, faces, colours: painted && new Float32Array(colours).map((value) => value / 255) };
  }

  show(number) {
    this.scene = this.manifest.views[number];
    this.scales.forEach((scales, n) => (scales.hidden = n !== number));
    const lacking = this.scene.parts.filter(({ mesh }) => !this.view.meshes[mesh]);
    this.view.show(Object.fromEntries(lacking.map(({ mesh }) => [mesh, this.mesh(mesh)])));
    this.$(".parts").replaceChildren();
    this.boxes = new Map();
    for (const label of new Set(this.scene.parts.map((part) => part.label))) {
      const box = create(create(this.$(".parts"), "label"), "input", { type: "checkbox", checked: "" });
      box.after(` ${label}`);
      box.onchange = () => this.restyle();
      this.boxes.set(label, box);
    }
    this.view.lookAt(this.scene.look);
    this.restyle();
  }

  // Only bones and muscles, which have no opacity of their own, can be seen through.
  restyle() {
    const usual = this.$(".clear").checked ? CLEAR : 1;
    this.view.shown = {};
    for (const { mesh, label, colour, opacity } of this.scene.parts) {
      Object.assign(this.view.meshes[mesh], { colour: colour.map((value) => value / 255), opacity: opacity ?? usual });
      this.view.shown[mesh] = this.boxes.get(label).checked;
    }
    this.view.draw();
  }

  drawLines() {
    const svg = this.$("svg"), { clientWidth: width, clientHeight: height } = this.view.canvas;
    svg.replaceChildren();
    for (const { points, colour, label, dashed } of this.scene.lines) {
      const places = points.map((point) => this.view.project(point)), [x, y] = places.at(-1), paint = `rgb(${colour})`;
      if (places.length === 1) create(svg, "circle", { class: "mark", cx: x, cy: y, r: 4, fill: paint });
      else create(svg, "polyline", { class: dashed ? "mark dashed" : "mark", points: places.join(" "), stroke: paint });
      if (label) create(svg, "text", { x: x + 8, y: y - 8 }, label);
    }
    if (!this.scene.oriented) return;
    for (const [right, up] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      const place = { x: width / 2 + right * (width / 2 - 18), y: height / 2 - up * (height / 2 - 14) };
      create(svg, "text", { class: "letter", ...place }, directionLetters(mix(this.view.axes[0], right, this.view.axes[1], up)));
    }
  }
}

async function startViewer(element) {
  element.hidden = false;
  try {
    await new Viewer(element).start();
  } catch (error) {
    element.replaceChildren(error.message);
  }
}

async function copyFindings() {
  const status = document.querySelector(".copy [role=status]");
  try {
    await navigator.clipboard.writeText(document.querySelector(".copy pre").textContent);
    status.textContent = "Copied.";
  } catch {
    document.querySelector(".copy details").open = true;
    status.textContent = "This browser does not let the page copy: select the text above.";
  }
}

document.querySelectorAll(".viewer").forEach(startViewer);
Object.assign(document.querySelector(".copy button"), { hidden: false, onclick: copyFindings });
