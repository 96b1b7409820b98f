// Shows what sonde prints in the terminal, with its tables as tables and its names as links.

import { make, showShare } from "./elements.js";
import { histogram, sparkline } from "./histogram.js";
import { addressOfSubject, linkTo } from "./links.js";

/** @typedef {import("./links.js").Subject} Subject */

/**
 * @typedef {{text: string, subject?: Subject | null, thousandths?: number[]}} Cell
 *
 * @typedef {object} Block A part of a page of text.
 * @property {"line" | "heading" | "table" | "chart"} kind
 * @property {string} text
 * @property {string} tone
 * @property {{title: string, aligns_right: boolean, tone: string}[]} columns
 * @property {Cell[][]} rows
 * @property {Subject | null} [subject]
 * @property {number[]} thousandths Of a chart: the CPUs that were busy in each slice of the time.
 * @property {number} top
 * @property {number} begin_ns
 * @property {number} end_ns
 *
 * @typedef {object} BlockContext
 * @property {import("./data.js").Data} data
 * @property {import("./view.js").ViewValues} [kept] By the links.
 */

/** @param {Cell | Block} part @param {BlockContext | undefined} context */
function linkedText({ text, subject }, context) {
  const address = context ? addressOfSubject(context.data, subject, context.kept) : null;
  const indent = /^ */.exec(text)?.[0] ?? "";
  return [indent, linkTo(address, text.slice(indent.length))];
}

/** @param {Block} block @param {BlockContext | undefined} context */
function blockTable({ columns, rows }, context) {
  const fullRows = rows.filter((row) => row.length > 1);
  const shown = [...columns.keys()].filter((at) => fullRows.some((row) => row[at]?.text));
  const alignment = (/** @type {number} */ at) => (columns[at].aligns_right ? "right" : "");
  const table = make("table", "block");
  if (shown.some((at) => columns[at].title)) {
    const cells = shown.map((at) =>
      make(columns[at].title ? "th" : "td", alignment(at), columns[at].title),
    );
    table.createTHead().append(make("tr", "", ...cells));
  }
  const body = table.createTBody();
  for (const row of rows) {
    const line = body.insertRow();
    if (row.length === 1) {
      const remark = make("td", "", ...linkedText(row[0], context));
      line.appendChild(remark).colSpan = Math.max(shown.length, 1);
      continue;
    }
    for (const at of shown) {
      const part = row[at] ?? { text: "" };
      const cell = line.appendChild(make("td", `${alignment(at)} ${columns[at].tone}`));
      if (!part.text) continue;
      if (part.thousandths) cell.append(sparkline(part.thousandths));
      else cell.append(...linkedText(part, context));
      // A narrow window has no row of titles.
      if (columns[at].title) cell.dataset.title = columns[at].title;
      const percent = /^[<>]?([\d.]+)%$/.exec(part.text);
      if (!percent) continue;
      cell.classList.add("share");
      showShare(cell, Number(percent[1]) / 100);
    }
  }
  return table;
}

/** @param {Block} block @param {BlockContext} context */
function parallelismChart({ text, thousandths, top, begin_ns: beginNs, end_ns: endNs }, { data }) {
  const sliceNs = (endNs - beginNs) / thousandths.length;
  const timeAt = (/** @type {number} */ at) => beginNs + at * sliceNs;
  const bars = thousandths.map((count, at) => {
    const time = { begin: timeAt(at), end: timeAt(at + 1) };
    const isInPage = time.begin >= data.begin_ns && time.begin < data.end_ns;
    return {
      width: 1,
      count,
      lines: [`${(count / 1000).toFixed(1)} CPUs busy`, data.clock.formatRange(time)],
      address: isInPage ? addressOfSubject(data, { begin_ns: time.begin, end_ns: time.end }) : null,
    };
  });
  const ticks = [0, 1, 2, 3].map((quarter) => ({
    place: quarter / 4,
    text: data.clock.format(timeAt((quarter * bars.length) / 4), sliceNs),
  }));
  const chart = histogram("Busy CPUs over time", bars, ticks, top * 1000);
  return make("div", "", make("p", "faint", text), chart);
}

/** @param {Block} block @param {BlockContext | undefined} context @param {"h2" | "h3"} heading */
function blockElement(block, context, heading) {
  if (block.kind === "table") return blockTable(block, context);
  if (block.kind === "heading") return make(heading, "", block.text);
  if (block.kind === "chart" && context) return parallelismChart(block, context);
  const line = { ...block, text: block.text.replace(/^ {2}/, "") };
  return make("p", block.tone, ...linkedText(line, context));
}

/**
 * One element for each part: a card, or a paragraph.
 * @param {Block[]} blocks @param {BlockContext | undefined} context None for no links.
 * @param {"h2" | "h3"} heading
 */
export function blockCards(blocks, context, heading) {
  /** @type {Block[][]} */
  const groups = [[]];
  for (const block of blocks) {
    const isBlank = block.kind === "line" && !block.text;
    if (isBlank || block.kind === "heading") groups.push([]);
    if (!isBlank) groups[groups.length - 1].push(block);
  }
  return groups.flatMap((group, index) => {
    if (group.length === 0) return [];
    const isProse = group.every((block) => block.kind === "line");
    const className = !isProse ? "card" : index === 0 ? "verdict" : "prose";
    return [make("div", className, ...group.map((block) => blockElement(block, context, heading)))];
  });
}
