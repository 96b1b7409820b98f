// The page of `sonde diff`: the verdict, the change of each function, and the differential graph.

import { blockCards } from "./blocks.js";
import { CallIndex } from "./call_index.js";
import { addUpSteps, valueAt } from "./data.js";
import { findById, hideSection, make, showLegend, showText } from "./elements.js";
import { FlamePanel } from "./flame_panel.js";
import { Search } from "./search.js";
import { chosenWeight } from "./selection.js";
import { SortableTable } from "./sortable_table.js";
import { showTitle } from "./summary.js";
import { formatShare, formatWeight } from "./units.js";
import { addressOf } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./flame_tree.js").FlameFrame} FlameFrame */

/**
 * @typedef {"change" | "growth" | "before" | "after" | "total_change"} ChangeFigure
 * @typedef {Record<ChangeFigure, [toSortBy: number, text: string]>
 *   & Record<"label" | "place" | "caller", string>
 *   & {id: number, is_within_noise: boolean}} FunctionChange
 *
 * @typedef {object} Diff
 * @property {import("./data.js").Weight} weight Only its name, title and unit.
 * @property {boolean} is_by_site
 * @property {import("./data.js").Calls} calls Without lines.
 * @property {import("./data.js").Code[]} functions
 * @property {number[]} before By call, its total.
 * @property {number[]} after
 * @property {import("./data.js").Column} within_noise By call.
 * @property {FunctionChange[]} changes
 *
 * @typedef {object} DiffData As report/html/html_diff.cc writes it.
 * @property {string} title
 * @property {string} version
 * @property {"" | "passed" | "UNDECIDED" | "FAILED"} verdict
 * @property {import("./blocks.js").Block[]} summary
 * @property {Diff | null} diff Null if one profile was held against limits.
 */

const VERDICTS = {
  passed: "Passed: every limit holds",
  UNDECIDED: "Undecided: a limit may be exceeded",
  FAILED: "Failed: a limit is exceeded",
};

/** @param {number[]} totals By call. @param {Int32Array} parents */
function sumsOfTotals(totals, parents) {
  const self = Float64Array.from(totals);
  for (let call = 1; call < totals.length; call++) self[parents[call]] -= totals[call];
  return { self, total: Float64Array.from(totals) };
}

/** Each frame is one call, unless it is a filling. @param {Diff} diff @param {FlameFrame} frame */
function changeOfFrame(diff, { calls: [call] }) {
  const isNoise = valueAt(diff.within_noise, call) !== 0;
  return { before: diff.before[call], after: diff.after[call], isNoise };
}

/** As report/flame/flame_svg.cc has it. @param {Diff} diff @param {FlameFrame} frame */
function describeChange(diff, frame) {
  const amount = (/** @type {number} */ value) => formatWeight(diff.weight, value);
  if (frame.filling) return amount(frame.weight);
  const { before, after, isNoise } = changeOfFrame(diff, frame);
  const sides = `${amount(before)} before, ${amount(after)} after`;
  if (before === after) return `${sides}: unchanged`;
  const [sign, size] = [after < before ? "-" : "+", Math.abs(after - before)];
  const percent = `${sign}${((100 * size) / before).toFixed(1)}%`;
  const ratio = before === 0 ? "new" : after === 0 ? "vanished" : percent;
  return `${sides}: ${sign}${amount(size)} (${ratio})${isNoise ? ", within noise" : ""}`;
}

/** @param {Diff} diff @param {CallIndex} index @param {Search} search @param {View} view */
function showDiffFlames(diff, index, search, view) {
  const { parents } = diff.calls;
  const sums = [diff.after, diff.before].map((totals) => sumsOfTotals(totals, parents));
  const weights = ["after", "before"].map((name) => ({ ...diff.weight, name }));
  const weight = () => chosenWeight(weights, view);
  showLegend("code-legend", [
    ["grew", "grew"],
    ["code-label", "unchanged, or within noise"],
    ["shrank", "shrank"],
  ]);
  view.watch(["weight"], () => {
    const isAfter = weight() === weights[0];
    const other = isAfter ? "vanished is under “before”" : "is new is under “after”";
    showText("total", `Widths are of ${diff.weight.title} ${weight().name}. What ${other}`);
  });
  /** @type {import("./flame_panel.js").FlameContent} */
  const content = {
    functions: diff.functions,
    weights,
    index,
    weight,
    sums: () => sums[weights.indexOf(weight())],
    notes: () => [],
    describeMatches: (root, matches) => {
      const matched = sums.map((side) => root.sumMatches(matches, side));
      const [after, before] = matched.map((sum, at) =>
        formatShare(diff.weight, sum, sums[at].total[0]),
      );
      return matched.some(Boolean) ? `Matched ${before} before, ${after} after` : "No match";
    },
    style: {
      describeWeight: (frame) => describeChange(diff, frame),
      // Deepest where the change is the largest part of the frame, which points to its cause.
      tint: (frame) => {
        const { before, after, isNoise } = changeOfFrame(diff, frame);
        const isNeutral = frame.filling !== "" || isNoise || before === after;
        const part = Math.abs(after - before) / Math.max(before, after);
        const strength = isNeutral ? 0 : 0.3 + 0.7 * Math.sqrt(part);
        return { colorName: after > before ? "grew" : "shrank", strength };
      },
    },
    // The noise is known of each path of calls, and not of several that are joined.
    canRearrange: false,
  };
  new FlamePanel(content, search, view);
}

/** The caller of the call in which it changed most. @param {Diff} diff @param {number} id */
function addressOfChange({ calls: { functions, parents }, before, after }, id) {
  const size = (/** @type {number} */ call) => Math.abs(after[call] - before[call]);
  let most = functions.indexOf(id);
  for (let call = most; call < functions.length; call++) {
    if (functions[call] === id && size(call) > size(most)) most = call;
  }
  const path = [];
  for (let call = parents[most]; call > 0; call = parents[call]) path.push(functions[call]);
  const weight = after[most] === 0 ? "before" : null;
  return addressOf("flame", { weight, zoom: path.reverse().join("."), function: id });
}

/** @param {Diff} diff @param {Search} search @param {View} view */
function showChangeTable(diff, search, view) {
  /** @typedef {import("./sortable_table.js").TableColumn<FunctionChange>} ChangeColumn */
  /** @type {(title: string, key: ChangeFigure) => ChangeColumn} */
  const figure = (title, key) => ({
    title,
    value: (row) => row[key][0],
    format: (_, row) => row[key][1],
  });
  const open = (/** @type {number} */ id) => id >= 0 && view.go(addressOfChange(diff, id));
  /** @type {SortableTable<FunctionChange>} */
  const table = new SortableTable("function-table", "Changes", view, {
    onChoose: ({ id }) => view.adjust({ function: id }),
    onOpen: ({ id }) => open(id),
  });
  /** @type {ChangeColumn[]} */
  const columns = [
    { ...figure("Change", "change"), className: "strong" },
    { title: "Noise", value: (row) => (row.is_within_noise ? "within" : ""), className: "faint" },
    figure("%", "growth"),
    figure("Before", "before"),
    figure("After", "after"),
    {
      title: diff.is_by_site ? "Site" : "Function",
      value: (row) => row.label,
      hint: (row) => diff.functions[row.id].name,
      isName: true,
      className: "wide",
    },
    { title: "Where", value: (row) => row.place, className: "faint" },
    { title: "Caller", value: (row) => row.caller, className: "faint" },
    figure("With callees", "total_change"),
  ];
  table.setColumns(columns, "Change");
  const chosenId = () => view.index("function", diff.functions.length);
  view.watch(["search"], () => {
    table.setRows(diff.changes.filter(({ id }) => search.matches?.[id] ?? true));
  });
  const button = findById("focus");
  view.watch(["search", "function"], () => {
    table.choose(diff.changes.find(({ id }) => id === chosenId()));
    button.toggleAttribute("disabled", chosenId() < 0);
  });
  button.textContent = "Show it in the graph";
  button.addEventListener("click", () => open(chosenId()));
  showText("functions-hint", "Each has the change of its own weight");
}

/** @param {DiffData} data @param {View} view */
export function showDiffPage({ title, version, verdict, summary, diff }, view) {
  showTitle(title);
  const findings = findById("findings");
  if (verdict) findings.append(make("p", `verdict ${verdict.toLowerCase()}`, VERDICTS[verdict]));
  findings.append(...blockCards(summary, undefined, "h2"));
  showText("colophon", `Made by sonde ${version}. This file uses no network.`);
  findById("thread").hidden = true;
  for (const id of ["timeline", "slow", "targets", "scheduler", "heap"]) hideSection(id);
  if (!diff) {
    for (const id of ["flame", "functions"]) hideSection(id);
    return;
  }
  // The table names the cause, so it comes first.
  findById("flame").before(findById("functions"));
  const [, flameLink, functionsLink] = findById("sections").children;
  flameLink.before(functionsLink);
  diff.calls.parents = new Int32Array(addUpSteps(diff.calls.parent_steps));
  const search = new Search(diff.functions, view);
  showDiffFlames(diff, new CallIndex(diff.calls, diff.functions.length), search, view);
  showChangeTable(diff, search, view);
}
