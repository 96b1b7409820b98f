// One function's callers, callees and source lines, for the samples that the view chooses.

import { nameToFit, valueAt } from "./data.js";
import { findById, make, plainTable, scrollArea, showShare } from "./elements.js";
import { addressOfFocus } from "./flame_panel.js";
import { SUM_KEYS } from "./selection.js";
import { formatCounted, formatPercent, formatWeight } from "./units.js";

/** @typedef {import("./selection.js").Selection} Selection */

const MOST_NEIGHBORS = 100;
const CONTEXT_LINES = 3; // as analysis/annotation.cc keeps
const LINES_PER_FILE = 2 ** 32; // so that one number holds a file and a line

/**
 * Unlike a link, it keeps the rest of the view as that is by then.
 * @param {string} text @param {() => void} act
 */
function textButton(text, act) {
  const button = make("button", "text", text);
  button.addEventListener("click", act);
  return button;
}

/** @param {number} part @param {number} whole */
function shareBar(part, whole) {
  const bar = make("span", "share", formatPercent(part, whole));
  showShare(bar, part / whole);
  return bar;
}

class FunctionDetail {
  /** @param {Selection} selection @param {number} id */
  constructor(selection, id) {
    const { index, sums } = selection;
    const { functions } = index.calls;
    this.selection = selection;
    this.id = id;
    this.total = index.sumByKey(sums, (call) => (functions[call] === id ? 0 : -1)).get(0) ?? 0;
  }

  /** Its outermost calls, as in `report --callers`, so that recursion hides no caller. */
  callers() {
    const { index, sums } = this.selection;
    const { functions, parents } = index.calls;
    const isOwn = (/** @type {number} */ call) =>
      functions[call] === this.id && index.isOutermost[call];
    const totals = index.sumByKey(sums, (call) => (isOwn(call) ? functions[parents[call]] : -1));
    return this.#neighbors("Called by", totals, "Nothing: its stacks start with it.");
  }

  callees() {
    const { index, sums } = this.selection;
    const { functions, parents } = index.calls;
    const totals = index.sumByKey(sums, (call) =>
      functions[parents[call]] === this.id ? functions[call] : -1,
    );
    return this.#neighbors("Calls", totals, "Nothing that was sampled.");
  }

  /** @param {string} title @param {Map<number, number>} totals @param {string} ifNone */
  #neighbors(title, totals, ifNone) {
    const { data, view, weight } = this.selection;
    const sorted = [...totals].sort((one, other) => other[1] - one[1]);
    const rows = sorted.slice(0, MOST_NEIGHBORS).map(([id, sum]) => [
      formatWeight(weight, sum),
      shareBar(sum, this.total),
      textButton(nameToFit(data.functions[id], 48), () => {
        view.set({ function: id });
        findById("function-name").focus({ preventScroll: true });
      }),
    ]);
    const restCount = sorted.length - rows.length;
    if (restCount > 0) rows.push(["", "", `and ${formatCounted(restCount, "lighter one")}`]);
    const table = scrollArea(title, plainTable([], rows, ["right", "right", "code"]));
    return make("div", "", make("h4", "", title), rows.length ? table : make("p", "faint", ifNone));
  }

  lines() {
    const { index, sums } = this.selection;
    const { functions, files, lines } = index.calls;
    const keyOf = (/** @type {number} */ call) =>
      functions[call] === this.id && valueAt(lines, call) > 0
        ? valueAt(files, call) * LINES_PER_FILE + valueAt(lines, call)
        : -1;
    /** @type {Map<number, Map<number, {self: number, total: number}>>} */
    const byFile = new Map();
    const costAt = (/** @type {number} */ key) => {
      const [file, line] = [Math.floor(key / LINES_PER_FILE), key % LINES_PER_FILE];
      const costs = byFile.get(file) ?? new Map();
      byFile.set(file, costs);
      if (!costs.has(line)) costs.set(line, { self: 0, total: 0 });
      return costs.get(line);
    };
    for (const [key, total] of index.sumByKey(sums, keyOf)) costAt(key).total = total;
    sums.self.forEach((self, call) => {
      if (self !== 0 && keyOf(call) >= 0) costAt(keyOf(call)).self += self;
    });
    const placed = index.sumByKey(sums, (call) => (keyOf(call) < 0 ? -1 : 0)).get(0) ?? 0;
    const parts = [...byFile].flatMap(([file, costs]) => this.#linesOfFile(file, costs));
    if (placed < this.total) {
      const rest = `${formatPercent(this.total - placed, this.total)} of it has no line`;
      const why = "No source lines: it has no debug information.";
      parts.push(make("p", "faint", placed === 0 ? why : `${rest}.`));
    }
    return make("div", "lines", make("h4", "", "Lines"), ...parts);
  }

  /** @param {number} file @param {Map<number, {self: number, total: number}>} costs By line. */
  #linesOfFile(file, costs) {
    const { data, view, weight } = this.selection;
    const source = data.sources?.[file];
    const numbers = new Set(costs.keys());
    for (const line of costs.keys()) {
      for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++) {
        if (source?.lines[near] !== undefined) numbers.add(near);
      }
    }
    const sorted = [...numbers].sort((one, other) => one - other);
    const rows = sorted.map((line) => {
      const { self = 0, total = 0 } = costs.get(line) ?? {};
      const focus = () => view.go(addressOfFocus(view, this.id, line));
      return [
        self === 0 ? "" : formatWeight(weight, self),
        total === 0 ? "" : formatWeight(weight, total),
        total === 0 ? "" : shareBar(total, this.total),
        total === 0 ? String(line) : textButton(String(line), focus),
        source?.lines[line] ?? "",
      ];
    });
    const classNames = ["right", "right", "right", "right faint", "source"];
    const table = plainTable(["Self", "Total", "", "Line", ""], rows, classNames);
    const [[heaviestLine]] = [...costs].sort((one, other) => other[1].total - one[1].total);
    sorted.forEach((line, at) => {
      const { classList } = table.tBodies[0].rows[at];
      classList.toggle("heaviest", line === heaviestLine);
      classList.toggle("after-gap", Boolean(source) && at > 0 && sorted[at - 1] < line - 1);
    });
    const remark = !data.sources
      ? sourceOffer(view)
      : !source
        ? "The file was not found."
        : source.is_newer
          ? "The file was written after the recording, so its lines may have moved."
          : "";
    const caption = make("p", "faint", data.files[file], remark && ". ", remark);
    return [caption, scrollArea(`Lines of ${data.files[file]}`, table)];
  }
}

/** sonde's server has the same page with source code. @param {import("./view.js").View} view */
function sourceOffer(view) {
  if (!/\/[0-9a-f]{48}\/report\.html$/.test(location.pathname)) {
    return "This page was made without source code.";
  }
  return textButton("Show the source code", () => {
    location.href = `report-with-source.html${view.address}`;
  });
}

/** @param {Selection} selection */
export function showFunctionDetail(selection) {
  const { data, view } = selection;
  const container = findById("function-parts");
  view.watch([...SUM_KEYS, "function"], () => {
    const id = view.index("function", data.functions.length);
    findById("function-detail").hidden = id < 0;
    if (id < 0) return;
    findById("function-name").textContent = data.functions[id].name;
    const detail = new FunctionDetail(selection, id);
    if (detail.total === 0) {
      container.replaceChildren(make("p", "faint", "It has none of the chosen weight."));
      return;
    }
    container.replaceChildren(detail.callers(), detail.callees(), detail.lines());
    for (const line of container.querySelectorAll("tr.heaviest")) {
      const area = line.closest(".scroll-area");
      if (!area || !(line instanceof HTMLElement)) continue;
      area.scrollTop = line.offsetTop - area.clientHeight / 2;
    }
  });
}
