// The ruler above the tracks.

import { themeColor } from "./theme.js";

export const AXIS_HEIGHT_PX = 24;

/**
 * @param {import("./row_canvas.js").RowCanvas} axis
 * @param {import("./track_list.js").TimeScale} scale
 * @param {import("./clock.js").Clock} clock @param {string} title Above the tracks' labels.
 */
export function paintTimeAxis(axis, scale, clock, title) {
  const LABEL_MARGIN_PX = 12;
  const { context, widthPx, letterWidthPx } = axis;
  const { begin, end } = scale.time;
  const leastStepPx = Math.min(95, scale.widthPx / 6);
  const nsPerPx = (end - begin) / scale.widthPx;
  const hasRoom = (/** @type {number} */ ns) =>
    ns / nsPerPx >=
    Math.max(clock.format(end, ns).length * letterWidthPx + LABEL_MARGIN_PX, leastStepPx);
  const power = 10 ** Math.floor(Math.log10(leastStepPx * nsPerPx));
  const steps = [1, 2, 5, 10, 20, 50].map((digits) => digits * power);
  const stepNs = steps.find(hasRoom) ?? 100 * power;
  const y = AXIS_HEIGHT_PX / 2 + 2;
  context.fillStyle = themeColor("faint");
  axis.write(title, 10, y, scale.leftPx - 16);
  // The ticks are at round readings of the clock.
  const phaseNs = clock.startNs % stepNs;
  for (let tick = Math.ceil((begin + phaseNs) / stepNs); tick * stepNs - phaseNs <= end; tick++) {
    const timeNs = tick * stepNs - phaseNs;
    const x = Math.round(scale.xOf(timeNs));
    const text = clock.format(timeNs, stepNs);
    context.fillRect(x, y - 4, 1, AXIS_HEIGHT_PX);
    if (text.length <= axis.lettersIn(widthPx - x - 5)) context.fillText(text, x + 5, y);
  }
}
