// What sonde has put into the page. The files of report/html/ write it.
// A list of "steps" holds the differences between its numbers.

import { Clock } from "./clock.js";

/** @typedef {import("./blocks.js").Block} Block */
/** @typedef {import("./clock.js").TimeRange} TimeRange */

/**
 * @typedef {number | number[]} Column One number stands for a column in which all are equal.
 *
 * @typedef {object} Weight
 * @property {string} name
 * @property {string} title
 * @property {"ns" | "clock_ns" | "bytes" | "count" | "millionths"} unit
 * @property {boolean} is_first
 * @property {boolean} has_cpu
 * @property {boolean} has_waits
 * @property {boolean} has_times
 * @property {Block[]} caveats
 *
 * @typedef {object} Series Samples that have the same weights.
 * @property {number[]} time_steps_us
 * @property {number[]} calls
 * @property {number[]} [stack_key_steps] Of a heap.
 * @property {Record<number, Column | undefined>} values By the position of the weight.
 * @property {Float64Array} times_ns Added by `completeData`. Empty for the sums of a heap.
 *
 * @typedef {object} Spans The states of a thread. Each lasts from its edge to the next.
 * @property {number[]} edge_steps_ns
 * @property {number[]} activities
 * @property {Column} cpus
 * @property {Column} folded_counts Of how many short ones it is the sum; 0 for a whole one.
 * @property {Column} calls -1 where the export's filter leaves the span out.
 * @property {Column} targets -1 for none.
 * @property {Float64Array} edges_ns Added by `completeData`.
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
 * @typedef {object} Calls Paths of lines, as a tree. 0 is the root, and parents come first.
 * @property {number[]} parent_steps
 * @property {number[]} functions
 * @property {Column} inlined
 * @property {Column} lines 0 if unknown.
 * @property {Column} files
 * @property {Int32Array} parents Added by `completeData`.
 *
 * @typedef {{is_newer: boolean, lines: Record<number, string | undefined>}} Source
 *
 * @typedef {object} Scope What sonde has worked out for the whole profile, or for one origin.
 * @property {Block[] | null} slow_spans Null where there are too many origins.
 * @property {import("./scheduler.js").Schedule | null} schedule
 * @property {import("./heap_sites.js").Heap | null} heap
 *
 * @typedef {object} Data
 * @property {string} title
 * @property {string} version
 * @property {string} system
 * @property {number} start_unix_ms
 * @property {number} clock_start_ns
 * @property {Clock} clock Added by `completeData`.
 * @property {number} begin_ns
 * @property {number} end_ns
 * @property {string[]} filters Of the export, in words.
 * @property {boolean} filters_time
 * @property {boolean} filters_stacks
 * @property {boolean} has_cpu_samples
 * @property {{name: string, begin_ns: number, end_ns: number}[]} origins Of a merged profile.
 * @property {Block[]} summary
 * @property {Weight[]} weights
 * @property {Thread[]} threads
 * @property {Process[]} processes
 * @property {{name: string, group: string, is_wait: boolean}[]} activities
 * @property {{name: string, kind: string, pid: number | null}[]} targets Of waits.
 * @property {Calls} calls
 * @property {Code[]} functions
 * @property {string[]} files
 * @property {{name: string, key_steps: number[]}[]} stack_sets Of heap sites.
 * @property {(Source | null)[] | null} sources By file. Null unless they were asked for.
 * @property {Scope[]} scopes The whole, and then each origin.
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

/** @param {{name: string, tid: number}} thread */
export function threadLabel({ name, tid }) {
  return tid === 0 ? name : `${name} (${tid})`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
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
 * Also the index of the first number that is not less.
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

/** @param {Data} data As it was unpacked. */
export function completeData(data) {
  data.clock = new Clock(data.clock_start_ns);
  data.calls.parents = new Int32Array(addUpSteps(data.calls.parent_steps));
  for (const { series, spans } of data.threads) {
    for (const one of series) one.times_ns = addUpSteps(one.time_steps_us, 1000);
    spans.edges_ns = addUpSteps(spans.edge_steps_ns);
  }
  // The address has a weight's name, and two events may share one.
  const names = new Set();
  for (const weight of data.weights) {
    while (names.has(weight.name)) weight.name += "'";
    names.add(weight.name);
  }
  return data;
}
