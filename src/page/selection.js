// The samples that the view chooses, added up as analysis/selection.cc does.

import { CallIndex } from "./call_index.js";
import { addUpSteps, countBelow, forEachSpan, valueAt } from "./data.js";
import { readNumberSet } from "./view.js";

/** @typedef {import("./data.js").Data} Data */
/** @typedef {import("./data.js").Weight} Weight */

/** The keys of the view that choose threads and times. */
export const SCOPE_KEYS = ["origin", "threads", "from", "to"];
/** Those that the sums depend on. */
export const SUM_KEYS = [...SCOPE_KEYS, "weight", "target", "stacks"];
export const ALWAYS = { begin: -Infinity, end: Infinity };

/** Where a series keeps the values of a weight. @param {Data} data @param {Weight} weight */
export function valuesKey({ weights }, weight) {
  if (!weight.has_cpu) return weights.indexOf(weight);
  return weights.findIndex((other) => other.has_cpu && !other.has_waits);
}

/** @param {Weight[]} weights @param {import("./view.js").View} view */
export function chosenWeight(weights, view) {
  const named = weights.find(({ name }) => name === view.text("weight"));
  return named ?? weights.find((weight) => weight.is_first) ?? weights[0];
}

/** It watches the view before any part of the page does, so it is always up to date. */
export class Selection {
  /** -1 for all. */
  origin = -1;
  /** Those of the origin. @type {number[]} */
  threadIds = [];
  /** Null for all of those. @type {Set<number> | null} */
  chosenThreads = null;
  /** Null for all of the time. @type {import("./clock.js").TimeRange | null} */
  range = null;
  /** Of waits; -1 for any. */
  target = -1;
  /** The set of a heap site's stacks; -1 for any. */
  stackSet = -1;
  /** Of the threads of the origin, chosen or not. */
  byThread = new Float64Array();
  sums = { self: new Float64Array(), total: new Float64Array() };

  /** @param {Data} data @param {import("./view.js").View} view */
  constructor(data, view) {
    this.data = data;
    this.view = view;
    this.index = new CallIndex(data.calls, data.functions.length);
    this.weight = data.weights[0];
    this.whole = { begin: data.begin_ns, end: data.end_ns };
    view.watch(["origin"], () => this.#readOrigin());
    view.watch(SUM_KEYS, () => {
      const isOfOrigin = new Set(this.threadIds);
      const named = [...readNumberSet(view.text("threads"), data.threads.length)];
      const chosen = named.filter((id) => isOfOrigin.has(id));
      this.chosenThreads = chosen.length > 0 ? new Set(chosen) : null;
      this.range = data.clock.readRange(view.text("from"), view.text("to"), this.whole).range;
      this.weight = chosenWeight(data.weights, view);
      const isOfWaits = this.weight.has_waits && !this.weight.has_cpu;
      this.target = isOfWaits ? view.index("target", data.targets.length) : -1;
      this.stackSet = view.index("stacks", data.stack_sets.length);
      this.#addUp();
    });
  }

  get scope() {
    return this.data.scopes[this.origin + 1];
  }

  get chosenIds() {
    return this.chosenThreads ? [...this.chosenThreads] : this.threadIds;
  }

  /** Empty unless only some stacks are chosen. */
  get stackNote() {
    const { targets, stack_sets: sets } = this.data;
    if (this.target >= 0) return `Only the waits on ${targets[this.target].name}.`;
    return this.stackSet >= 0 ? `Only the stacks of the site ${sets[this.stackSet].name}.` : "";
  }

  #readOrigin() {
    const { threads, processes, origins, begin_ns: beginNs, end_ns: endNs } = this.data;
    this.origin = this.view.index("origin", origins.length);
    this.threadIds = [...threads.keys()].filter(
      (id) => this.origin < 0 || processes[threads[id].process].origin === this.origin,
    );
    const own = origins[this.origin] ?? this.data;
    const [begin, end] = [Math.max(own.begin_ns, beginNs), Math.min(own.end_ns, endNs)];
    this.whole = begin < end ? { begin, end } : { begin: beginNs, end: endNs };
  }

  #addUp() {
    const { data, weight, target, chosenThreads } = this;
    const { parents } = data.calls;
    const range = (weight.has_times && this.range) || ALWAYS;
    const key = valuesKey(data, weight);
    const addsRuns = weight.has_cpu && !data.has_cpu_samples;
    const counts = data.activities.map(({ is_wait, group }) =>
      is_wait ? weight.has_waits : group === "running" && addsRuns,
    );
    const keys = this.stackSet < 0 ? null : data.stack_sets[this.stackSet].key_steps;
    const chosenKeys = keys && new Set(addUpSteps(keys));
    const self = new Float64Array(parents.length);
    const byThread = new Float64Array(data.threads.length);
    for (const id of this.threadIds) {
      const { series, spans } = data.threads[id];
      const isChosen = !chosenThreads || chosenThreads.has(id);
      const add = (/** @type {number} */ call, /** @type {number} */ value) => {
        byThread[id] += value;
        if (isChosen) self[call] += value;
      };
      for (const one of target < 0 ? series : []) {
        const { times_ns: times, calls } = one;
        const column = one.values[key];
        if (column === undefined) continue;
        const rowKeys = addUpSteps((chosenKeys && one.stack_key_steps) ?? []);
        const end = weight.has_times ? countBelow(times, range.end) : calls.length;
        for (let at = countBelow(times, range.begin); at < end; at++) {
          if (!chosenKeys || chosenKeys.has(rowKeys[at])) add(calls[at], valueAt(column, at));
        }
      }
      if (!addsRuns && !weight.has_waits) continue;
      forEachSpan(spans, range, (at, beginNs, endNs) => {
        const call = valueAt(spans.calls, at);
        if (call < 0 || !counts[spans.activities[at]]) return;
        if (target < 0 || valueAt(spans.targets, at) === target) add(call, endNs - beginNs);
      });
    }
    const total = self.slice();
    for (let call = total.length - 1; call > 0; call--) total[parents[call]] += total[call];
    this.sums = { self, total };
    this.byThread = byThread;
  }
}
