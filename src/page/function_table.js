// Self and total of each function, for the samples that the view chooses.

import { baseName, nameToFit } from "./data.js";
import { findAs, showText } from "./elements.js";
import { addressOfFocus } from "./flame_panel.js";
import { SUM_KEYS } from "./selection.js";
import { SortableTable } from "./sortable_table.js";
import { formatExactWeight, formatPercent, formatWeight } from "./units.js";

/** @typedef {import("./call_index.js").FunctionSums} FunctionSums */
/** @typedef {import("./sortable_table.js").TableColumn<FunctionSums>} FunctionColumn */
/** @typedef {import("./selection.js").Selection} Selection */

/** @param {Selection} selection @returns {FunctionColumn[]} */
function functionColumns(selection) {
  const code = (/** @type {FunctionSums} */ row) => selection.data.functions[row.id];
  /** @type {(title: string, key: "self" | "total") => FunctionColumn[]} */
  const figure = (title, key) => [
    {
      title,
      value: (row) => row[key],
      format: (sum) => formatWeight(selection.weight, sum),
      hint: (row) => formatExactWeight(selection.weight, row[key]),
    },
    {
      title: `${title} %`,
      value: (row) => row[key],
      format: (sum) => formatPercent(sum, selection.sums.total[0]),
      share: (row) => row[key] / selection.sums.total[0],
    },
  ];
  return [
    ...figure("Self", "self"),
    ...figure("Total", "total"),
    {
      title: "Function",
      value: (row) => nameToFit(code(row)) + (row.isInlined ? " (inlined)" : ""),
      hint: (row) => code(row).name,
      isName: true,
      className: "wide",
    },
    {
      title: "File",
      value: (row) => baseName(code(row).file),
      hint: (row) => code(row).file,
      className: "faint",
    },
    { title: "Module", value: (row) => code(row).module, className: "faint" },
  ];
}

/** @param {Selection} selection @param {import("./search.js").Search} search */
export function showFunctionTable(selection, search) {
  const { data, view, index } = selection;
  const openedId = () => view.index("function", data.functions.length);
  /** @type {SortableTable<FunctionSums>} */
  const table = new SortableTable("function-table", "Functions", view, {
    onChoose: ({ id }) => view.adjust({ function: id }),
    onOpen: ({ id }) => view.go(addressOfFocus(view, id)),
  });
  table.setColumns(functionColumns(selection), "Self");
  /** @type {FunctionSums[]} */
  let rows = [];
  view.watch(SUM_KEYS, () => {
    showText("functions-note", selection.stackNote);
    rows = index.sumByFunction(selection.sums);
    rows.sort((one, other) => other.total - one.total); // which settles ties
  });
  view.watch([...SUM_KEYS, "search"], () => {
    table.setRows(rows.filter(({ id }) => search.matches?.[id] ?? true));
  });
  const button = findAs("focus", HTMLButtonElement);
  view.watch([...SUM_KEYS, "search", "function"], () => {
    const id = openedId();
    table.choose(rows.find((row) => row.id === id));
    button.disabled = id < 0;
  });
  button.addEventListener("click", () => view.go(addressOfFocus(view, openedId())));
}
