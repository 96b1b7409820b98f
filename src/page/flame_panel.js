// Keeps the flame graph, its controls and its notes on the view.

import { nameToFit } from "./data.js";
import { bindKeys, findAs, findById, make, showText } from "./elements.js";
import { FlameGraph } from "./flame_graph.js";
import { FlameFrame } from "./flame_tree.js";
import { SUM_KEYS } from "./selection.js";
import { addressOf } from "./view.js";

/**
 * @typedef {object} FlameContent What a profile, or a diff, has for the graph.
 * @property {import("./data.js").Code[]} functions
 * @property {import("./data.js").Weight[]} weights
 * @property {import("./call_index.js").CallIndex} index
 * @property {() => import("./data.js").Weight} weight As it is now.
 * @property {() => import("./call_index.js").Sums} sums
 * @property {() => string[]} notes
 * @property {(root: FlameFrame, matches: boolean[]) => string} describeMatches
 * @property {import("./flame_graph.js").FlameStyle} style
 * @property {boolean} canRearrange By inverting and focusing.
 */

const ROOT_KEYS = [...SUM_KEYS, "inverted", "focus", "line"];

/**
 * The graph, with all calls of a function joined at its top.
 * @param {import("./view.js").View} view @param {number} id @param {number} [line]
 */
export function addressOfFocus(view, id, line) {
  return addressOf("flame", { ...view.values, focus: id, function: id, line, zoom: null });
}

export class FlamePanel {
  /**
   * @param {FlameContent} content @param {import("./search.js").Search} search
   * @param {import("./view.js").View} view
   */
  constructor(content, search, view) {
    const { functions } = content;
    this.content = content;
    this.view = view;
    this.root = FlameFrame.root(this.#source(), -1, 0);
    const graph = new FlameGraph(functions, content.style, this.root, (frame) => {
      const path = frame.path().map(({ functionId }) => functionId);
      const id = frame.functionId < 0 ? null : frame.functionId;
      view.set({ zoom: path.slice(1).join("."), function: id });
    });
    this.#listen(graph);
    view.watch(ROOT_KEYS, () => this.#showRoot());
    view.watch([...ROOT_KEYS, "zoom"], () => {
      const path = view.text("zoom").split(".").filter(Boolean).map(Number);
      graph.show(this.root, this.root.follow(path));
    });
    view.watch([...ROOT_KEYS, "search"], () => {
      const { matches, isValid } = search;
      const outcome = matches ? content.describeMatches(this.root, matches) : "";
      findById("matched").textContent = isValid ? outcome : "Not a valid regular expression";
      graph.matches = matches;
      graph.view.drawSoon();
    });
    view.watch(["function"], () => {
      graph.markedFunction = view.index("function", functions.length);
      graph.view.drawSoon();
    });
  }

  /** @param {FlameGraph} graph */
  #listen(graph) {
    const { view } = this;
    const { weights, canRearrange } = this.content;
    const select = findAs("weight", HTMLSelectElement);
    select.append(...weights.map(({ name }) => make("option", "", name)));
    select.addEventListener("change", () => {
      view.set({ weight: weights[select.selectedIndex].name, target: null });
    });
    bindKeys(graph.element, { Escape: () => view.reset() });
    findById("invert").hidden = findById("rearranging-keys").hidden = !canRearrange;
    if (!canRearrange) return;
    const invert = () => view.set({ inverted: view.text("inverted") ? null : 1, zoom: null });
    const focusOn = (/** @type {number} */ id) => {
      view.set({ focus: id < 0 ? null : id, line: null, zoom: null });
    };
    findById("invert").addEventListener("click", invert);
    findById("unfocus").addEventListener("click", () => {
      view.set({ focus: null, line: null, zoom: null, target: null, stacks: null });
      graph.element.focus();
    });
    bindKeys(graph.element, { i: invert, f: () => focusOn(graph.cursor.functionId) });
  }

  #source() {
    const { index, sums, canRearrange } = this.content;
    return { index, sums: sums(), isInverted: canRearrange && this.view.text("inverted") !== "" };
  }

  #showRoot() {
    const { functions, weights, weight, notes, canRearrange } = this.content;
    const source = this.#source();
    const focus = canRearrange ? this.view.index("focus", functions.length) : -1;
    const line = Math.max(this.view.index("line", Infinity), 0);
    this.root = FlameFrame.root(source, focus, line);
    findAs("weight", HTMLSelectElement).selectedIndex = weights.indexOf(weight());
    findById("invert").setAttribute("aria-pressed", String(source.isInverted));
    const sentences = notes();
    if (focus >= 0) {
      const what = source.isInverted ? "The callers of" : "All calls of";
      const where = line > 0 ? ` at its line ${line}` : "";
      sentences.push(`${what} ${nameToFit(functions[focus])}${where}, joined.`);
    }
    showText("flame-note", sentences.join(" "));
    findById("flame-notice").hidden = sentences.length === 0;
    const choosesStacks = this.view.text("target") || this.view.text("stacks");
    findById("unfocus").hidden = focus < 0 && !choosesStacks;
  }
}
