// The tracks that show what threads did: one for each thread, one for each CPU, and their sum.

import { countBelow, forEachSpan, nameToFit, tellingName, threadLabel, valueAt } from "./data.js";
import { showLegend } from "./elements.js";
import { ALWAYS, valuesKey } from "./selection.js";
import { themeColor } from "./theme.js";
import { TimeColumns } from "./time_columns.js";
import { formatDuration } from "./units.js";

/** @typedef {import("./data.js").Thread} Thread */
/** @typedef {import("./track_list.js").Track} Track */

// The groups of activities, which are also the names of their colours.
const STATE_GROUPS = {
  running: "running",
  runnable: "waiting for a CPU",
  lock: "lock",
  blocked: "disk or blocked",
  network: "network or pipe",
  sleep: "sleep",
  idle: "other waits",
  unknown: "events lost",
};
const LANES_PER_ORIGIN = 2 ** 16;
const NAME_COLORS = ["name-0", "name-1", "name-2", "name-3", "name-4", "name-other"];

/** @param {import("./data.js").Spans} spans @param {number} at */
function describeLength({ edges_ns: edges, folded_counts: counts }, at) {
  const length = formatDuration(edges[at + 1] - edges[at]);
  const count = valueAt(counts, at);
  return count === 0 ? length : `${length}, the sum of ${count} short ones near this time`;
}

export class StateTracks {
  /** @param {import("./data.js").Data} data */
  constructor(data) {
    this.data = data;
    this.groups = Object.keys(STATE_GROUPS);
    this.layerOf = data.activities.map(({ group }) => this.groups.indexOf(group));
    const cpu = data.weights.find((weight) => weight.has_cpu);
    this.cpuKey = cpu ? valuesKey(data, cpu) : -1;
    this.runNs = data.threads.map((thread) => {
      let sum = 0;
      this.#forEachStretch(thread, ALWAYS, (layer, begin, end) => {
        if (layer === 0) sum += end - begin;
      });
      return sum;
    });
    const seen = new Set(data.activities.map(({ group }) => group));
    const legend = Object.entries(STATE_GROUPS).filter(([group]) => seen.has(group));
    const hasSamples = data.threads.some(({ series }) => series[0]?.times_ns.length > 0);
    if (legend.length === 0 && hasSamples) legend.push(["running", "sampled"]);
    if (seen.size === 0) legend.push(["idle", "alive: its states were not recorded"]);
    showLegend("state-legend", legend);
  }

  /**
   * A thread's states. Without them, each sample stands for the CPU time before it.
   * @param {Thread} thread @param {import("./data.js").TimeRange} time
   * @param {(layer: number, beginNs: number, endNs: number) => void} visit
   */
  #forEachStretch({ spans, series }, time, visit) {
    if (spans.activities.length > 0) {
      forEachSpan(spans, time, (at, begin, end) => {
        visit(this.layerOf[spans.activities[at]], begin, end);
      });
      return;
    }
    for (const { times_ns: times, values } of series) {
      const cpuNs = values[this.cpuKey];
      if (cpuNs === undefined) continue;
      const end = Math.min(countBelow(times, time.end) + 1, times.length);
      for (let at = countBelow(times, time.begin); at < end; at++) {
        visit(0, times[at] - valueAt(cpuNs, at), times[at]);
      }
    }
  }

  /** @param {number} id @returns {Track} */
  ofThread(id) {
    const thread = this.data.threads[id];
    const { spans, series } = thread;
    const process = this.data.processes[thread.process];
    const owner = process.pid === thread.tid ? "" : `of ${process.name} (${process.pid})`;
    return {
      label: tellingName(this.data, thread),
      thread: id,
      paint: (area) => {
        if (spans.activities.length === 0) {
          const life = new TimeColumns(area, ["idle"]);
          life.add(0, thread.start_ns, thread.end_ns ?? Infinity);
          life.paint();
        }
        const columns = new TimeColumns(area, this.groups);
        this.#forEachStretch(thread, area.time, (...stretch) => columns.add(...stretch));
        // The samples of other events last no time, so each fills its column.
        for (const { times_ns: times } of this.runNs[id] === 0 ? series : []) {
          const { begin, end } = area.time;
          for (const time of times.subarray(countBelow(times, begin), countBelow(times, end))) {
            columns.layers[0][columns.columnAt(time)] = 1;
          }
        }
        columns.paint();
        return String(thread.tid);
      },
      describe: (timeNs) => [
        threadLabel(thread),
        ...this.#describeSpan(thread, timeNs),
        owner,
        this.data.origins[process.origin ?? -1]?.name ?? "",
        process.command,
      ],
      stateBeside: (timeNs, direction) => {
        const edges = spans.edges_ns;
        const at = countBelow(edges, timeNs) - 1 + direction;
        const isThere = at >= 0 && at + 1 < edges.length;
        return isThere ? { begin: edges[at], end: edges[at + 1] } : undefined;
      },
    };
  }

  /** @param {Thread} thread @param {number} timeNs */
  #describeSpan({ spans }, timeNs) {
    const { activities, calls, functions, targets, clock } = this.data;
    const at = countBelow(spans.edges_ns, timeNs) - 1;
    if (at < 0 || at >= spans.activities.length) return [];
    const { name, group } = activities[spans.activities[at]];
    const cpu = valueAt(spans.cpus, at);
    const place = group === "running" && cpu >= 0 ? ` on CPU ${cpu}` : "";
    let call = valueAt(spans.calls, at);
    while (call > 0 && functions[calls.functions[call]].kind !== "program") {
      call = calls.parents[call];
    }
    const code = call > 0 ? functions[calls.functions[call]] : undefined;
    const target = targets[valueAt(spans.targets, at)];
    return [
      `${name}${place}: ${describeLength(spans, at)}, from ${clock.format(spans.edges_ns[at])}`,
      target ? `on ${target.name}` : "",
      code ? `in ${nameToFit(code)}` : "",
    ];
  }

  /** How many of these threads ran, and waited to. @param {Thread[]} threads @returns {Track[]} */
  ofCpuUse(threads) {
    if (!this.runNs.some((ns) => ns > 0)) return [];
    /** @type {TimeColumns | undefined} */
    let columns;
    const hasStates = this.data.activities.length > 0;
    const label = "CPU use";
    /** @type {Track} */
    const track = {
      label,
      paint: (area) => {
        const sums = (columns = new TimeColumns(area, this.groups.slice(0, 2), 3));
        for (const thread of threads) {
          this.#forEachStretch(thread, area.time, (layer, begin, end) => {
            if (layer < 2) sums.add(layer, begin, end);
          });
        }
        const full = Math.max(Math.ceil(sums.highest() - 0.05), 1);
        sums.paint(full);
        return `0 to ${full} thread${full === 1 ? "" : "s"}`;
      },
      describe: (timeNs) => {
        const column = columns?.columnAt(timeNs) ?? 0;
        const [running, waiting] = columns?.layers.map((layer) => layer[column].toFixed(2)) ?? [];
        const rest = hasStates ? `, ${waiting} waiting for a CPU` : ", going by the samples";
        return [label, `${running} running${rest}`, `around ${this.data.clock.format(timeNs)}`];
      },
    };
    return [track];
  }

  /**
   * Each origin has its own CPUs. The busiest names of threads have a colour each.
   * @param {number[]} ids Of the threads. @returns {Track[]}
   */
  ofCpus(ids) {
    const { threads, processes, origins } = this.data;
    /** @type {Map<number, number[]>} Each run as its thread and its span. */
    const runsByLane = new Map();
    /** @type {Map<string, number>} */
    const runNsByName = new Map();
    for (const id of ids) {
      const { name, spans, process } = threads[id];
      const firstLane = (processes[process].origin ?? 0) * LANES_PER_ORIGIN;
      if (this.runNs[id] > 0) runNsByName.set(name, (runNsByName.get(name) ?? 0) + this.runNs[id]);
      spans.activities.forEach((activity, at) => {
        const cpu = valueAt(spans.cpus, at);
        if (this.layerOf[activity] !== 0 || cpu < 0) return;
        const lane = firstLane + cpu;
        if (!runsByLane.get(lane)?.push(id, at)) runsByLane.set(lane, [id, at]);
      });
    }
    if (runsByLane.size === 0) runNsByName.clear();
    const otherLayer = NAME_COLORS.length - 1;
    const names = [...runNsByName].sort((one, other) => other[1] - one[1]).map(([name]) => name);
    if (names.length > otherLayer) names.splice(otherLayer, Infinity, "other threads");
    showLegend("cpu-legend", names.map((name, layer) => [NAME_COLORS[layer], name]));
    const layers = threads
      .map(({ name }) => names.indexOf(name))
      .map((layer) => (layer < 0 ? otherLayer : layer));
    return [...runsByLane]
      .sort((one, other) => one[0] - other[0])
      .map(([lane, runs]) => {
        const origin = origins[Math.floor(lane / LANES_PER_ORIGIN)];
        const label = `CPU ${lane % LANES_PER_ORIGIN}${origin ? ` of ${origin.name}` : ""}`;
        return this.#ofCpu(label, runs, layers);
      });
  }

  /**
   * @param {string} label @param {number[]} runs @param {number[]} layers By thread.
   * @returns {Track}
   */
  #ofCpu(label, runs, layers) {
    const { threads } = this.data;
    /**
     * @param {import("./data.js").TimeRange} time
     * @param {(id: number, beginNs: number, endNs: number, span: number) => void} visit
     */
    const forEachRun = (time, visit) => {
      for (let at = 0; at < runs.length; at += 2) {
        const edges = threads[runs[at]].spans.edges_ns;
        const begin = edges[runs[at + 1]];
        const end = edges[runs[at + 1] + 1];
        if (end > time.begin && begin <= time.end) visit(runs[at], begin, end, runs[at + 1]);
      }
    };
    return {
      label,
      paint: (area) => {
        const { view, time, x, y, width, height } = area;
        const columns = new TimeColumns(area, NAME_COLORS);
        forEachRun(time, (id, begin, end) => columns.add(layers[id], begin, end));
        columns.paint();
        const pxPerNs = width / (time.end - time.begin);
        view.context.fillStyle = themeColor("text");
        forEachRun(time, (id, begin, end) => {
          const left = Math.max(begin - time.begin, 0) * pxPerNs + 3;
          const room = Math.min((end - time.begin) * pxPerNs, width) - left - 3;
          if (threads[id].name.length > view.lettersIn(room)) return;
          view.write(tellingName(this.data, threads[id]), x + left, y + height / 2 + 0.5, room);
        });
        return "";
      },
      describe: (timeNs) => {
        let what = "none of these threads";
        forEachRun({ begin: timeNs, end: timeNs }, (id, _begin, _end, span) => {
          what = `${threadLabel(threads[id])} for ${describeLength(threads[id].spans, span)}`;
        });
        return [label, what, `at ${this.data.clock.format(timeNs)}`];
      },
    };
  }
}
