// A reader's way through a pack, as reading.py has it in Slicer. The formats are those of packs.py and bones.py.

const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const manifest = JSON.parse($("#manifest").textContent);
const { codes, questions, look } = manifest;
const blobs = new Map(), stopwatch = new Stopwatch(manifest.id);
let store, view, lateral, viewNumber;
let showing; // the ID of a section, or "picture" for a case
let place = codes.length; // among the cases; after the last comes their list
let question = -1; // the one that a digit answers. In a case that is answered, the reader must first choose one.
let busy = false, waiting = null;

const answersAt = (at) => store.latest.get(codes[at])?.answers ?? {};
const openQuestion = (at) => questions.findIndex(({ name }) => !Object.hasOwn(answersAt(at), name));
const unanswered = () => [...codes.keys()].filter((at) => openQuestion(at) >= 0);
const resume = () => go(unanswered()[0] ?? codes.length);
const tally = () => `${codes.length - unanswered().length} of ${codes.length} cases are answered`;

function takeBlobs(part) {
  if (JSON.parse(part.querySelector("#manifest")?.textContent ?? "{}").id !== manifest.id) {
    throw new Error("That file is not a part of this pack.");
  }
  for (const script of part.querySelectorAll("script[data-blob]")) {
    const name = script.dataset.blob, number = Number(part.doctype.nextSibling.data.match(/part (\d+)/)[1]);
    blobs.set(name, { ...blobs.get(name), [number]: script.textContent });
  }
}

async function addParts(files) {
  for (const file of files) takeBlobs(new DOMParser().parseFromString(await file.text(), "text/html"));
  await go(place);
}

async function readBones(code) {
  const text = manifest.blobs[code].map((part) => atob(blobs.get(code)[part])).join("");
  const arrays = await decodeTriples(text, 4);
  const bone = (name, n) => ({ vertices: new Float32Array(arrays[n]).map((steps) => steps / 100), faces: arrays[n + 1], colour: look.colours[name] });
  return { humerus: bone("humerus", 0), scapula: bone("scapula", 2) };
}

function showBones(bones) {
  view.show(bones);
  lateral = -Math.sign(bones.scapula.vertices.reduce((sum, value, n) => (n % 3 ? sum : sum + value), 0));
  turnTo(0);
}

// The glenoid lies at the origin, and stays where it is on the screen while the reader zooms.
function lookFrom(direction, centre, half) {
  const sided = ([x, y, z]) => [x * lateral, y, z], [toEye, up] = direction.map(sided);
  view.lookAt({ toEye, up, centre: sided(centre), half, focus: [0, 0, 0] });
}

function turnTo(number) {
  viewNumber = number % look.views.length;
  lookFrom(look.views[viewNumber], look.centre, look.half);
}

function showGlenoid() {
  Object.assign(view.shown, { humerus: false, scapula: true });
  lookFrom(look.glenoid.view, [0, 0, 0], look.glenoid.half);
}

function toggle(bone) {
  view.shown[bone] = !view.shown[bone];
  view.draw();
}

async function go(to) {
  to = Math.max(0, Math.min(to, codes.length));
  const lacking = manifest.blobs[codes[to]]?.filter((part) => !blobs.get(codes[to])?.[part]) ?? [];
  const next = to === codes.length ? "end" : lacking.length ? "missing" : "picture";
  if (next === "picture") {
    showBones(await readBones(codes[to]).catch(() => Promise.reject(new Error("The pack is damaged; ask for it again."))));
  }
  $("#missing p").textContent = `This case is in part ${lacking[0]} of the ${manifest.parts} files that you were sent.`;
  [place, showing, question] = [to, next, questions.length > 1 ? openQuestion(to) : 0];
  wait();
}

// Whatever has just come under a finger takes no answer yet, so that a second tap or key press answers nothing.
function wait() {
  clearTimeout(waiting);
  waiting = setTimeout(() => {
    waiting = null;
    $("form").classList.remove("waiting");
  }, 1000 * manifest.pause);
  $("form").classList.add("waiting");
}

async function answer(choice, asked = question) {
  if (showing !== "picture" || waiting) return;
  if (asked < 0) throw new Error("This case is answered. To change an answer, press it, or mark its question with ↑ and ↓.");
  const { name, choices } = questions[asked], code = codes[place], wasOpen = openQuestion(place) >= 0;
  if (choice >= choices.length) return;
  stopwatch.switchTo(code);
  await store.record(code, { [name]: choices[choice] }, stopwatch.seconds(code));
  stopwatch.reset(code);
  if (!wasOpen) question = asked;
  else if ((question = openQuestion(place)) < 0) await go(unanswered().find((at) => at > place) ?? codes.length);
}

function markQuestion(step) {
  question = (Math.max(question, step > 0 ? -1 : 0) + step + questions.length) % questions.length;
}

async function save() {
  const name = await store.save();
  return `Saved among your downloads as ${name}. ${tally()}.`;
}

async function restore([file]) {
  await store.restore(file);
  await resume();
  return `The file's answers were added. ${tally()}.`;
}

function update() {
  const focused = document.activeElement, isCase = showing === "picture", open = unanswered().length;
  for (const part of $$("main > [id]")) part.hidden = part.id !== showing;
  $("form").hidden = !isCase;
  $("#title").replaceChildren(isCase || showing === "missing" ? `Case ${place + 1} of ${codes.length} ` : "Shoulder reader study");
  if (isCase) {
    $("#title").append(element("span", `${lateral > 0 ? "Left" : "Right"} shoulder`, { id: "side" }), element("small", codes[place]));
    updateQuestions();
  }
  $("#end h1").textContent = open ? `${open} of ${codes.length} cases are still open.` : "All cases are answered. Thank you.";
  $("#resume").hidden = !open;
  $("#back").disabled = place === 0 || showing === "guide";
  $("#next").disabled = showing === "end" || showing === "guide";
  for (const bone of ["humerus", "scapula"]) $(`#${bone}`).setAttribute("aria-pressed", view.shown[bone] ?? true);
  $$("#cases button").forEach((button, at) => {
    const isDone = button.classList.toggle("done", openQuestion(at) < 0);
    Object.assign(button, { textContent: `${at + 1}${isDone ? " ✓" : ""}`, ariaLabel: `Case ${at + 1}, ${isDone ? "answered" : "open"}` });
  });
  if (focused.closest("[hidden], :disabled")) focused.blur();
  timeWhatShows();
}

function updateQuestions() {
  $$("fieldset").forEach((row, n) => {
    row.classList.toggle("current", n === question);
    row.querySelectorAll("button").forEach((button, choice) => {
      button.setAttribute("aria-pressed", answersAt(place)[questions[n].name] === questions[n].choices[choice]);
    });
  });
  const scrolled = $("form").scrollTop;
  $("fieldset.current")?.scrollIntoView({ block: "nearest" });
  if ($("form").scrollTop !== scrolled) wait();
}

function timeWhatShows() {
  stopwatch.switchTo(showing === "picture" && !document.hidden ? codes[place] : null);
}

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Over a case it lies on the picture, so that no button moves.
function say(text, isGood) {
  $(showing === "picture" ? "#picture" : "body").append($("#message"));
  Object.assign($("#message"), { hidden: !text, textContent: text, className: isGood ? "good" : "" });
}

// One thing at a time: a key pressed while a case loads must not answer a case that nobody has seen.
async function act(action) {
  if (busy) return;
  busy = true;
  try {
    say(await action(), true);
  } catch (error) {
    say(error.message, false);
  }
  try {
    if (showing) update();
  } finally {
    busy = false;
  }
}

function buildButtons() {
  questions.forEach(({ text, choices }, n) => {
    const row = $("form").appendChild(element("fieldset", "")), buttons = element("div", "");
    row.append(element("legend", text), buttons);
    choices.forEach((choice, key) => {
      const button = buttons.appendChild(element("button", choice, { type: "button", onclick: () => act(() => answer(key, n)) }));
      button.prepend(element("kbd", key + 1));
    });
  });
  $("#cases").append(...codes.map((_, at) => element("button", "", { onclick: () => act(() => go(at)) })));
}

function connect() {
  const inCase = (action) => () => void (showing === "picture" && action());
  const actions = {
    back: () => (showing === "guide" ? undefined : go(place - 1)),
    next: () => (showing === "guide" ? undefined : go(place + 1)),
    list: () => go(codes.length),
    help: () => (showing === "guide" ? go(place) : void (showing = "guide")),
    start: () => go(place),
    humerus: inCase(() => toggle("humerus")),
    scapula: inCase(() => toggle("scapula")),
    glenoid: inCase(showGlenoid),
    view: inCase(() => turnTo(viewNumber + 1)),
    resume,
  };
  for (const [id, action] of Object.entries(actions)) $(`#${id}`).onclick = () => act(action);
  for (const button of $$(".save")) button.onclick = () => act(save);
  for (const button of $$(".restore")) button.onclick = () => $("#restore").click();
  $("#choose-parts").onclick = () => $("#parts").click();
  for (const [id, action] of Object.entries({ parts: addParts, restore })) {
    $(`#${id}`).onchange = ({ target }) => target.files.length && act(() => action([...target.files])).then(() => (target.value = ""));
  }
  const { back, next, list, humerus, scapula, glenoid, view: turn } = actions;
  const [up, down] = [-1, 1].map((step) => inCase(() => markQuestion(step)));
  followKeys({ arrowleft: back, arrowright: next, arrowup: up, arrowdown: down, c: list, h: humerus, s: scapula, g: glenoid, v: turn });
  document.onmousedown = (event) => void (event.target.closest("button") && event.preventDefault()); // or Space would press it again
  document.onvisibilitychange = timeWhatShows;
  window.onpagehide = () => stopwatch.switchTo(null);
}

function followKeys(actions) {
  document.onkeydown = (event) => {
    const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code), action = actions[event.key.toLowerCase()];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.repeat) return void (event.key === "Enter" && event.preventDefault()); // held down, it would answer case after case
    if (action) act(action);
    else if (digit) act(() => answer(digit[1] - 1));
  };
}

act(async () => {
  if (!window.DecompressionStream) throw new Error("This browser is too old; use a current one, or 3D Slicer.");
  view = new BoneView($("canvas"));
  store = await AnswerStore.open(manifest);
  takeBlobs(document);
  buildButtons();
  connect();
  if (store.latest.size) await resume();
  else [place, showing] = [0, "guide"];
});
