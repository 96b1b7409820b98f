// Waits by the file, socket, pipe or lock that they were on, as analysis/wait_targets.cc adds them.

import { forEachSpan, valueAt } from "./data.js";
import { showText } from "./elements.js";
import { addressOfSubject } from "./links.js";
import { ALWAYS, SCOPE_KEYS } from "./selection.js";
import { SortableTable } from "./sortable_table.js";
import { formatCount, formatDuration, formatPercent } from "./units.js";
import { addressOf } from "./view.js";

/** @typedef {import("./selection.js").Selection} Selection */
/**
 * @typedef {Record<"id" | "totalNs" | "count" | "longestNs", number>
 *   & {longest: import("./links.js").Subject}} TargetSums
 */

/** @param {Selection} selection */
function sumByTarget({ data, chosenIds, range }) {
  /** @type {TargetSums[]} */
  const rows = [];
  for (const id of data.targets.keys()) {
    rows.push({ id, totalNs: 0, count: 0, longestNs: 0, longest: {} });
  }
  let allNs = 0;
  for (const id of chosenIds) {
    const { spans } = data.threads[id];
    forEachSpan(spans, range ?? ALWAYS, (at, beginNs, endNs) => {
      if (!data.activities[spans.activities[at]].is_wait || valueAt(spans.calls, at) < 0) return;
      const partNs = endNs - beginNs;
      allNs += partNs;
      const row = rows[valueAt(spans.targets, at)];
      if (!row) return;
      const share = partNs / (spans.edges_ns[at + 1] - spans.edges_ns[at]);
      const count = Math.max(Math.round(share * valueAt(spans.folded_counts, at)), 1);
      row.totalNs += partNs;
      row.count += count;
      if (partNs / count <= row.longestNs) return;
      row.longestNs = Math.floor(partNs / count);
      row.longest = { threads: [id], begin_ns: beginNs, end_ns: endNs, weight: "wait" };
    });
  }
  return { rows: rows.filter(({ count }) => count > 0), allNs };
}

/** @param {Selection} selection */
export function showWaitTargets(selection) {
  const { data, view } = selection;
  const keptKeys = [...SCOPE_KEYS, "left", "right"];
  let allNs = 0;
  const addressOfStacks = (/** @type {TargetSums} */ { id }) =>
    addressOf("flame", { ...view.pick(keptKeys), weight: "wait", target: id });
  const nameOf = (/** @type {TargetSums} */ { id }) => {
    const { name, pid } = data.targets[id];
    return pid !== null && data.processes.length > 1 ? `${name} (pid ${pid})` : name;
  };
  /** @type {SortableTable<TargetSums>} */
  const table = new SortableTable("target-table", "Wait targets", view, {
    onChoose: ({ id }) => view.adjust({ "target-row": id }),
    onOpen: (row) => view.go(addressOfStacks(row)),
  });
  /** @type {import("./sortable_table.js").TableColumn<TargetSums>[]} */
  const columns = [
    {
      title: "Share",
      value: (row) => row.totalNs,
      format: (ns) => formatPercent(ns, allNs),
      share: (row) => row.totalNs / allNs,
    },
    {
      title: "Total",
      value: (row) => row.totalNs,
      format: formatDuration,
      hint: (row) => `${formatCount(row.totalNs)} ns`,
    },
    { title: "Count", value: (row) => row.count, format: formatCount },
    {
      title: "Longest",
      value: (row) => row.longestNs,
      format: formatDuration,
      hint: ({ longest }) => `at ${data.clock.format(longest.begin_ns ?? 0)}`,
      address: ({ longest }) => addressOfSubject(data, longest, { origin: view.text("origin") }),
    },
    { title: "Kind", value: ({ id }) => data.targets[id].kind, className: "faint" },
    {
      title: "Target",
      value: nameOf,
      hint: nameOf,
      address: addressOfStacks,
      isName: true,
      className: "wide",
    },
  ];
  table.setColumns(columns, "Total");
  view.watch(keptKeys, () => {
    const sums = sumByTarget(selection);
    allNs = sums.allNs;
    table.setRows(sums.rows);
    const namedNs = sums.rows.reduce((sum, row) => sum + row.totalNs, 0);
    const of = `${formatDuration(namedNs)} of ${formatDuration(allNs)}`;
    showText("target-scope", `${of} that the chosen threads waited. The rest had no known target`);
  });
  view.watch([...keptKeys, "target-row"], () => {
    const id = view.index("target-row", data.targets.length);
    table.choose(table.sortedRows.find((row) => row.id === id));
  });
}
