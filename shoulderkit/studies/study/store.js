// A reader's answers, in the format of answers.py. They go to IndexedDB, which unlike localStorage says when they are on the disk.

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

class AnswerStore {
  latest = new Map(); // by the case's code

  static async open(manifest) {
    const store = Object.assign(new AnswerStore(), { manifest });
    store.database = await new Promise((resolve, reject) => {
      const request = indexedDB.open(`shoulderkit-${manifest.id}`, 1);
      request.onupgradeneeded = () => request.result.createObjectStore("entries", { keyPath: ["code", "at"] });
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(new Error("This browser cannot keep your answers; use another, or 3D Slicer."));
    });
    await store.add([]);
    return store;
  }

  // What is stored is read again each time, since another tab may have added to it.
  async add(entries) {
    const all = new Map(this.latest);
    await new Promise((resolve, reject) => {
      const transaction = this.database.transaction("entries", "readwrite", { durability: "strict" });
      const stored = transaction.objectStore("entries");
      stored.getAll().onsuccess = ({ target }) => {
        for (const entry of [...target.result, ...entries]) all.set(entry.code, merged(all.get(entry.code) ?? entry, entry));
        for (const { code } of entries) stored.put(all.get(code));
      };
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(new Error("The browser could not store the answer; is the disk full?"));
    });
    this.latest = all;
  }

  async record(code, answers, furtherSeconds) {
    const before = this.latest.get(code), at = Math.max(Date.now(), (before?.at ?? 0) + 1);
    const seconds = Math.round(100 * ((before?.seconds ?? 0) + furtherSeconds)) / 100;
    await this.add([{ format: 1, pack: this.manifest.id, code, at, answers, seconds }]);
  }

  // Gives the file's name.
  async save() {
    await this.add([]);
    if (!this.latest.size) throw new Error("There is nothing to save yet: no case has an answer.");
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([...this.latest.values()].map((entry) => `${JSON.stringify(entry)}\n`)));
    link.download = `answers-${this.manifest.id}.jsonl`;
    link.click();
    return link.download;
  }

  async restore(file) {
    // One line that the coordinator would refuse would spoil every file saved from here on.
    const { id, codes, questions } = this.manifest;
    const isChoice = ([name, choice]) => questions.find((asked) => asked.name === name)?.choices.includes(choice) ?? true;
    const isSound = ({ format, pack, code, at, seconds, answers }) =>
      format === 1 && pack === id && codes.includes(code) && Number.isSafeInteger(at) &&
      Number.isFinite(seconds) && seconds >= 0 && answers.constructor === Object && Object.entries(answers).every(isChoice);
    let entries, sound = false;
    try {
      entries = (await file.text()).split("\n").filter((line) => line.trim()).map((line) => JSON.parse(line));
      sound = entries.length && entries.every(isSound);
    } catch {}
    if (!sound) throw new Error("That file does not hold answers to this pack.");
    await this.add(entries);
  }
}

// The time that each case has been on the screen since its last answer. It outlasts the page.
class Stopwatch {
  code = null;

  constructor(pack) {
    this.key = (code) => `shoulderkit-${pack}-${code}`;
  }

  seconds(code) {
    return Number(localStorage.getItem(this.key(code)));
  }

  // From now on, time counts for this case, or for none.
  switchTo(code) {
    const now = performance.now();
    if (this.code) localStorage.setItem(this.key(this.code), this.seconds(this.code) + (now - this.since) / 1000);
    Object.assign(this, { code, since: now });
  }

  reset(code) {
    localStorage.removeItem(this.key(code));
  }
}
