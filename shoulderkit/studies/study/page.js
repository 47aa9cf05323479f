// A reader's way through a pack, as reading.py has it in Slicer. The formats are those of packs.py, bones.py and
// answers.py. Answers go to IndexedDB, which unlike localStorage says when they are on the disk.

const $ = (selector) => document.querySelector(selector);
const manifest = JSON.parse($("#manifest").textContent);
const { codes, questions } = manifest;
const blobs = new Map(), latest = new Map();
let lateral, viewNumber;
let database, view, place = codes.length, question = 0, showing = false, since = 0, spent = 0, busy = false;

const answersAt = (at) => latest.get(codes[at])?.answers ?? {};
const unanswered = () => [...codes.keys()].filter((at) => questions.some(({ name }) => !Object.hasOwn(answersAt(at), name)));
const resume = () => go(unanswered()[0] ?? codes.length);

function takeBlobs(part) {
  if (JSON.parse(part.querySelector("#manifest")?.textContent ?? "{}").id !== manifest.id) {
    throw new Error("That file is not a part of this pack.");
  }
  for (const script of part.querySelectorAll("script[data-blob]")) {
    const name = script.dataset.blob, number = Number(part.doctype.nextSibling.data.match(/part (\d+)/)[1]);
    blobs.set(name, { ...blobs.get(name), [number]: script.textContent });
  }
}

async function readBones(code) {
  const text = manifest.blobs[code].map((part) => atob(blobs.get(code)[part])).join("");
  const arrays = await decodeTriples(text, 4);
  const bone = (name, n) => ({ vertices: new Float32Array(arrays[n]).map((steps) => steps / 100), faces: arrays[n + 1], colour: manifest.look.colours[name] });
  return { humerus: bone("humerus", 0), scapula: bone("scapula", 2) };
}

function showBones(bones) {
  view.show(bones);
  lateral = -Math.sign(bones.scapula.vertices.reduce((sum, value, n) => (n % 3 ? sum : sum + value), 0));
  turnTo(0);
}

function turnTo(number) {
  const { views, centre, half } = manifest.look, sided = ([x, y, z]) => [x * lateral, y, z];
  viewNumber = number % views.length;
  const [toEye, up] = views[viewNumber].map(sided);
  view.lookAt({ toEye, up, centre: sided(centre), half });
}

function transact(mode, work) {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction("entries", mode, { durability: "strict" });
    work(transaction.objectStore("entries"));
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(new Error("The browser could not store the answer; is the disk full?"));
  });
}

// Of two entries for one case, the later answer to each question counts.
function merged(first, second) {
  const [older, newer] = first.at > second.at ? [second, first] : [first, second];
  const answers = {}, times = {};
  for (const entry of [older, newer]) {
    for (const [name, choice] of Object.entries(entry.answers)) {
      const at = !entry.times ? entry.at : Number.isInteger(entry.times[name]) ? Math.min(entry.times[name], entry.at) : 0;
      if (!Object.hasOwn(times, name) || at >= times[name]) [answers[name], times[name]] = [choice, at];
    }
  }
  return { ...older, ...newer, answers, times, seconds: Math.max(older.seconds, newer.seconds) };
}

// What is stored is read again each time, since another tab may have added to it.
async function store(entries = []) {
  const all = new Map(latest);
  await transact("readwrite", (stored) => {
    stored.getAll().onsuccess = ({ target }) => {
      for (const entry of [...target.result, ...entries]) all.set(entry.code, merged(all.get(entry.code) ?? entry, entry));
      for (const { code } of entries) stored.put(all.get(code));
    };
  });
  all.forEach((entry, code) => latest.set(code, entry));
}

async function go(to) {
  to = Math.max(0, Math.min(to, codes.length));
  const lacking = manifest.blobs[codes[to]]?.filter((part) => !blobs.get(codes[to])?.[part]) ?? [];
  if (to < codes.length && !lacking.length) {
    showBones(await readBones(codes[to]).catch(() => Promise.reject(new Error("The pack is damaged; ask for it again."))));
  }
  $("#missing p").textContent = `This case is in part ${lacking[0]} of the ${manifest.parts} files that you were sent.`;
  [place, showing, since, spent] = [to, to < codes.length && !lacking.length, performance.now(), 0];
  question = Math.max(0, questions.findIndex(({ name }) => !Object.hasOwn(answersAt(place), name)));
}

async function answer(choice, asked = question) {
  const { name, choices } = questions[asked], code = codes[place], before = latest.get(code);
  if (!showing || choice >= choices.length) return;
  const at = Math.max(Date.now(), (before?.at ?? 0) + 1);
  const seconds = Math.round(100 * (before?.seconds ?? 0) + (spent + performance.now() - since) / 10) / 100;
  await store([{ format: 1, pack: manifest.id, code, at, answers: { [name]: choices[choice] }, seconds }]);
  [since, spent] = [performance.now(), 0];
  const later = questions.findIndex((other, n) => n > asked || !Object.hasOwn(answersAt(place), other.name));
  if (later >= 0) question = later;
  else await go(place + 1);
}

async function save() {
  await store();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([...latest.values()].map((entry) => `${JSON.stringify(entry)}\n`)));
  link.download = `answers-${manifest.id}.jsonl`;
  link.click();
}

async function restore([file]) {
  // One line that the coordinator would refuse would spoil every file saved from here on.
  const isChoice = ([name, choice]) => questions.find((asked) => asked.name === name)?.choices.includes(choice) ?? true;
  const isSound = ({ format, pack, code, at, seconds, answers }) =>
    format === 1 && pack === manifest.id && codes.includes(code) && Number.isSafeInteger(at) &&
    Number.isFinite(seconds) && seconds >= 0 && answers.constructor === Object && Object.entries(answers).every(isChoice);
  let entries, sound = false;
  try {
    entries = (await file.text()).split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
    sound = entries.length && entries.every(isSound);
  } catch {}
  if (!sound) throw new Error("That file does not hold answers to this pack.");
  await store(entries);
  await resume();
}

async function addParts(files) {
  for (const file of files) takeBlobs(new DOMParser().parseFromString(await file.text(), "text/html"));
  await go(place);
}

function toggle(bone) {
  view.shown[bone] = !view.shown[bone];
  view.draw();
}

function update() {
  const open = unanswered().length, ended = place === codes.length;
  $("#title").textContent = ended ? "Shoulder reader study" : `Case ${place + 1} of ${codes.length} · ${codes[place]}`;
  $("#end h1").textContent = open ? `${open} of ${codes.length} cases are still open.` : "All cases are answered. Thank you.";
  $("#end").hidden = !ended;
  $("#resume").hidden = !open;
  $("#missing").hidden = ended || showing;
  $("form").hidden = !showing;
  $("#back").disabled = place === 0;
  $("#next").disabled = ended;
  for (const bone of ["humerus", "scapula"]) $(`#${bone}`).setAttribute("aria-pressed", view.shown[bone] ?? true);
  [...$("form").children].forEach((row, n) => {
    row.classList.toggle("current", n === question);
    row.querySelectorAll("button").forEach((button, choice) => {
      button.setAttribute("aria-pressed", answersAt(place)[questions[n].name] === questions[n].choices[choice]);
    });
  });
}

// One thing at a time: a key pressed while a case loads must not answer a case that nobody has seen.
async function act(action) {
  if (busy) return;
  busy = true;
  try {
    await action();
    $("#message").hidden = true;
  } catch (error) {
    Object.assign($("#message"), { hidden: false, textContent: error.message });
  }
  if (view && database) update();
  busy = false;
}

function connect() {
  questions.forEach(({ text, choices }, n) => {
    const row = $("form").appendChild(document.createElement("div"));
    row.append(text);
    choices.forEach((choice, key) => {
      const button = Object.assign(row.appendChild(document.createElement("button")), { type: "button" });
      button.append(Object.assign(document.createElement("kbd"), { textContent: key + 1 }), choice);
      button.onclick = (event) => event.detail < 2 && act(() => answer(key, n));
    });
  });
  const actions = {
    back: () => go(place - 1),
    next: () => go(place + 1),
    humerus: () => toggle("humerus"),
    scapula: () => toggle("scapula"),
    view: () => showing && turnTo(viewNumber + 1),
    resume,
  };
  const keys = { arrowleft: "back", arrowright: "next", h: "humerus", s: "scapula", v: "view" };
  for (const [id, action] of Object.entries(actions)) $(`#${id}`).onclick = () => act(action);
  document.querySelectorAll(".save").forEach((button) => (button.onclick = () => act(save)));
  for (const [id, action] of Object.entries({ parts: addParts, restore })) {
    $(`#${id}`).onchange = ({ target }) => act(() => action([...target.files])).then(() => (target.value = ""));
  }
  document.onmousedown = (event) => event.target.closest("button") && event.preventDefault(); // or Space would press it again
  document.onkeydown = (event) => {
    const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code), key = keys[event.key.toLowerCase()];
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key) act(actions[key]);
    else if (digit) act(() => answer(digit[1] - 1));
  };
  document.onvisibilitychange = () => {
    if (document.hidden) spent += performance.now() - since;
    since = performance.now();
  };
}

act(async () => {
  if (!window.DecompressionStream) throw new Error("This browser is too old; use a current one, or 3D Slicer.");
  view = new BoneView($("canvas"));
  database = await new Promise((resolve, reject) => {
    const request = indexedDB.open(`shoulderkit-${manifest.id}`, 1);
    request.onupgradeneeded = () => request.result.createObjectStore("entries", { keyPath: ["code", "at"] });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(new Error("This browser cannot keep your answers; use another, or 3D Slicer."));
  });
  takeBlobs(document);
  connect();
  await store();
  await resume();
});
