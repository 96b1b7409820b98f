// Small charts of bars.

import { bindKeys, make, showShare } from "./elements.js";
import { linkTo } from "./links.js";
import { addTooltip } from "./tooltip.js";

/**
 * @typedef {object} Bar
 * @property {number} width
 * @property {number} count
 * @property {string[]} lines That describe it.
 * @property {string | null} [address] Of its time.
 * @property {string} [className]
 *
 * @typedef {{place: number, text: string}} Tick `place` is a fraction of the width.
 */

/** Hides each label that would touch the one before it, or pass the edge. @param {Tick[]} ticks */
function tickScale(ticks) {
  const GAP_PX = 8;
  const labels = ticks.map(({ place, text }) => {
    const label = make("span", "", text);
    label.style.left = `${place * 100}%`;
    return label;
  });
  const scale = make("div", "scale", ...labels);
  scale.setAttribute("aria-hidden", "true");
  new ResizeObserver(() => {
    let freeFromPx = 0;
    for (const label of labels) {
      const endPx = label.offsetLeft + label.offsetWidth;
      const fits = label.offsetLeft >= freeFromPx && endPx <= scale.clientWidth;
      label.style.visibility = fits ? "" : "hidden";
      if (fits) freeFromPx = endPx + GAP_PX;
    }
  }).observe(scale);
  return scale;
}

/**
 * Bars side by side. However narrow or low, one that is not empty can be seen. The arrows and a
 * tap choose one.
 * @param {string} label @param {Bar[]} bars @param {Tick[]} ticks
 * @param {number} top The count that fills the height, unless one is higher.
 */
export function histogram(label, bars, ticks, top = 1) {
  const highest = bars.reduce((most, { count }) => Math.max(most, count), top);
  const wholeWidth = bars.reduce((sum, { width }) => sum + width, 0);
  let left = 0;
  const elements = bars.map(({ width, count, className }) => {
    const bar = make("div", className);
    bar.classList.toggle("thin", width * 100 < wholeWidth);
    bar.style.setProperty("--left", `${(100 * left) / wholeWidth}%`);
    bar.style.setProperty("--width", `${(100 * width) / wholeWidth}%`);
    showShare(bar, count === 0 ? 0 : Math.max(count / highest, 0.03));
    left += width;
    return bar;
  });
  const chart = make("div", "histogram", ...elements);
  Object.assign(chart, { tabIndex: 0, role: "slider", ariaLabel: label, ariaValueNow: "0" });
  Object.assign(chart, { ariaValueMin: "0", ariaValueMax: String(bars.length - 1) });
  const caption = make("p", "bar-detail");
  let chosen = -1;
  const choose = (/** @type {number} */ wanted) => {
    elements[chosen]?.classList.remove("chosen");
    chosen = Math.max(Math.min(wanted, bars.length - 1), 0);
    elements[chosen].classList.add("chosen");
    const { lines, address } = bars[chosen];
    const text = lines.filter(Boolean).join(": ");
    Object.assign(chart, { ariaValueNow: String(chosen), ariaValueText: text });
    caption.replaceChildren(linkTo(address ?? null, text));
  };
  const barAt = (/** @type {Event} */ { target }) => elements.findIndex((bar) => bar === target);
  addTooltip(chart, (event) => bars[barAt(event)]?.lines ?? []);
  chart.addEventListener("click", (event) => barAt(event) >= 0 && choose(barAt(event)));
  bindKeys(chart, {
    ArrowLeft: () => choose(chosen - 1),
    ArrowRight: () => choose(chosen + 1),
    Home: () => choose(0),
    End: () => choose(Infinity),
    Enter: () => caption.querySelector("a")?.click(),
  });
  return make("div", "", chart, tickScale(ticks), caption);
}

/** Live bytes over time, as small as a word. @param {number[]} values */
export function sparkline(values) {
  const highest = Math.max(...values, 1);
  const corners = values.flatMap((value, at) =>
    [at, at + 1].map((x) => `${(100 * x) / values.length}% ${100 - (100 * value) / highest}%`),
  );
  const area = make("span");
  area.style.clipPath = `polygon(0 100%, ${corners.join(", ")}, 100% 100%)`;
  const line = make("span", "sparkline", area);
  return Object.assign(line, { role: "img", ariaLabel: "Live bytes over time" });
}
