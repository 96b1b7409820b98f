// The curves of resident memory and of the heap, added up over processes.

import { addUpSteps, countBelow } from "./data.js";
import { TimeColumns } from "./time_columns.js";
import { formatBytes } from "./units.js";

/** @typedef {import("./data.js").Process} Process */

const MEMORY_CURVES = /** @type {const} */ ([
  { key: "rss", label: "RSS", colorName: "name-0" },
  { key: "heap", label: "Heap", colorName: "code-program" },
  { key: "mapped", label: "Mapped outside malloc", colorName: "name-1" },
]);

/**
 * Each reading holds until the next, or until its process ends.
 * @param {Process[]} processes @param {"rss" | "heap" | "mapped"} key
 */
function sumOfCurves(processes, key) {
  /** @type {{timeNs: number, bytes: number}[]} */
  const changes = [];
  for (const { [key]: curve, end_ns: endNs } of processes) {
    const times = addUpSteps(curve.time_steps_us, 1000);
    curve.byte_steps.forEach((bytes, at) => changes.push({ timeNs: times[at], bytes }));
    if (endNs === null || times.length === 0) continue;
    const bytes = curve.byte_steps.reduce((sum, step) => sum - step, 0);
    changes.push({ timeNs: Math.max(endNs, times[times.length - 1]), bytes });
  }
  changes.sort((one, other) => one.timeNs - other.timeNs);
  return {
    times: Float64Array.from(changes, ({ timeNs }) => timeNs),
    levels: addUpSteps(changes.map(({ bytes }) => bytes)),
  };
}

/**
 * One for each curve that any process has.
 * @param {import("./data.js").Data} data @param {Process[]} chosen
 * @returns {import("./track_list.js").Track[]}
 */
export function memoryTracks({ processes: all, clock }, chosen) {
  const recorded = MEMORY_CURVES.filter(({ key }) =>
    all.some((process) => process[key].byte_steps.some((step) => step !== 0)),
  );
  return recorded.map(({ key, label: name, colorName }) => {
    const { times, levels } = sumOfCurves(chosen, key);
    const label = chosen.length > 1 ? `${name}, summed` : name;
    return {
      label,
      paint: (area) => {
        if (times.length === 0) return "not measured";
        // A column shows its highest level, so that no peak is lost.
        const columns = new TimeColumns(area, [colorName]);
        const [highest] = columns.layers;
        let peak = 0;
        const end = countBelow(times, area.time.end + 1);
        for (let at = Math.max(countBelow(times, area.time.begin) - 1, 0); at < end; at++) {
          const last = columns.columnAt(times[at + 1] ?? Infinity);
          for (let column = columns.columnAt(times[at]); column <= last; column++) {
            highest[column] = Math.max(highest[column], levels[at]);
          }
          peak = Math.max(peak, levels[at]);
        }
        area.view.context.globalAlpha = 0.45;
        columns.paint(peak || 1);
        area.view.context.globalAlpha = 1;
        columns.paint(peak || 1, 2);
        return `0 to ${formatBytes(peak)}`;
      },
      describe: (timeNs) => {
        const level = levels[countBelow(times, timeNs) - 1];
        const text = level === undefined ? "not measured" : formatBytes(level);
        return [label, text, `at ${clock.format(timeNs)}`];
      },
    };
  });
}
