import { themeColor } from "./theme.js";

/**
 * Where a track is drawn, and which time that shows.
 * @typedef {object} TrackArea
 * @property {import("./row_canvas.js").RowCanvas} view
 * @property {import("./data.js").TimeRange} time
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 */

/**
 * How much of each column of pixels some kinds of stretches cover. Most stretches are far shorter
 * than a pixel, and drawing each would show only the last.
 */
export class TimeColumns {
  /** @param {TrackArea} area @param {string[]} colorNames One for each layer, from the bottom. */
  constructor(area, colorNames, columnPx = 1) {
    this.area = area;
    this.colorNames = colorNames;
    this.columnPx = columnPx;
    this.count = Math.max(Math.ceil(area.width / columnPx), 1);
    this.columnsPerNs = area.width / columnPx / (area.time.end - area.time.begin);
    this.layers = colorNames.map(() => new Float32Array(this.count));
  }

  /** @param {number} layer @param {number} beginNs @param {number} endNs */
  add(layer, beginNs, endNs) {
    const covered = this.layers[layer];
    const begin = Math.max((beginNs - this.area.time.begin) * this.columnsPerNs, 0);
    const end = Math.min((endNs - this.area.time.begin) * this.columnsPerNs, this.count);
    for (let column = Math.floor(begin); column < end; column++) {
      covered[column] += Math.min(end, column + 1) - Math.max(begin, column);
    }
  }

  /** @param {number} timeNs */
  columnAt(timeNs) {
    const column = Math.floor((timeNs - this.area.time.begin) * this.columnsPerNs);
    return Math.max(Math.min(column, this.count - 1), 0);
  }

  /** The tallest column's sum. */
  highest() {
    let highest = 0;
    for (let column = 0; column < this.count; column++) {
      highest = Math.max(highest, this.layers.reduce((sum, layer) => sum + layer[column], 0));
    }
    return highest;
  }

  /**
   * Stacks the layers.
   * @param {number} full The sum that fills the height.
   * @param {number} thickestPx Leaves only the upper edge of what is thicker.
   */
  paint(full = 1, thickestPx = Infinity) {
    const { view, x, y, width, height } = this.area;
    const below = new Float32Array(this.count);
    for (const [index, covered] of this.layers.entries()) {
      view.context.fillStyle = themeColor(this.colorNames[index]);
      for (let start = 0, end = 1; start < this.count; start = end++) {
        while (end < this.count && covered[end] === covered[start] && below[end] === below[start]) {
          end++;
        }
        if (covered[start] === 0) continue;
        const bottom = Math.min(below[start] / full, 1) * height;
        const top = Math.min((below[start] + covered[start]) / full, 1) * height;
        const left = start * this.columnPx;
        const right = Math.min(end * this.columnPx, width);
        const thickness = Math.min(top - bottom, thickestPx);
        view.context.fillRect(x + left, y + height - top, right - left, thickness);
      }
      covered.forEach((amount, column) => (below[column] += amount));
    }
  }
}
