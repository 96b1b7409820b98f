// One heap site: its stack, the accesses to its blocks, and its live bytes over time.

import { baseName, nameToFit, valueAt } from "./data.js";
import { make, plainTable, scrollArea } from "./elements.js";
import { histogram } from "./histogram.js";
import { addressOfSubject, linkTo } from "./links.js";
import { formatBytes, formatCount, formatCounted } from "./units.js";

/** @typedef {import("./heap_sites.js").Heap} Heap */
/** @typedef {import("./heap_sites.js").Site} Site */
/** @typedef {import("./selection.js").Selection} Selection */

const MOST_SITE_FRAMES = 200;
export const SITE_KEYS = ["origin", "ranking", "site"];

/** @param {number[]} counts Of each byte of a block. */
function accessHistogram(counts) {
  const bars = [];
  const unused = [];
  for (let start = 0, end = 1; start < counts.length; start = end++) {
    while (end < counts.length && counts[end] === counts[start]) end++;
    const count = counts[start];
    const span = end - start === 1 ? `${start}` : `${start}-${end - 1}`;
    const lines = [`offset ${span}`, `${formatCount(count)} reads and writes of each byte`];
    bars.push({ width: end - start, count, lines, className: count === 0 ? "never" : "" });
    if (count === 0) unused.push(span);
  }
  const stride = 2 ** Math.max(Math.ceil(Math.log2(counts.length / 16)), 0);
  const ticks = [];
  for (let offset = 0; offset < counts.length; offset += stride) {
    ticks.push({ place: offset / counts.length, text: String(offset) });
  }
  const highest = Math.max(...counts);
  const more = unused.length > 12 ? ` and ${unused.length - 12} more stretches` : "";
  const never = unused.length ? ` Never touched: ${unused.slice(0, 12).join(", ")}${more}.` : "";
  return [
    histogram("Accesses by offset", bars, ticks),
    make("p", "", `The highest count is ${formatCount(highest)}.${never}`),
  ];
}

/** One histogram for each size of block. @param {Site} site */
function accessCharts({ histograms, stacks, stacks_with_histograms: keptCount }) {
  const why = "that takes blocks that all have one size, of at most 1,024 bytes.";
  const charts = histograms.flatMap(({ stacks: count, counts }) => {
    const from = stacks > 1 ? `, from ${formatCounted(count, "stack")} of ${stacks}` : "";
    const title = `Blocks of ${formatCounted(counts.length, "byte")}${from}`;
    return [make("p", "strong", title), ...accessHistogram(counts)];
  });
  const otherCount = histograms.reduce((rest, one) => rest - one.stacks, keptCount);
  const remarks = [
    otherCount > 0 && `Not drawn: ${formatCounted(otherCount, "stack")} with other sizes.`,
    keptCount === 0 && `None was kept: ${why}`,
    keptCount > 0 &&
      keptCount < stacks &&
      `No counts by offset for ${formatCounted(stacks - keptCount, "other stack")}: ${why}`,
  ];
  return [
    make("h3", "", "Accesses by offset in the block"),
    ...charts,
    ...remarks.flatMap((remark) => (remark ? [make("p", "faint", remark)] : [])),
  ];
}

/** @param {Selection} selection @param {Heap} heap @param {NonNullable<Site["growth"]>} growth */
function growthCurve({ data, view }, heap, { live_bytes: points, bytes_per_second: rate, trend }) {
  const stepNs = (heap.growth_end_ns - heap.growth_start_ns) / points.length;
  const timeAt = (/** @type {number} */ at) => heap.growth_start_ns + at * stepNs;
  const momentAt = (/** @type {number} */ at) => data.clock.format(timeAt(at), stepNs || 1e6);
  const kept = view.pick(SITE_KEYS);
  const bars = points.map((count, at) => ({
    width: 1,
    count,
    lines: [`at ${momentAt(at)}`, formatBytes(count)],
    address: addressOfSubject(data, { begin_ns: timeAt(at), end_ns: timeAt(at + 1) }, kept),
  }));
  const ticks = [0, 0.25, 0.5, 0.75].map((place) => ({
    place,
    text: momentAt(place * bars.length),
  }));
  const shape =
    trend === "growing"
      ? ` It keeps growing, by ${formatBytes(rate)} a second.`
      : trend === "levelled"
        ? " It has levelled off."
        : "";
  return [
    make("h3", "", "Live bytes over time"),
    histogram("Live bytes over time", bars, ticks),
    make("p", "", `The highest bar is ${formatBytes(Math.max(...points))}.${shape}`),
  ];
}

/** @param {Selection} selection @param {number} innermost @param {string} weight */
function stackTable({ data, view }, innermost, weight) {
  const { parents, functions, files, lines } = data.calls;
  const kept = view.pick(SITE_KEYS);
  const rows = [];
  let depth = 0;
  for (let call = innermost; call !== 0; call = parents[call]) {
    if (++depth > MOST_SITE_FRAMES) continue;
    const id = functions[call];
    const line = valueAt(lines, call);
    const address = addressOfSubject(data, { function: id, weight }, kept);
    rows.push([
      linkTo(address, nameToFit(data.functions[id], 55)),
      line > 0 ? `${baseName(data.files[valueAt(files, call)])}:${line}` : "",
    ]);
  }
  if (depth > rows.length) rows.push([`and ${formatCounted(depth - rows.length, "caller")}`]);
  return scrollArea("Stack", plainTable([], rows, ["code", "faint"]));
}

/**
 * @param {Selection} selection @param {Heap} heap @param {Site} site
 * @param {string} weight Of its ranking. @param {string} addressOfStacks
 */
export function describeSite(selection, heap, site, weight, addressOfStacks) {
  const { stacks, growth, read_bytes: readBytes } = site;
  const title = stacks > 1 ? `The heaviest of ${formatCount(stacks)} stacks` : "Stack";
  const stack = make("div", "", make("h3", "", title), stackTable(selection, site.call, weight));
  stack.append(make("p", "", linkTo(addressOfStacks, "Show its stacks in the flame graph")));
  const charts = make("div");
  if (growth?.live_bytes.some(Boolean)) charts.append(...growthCurve(selection, heap, growth));
  if (typeof readBytes === "number") charts.append(...accessCharts(site));
  return [stack, charts];
}
