// The page's data counts time from the start of the recording. Whatever the user reads or types is
// on one clock, which for a trace is the trace's own.

/** @typedef {{begin: number, end: number}} TimeRange In nanoseconds, without its end. */

// The times of samples are rounded down to this, so a range must start and end on it.
export const RANGE_GRAIN_NS = 1000;
/** @type {Record<string, number>} */
const GRAINS_PER_UNIT = { s: 1e6, ms: 1e3, us: 1, "µs": 1 };

export class Clock {
  /** @param {number} startNs What it read at the start of the recording. */
  constructor(startNs) {
    this.startNs = startNs;
    this.startGrains = Math.floor(startNs / RANGE_GRAIN_NS);
  }

  /** With the digits that tell it from a moment `stepNs` away. @param {number} ns */
  format(ns, stepNs = RANGE_GRAIN_NS) {
    const digits = Math.min(Math.max(Math.ceil(9 - Math.log10(stepNs) - 1e-6), 0), 9);
    const readingNs = this.startNs + ns;
    // A trace cuts its nanoseconds off.
    const cutNs = stepNs === RANGE_GRAIN_NS ? readingNs % RANGE_GRAIN_NS : 0;
    return `${((readingNs - cutNs) / 1e9).toFixed(digits)} s`;
  }

  /** @param {TimeRange} range */
  formatRange({ begin, end }) {
    const stepNs = Math.min(Math.max((end - begin) / 100, RANGE_GRAIN_NS), 1e7);
    return `from ${this.format(begin, stepNs)} to ${this.format(end, stepNs)}`;
  }

  /** In seconds, for a field or the address. @param {number} ns */
  write(ns, round = Math.round) {
    return String((this.startGrains + round(ns / RANGE_GRAIN_NS)) / 1e6);
  }

  /** Such as "1.5", "1,5 s" or "150 ms". NaN for anything else. @param {string} text */
  read(text) {
    const [, number, unit] = /^\s*(\d+[.,]?\d*|[.,]\d+)\s*(s|ms|us|µs)?\s*$/.exec(text) ?? [];
    const grains = Number(number?.replace(",", ".")) * GRAINS_PER_UNIT[unit ?? "s"];
    return (Math.round(grains) - this.startGrains) * RANGE_GRAIN_NS;
  }

  /**
   * A blank end is open. A range that is refused is null, like one with both ends open.
   * @param {string} fromText @param {string} toText @param {TimeRange} whole
   * @returns {{range: TimeRange | null, refusal?: string, remark?: string}}
   */
  readRange(fromText, toText, whole) {
    const [from, to] = [fromText, toText].map((text) => (text.trim() ? this.read(text) : null));
    if (from === null && to === null) return { range: null };
    if (Number.isNaN(from) || Number.isNaN(to)) {
      return { range: null, refusal: "Give a time in seconds, such as 1.5." };
    }
    const ends = [from, to].filter((ns) => ns !== null);
    const isInside = (/** @type {number} */ ns) =>
      ns > whole.begin - RANGE_GRAIN_NS && ns < whole.end + RANGE_GRAIN_NS;
    const extent = `The recording lasts ${this.formatRange(whole)}.`;
    if (!ends.some(isInside)) return { range: null, refusal: extent };
    // An open end takes in what was sampled in the very last moment.
    const range = { begin: from ?? whole.begin, end: to ?? whole.end + 1 };
    if (range.end <= range.begin) {
      const refusal = ends.every(isInside) ? "The range must end after it starts." : extent;
      return { range: null, refusal };
    }
    if (ends.every(isInside)) return { range };
    const begin = Math.max(range.begin, whole.begin);
    return { range: { begin, end: Math.min(range.end, whole.end + 1) }, remark: extent };
  }
}
