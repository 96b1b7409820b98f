import { make, showShare } from "./elements.js";
import { addTooltip } from "./tooltip.js";

/**
 * Bars side by side. One that is not empty can always be seen.
 * @param {{width: number, count: number, lines: string[]}[]} bars `lines` are its tooltip.
 * @param {{width: number, text: string}[]} ticks Each starts where the one before it ends.
 */
export function histogram(bars, ticks) {
  const highest = bars.reduce((most, { count }) => Math.max(most, count), 1);
  const chart = make("div", bars.length <= 128 ? "histogram spaced" : "histogram");
  chart.setAttribute("role", "img");
  chart.setAttribute("aria-label", bars.map(({ lines }) => lines.join(": ")).join(", "));
  const elements = bars.map(({ width, count }) => {
    const bar = chart.appendChild(make("div"));
    bar.style.flexGrow = String(width);
    showShare(bar, count === 0 ? 0 : Math.max(count / highest, 0.02));
    return bar;
  });
  addTooltip(chart, ({ target }) => bars[elements.findIndex((bar) => bar === target)]?.lines ?? []);
  const scale = make("div", "scale");
  for (const { width, text } of ticks) {
    scale.appendChild(make("span", "", text)).style.flexGrow = String(width);
  }
  return { element: make("div", "", chart, scale), bars: elements };
}
