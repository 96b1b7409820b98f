// Draws a flame graph, with its root at the top, and lets the pointer and the keys move in it.

import { nameToFit } from "./data.js";
import { bindKeys, findById, make, showLegend } from "./elements.js";
import { RowCanvas } from "./row_canvas.js";
import { themeColor } from "./theme.js";
import { addTooltip } from "./tooltip.js";
import { formatPercent, formatWeight } from "./units.js";

/** @typedef {import("./flame_tree.js").FlameFrame} FlameFrame */

const FRAME_HEIGHT_PX = 18;
const NARROWEST_FRAME_PX = 0.5;
const MOST_FRAME_ROWS_IN_SIGHT = 24;
const CALLEE_ROWS_IN_SIGHT = 12; // after a zoom
// Rows are laid out this far below those in sight, so that a deep stack costs nothing until then.
const FRAME_ROWS_AHEAD = 300;
const CODE_KINDS = {
  program: "program",
  library: "system library",
  kernel: "kernel",
  generated: "JIT",
};

export class FlameGraph {
  /** By function, while there is a search. @type {boolean[] | null} */
  matches = null;
  markedFunction = -1;
  /** @type {FlameFrame[][]} */
  #rows = [];

  /**
   * @param {import("./data.js").Data} data @param {FlameFrame} root
   * @param {(frame: FlameFrame) => void} onChoose Told of each frame that is zoomed to.
   */
  constructor(data, root, onChoose) {
    this.functions = data.functions;
    this.weight = data.weights[0];
    this.root = this.zoomed = this.cursor = root;
    this.onChoose = onChoose;
    const depth = root.source.index.greatestDepth;
    this.rowsInSight = Math.min(Math.max(depth + 1, 5), MOST_FRAME_ROWS_IN_SIGHT);
    this.element = findById("graph");
    this.view = new RowCanvas(this.element, FRAME_HEIGHT_PX, (first, end) => {
      this.#paint(first, end);
    });
    this.view.setRowCount(0, this.rowsInSight);
    this.laidOutWidthPx = 0;
    const kinds = new Set(data.functions.map((code) => code.kind));
    const legend = Object.entries(CODE_KINDS).filter(([kind]) => kinds.has(kind));
    showLegend("code-legend", legend.map(([kind, text]) => [`code-${kind}`, text]));
    this.#listen();
  }

  #listen() {
    addTooltip(this.element, (event) => {
      const frame = this.#frameAt(event);
      return frame ? this.#describe(frame) : [];
    });
    this.element.addEventListener("click", (event) => {
      const frame = this.#frameAt(event);
      if (frame) this.zoomTo(frame);
    });
    bindKeys(this.element, {
      ArrowUp: () => this.#moveTo(this.cursor.parent),
      ArrowDown: () => {
        const isAbove = this.cursor.depth < this.zoomed.depth;
        this.#moveTo(isAbove ? this.zoomed.path()[this.cursor.depth + 1] : this.cursor.children[0]);
      },
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      Enter: () => this.zoomTo(this.cursor),
      Backspace: () => this.zoomTo(this.zoomed.parent ?? this.root),
    });
  }

  /**
   * @param {FlameFrame} root @param {import("./data.js").Weight} weight
   * @param {boolean} keepsZoom On the same path of calls, as far as the new graph has it.
   */
  show(root, weight, keepsZoom) {
    this.root = root;
    this.weight = weight;
    this.zoomed = keepsZoom ? root.follow(this.zoomed) : root;
    this.#rows = [];
    this.#moveTo(this.zoomed);
  }

  /** @param {FlameFrame} frame */
  zoomTo(frame) {
    this.zoomed = frame;
    this.#rows = [];
    this.#moveTo(frame);
    this.view.reveal(frame.depth + CALLEE_ROWS_IN_SIGHT);
    this.onChoose(frame);
  }

  /** @param {FlameFrame | null | undefined} frame */
  #moveTo(frame) {
    if (!frame) return;
    this.cursor = frame;
    const [name, amount] = this.#describe(frame);
    const parts = [make("span", "code", name), make("span", "faint", amount)];
    findById("frame-detail").replaceChildren(...(frame.weight === 0 ? [] : parts));
    this.#layOut(frame.depth + 1);
    this.view.reveal(frame.depth);
    this.view.drawSoon();
  }

  /** @param {number} direction */
  #moveAlong(direction) {
    const { depth, parent } = this.cursor;
    if (depth <= this.zoomed.depth || !parent) return;
    const neighbor = (/** @type {FlameFrame[]} */ frames) =>
      frames.includes(this.cursor) ? frames[frames.indexOf(this.cursor) + direction] : undefined;
    // The keys also reach the frames that are too narrow to draw.
    const row = this.#rows[depth] ?? [];
    const beyond = row.filter((frame) => (frame.offset - this.cursor.offset) * direction > 0);
    this.#moveTo(neighbor(parent.children) ?? beyond.at(direction > 0 ? 0 : -1));
  }

  /** @param {number} endRow */
  #layOut(endRow) {
    const widthPx = this.view.widthPx || this.element.clientWidth;
    if (this.#rows.length === 0 || widthPx !== this.laidOutWidthPx) {
      this.#rows = this.zoomed.path().map((frame) => [frame]);
      this.laidOutWidthPx = widthPx;
    }
    const least = (this.zoomed.weight * NARROWEST_FRAME_PX) / widthPx;
    for (const rows = this.#rows; rows.length < endRow + FRAME_ROWS_AHEAD; ) {
      const next = rows[rows.length - 1].flatMap((frame) =>
        frame.children.filter((child) => child.weight >= least),
      );
      if (next.length === 0) break;
      rows.push(next);
    }
    this.view.setRowCount(this.#rows.length, this.rowsInSight);
  }

  /** @param {FlameFrame} frame */
  #place(frame) {
    const { zoomed, view } = this;
    if (frame.depth <= zoomed.depth) return { x: 0, width: view.widthPx };
    const scale = view.widthPx / zoomed.weight;
    return { x: (frame.offset - zoomed.offset) * scale, width: frame.weight * scale };
  }

  /** @param {MouseEvent} event */
  #frameAt(event) {
    const { x, row } = this.view.locate(event);
    if (this.root.weight === 0) return undefined;
    return this.#rows[row]?.find((frame) => {
      const place = this.#place(frame);
      return x >= place.x && x < place.x + place.width;
    });
  }

  /** @param {FlameFrame} frame */
  #describe(frame) {
    const whole = frame.source.sums.total[0];
    const amount = (/** @type {number} */ value) =>
      `${formatWeight(this.weight, value)} (${formatPercent(value, whole)})`;
    const own = frame.children.reduce((rest, child) => rest - child.weight, frame.weight);
    if (frame.functionId < 0) {
      return ["all", amount(frame.weight) + (own > 0 ? `, ${amount(own)} without a stack` : "")];
    }
    const code = this.functions[frame.functionId];
    const name = nameToFit(code);
    const self = own > 0 && !frame.source.isInverted ? `, self ${amount(own)}` : "";
    const inlined = frame.isInlined ? "inlined" : "";
    const place = [inlined, code.module].filter(Boolean).join(" in ");
    const wholeName = name === code.name ? "" : code.name;
    return [name, amount(frame.weight) + self, place, code.file, wholeName];
  }

  /** @param {number} firstRow @param {number} endRow */
  #paint(firstRow, endRow) {
    const { context, widthPx, heightPx } = this.view;
    this.#layOut(endRow);
    if (this.root.weight === 0) {
      context.fillStyle = themeColor("faint");
      context.textAlign = "center";
      context.fillText("Nothing of this weight is here.", widthPx / 2, heightPx / 2);
      return;
    }
    for (const row of this.#rows.slice(firstRow, endRow)) {
      for (const frame of row) this.#paintFrame(frame);
    }
    if (!this.element.matches(":focus-visible")) return;
    const { x, width } = this.#place(this.cursor);
    context.globalAlpha = 1;
    context.strokeStyle = themeColor("text");
    context.lineWidth = 2;
    const y = this.cursor.depth * FRAME_HEIGHT_PX;
    context.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), FRAME_HEIGHT_PX - 3);
  }

  /** @param {FlameFrame} frame */
  #paintFrame(frame) {
    const { view, matches } = this;
    const { context } = view;
    const id = frame.functionId;
    const code = id < 0 ? undefined : this.functions[id];
    const { x, width } = this.#place(frame);
    const y = frame.depth * FRAME_HEIGHT_PX;
    const isMarked = id >= 0 && id === this.markedFunction && !matches?.[id];
    const color = matches?.[id] ? "match" : isMarked ? "marked" : `code-${code?.kind ?? "label"}`;
    const isPlain = color.startsWith("code-");
    const isFaded = isPlain && (matches !== null || frame.depth < this.zoomed.depth);
    // Neighbours of one kind differ a little, and a function has the same shade everywhere.
    const shade = 0.72 + (0.28 * (Math.imul(id + 1, 0x9e3779b1) >>> 24)) / 255;
    context.globalAlpha = isFaded ? 0.3 : isPlain ? shade : 1;
    context.fillStyle = themeColor(color);
    const left = Math.round(x);
    const wholePixels = Math.max(Math.round(x + width) - left, 1);
    context.fillRect(left, y, wholePixels - (wholePixels > 2 ? 1 : 0), FRAME_HEIGHT_PX - 1);

    const room = view.lettersIn(width - 8);
    if (room < 1) return;
    let label = code ? nameToFit(code, room) : "all";
    if (label.length > room) label = label.replace(/^(\.\.\.|[\w:]*::)(?=[\w~])/, "");
    context.globalAlpha = isFaded ? 0.7 : 1;
    context.fillStyle = themeColor(isMarked ? "on-accent" : isFaded ? "text" : "on-code");
    view.write(label, left + 4, y + FRAME_HEIGHT_PX / 2, width - 8);
  }
}
