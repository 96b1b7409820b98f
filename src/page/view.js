// What the page shows lives in its address, as in "#flame?weight=wait&from=1.5". Controls only
// change the view, and each part of the page watches the keys that it depends on.

/** @typedef {Record<string, string | number | null | undefined>} ViewValues Blank is unset. */

/** @param {string} section @param {ViewValues} values */
export function addressOf(section, values = {}) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(values)) {
    if ((value ?? "") !== "") query.set(key, String(value));
  }
  return `#${section}${query.size > 0 ? `?${query}` : ""}`;
}

/** Such as "1-3.7". @param {Iterable<number>} numbers */
export function writeNumberSet(numbers) {
  const sorted = [...new Set(numbers)].sort((one, other) => one - other);
  const runs = [];
  for (let start = 0, end = 1; start < sorted.length; start = end++) {
    while (sorted[end] === sorted[end - 1] + 1) end++;
    runs.push(end - start === 1 ? sorted[start] : `${sorted[start]}-${sorted[end - 1]}`);
  }
  return runs.join(".");
}

/** @param {string} text @param {number} limit Numbers from here on are left out. */
export function readNumberSet(text, limit) {
  /** @type {Set<number>} */
  const numbers = new Set();
  for (const [, first, last = first] of text.matchAll(/(\d+)(?:-(\d+))?/g)) {
    for (let number = Number(first); number <= Number(last) && number < limit; number++) {
      numbers.add(number);
    }
  }
  return numbers;
}

// Browsers refuse a page that rewrites its address much more often.
const MOST_REWRITES = 80;
const REWRITE_PERIOD_MS = 10_000;

export class View {
  section = "";
  /** @type {Record<string, string | undefined>} */
  values = {};
  /** Told of each jump to another address. @type {(cause: "link" | "history") => void} */
  onArrival = () => {};
  /** @type {{keys: string[] | null, show: () => void}[]} */
  #watchers = [];
  #joinedKeys = "";
  /** @type {number[]} */
  #rewriteTimesMs = [];
  #rewriteTimer = 0;

  constructor() {
    this.#read(location.hash);
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => {
      clearTimeout(this.#rewriteTimer);
      this.#show(location.hash);
      this.onArrival("history");
    });
  }

  get address() {
    return addressOf(this.section, this.values);
  }

  /** @param {string} key */
  text(key) {
    return this.values[key] ?? "";
  }

  /** @param {string[]} keys */
  pick(keys) {
    return Object.fromEntries(keys.map((key) => [key, this.text(key)]));
  }

  /** -1 unless it is one of `count`. @param {string} key @param {number} count */
  index(key, count) {
    const number = /^\d+$/.test(this.text(key)) ? Number(this.text(key)) : -1;
    return number < count ? number : -1;
  }

  /**
   * Calls `show` now, and whenever one of `keys` changes. Earlier watchers are called first.
   * @param {string[] | null} keys Null for any. @param {() => void} show
   */
  watch(keys, show) {
    this.#watchers.push({ keys, show });
    show();
  }

  /** A step that Back undoes. @param {ViewValues} changes */
  set(changes) {
    const address = addressOf(this.section, { ...this.values, ...changes });
    if (address !== this.address) this.#push(address);
    this.#show(address);
  }

  /** Back undoes a run of such steps as one, as for typing. @param {ViewValues} changes */
  adjust(changes) {
    const keys = Object.keys(changes).join();
    if (keys === this.#joinedKeys) {
      this.#show(addressOf(this.section, { ...this.values, ...changes }));
      this.#rewrite();
    } else {
      const before = this.address;
      this.set(changes);
      if (this.address === before) return;
    }
    this.#joinedKeys = keys;
  }

  /** Of all but the section. */
  reset() {
    this.set(Object.fromEntries(Object.keys(this.values).map((key) => [key, null])));
  }

  /** Replaces the whole view, as a link does. @param {string} address */
  go(address) {
    if (address !== this.address) this.#push(address);
    this.#show(address);
    this.onArrival("link");
  }

  /** The user has moved there. @param {string} section */
  noteSection(section) {
    if (section === this.section) return;
    this.section = section;
    this.#rewrite();
  }

  /** @param {string} address */
  #read(address) {
    const [, section, query] = /^#?([^?]*)\??(.*)/s.exec(address) ?? [];
    this.section = section;
    this.values = Object.fromEntries(new URLSearchParams(query));
  }

  /** @param {string} address */
  #show(address) {
    const before = this.values;
    this.#joinedKeys = "";
    this.#read(address);
    for (const { keys, show } of this.#watchers) {
      if (!keys || keys.some((key) => before[key] !== this.values[key])) show();
    }
  }

  /** @param {string} address */
  #push(address) {
    clearTimeout(this.#rewriteTimer);
    history.replaceState({ scrollY }, "", this.address);
    history.pushState(null, "", address);
  }

  #rewrite() {
    clearTimeout(this.#rewriteTimer);
    const nowMs = performance.now();
    this.#rewriteTimesMs = this.#rewriteTimesMs.filter((ms) => ms > nowMs - REWRITE_PERIOD_MS);
    const write = () => history.replaceState(null, "", this.address);
    if (this.#rewriteTimesMs.push(nowMs) <= MOST_REWRITES) write();
    else this.#rewriteTimer = setTimeout(write, 200);
  }
}
