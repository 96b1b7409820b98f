// A list of tracks in the timeline: a label on the left, and something over time on the right.

import { findById } from "./elements.js";
import { RowCanvas } from "./row_canvas.js";
import { themeColor } from "./theme.js";
import { addTooltip } from "./tooltip.js";

/** @typedef {import("./clock.js").TimeRange} TimeRange */

/**
 * @typedef {object} Track
 * @property {string} label
 * @property {(area: import("./time_columns.js").TrackArea) => string} paint Returns a remark.
 * @property {(timeNs: number) => string[]} describe
 * @property {number} [thread]
 * @property {(timeNs: number, direction: number) => TimeRange | undefined} [stateBeside]
 */

const LABEL_WIDTH_PX = 210;

/** Maps the time in sight to the pixels beside the labels. All lists share one. */
export class TimeScale {
  /** @param {TimeRange} time @param {HTMLElement} ruler As wide as a list. */
  constructor(time, ruler) {
    this.time = time;
    this.ruler = ruler;
  }

  get leftPx() {
    return Math.min(LABEL_WIDTH_PX, Math.floor(this.ruler.clientWidth / 3));
  }

  get widthPx() {
    return Math.max(this.ruler.clientWidth - this.leftPx, 1);
  }

  /** @param {number} timeNs */
  xOf(timeNs) {
    const { begin, end } = this.time;
    return this.leftPx + Math.min(Math.max((timeNs - begin) / (end - begin), 0), 1) * this.widthPx;
  }

  /** @param {number} x */
  timeAt(x) {
    const { begin, end } = this.time;
    return begin + Math.min(Math.max((x - this.leftPx) / this.widthPx, 0), 1) * (end - begin);
  }
}

export class TrackList {
  /** @type {Track[]} */
  tracks = [];
  /** Null for all. @type {Set<number> | null} */
  chosenThreads = null;
  cursor = 0;

  /**
   * @param {string} id @param {TimeScale} scale @param {number} rowHeightPx
   * @param {number} mostInSight
   */
  constructor(id, scale, rowHeightPx, mostInSight) {
    this.element = findById(id);
    this.scale = scale;
    this.mostInSight = mostInSight;
    this.view = new RowCanvas(this.element, rowHeightPx, (first, end) => {
      const { leftPx, widthPx } = scale;
      this.tracks.slice(first, end).forEach((_, at) => this.#paint(first + at, leftPx, widthPx));
    });
    addTooltip(this.element, (event) => {
      const { x, row } = this.view.locate(event);
      const track = this.tracks[row];
      if (!track || (x < scale.leftPx && track.thread === undefined)) return [];
      return track.describe(x < scale.leftPx ? -Infinity : scale.timeAt(x));
    });
  }

  /** Its height does not shrink, so that the page stays still. @param {Track[]} tracks */
  setTracks(tracks) {
    const { view } = this;
    this.tracks = tracks;
    this.cursor = Math.max(Math.min(this.cursor, tracks.length - 1), 0);
    const inSight = Math.max(view.heightPx / view.rowHeightPx, tracks.length);
    this.element.hidden = inSight === 0;
    view.setRowCount(tracks.length, Math.min(inSight, this.mostInSight));
    view.drawSoon();
  }

  /** @param {number} row */
  moveTo(row) {
    this.cursor = Math.max(Math.min(row, this.tracks.length - 1), 0);
    this.view.reveal(this.cursor);
    this.view.drawSoon();
  }

  /** @param {number} row @param {number} x @param {number} width */
  #paint(row, x, width) {
    const { view, chosenThreads } = this;
    const { context, rowHeightPx } = view;
    const { label, paint, thread } = this.tracks[row];
    const y = row * rowHeightPx;
    const isTall = rowHeightPx > 30;
    const height = rowHeightPx - (isTall ? 4 : 2);
    const isChosen = thread === undefined ? undefined : chosenThreads?.has(thread);
    context.globalAlpha = 1;
    if (isChosen) {
      context.fillStyle = themeColor("chosen");
      context.fillRect(0, y, x, rowHeightPx);
    }
    if (row === this.cursor && this.element.matches(":focus-visible")) {
      context.strokeStyle = themeColor("accent");
      context.strokeRect(3.5, y + 0.5, x - 6, rowHeightPx - 1);
    }
    context.fillStyle = themeColor("shade");
    if (thread === undefined) context.fillRect(x, y + 1, width, height);
    context.globalAlpha = isChosen === false ? 0.35 : 1;
    const remark = paint({ view, time: this.scale.time, x, y: y + 1, width, height });

    const middle = y + rowHeightPx / 2 + 0.5;
    // In a narrow window, the name needs all the room.
    const isRemarkBeside = !isTall && x === LABEL_WIDTH_PX;
    const remarkPx = isRemarkBeside ? (remark.length + 1) * view.letterWidthPx : 0;
    context.globalAlpha = 1;
    context.fillStyle = themeColor(isChosen === false ? "faint" : "text");
    view.write(label, 10, isTall ? middle - 7 : middle, x - 16 - remarkPx);
    context.fillStyle = themeColor("faint");
    if (isTall) view.write(remark, 10, middle + 7, x - 16);
    else if (isRemarkBeside) context.fillText(remark, x - 2 - remarkPx, middle);
  }
}
