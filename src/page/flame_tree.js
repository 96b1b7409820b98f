// The frames of a flame graph. A profile may have millions, so each is made when it is asked for.

import { valueAt } from "./data.js";

/**
 * @typedef {object} FlameSource
 * @property {import("./call_index.js").CallIndex} index
 * @property {import("./call_index.js").Sums} sums
 * @property {boolean} isInverted
 */

export class FlameFrame {
  /** @type {FlameFrame[] | undefined} */
  #children;
  /** The calls that it joins. @type {number[]} */
  calls = [];
  /** The weight of each call. @type {number[]} */
  #weights = [];
  weight = 0;
  /** The weight to its left, in the whole graph. */
  offset = 0;
  isInlined = true;
  /** Set if it only stands for what cannot be drawn. */
  filling = "";

  /**
   * @param {FlameSource} source @param {FlameFrame | null} parent
   * @param {number} functionId -1 for the root of everything, and for a filling.
   */
  constructor(source, parent, functionId) {
    this.source = source;
    this.parent = parent;
    this.functionId = functionId;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /**
   * With a function, the graph starts at its outermost calls, as `report --callers` does.
   * @param {FlameSource} source @param {number} functionId -1 for none.
   * @param {number} line Of that function; 0 for any.
   */
  static root(source, functionId, line) {
    const { index, sums } = source;
    const root = new FlameFrame(source, null, functionId);
    if (functionId < 0) {
      root.#add(0, sums.total[0]);
      return root;
    }
    const isUnder = index.markUnderLine(functionId, line);
    for (let call = 1; call < isUnder.length; call++) {
      if (isUnder[call] && !isUnder[index.calls.parents[call]]) root.#add(call, sums.total[call]);
    }
    return root;
  }

  /** @param {number} call @param {number} weight */
  #add(call, weight) {
    this.calls.push(call);
    this.#weights.push(weight);
    this.weight += weight;
    this.isInlined &&= valueAt(this.source.index.calls.inlined, call) !== 0;
  }

  /** Callees, or callers if the graph is inverted. Heaviest first. */
  get children() {
    return (this.#children ??= this.#findChildren());
  }

  /** What none of its children has. */
  get ownWeight() {
    return this.children.reduce((rest, child) => rest - child.weight, this.weight);
  }

  #findChildren() {
    const { index, sums, isInverted } = this.source;
    const { parents, functions } = index.calls;
    /** @type {Map<number, FlameFrame>} */
    const byFunction = new Map();
    const add = (/** @type {number} */ call, /** @type {number} */ weight) => {
      if (call === 0 || weight === 0) return;
      let child = byFunction.get(functions[call]);
      if (!child) {
        child = new FlameFrame(this.source, this, functions[call]);
        byFunction.set(functions[call], child);
      }
      child.#add(call, weight);
    };
    if (!isInverted) {
      for (const parent of this.calls) {
        for (let call = index.firstChild[parent]; call !== 0; call = index.nextSibling[call]) {
          add(call, sums.total[call]);
        }
      }
    } else if (this.functionId < 0) {
      sums.self.forEach((weight, call) => add(call, weight));
    } else {
      this.calls.forEach((call, at) => add(parents[call], this.#weights[at]));
    }
    const children = [...byFunction.values()].sort((one, other) => other.weight - one.weight);
    let offset = this.offset;
    for (const child of children) {
      child.offset = offset;
      offset += child.weight;
    }
    return children;
  }

  /**
   * The children of at least `least`. A blank would read as its own weight, so a filling stands for
   * the others, and at the root another for the samples without a stack.
   * @param {number} least
   */
  childrenToDraw(least) {
    const frames = this.children.filter((child) => child.weight >= least);
    const narrow = this.children.slice(frames.length);
    let offset = frames.reduce((end, child) => end + child.weight, this.offset);
    const fill = (/** @type {string} */ filling, /** @type {number} */ weight) => {
      if (weight >= least) {
        const frame = Object.assign(new FlameFrame(this.source, this, -1), { filling, weight });
        frame.offset = offset;
        frame.#children = [];
        frames.push(frame);
      }
      offset += weight;
    };
    const narrowWeight = narrow.reduce((sum, child) => sum + child.weight, 0);
    fill(`${narrow.length.toLocaleString("en-US")} functions too narrow to draw`, narrowWeight);
    if (!this.parent && this.functionId < 0) fill("without a stack", this.ownWeight);
    return frames;
  }

  /**
   * The weight of this root's stacks that hold a match in a part that the graph shows.
   * @param {boolean[]} matches By function. @param {import("./call_index.js").Sums} sums
   */
  sumMatches(matches, { self, total }) {
    const { index, isInverted } = this.source;
    const { functions } = index.calls;
    const isMatch = (/** @type {number} */ call) => matches[functions[call]];
    if (isInverted && this.functionId >= 0) {
      const isUnderMatch = index.markUnder(isMatch);
      return this.calls.reduce((sum, call) => sum + isUnderMatch[call] * total[call], 0);
    }
    const roots = new Set(this.calls);
    const isShown = this.functionId < 0 ? null : index.markUnder((call) => roots.has(call));
    const isUnderMatch = index.markUnder((call) => isMatch(call) && isShown?.[call] !== 0);
    return self.reduce((sum, weight, call) => sum + isUnderMatch[call] * weight, 0);
  }

  /** The frames from the root to this one. */
  path() {
    /** @type {FlameFrame[]} */
    const frames = [this];
    for (let frame = this.parent; frame; frame = frame.parent) frames.push(frame);
    return frames.reverse();
  }

  /** Goes down along these functions, as far as it can. @param {number[]} functionIds */
  follow(functionIds) {
    /** @type {FlameFrame} */
    let frame = this;
    for (const functionId of functionIds) {
      const child = frame.children.find((candidate) => candidate.functionId === functionId);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}
