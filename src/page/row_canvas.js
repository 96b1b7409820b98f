import { make } from "./elements.js";

/** Rows that scroll, on a canvas that holds only those in sight. There may be any number. */
export class RowCanvas {
  /**
   * @param {HTMLElement} scroller @param {number} rowHeightPx
   * @param {(firstRow: number, endRow: number) => void} paint
   */
  constructor(scroller, rowHeightPx, paint) {
    this.scroller = scroller;
    this.rowHeightPx = rowHeightPx;
    this.paint = paint;
    this.canvas = make("canvas");
    this.content = scroller.appendChild(make("div", "", this.canvas));
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.font = `11px ${getComputedStyle(scroller).getPropertyValue("--mono")}`;
    this.widthPx = 0;
    this.heightPx = 0;
    this.letterWidthPx = 1;
    this.isDrawPending = false;
    for (const type of ["scroll", "focus", "blur"]) {
      scroller.addEventListener(type, () => this.drawSoon());
    }
    addEventListener("themechange", () => this.drawSoon());
    new ResizeObserver(() => {
      if (this.content.clientWidth !== this.widthPx) this.drawSoon();
    }).observe(this.content);
  }

  /** @param {number} count @param {number} countInSight */
  setRowCount(count, countInSight) {
    this.heightPx = countInSight * this.rowHeightPx;
    this.scroller.style.height = this.canvas.style.height = `${this.heightPx}px`;
    this.content.style.height = `${Math.max(count, countInSight) * this.rowHeightPx}px`;
  }

  /** Before the next frame is shown, and once however often it is asked for. */
  drawSoon() {
    if (this.isDrawPending) return;
    this.isDrawPending = true;
    requestAnimationFrame(() => {
      this.isDrawPending = false;
      this.#draw();
    });
  }

  #draw() {
    const { canvas, context, rowHeightPx } = this;
    this.widthPx = this.content.clientWidth;
    if (this.widthPx === 0) return;
    const scrollPx = Math.round(this.scroller.scrollTop);
    canvas.width = Math.round(this.widthPx * devicePixelRatio);
    canvas.height = Math.round(this.heightPx * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -scrollPx);
    context.font = this.font;
    context.textBaseline = "middle";
    this.letterWidthPx = context.measureText("m").width;
    const endPx = scrollPx + this.heightPx;
    this.paint(Math.floor(scrollPx / rowHeightPx), Math.ceil(endPx / rowHeightPx));
  }

  /** @param {number} widthPx */
  lettersIn(widthPx) {
    return Math.floor(widthPx / this.letterWidthPx);
  }

  /**
   * As much of it as fits, if that is enough to read.
   * @param {string} text @param {number} x @param {number} y @param {number} widthPx
   */
  write(text, x, y, widthPx) {
    const room = this.lettersIn(widthPx);
    if (room < Math.min(text.length, 3)) return;
    const shown = text.length <= room ? text : `${text.slice(0, room - 1)}…`;
    this.context.fillText(shown, x, y, widthPx);
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { left, top } = this.content.getBoundingClientRect();
    return { x: event.clientX - left, row: Math.floor((event.clientY - top) / this.rowHeightPx) };
  }

  /** Scrolls no further than it takes. @param {number} row */
  reveal(row) {
    const top = row * this.rowHeightPx;
    const least = top + this.rowHeightPx - this.heightPx;
    this.scroller.scrollTop = Math.max(Math.min(this.scroller.scrollTop, top), least);
  }
}
