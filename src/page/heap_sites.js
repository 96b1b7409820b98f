// The places that allocate, in each of the rankings of `sonde report --rank`.

import { findAs, findById, showText } from "./elements.js";
import { sparkline } from "./histogram.js";
import { describeSite, SITE_KEYS } from "./site_detail.js";
import { SortableTable } from "./sortable_table.js";
import { formatBytes, formatCount, formatCounted, formatDuration, formatPercent } from "./units.js";
import { addressOf } from "./view.js";

/** @typedef {import("./selection.js").Selection} Selection */

/**
 * @typedef {`${"total" | "peak" | "leaked"}_${"bytes" | "blocks"}` | "calls" | "exit_bytes"
 *   | "read_bytes" | "written_bytes" | "lifetimes"} SiteFigure
 * @typedef {Partial<Record<SiteFigure, number | null>>
 *   & Record<"figure" | "call" | "line" | "stack_set", number>
 *   & Record<"stacks" | "stacks_with_histograms", number>
 *   & {label: string, place: string, function: number | null}
 *   & {histograms: {stacks: number, counts: number[]}[]}
 *   & {growth?: {live_bytes: number[], bytes_per_second: number, trend: string | null} | null}
 * } Site
 * @typedef {{name: string, title: string, weight: string, whole: number, site_count: number,
 *   sites: Site[]}} Ranking
 * @typedef {{mode: string, block_noun: string, time_unit: string, end_title: string,
 *   rankings: Ranking[], process_count: number,
 *   growth_start_ns: number, growth_end_ns: number}} Heap
 * @typedef {import("./sortable_table.js").TableColumn<Site>} SiteColumn
 */

/** @param {string} text */
function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1).toLowerCase();
}

/**
 * The columns that any site fills. The figures that the ranking is about come before the name.
 * @param {Heap} heap @param {Ranking} ranking @param {(site: Site) => string | null} address
 */
function siteColumns(heap, { whole, sites, weight }, address) {
  /** @type {(title: string, key: SiteFigure, format?: (value: number) => string) => SiteColumn} */
  const figure = (title, key, format = formatBytes) => ({
    title,
    value: (site) => site[key] ?? null,
    format,
    hint: (site) => formatCount(site[key] ?? 0),
  });
  const { time_unit: unit, end_title: end } = heap;
  const total = [
    figure("Total", "total_bytes", heap.mode === "ad-hoc" ? formatCount : formatBytes),
    figure(`Total ${heap.block_noun}s`, "total_blocks", formatCount),
    figure("Calls", "calls", formatCount),
  ];
  const peak = [
    figure("At peak", "peak_bytes"),
    figure("Blocks at peak", "peak_blocks", formatCount),
  ];
  const leaked = [
    figure(end, "leaked_bytes"),
    figure(`Blocks ${end.toLowerCase()}`, "leaked_blocks", formatCount),
  ];
  const own = weight === "leaked" ? leaked : ["peak", "mapped"].includes(weight) ? peak : total;
  /** @type {SiteColumn[]} */
  const columns = [
    {
      title: "Share",
      value: (site) => site.figure,
      format: (value) => formatPercent(value, whole),
      share: (site) => site.figure / whole,
    },
    ...own,
    { title: "Site", value: (site) => site.label, address, isName: true, className: "wide" },
    { title: "Place", value: (site) => site.place, className: "faint" },
    {
      title: "Over time",
      value: ({ growth }) => growth?.bytes_per_second ?? null,
      format: (_, { growth }) =>
        growth?.live_bytes.some(Boolean) ? sparkline(growth.live_bytes) : "",
    },
    ...(own === total ? [] : total),
    ...[peak, leaked].filter((group) => group !== own).map(([bytes]) => bytes),
    figure("At exit", "exit_bytes"),
    {
      title: "Mean life",
      value: ({ lifetimes, total_blocks: blocks }) =>
        typeof lifetimes === "number" && blocks ? Math.floor(lifetimes / blocks) : null,
      format: (time) => (unit === "ns" ? formatDuration(time) : `${formatCount(time)} ${unit}`),
    },
    figure("Read", "read_bytes"),
    figure("Written", "written_bytes"),
  ];
  return columns.filter(({ value }, at) => at === 0 || sites.some((site) => value(site) !== null));
}

export class HeapPanel {
  /** @param {Selection} selection @param {Heap} heap Of the whole profile. */
  constructor(selection, heap) {
    const { view } = selection;
    this.selection = selection;
    this.heap = heap;
    this.ranking = heap.rankings[0];
    this.select = findAs("ranking", HTMLSelectElement);
    this.select.addEventListener("change", () => {
      view.set({ ranking: this.select.value, site: null, "site-table": null });
    });
    /** @type {SortableTable<Site>} */
    this.table = new SortableTable("site-table", "Heap sites", view, {
      onChoose: (site) => view.adjust({ site: this.ranking.sites.indexOf(site) }),
      onOpen: (site) => view.go(this.#addressOfStacks(site)),
    });
    view.watch(["origin", "ranking"], () => this.#showRanking());
    view.watch(["origin", "ranking", "threads"], () => {
      const { sites, site_count: count } = this.ranking;
      const all = count === 0 ? "No site is of this kind" : formatCounted(count, "site");
      const shown = sites.length < count ? `The first ${sites.length} of ${all}` : all;
      const { process_count: processCount } = this.heap;
      const parts = [
        selection.chosenThreads ? `${shown}, of all threads` : shown,
        processCount > 1 && `Each peak adds up those of ${formatCount(processCount)} processes`,
      ];
      showText("site-count", parts.filter(Boolean).join(". "));
    });
    view.watch(SITE_KEYS, () => {
      const { sites, weight } = this.ranking;
      const site = sites[Math.max(view.index("site", sites.length), 0)];
      this.table.choose(site);
      const address = site && this.#addressOfStacks(site);
      const parts = site ? describeSite(selection, this.heap, site, weight, address) : [];
      findById("site-detail").replaceChildren(...parts);
    });
  }

  /** @param {Site} site */
  #addressOfStacks(site) {
    const { name, weight, sites } = this.ranking;
    return addressOf("flame", {
      origin: this.selection.view.text("origin"),
      weight,
      stacks: site.stack_set,
      function: site.function,
      ranking: name,
      site: sites.indexOf(site),
    });
  }

  #showRanking() {
    const { data, view, scope } = this.selection;
    const { rankings } = (this.heap = scope.heap ?? this.heap);
    const firstWeight = data.weights.find((weight) => weight.is_first)?.name;
    this.ranking =
      rankings.find(({ name }) => name === view.text("ranking")) ??
      rankings.find(({ weight }) => weight === firstWeight) ??
      rankings[0];
    // The options stay, so that the keys can move through them.
    rankings.forEach(({ name, title, site_count: count }, at) => {
      const option = this.select.options[at] ?? this.select.appendChild(new Option("", name));
      option.text = `${capitalized(title)} (${formatCount(count)})`;
    });
    this.select.value = this.ranking.name;
    const address = (/** @type {Site} */ site) => this.#addressOfStacks(site);
    this.table.setColumns(siteColumns(this.heap, this.ranking, address), "Share");
    this.table.setRows(this.ranking.sites);
  }
}
