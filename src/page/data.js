// What sonde has put into the page. html_data.cc and html_tracks.cc, in report/html/, write it.
// A list of "steps" holds the differences between its numbers.

/**
 * @typedef {number | number[]} Column One number stands for a column in which all are equal.
 *
 * @typedef {object} Block A part of a page of text.
 * @property {"line" | "heading" | "table"} kind
 * @property {string} text
 * @property {string} tone
 * @property {{title: string, aligns_right: boolean, tone: string}[]} columns
 * @property {string[][]} rows
 *
 * @typedef {object} Weight
 * @property {string} name
 * @property {string} title
 * @property {"ns" | "bytes" | "count"} unit
 * @property {boolean} is_first
 * @property {boolean} has_cpu
 * @property {boolean} has_waits
 * @property {boolean} has_times
 * @property {Block[]} caveats
 *
 * @typedef {object} Series Samples that have the same weights.
 * @property {number[]} time_steps_us
 * @property {number[]} calls
 * @property {Record<number, Column | undefined>} values By the position of the weight.
 * @property {Float64Array} times_ns Added by `readData`. Empty for the sums of a heap.
 *
 * @typedef {object} Spans The states of a thread. Each lasts from its edge to the next.
 * @property {number[]} edge_steps_ns
 * @property {number[]} activities
 * @property {Column} cpus
 * @property {Column} folded_counts Of how many short ones it is the sum; 0 for a whole one.
 * @property {Column} calls -1 where the export's filter leaves the span out.
 * @property {Float64Array} edges_ns Added by `readData`.
 *
 * @typedef {object} Thread
 * @property {number} tid
 * @property {string} name
 * @property {number} process
 * @property {number} start_ns
 * @property {number | null} end_ns
 * @property {Series[]} series
 * @property {Spans} spans
 *
 * @typedef {{time_steps_us: number[], byte_steps: number[]}} Curve
 * @typedef {{pid: number} & Record<"name" | "command" | "short_command", string>
 *   & Record<"origin" | "end_ns", number | null>
 *   & Record<"rss" | "heap" | "mapped", Curve>} Process
 * @typedef {{name: string, short_name: string, module: string, file: string, kind: string}} Code
 *
 * @typedef {object} Calls Paths of calls, as a tree. 0 is the root, and parents come first.
 * @property {number[]} parent_steps
 * @property {number[]} functions
 * @property {Column} inlined
 * @property {Int32Array} parents Added by `readData`.
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} version
 * @property {string} system
 * @property {number} start_unix_ms
 * @property {number} begin_ns
 * @property {number} end_ns
 * @property {string} filter
 * @property {boolean} filters_functions
 * @property {boolean} has_cpu_samples
 * @property {string[]} origins Of a merged profile.
 * @property {Block[]} summary
 * @property {Weight[]} weights
 * @property {Thread[]} threads
 * @property {Process[]} processes
 * @property {{name: string, group: string, is_wait: boolean}[]} activities
 * @property {Calls} calls
 * @property {Code[]} functions
 * @property {import("./scheduler.js").Schedule | null} schedule
 * @property {import("./heap_sites.js").Heap | null} heap
 *
 * @typedef {{begin: number, end: number}} TimeRange In nanoseconds, without its end.
 */

/** Without parameters and template arguments, if it is too long. @param {Code} code */
export function nameToFit({ name, short_name: shortName }, letterCount = 70) {
  return name.length <= letterCount ? name : shortName || name;
}

/**
 * The processes of a build have few names, and their arguments tell them apart.
 * @param {Data} data @param {Thread} thread
 */
export function tellingName({ processes }, { name, tid, process }) {
  const { pid, short_command: command } = processes[process];
  const isTelling = processes.length > 1 && tid === pid && command.startsWith(name);
  return isTelling ? command.replaceAll(/ \.\.\.(?= |$)/g, "") : name;
}

/** @param {Column} column @param {number} index */
export function valueAt(column, index) {
  return typeof column === "number" ? column : column[index];
}

/** @param {number[]} steps @param {number} factor */
export function addUpSteps(steps, factor = 1) {
  const numbers = new Float64Array(steps.length);
  for (let index = 0, sum = 0; index < steps.length; index++) {
    sum += steps[index];
    numbers[index] = sum * factor;
  }
  return numbers;
}

/**
 * Which is also the index of the first that is not less.
 * @param {Float64Array} sorted @param {number} limit
 */
export function countBelow(sorted, limit) {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Visits the parts of a thread's spans that lie in a range.
 * @param {Spans} spans @param {TimeRange} range
 * @param {(index: number, beginNs: number, endNs: number) => void} visit
 */
export function forEachSpan({ edges_ns: edges }, range, visit) {
  let index = Math.max(countBelow(edges, range.begin) - 1, 0);
  for (; index + 1 < edges.length && edges[index] < range.end; index++) {
    const begin = Math.max(edges[index], range.begin);
    const end = Math.min(edges[index + 1], range.end);
    if (begin < end) visit(index, begin, end);
  }
}

/** @param {string} base64 Of gzipped JSON. @returns {Promise<Data>} */
export async function readData(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  /** @type {Data} */
  const data = await new Response(json).json();
  data.calls.parents = new Int32Array(addUpSteps(data.calls.parent_steps));
  for (const { series, spans } of data.threads) {
    for (const one of series) one.times_ns = addUpSteps(one.time_steps_us, 1000);
    spans.edges_ns = addUpSteps(spans.edge_steps_ns);
  }
  return data;
}
