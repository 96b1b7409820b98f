// The places that allocate, in each of the rankings of `sonde report --rank`.

import { nameToFit } from "./data.js";
import { findAs, findById, make, plainTable, showText } from "./elements.js";
import { histogram } from "./histogram.js";
import { SortableTable } from "./sortable_table.js";
import { formatBytes, formatCount, formatCounted, formatDuration, formatPercent } from "./units.js";

/**
 * @typedef {"total_bytes" | "total_blocks" | "calls" | "peak_bytes" | "leaked_bytes" | "exit_bytes"
 *   | "read_bytes" | "written_bytes" | "lifetimes"} SiteFigure
 * @typedef {Partial<Record<SiteFigure, number | null>>
 *   & Record<"figure" | "depth" | "stacks", number>
 *   & {label: string, place: string, histogram?: number[] | null}
 *   & {stack: {function: string | null, file: string | null, line: number | null}[]}} Site
 * @typedef {{name: string, title: string, is_first: boolean, whole: number, site_count: number,
 *   sites: Site[]}} Ranking
 * @typedef {{mode: string, block_noun: string, time_unit: string, rankings: Ranking[]}} Heap
 */

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();
}

/** Those that any of its sites has. @param {Heap} heap @param {Ranking} ranking */
function siteColumns(heap, { whole, sites }) {
  /** @typedef {import("./sortable_table.js").TableColumn<Site>} SiteColumn */
  /** @type {(title: string, key: SiteFigure, format?: (value: number) => string) => SiteColumn} */
  const figure = (title, key, format = formatBytes) => ({
    title,
    value: (site) => site[key] ?? null,
    format,
    hint: (site) => formatCount(site[key] ?? 0),
  });
  const { time_unit: unit } = heap;
  /** @type {SiteColumn[]} */
  const columns = [
    {
      title: "Share",
      value: (site) => site.figure,
      format: (value) => formatPercent(value, whole),
      share: (site) => site.figure / whole,
    },
    figure("Total", "total_bytes", heap.mode === "ad-hoc" ? formatCount : formatBytes),
    figure(`${capitalized(heap.block_noun)}s`, "total_blocks", formatCount),
    figure("Calls", "calls", formatCount),
    figure("At peak", "peak_bytes"),
    figure("At exit", "leaked_bytes"),
    figure("At exit", "exit_bytes"),
    {
      title: "Mean life",
      value: ({ lifetimes, total_blocks: blocks }) =>
        typeof lifetimes === "number" && blocks ? Math.floor(lifetimes / blocks) : null,
      format: (time) => (unit === "ns" ? formatDuration(time) : `${formatCount(time)} ${unit}`),
    },
    figure("Read", "read_bytes"),
    figure("Written", "written_bytes"),
    { title: "Site", value: (site) => site.label, className: "code wide" },
    { title: "Place", value: (site) => site.place, className: "faint" },
  ];
  return columns.filter(({ value }) => sites.some((site) => value(site) !== null));
}

/** @param {number[]} counts Of each byte of a block. */
function accessHistogram(counts) {
  const bars = [];
  const unused = [];
  for (let start = 0, end = 1; start < counts.length; start = end++) {
    while (end < counts.length && counts[end] === counts[start]) end++;
    const count = counts[start];
    const span = end - start === 1 ? `${start}` : `${start}-${end - 1}`;
    const lines = [`offset ${span}`, `${formatCount(count)} reads and writes of each byte`];
    bars.push({ width: end - start, count, lines });
    if (count === 0) unused.push(span);
  }
  const stride = 2 ** Math.max(Math.ceil(Math.log2(counts.length / 16)), 0);
  const ticks = [];
  for (let offset = 0; offset < counts.length; offset += stride) {
    ticks.push({ width: Math.min(stride, counts.length - offset), text: String(offset) });
  }
  const chart = histogram(bars, ticks);
  bars.forEach(({ count }, at) => chart.bars[at].classList.toggle("never", count === 0));
  const highest = bars.reduce((most, { count }) => Math.max(most, count), 0);
  const more = unused.length > 12 ? ` and ${unused.length - 12} more stretches` : "";
  const never = unused.length ? ` Never touched: ${unused.slice(0, 12).join(", ")}${more}.` : "";
  return [chart.element, make("p", "", `The highest count is ${formatCount(highest)}.${never}`)];
}

/** @param {Site} site @param {Map<string | null, string>} shortNames By whole name. */
function showSite({ stack, stacks, depth, histogram: counts, read_bytes: readBytes }, shortNames) {
  const rows = stack.map(({ function: name, file, line }) => [
    shortNames.get(name) ?? name ?? "",
    file && line ? `${file.replace(/.*\//, "")}:${line}` : "",
  ]);
  if (depth > stack.length) rows.push([`and ${formatCounted(depth - stack.length, "caller")}`]);
  const table = plainTable([], rows, ["code", "faint"]);
  stack.forEach((frame, at) => (table.rows[at].title = frame.function ?? ""));
  const title = stacks > 1 ? `The heaviest of ${formatCount(stacks)} stacks` : "Stack";
  const accesses = make("div");
  if (typeof readBytes === "number") {
    const why = "None was kept: that takes blocks that all have one size, of at most 1,024 bytes.";
    accesses.append(
      make("h3", "", "Accesses by offset in the block"),
      ...(counts ? accessHistogram(counts) : [make("p", "faint", why)]),
    );
  }
  findById("site-detail").replaceChildren(make("div", "", make("h3", "", title), table), accesses);
}

/** @param {Heap} heap @param {import("./data.js").Code[]} functions */
export function showHeapSites(heap, functions) {
  const shortNames = new Map(functions.map((code) => [code.name, nameToFit(code, 55)]));
  const show = (/** @type {Site} */ site) => showSite(site, shortNames);
  const { rankings } = heap;
  const select = findAs("ranking", HTMLSelectElement);
  for (const { title, site_count: count, is_first: isFirst } of rankings) {
    const text = `${capitalized(title)} (${formatCount(count)})`;
    select.appendChild(make("option", "", text)).selected = isFirst;
  }
  const container = findById("site-table");
  const table = new SortableTable(container, "Heap sites", show);
  const showRanking = () => {
    const ranking = rankings[select.selectedIndex];
    const { sites, site_count: count } = ranking;
    const all = count === 0 ? "No site is of this kind" : formatCounted(count, "site");
    showText("site-count", sites.length < count ? `The first ${sites.length} of ${all}` : all);
    container.hidden = count === 0;
    findById("site-detail").replaceChildren();
    if (count === 0) return;
    table.setColumns(siteColumns(heap, ranking), "Share");
    table.setRows(sites, sites[0]);
    show(sites[0]);
  };
  select.addEventListener("change", showRanking);
  showRanking();
}
