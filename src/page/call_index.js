// The tree of calls, arranged for walking downwards, and the sums that are taken over it.

import { valueAt } from "./data.js";

/**
 * @typedef {object} Sums
 * @property {Float64Array} self By call.
 * @property {Float64Array} total By call. The root has the whole.
 *
 * @typedef {{id: number, self: number, total: number, isInlined: boolean}} FunctionSums
 */

export class CallIndex {
  /** @param {import("./data.js").Calls} calls @param {number} functionCount */
  constructor(calls, functionCount) {
    const { parents, functions } = calls;
    const count = parents.length;
    this.calls = calls;
    this.functionCount = functionCount;
    // 0 ends these lists, since the root is nobody's child.
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    for (let call = count - 1; call > 0; call--) {
      this.nextSibling[call] = this.firstChild[parents[call]];
      this.firstChild[parents[call]] = call;
    }
    /** Whether no call above it is of the same function. */
    this.isOutermost = new Uint8Array(count);
    this.greatestDepth = 0;
    const timesOnPath = new Int32Array(functionCount);
    let depth = 0;
    this.walk(
      (call) => {
        this.isOutermost[call] = timesOnPath[functions[call]]++ === 0 ? 1 : 0;
        this.greatestDepth = Math.max(this.greatestDepth, ++depth);
      },
      (call) => {
        timesOnPath[functions[call]]--;
        depth--;
      },
    );
  }

  /**
   * Depth first, without the root.
   * @param {(call: number) => void} enter @param {(call: number) => void} leave
   */
  walk(enter, leave) {
    for (let call = this.firstChild[0]; call !== 0; ) {
      enter(call);
      let next = this.firstChild[call];
      for (; next === 0 && call !== 0; call = this.calls.parents[call]) {
        leave(call);
        next = this.nextSibling[call];
      }
      call = next;
    }
  }

  /** By call, whether it or a call above it is picked. @param {(call: number) => boolean} picks */
  markUnder(picks) {
    const { parents } = this.calls;
    const isUnder = new Uint8Array(parents.length);
    for (let call = 1; call < parents.length; call++) {
      if (isUnder[parents[call]] || picks(call)) isUnder[call] = 1;
    }
    return isUnder;
  }

  /** @param {number} functionId @param {number} line 0 for any. */
  markUnderLine(functionId, line) {
    const { functions, lines } = this.calls;
    return this.markUnder(
      (call) => functions[call] === functionId && (line === 0 || valueAt(lines, call) === line),
    );
  }

  /** A sample counts once in a total, however often the function recurs. @param {Sums} sums */
  sumByFunction({ self, total }) {
    const { functions, inlined } = this.calls;
    /** @type {(FunctionSums | undefined)[]} */
    const entries = new Array(this.functionCount);
    for (let call = 1; call < total.length; call++) {
      if (total[call] === 0) continue;
      const id = functions[call];
      const entry = (entries[id] ??= { id, self: 0, total: 0, isInlined: true });
      entry.self += self[call];
      if (this.isOutermost[call]) entry.total += total[call];
      if (!valueAt(inlined, call)) entry.isInlined = false;
    }
    return entries.filter((entry) => entry !== undefined);
  }

  /**
   * Totals by key. A sample counts once for each key that is on its stack.
   * @param {Sums} sums @param {(call: number) => number} keyOf Negative for none.
   */
  sumByKey({ total }, keyOf) {
    /** @type {Map<number, {total: number, timesOnPath: number}>} */
    const entries = new Map();
    const step = (/** @type {number} */ call, /** @type {number} */ change) => {
      const key = total[call] === 0 ? -1 : keyOf(call);
      if (key < 0) return;
      const entry = entries.get(key) ?? { total: 0, timesOnPath: 0 };
      entries.set(key, entry);
      if (entry.timesOnPath === 0) entry.total += total[call];
      entry.timesOnPath += change;
    };
    this.walk(
      (call) => step(call, 1),
      (call) => step(call, -1),
    );
    return new Map([...entries].map(([key, entry]) => [key, entry.total]));
  }
}
