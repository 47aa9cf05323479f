// Meshes in WebGL, for reports and readers' packs: orthographic, lit from the eye, with nothing to measure with.

const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const mix = (a, s, b, t) => a.map((value, n) => value * s + b[n] * t);
const dot = (a, b) => a.reduce((sum, value, n) => sum + value * b[n], 0);

// The `count` arrays of a blob of meshes.py. `text` has a character for each byte, as `atob` gives it.
async function decodeTriples(text, count) {
  const packed = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) packed[n] = text.charCodeAt(n);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const size = bytes.length / 4, numbers = new Int32Array(size);
  for (let n = 0; n < size; n++) {
    numbers[n] = bytes[n] | (bytes[size + n] << 8) | (bytes[2 * size + n] << 16) | (bytes[3 * size + n] << 24);
    if (n >= count + 3) numbers[n] += numbers[n - 3];
  }
  let end = count;
  return Array.from(numbers.subarray(0, count), (rows) => numbers.subarray(end, (end += 3 * rows)));
}

function vertexNormals({ vertices, faces }) {
  const normals = new Float32Array(vertices.length);
  for (let f = 0; f < faces.length; f += 3) {
    const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
    const edge = (to) => [vertices[to] - vertices[a], vertices[to + 1] - vertices[a + 1], vertices[to + 2] - vertices[a + 2]];
    const normal = cross(edge(b), edge(c));
    for (let n = 0; n < 3; n++) {
      normals[a + n] += normal[n];
      normals[b + n] += normal[n];
      normals[c + n] += normal[n];
    }
  }
  return normals;
}

const SHADERS = {
  VERTEX_SHADER: `attribute vec3 point, normal, colour; uniform mat3 turn; uniform vec3 centre, scale; varying vec3 facing, paint;
    void main() { facing = turn * normalize(normal); paint = colour; gl_Position = vec4(scale * (turn * (point - centre)), 1.0); }`,
  FRAGMENT_SHADER: `precision mediump float; uniform float opacity; varying vec3 facing, paint;
    void main() { gl_FragColor = opacity * vec4(paint * (0.15 + 0.85 * abs(normalize(facing).z)), 1.0); }`,
};

// A canvas with a `tabindex` also follows the keys: arrows turn, Shift and arrows move, + and - zoom.
class BoneView {
  meshes = {};
  shown = {}; // by name; call `draw` after a change
  ondraw = () => {};

  constructor(canvas) {
    this.canvas = canvas;
    const gl = (this.gl = canvas.getContext("webgl"));
    if (!gl?.getExtension("OES_element_index_uint")) throw new Error("This browser cannot draw in 3D: WebGL is off.");
    const program = gl.createProgram();
    for (const [kind, source] of Object.entries(SHADERS)) {
      const shader = gl.createShader(gl[kind]);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    ["point", "normal", "colour"].forEach((name, n) => gl.bindAttribLocation(program, n, name));
    gl.linkProgram(program);
    gl.useProgram(program);
    [gl.DEPTH_TEST, gl.BLEND].forEach((feature) => gl.enable(feature));
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    this.uniform = (name) => gl.getUniformLocation(program, name);
    canvas.addEventListener("webglcontextlost", () => location.reload());
    new ResizeObserver(() => this.draw()).observe(canvas);
    this.followPointers();
    this.followKeys();
  }

  // Each mesh has `vertices`, `faces`, perhaps an `opacity`, and one `colour` or `colours` for its vertices, from 0 to 1.
  show(meshes) {
    const gl = this.gl;
    const buffer = (target, data) => {
      const created = gl.createBuffer();
      gl.bindBuffer(target, created);
      gl.bufferData(target, data, gl.STATIC_DRAW);
      return created;
    };
    for (const [name, mesh] of Object.entries(meshes)) {
      const { vertices, faces, colour, colours, opacity = 1 } = mesh, old = this.meshes[name];
      if (old) [...old.attributes, old.faces].forEach((unused) => gl.deleteBuffer(unused));
      const attributes = [vertices, vertexNormals(mesh), colours].filter(Boolean).map((data) => buffer(gl.ARRAY_BUFFER, data));
      this.meshes[name] = { attributes, faces: buffer(gl.ELEMENT_ARRAY_BUFFER, faces), count: faces.length, colour, opacity };
      this.shown[name] = true;
    }
  }

  // `toEye` and `up` are perpendicular unit vectors, and `half` is half the view's shorter side, in millimetres.
  // Zooming keeps `focus` where it is on the screen.
  lookAt({ toEye, up, centre, half, focus = centre }) {
    Object.assign(this, { axes: [cross(up, toEye), up, toEye], centre, half, toFocus: mix(focus, 1, centre, -1) });
    this.draw();
  }

  // Where a point is drawn, in CSS pixels from the canvas's upper left.
  project(point) {
    const { clientWidth: width, clientHeight: height } = this.canvas, offset = mix(point, 1, this.centre, -1);
    const pixels = Math.min(width, height) / (2 * this.half);
    return [width / 2 + pixels * dot(this.axes[0], offset), height / 2 - pixels * dot(this.axes[1], offset)];
  }

  // Moves are to the right and up, as shares of the view's shorter side.
  turn(moves) {
    moves.forEach((move, n) => {
      const [axis, toEye, sin, cos] = [this.axes[n], this.axes[2], Math.sin(4 * move), Math.cos(4 * move)];
      [this.axes[n], this.axes[2]] = [mix(axis, cos, toEye, sin), mix(toEye, cos, axis, -sin)];
    });
  }

  pan(moves) {
    moves.forEach((move, n) => (this.centre = mix(this.centre, 1, this.axes[n], -2 * this.half * move)));
  }

  zoom(factor) {
    const scale = Math.max(15, Math.min(300, this.half * factor)) / this.half;
    this.centre = mix(this.centre, 1, this.toFocus, 1 - scale);
    this.toFocus = this.toFocus.map((value) => value * scale);
    this.half *= scale;
  }

  followPointers() {
    const pointers = new Map();
    const apart = ([a, b]) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.canvas.oncontextmenu = () => false;
    this.canvas.onmousedown = () => false; // a drag leaves the keys to the page
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    };
    this.canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    this.canvas.onpointermove = (event) => {
      const last = pointers.get(event.pointerId), before = [...pointers.values()];
      if (!last || !this.axes) return;
      pointers.set(event.pointerId, event);
      const size = Math.min(this.canvas.clientWidth, this.canvas.clientHeight) * pointers.size;
      const moves = [(event.clientX - last.clientX) / size, (last.clientY - event.clientY) / size];
      if (pointers.size === 2) this.zoom(apart(before) / apart([...pointers.values()]));
      if (event.shiftKey || event.buttons > 1 || pointers.size === 2) this.pan(moves);
      else this.turn(moves);
      this.draw();
    };
    this.canvas.onwheel = (event) => {
      if (!this.axes) return;
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 400));
      this.draw();
    };
  }

  followKeys() {
    const arrows = { ArrowLeft: [-0.05, 0], ArrowRight: [0.05, 0], ArrowUp: [0, 0.05], ArrowDown: [0, -0.05] };
    const zooms = { "+": 0.85, "=": 0.85, "-": 1 / 0.85 };
    this.canvas.onkeydown = (event) => {
      const moves = arrows[event.key], factor = zooms[event.key];
      if (!this.axes || !(moves || factor) || event.ctrlKey || event.metaKey || event.altKey) return;
      if (factor) this.zoom(factor);
      else if (event.shiftKey) this.pan(moves);
      else this.turn(moves);
      event.preventDefault();
      event.stopPropagation();
      this.draw();
    };
  }

  draw() {
    const { gl, canvas, uniform } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    if (!this.axes) return;
    const pixels = Math.min(width, height) / this.half;
    gl.uniformMatrix3fv(uniform("turn"), false, [0, 1, 2].flatMap((n) => this.axes.map((axis) => axis[n])));
    gl.uniform3fv(uniform("centre"), this.centre);
    gl.uniform3f(uniform("scale"), pixels / width, pixels / height, -1 / 500);
    const meshes = Object.keys(this.meshes).filter((name) => this.shown[name]).map((name) => this.meshes[name]);
    meshes.sort((a, b) => b.opacity - a.opacity).forEach((mesh) => this.drawMesh(mesh));
    this.ondraw();
  }

  drawMesh({ attributes, faces, count, colour, opacity }) {
    const gl = this.gl;
    gl.disableVertexAttribArray(2);
    if (colour) gl.vertexAttrib3fv(2, colour);
    attributes.forEach((attribute, n) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, attribute);
      gl.enableVertexAttribArray(n);
      gl.vertexAttribPointer(n, 3, gl.FLOAT, false, 0, 0);
    });
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, faces);
    gl.uniform1f(this.uniform("opacity"), opacity);
    gl.depthMask(opacity === 1);
    gl.drawElements(gl.TRIANGLES, count, gl.UNSIGNED_INT, 0);
    gl.depthMask(true);
  }
}
