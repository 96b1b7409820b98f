// Keeps the timeline, the flame graph and the table of functions on one choice of samples.

import { nameToFit } from "./data.js";
import { bindKeys, findAs, findById, make, showText } from "./elements.js";
import { FlameGraph } from "./flame_graph.js";
import { FlameFrame } from "./flame_tree.js";
import { addUp, CallIndex } from "./selection.js";
import { SortableTable } from "./sortable_table.js";
import { ThreadChoice } from "./thread_choice.js";
import { Timeline } from "./timeline.js";
import { formatExactWeight, formatMoment, formatPercent, formatWeight } from "./units.js";

/** @typedef {import("./selection.js").FunctionSums} FunctionSums */
/** @typedef {import("./sortable_table.js").TableColumn<FunctionSums>} FunctionColumn */

/**
 * A part of a name in any case, or a regular expression between slashes. Throws if that is bad.
 * @param {string} query @returns {(name: string) => boolean}
 */
function nameMatcher(query) {
  if (/^\/.+\/$/.test(query)) {
    const pattern = new RegExp(query.slice(1, -1));
    return (name) => pattern.test(name);
  }
  const part = query.toLowerCase();
  return (name) => name.toLowerCase().includes(part);
}

export class Explorer {
  #isInverted = false;
  #focusedFunction = -1;
  /** @type {FunctionSums[]} */
  #functionSums = [];

  /** @param {import("./data.js").Data} data */
  constructor(data) {
    this.data = data;
    this.weight = data.weights.find((weight) => weight.is_first) ?? data.weights[0];
    this.index = new CallIndex(data);
    this.sums = addUp(data, this.weight, null, null);
    this.threadChoice = new ThreadChoice(data, () => {
      this.timeline.setChosenThreads(this.#chosenThreads());
      this.#addUpAgain();
    });
    this.timeline = new Timeline(
      data,
      () => this.#addUpAgain(),
      (id) => this.threadChoice.toggle(id),
    );
    this.graph = new FlameGraph(data, this.#makeRoot(), ({ functionId }) => {
      this.#mark(functionId);
      this.table.reveal(this.#markedRow());
    });
    /** @type {SortableTable<FunctionSums>} */
    this.table = new SortableTable(
      findById("function-table"),
      "Functions",
      ({ id }) => this.#mark(id),
      ({ id }) => this.#focusOn(id),
    );
    this.table.setColumns(this.#tableColumns(), "Self");
    this.search = findAs("search", HTMLInputElement);
    this.#listen();
    this.#mark(-1);
    this.#showSums();
  }

  #listen() {
    const { weights } = this.data;
    const select = findAs("weight", HTMLSelectElement);
    select.append(...weights.map(({ name }) => make("option", "", name)));
    select.selectedIndex = weights.indexOf(this.weight);
    select.addEventListener("change", () => {
      this.weight = weights[select.selectedIndex];
      this.#addUpAgain();
    });
    const invert = () => {
      this.#isInverted = !this.#isInverted;
      findById("invert").setAttribute("aria-pressed", String(this.#isInverted));
      this.#showGraph(false);
    };
    const reset = () => {
      this.#focusOn(-1);
      this.table.reveal(undefined);
    };
    findById("invert").addEventListener("click", invert);
    findById("reset").addEventListener("click", reset);
    findById("focus").addEventListener("click", () => this.#focusOn(this.graph.markedFunction));
    bindKeys(this.graph.element, {
      i: invert,
      f: () => this.#focusOn(this.graph.cursor.functionId),
      Escape: reset,
    });
    this.search.addEventListener("input", () => this.#showMatches());
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      this.search.focus();
      this.search.select();
    });
  }

  /** @returns {FunctionColumn[]} */
  #tableColumns() {
    const code = (/** @type {FunctionSums} */ row) => this.data.functions[row.id];
    /** @type {(title: string, key: "self" | "total") => FunctionColumn[]} */
    const figure = (title, key) => [
      {
        title,
        value: (row) => row[key],
        format: (sum) => formatWeight(this.weight, sum),
        hint: (row) => formatExactWeight(this.weight, row[key]),
      },
      {
        title: `${title} %`,
        value: (row) => row[key],
        format: (sum) => formatPercent(sum, this.sums.total[0]),
        share: (row) => row[key] / this.sums.total[0],
      },
    ];
    return [
      ...figure("Self", "self"),
      ...figure("Total", "total"),
      {
        title: "Function",
        value: (row) => nameToFit(code(row)) + (row.isInlined ? " (inlined)" : ""),
        hint: (row) => code(row).name,
        className: "code wide",
      },
      {
        title: "File",
        value: (row) => code(row).file.replace(/.*\//, ""),
        hint: (row) => code(row).file,
        className: "faint",
      },
      { title: "Module", value: (row) => code(row).module, className: "faint" },
    ];
  }

  #chosenThreads() {
    const { group } = this.threadChoice;
    return group && new Set(group.threads);
  }

  #makeRoot() {
    const source = { index: this.index, sums: this.sums, isInverted: this.#isInverted };
    return FlameFrame.root(source, this.#focusedFunction);
  }

  #markedRow() {
    return this.#functionSums.find(({ id }) => id === this.graph.markedFunction);
  }

  /** @param {number} id Of a function, or -1 for none. */
  #mark(id) {
    this.graph.markedFunction = id;
    this.graph.view.drawSoon();
    findAs("focus", HTMLButtonElement).disabled = id < 0;
  }

  /** @param {number} id Of a function, or -1 for none. */
  #focusOn(id) {
    this.#focusedFunction = id;
    this.#mark(id);
    this.#showGraph(false);
    this.graph.element.scrollIntoView({ block: "nearest" });
  }

  #addUpAgain() {
    this.sums = addUp(this.data, this.weight, this.#chosenThreads(), this.timeline.range);
    this.#showSums();
  }

  #showSums() {
    const { weight, sums } = this;
    const range = weight.has_times ? this.timeline.range : null;
    const [from, to] = range
      ? [range.begin, range.end].map((ns) => formatMoment(ns, (range.end - range.begin) / 100))
      : [];
    const total = findById("total");
    total.textContent = `${formatWeight(weight, sums.total[0])} ${weight.title}`;
    if (range) total.textContent += `, from ${from} to ${to}`;
    total.title = formatExactWeight(weight, sums.total[0]);
    const said = new Set(this.data.summary.map((block) => block.text));
    const caveats = weight.caveats.filter((block) => block.text && !said.has(block.text));
    const scope = range || this.threadChoice.group ? "Over all threads and times: " : "";
    findById("weight-caveats").replaceChildren(
      ...caveats.map(({ text, tone }) => make("p", tone, scope + text)),
    );

    this.threadChoice.list(sums.byThread);
    this.#functionSums = this.index.sumByFunction(sums);
    this.#functionSums.sort((one, other) => other.total - one.total); // which settles ties
    this.#showGraph(true);
    this.#showMatches();
  }

  /** @param {boolean} keepsZoom */
  #showGraph(keepsZoom) {
    this.graph.show(this.#makeRoot(), this.weight, keepsZoom);
    const notes = [];
    if (this.timeline.range && !this.weight.has_times) {
      notes.push("A heap profile has only sums for each stack, so the range does not apply here.");
    }
    if (this.#focusedFunction >= 0) {
      const name = nameToFit(this.data.functions[this.#focusedFunction]);
      const what = this.#isInverted ? "The callers of" : "All calls of";
      notes.push(`${what} ${name}, joined. Reset shows everything.`);
    }
    showText("flame-note", notes.join(" "));
  }

  #showMatches() {
    const query = this.search.value;
    let matches = null;
    let outcome = "";
    try {
      const isMatch = nameMatcher(query);
      if (query) matches = this.data.functions.map(({ name }) => isMatch(name));
    } catch {
      outcome = "Not a valid regular expression";
    }
    this.search.setAttribute("aria-invalid", String(outcome !== ""));
    if (matches) {
      const sum = this.index.sumUnder(this.sums, matches);
      const share = formatPercent(sum, this.sums.total[0]);
      outcome = sum === 0 ? "No match" : `Matched ${formatWeight(this.weight, sum)} (${share})`;
    }
    findById("matched").textContent = outcome;
    this.graph.matches = matches;
    this.graph.view.drawSoon();
    const rows = this.#functionSums.filter(({ id }) => !matches || matches[id]);
    this.table.setRows(rows, this.#markedRow());
    findById("no-functions").hidden = rows.length > 0;
  }
}
