// Draws a flame graph, with its root at the top, and lets the pointer and the keys move in it.

import { nameToFit } from "./data.js";
import { bindKeys, findById, make } from "./elements.js";
import { RowCanvas } from "./row_canvas.js";
import { themeColor } from "./theme.js";
import { addTooltip } from "./tooltip.js";

/** @typedef {import("./flame_tree.js").FlameFrame} FlameFrame */

/**
 * @typedef {object} FlameStyle How the graph of a profile, or of a diff, shows a frame.
 * @property {(frame: FlameFrame) => string} describeWeight
 * @property {(frame: FlameFrame) => {colorName: string, strength: number}} tint
 *   It is laid over a neutral colour.
 */

const FRAME_HEIGHT_PX = 18;
const NARROWEST_FRAME_PX = 0.5;
const MOST_FRAME_ROWS_IN_SIGHT = 24;
const CALLEE_ROWS_IN_SIGHT = 12; // after a zoom
// Rows are laid out this far below those in sight, so that a deep stack costs nothing until then.
const FRAME_ROWS_AHEAD = 300;

export class FlameGraph {
  /** By function, while there is a search. @type {boolean[] | null} */
  matches = null;
  markedFunction = -1;
  /** @type {FlameFrame[][]} */
  #rows = [];

  /**
   * @param {import("./data.js").Code[]} functions @param {FlameStyle} style
   * @param {FlameFrame} root @param {(frame: FlameFrame) => void} onZoom Asked to zoom there.
   */
  constructor(functions, style, root, onZoom) {
    this.functions = functions;
    this.style = style;
    this.root = this.zoomed = this.cursor = root;
    this.onZoom = onZoom;
    const depth = root.source.index.greatestDepth;
    this.rowsInSight = Math.min(Math.max(depth + 1, 5), MOST_FRAME_ROWS_IN_SIGHT);
    this.element = findById("graph");
    this.view = new RowCanvas(this.element, FRAME_HEIGHT_PX, (first, end) => {
      this.#paint(first, end);
    });
    this.view.setRowCount(0, this.rowsInSight);
    this.laidOutWidthPx = 0;
    this.#listen();
  }

  #listen() {
    addTooltip(this.element, (event) => {
      const frame = this.#frameAt(event);
      return frame ? this.#describe(frame) : [];
    });
    this.element.addEventListener("click", (event) => {
      const frame = this.#frameAt(event);
      if (frame) this.#choose(frame);
    });
    bindKeys(this.element, {
      ArrowUp: () => this.#moveTo(this.cursor.parent),
      ArrowDown: () => {
        const isAbove = this.cursor.depth < this.zoomed.depth;
        this.#moveTo(isAbove ? this.zoomed.path()[this.cursor.depth + 1] : this.cursor.children[0]);
      },
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      Enter: () => this.#choose(this.cursor),
      Backspace: () => this.#choose(this.zoomed.parent ?? this.root),
    });
  }

  /** @param {FlameFrame} root @param {FlameFrame} zoomed */
  show(root, zoomed) {
    this.root = root;
    this.zoomed = zoomed;
    this.#rows = [];
    this.#moveTo(zoomed);
    this.view.reveal(zoomed.depth + CALLEE_ROWS_IN_SIGHT);
    this.view.reveal(zoomed.depth);
  }

  /** @param {FlameFrame} frame */
  #choose(frame) {
    this.#moveTo(frame);
    if (!frame.filling) this.onZoom(frame);
  }

  /** @param {FlameFrame | null | undefined} frame */
  #moveTo(frame) {
    if (!frame) return;
    this.cursor = frame;
    const lines = this.#describe(frame).filter(Boolean);
    const parts = lines.map((line, at) => make("span", at === 0 ? "code" : "faint", line));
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
    const least = Math.max((this.zoomed.weight * NARROWEST_FRAME_PX) / widthPx, Number.MIN_VALUE);
    for (const rows = this.#rows; rows.length < endRow + FRAME_ROWS_AHEAD; ) {
      const next = rows[rows.length - 1].flatMap((frame) => frame.childrenToDraw(least));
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
    const weight = this.style.describeWeight(frame);
    if (frame.functionId < 0) return [frame.filling || "all", weight];
    const code = this.functions[frame.functionId];
    const name = nameToFit(code);
    const place = [frame.isInlined ? "inlined" : "", code.module].filter(Boolean).join(" in ");
    return [name, weight, place, code.file, name === code.name ? "" : code.name];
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
    const { colorName, strength } = matches?.[id]
      ? { colorName: "match", strength: 1 }
      : isMarked
        ? { colorName: "marked", strength: 1 }
        : this.style.tint(frame);
    const isPlain = !matches?.[id] && !isMarked;
    const isFaded = isPlain && (matches !== null || frame.depth < this.zoomed.depth);
    const left = Math.round(x);
    const wholePixels = Math.max(Math.round(x + width) - left, 1);
    const fill = (/** @type {string} */ name, /** @type {number} */ opacity) => {
      context.globalAlpha = opacity;
      context.fillStyle = themeColor(name);
      context.fillRect(left, y, wholePixels - (wholePixels > 2 ? 1 : 0), FRAME_HEIGHT_PX - 1);
    };
    fill("code-label", 1);
    fill(colorName, strength);
    if (isFaded) fill("panel", 0.7);

    const room = view.lettersIn(width - 8);
    if (room < 1) return;
    let label = code ? nameToFit(code, room) : frame.filling || "all";
    if (label.length > room) label = label.replace(/^(\.\.\.|[\w:]*::)(?=[\w~])/, "");
    context.globalAlpha = 1;
    context.fillStyle = themeColor(isMarked ? "on-accent" : isFaded ? "text" : "on-code");
    view.write(label, left + 4, y + FRAME_HEIGHT_PX / 2, width - 8);
  }
}
