// What `sonde analyze` says of tasks and CPUs. The types are those of its JSON.

import { tellingName } from "./data.js";
import { findById, make, plainTable, showText } from "./elements.js";
import { histogram } from "./histogram.js";
import { SortableTable } from "./sortable_table.js";
import { threadLabel } from "./thread_choice.js";
import { formatCount, formatCounted, formatDuration, formatMoment } from "./units.js";

/**
 * @typedef {Record<"count" | "total_ns" | "max_ns", number>
 *   & Record<"max_at_ns" | "average_ns" | "p50_ns" | "p99_ns", number | null>} Timing
 * @typedef {{name: string, tid: number}} TaskName
 * @typedef {TaskName & Record<"pid" | "lifetime_ns" | "run_ns" | "unknown_ns", number>
 *   & Record<"migrations" | "faults", number | null>
 *   & Record<"wakeup" | "preempted" | "blocked" | "sleeping" | "other", Timing | null>
 *   & {wakers: ((TaskName | {tid: null}) & {count: number})[] | null}} Task
 * @typedef {import("./sortable_table.js").TableColumn<Task>} TaskColumn
 *
 * @typedef {object} Schedule
 * @property {number} start_ns
 * @property {Task[]} tasks
 * @property {string[]} findings
 * @property {{cpu: number, idle_ns: number | null, tasks: (TaskName & {run_ns: number})[]}[]} cpus
 * @property {{below_ns: number, count: number}[] | null} wakeup_histogram
 */

const TIMED_STATES = /** @type {const} */ ([
  ["wakeup", "Wakeup"],
  ["preempted", "Preempted"],
  ["blocked", "Blocked"],
  ["sleeping", "Sleeping"],
  ["other", "Other"],
]);

/** @param {Task[]} tasks @param {(task: Task) => string} nameOf @returns {TaskColumn[]} */
function taskColumns(tasks, nameOf) {
  /** @type {(title: string, value: (task: Task) => number | null) => TaskColumn} */
  const time = (title, value) => ({
    title,
    value,
    format: formatDuration,
    hint: (task) => `${formatCount(value(task) ?? 0)} ns`,
  });
  const longestRunNs = tasks.reduce((most, task) => Math.max(most, task.run_ns), 0);
  const lostEvents = tasks.some((task) => task.unknown_ns > 0);
  return [
    { title: "Task", value: nameOf, className: "code" },
    { title: "tid", value: (task) => task.tid, format: String, className: "faint" },
    { title: "pid", value: (task) => task.pid, format: String, className: "faint" },
    time("Lifetime", (task) => task.lifetime_ns),
    { ...time("Run", (task) => task.run_ns), share: (task) => task.run_ns / longestRunNs },
    ...TIMED_STATES.map(([key, title]) => time(title, (task) => task[key]?.total_ns ?? null)),
    ...(lostEvents ? [time("Unknown", (task) => task.unknown_ns)] : []),
    { title: "Migrations", value: (task) => task.migrations, format: formatCount },
    { title: "Faults", value: (task) => task.faults, format: formatCount },
  ];
}

/** @param {Task} task @param {string | undefined} command */
function showTask(task, command) {
  const rows = TIMED_STATES.flatMap(([key, title]) => {
    const timing = task[key];
    if (!timing?.count) return [];
    const times = [timing.total_ns, timing.average_ns, timing.p50_ns, timing.p99_ns, timing.max_ns];
    const texts = times.map((ns) => (ns === null ? "" : formatDuration(ns)));
    const moment = timing.max_at_ns === null ? "" : formatMoment(timing.max_at_ns);
    return [[title, formatCount(timing.count), ...texts, moment]];
  });
  const titles = ["", "count", "total", "average", "median", "99%", "longest", "at"];
  const wakers = (task.wakers ?? []).slice(0, 5).map((waker) => {
    const name = waker.tid === null ? "interrupts" : threadLabel(waker);
    return `${name} ${formatCounted(waker.count, "time")}`;
  });
  findById("task-detail").replaceChildren(
    make("h3", "", `${threadLabel(task)} off the CPU`),
    rows.length > 0
      ? plainTable(titles, rows, titles.map((title) => (title ? "right" : "")))
      : make("p", "faint", "It was not seen to leave the CPU."),
    ...(wakers.length > 0 ? [make("p", "", `Woken by ${wakers.join(", ")}.`)] : []),
    ...(command ? [make("h3", "", "Command"), make("p", "code", command)] : []),
  );
}

/** @param {Schedule["cpus"]} cpus */
function cpuTable(cpus) {
  const rows = cpus.map(({ cpu, idle_ns: idleNs, tasks }) => [
    String(cpu),
    formatDuration(tasks.reduce((sum, task) => sum + task.run_ns, 0)),
    idleNs === null ? "not measured" : formatDuration(idleNs),
    tasks.length > 0 ? `${threadLabel(tasks[0])}, ${formatDuration(tasks[0].run_ns)}` : "",
  ]);
  return plainTable(["CPU", "these tasks", "idle", "busiest"], rows, ["right", "right", "right"]);
}

/** @param {NonNullable<Schedule["wakeup_histogram"]>} buckets Each twice as wide as the last. */
function latencyHistogram(buckets) {
  const bars = [];
  for (let ns = buckets[0].below_ns; ns <= buckets[buckets.length - 1].below_ns; ns *= 2) {
    const count = buckets.find((bucket) => bucket.below_ns === ns)?.count ?? 0;
    const text = `<${formatDuration(ns)}`;
    bars.push({ width: 1, count, text, lines: [text, formatCounted(count, "wakeup")] });
  }
  const stride = Math.ceil(bars.length / 9);
  const ticks = bars.map(({ text }, at) => ({ width: 1, text: at % stride === 0 ? text : "" }));
  return histogram(bars, ticks).element;
}

/** @param {Schedule} schedule @param {import("./data.js").Data} data */
export function showSchedule(schedule, data) {
  const { tasks, cpus, findings, wakeup_histogram: buckets } = schedule;
  const ignored = data.filters_functions ? "range, thread and --under" : "range and thread";
  const count = formatCounted(tasks.length, "task");
  showText("scheduler-scope", `${count}. The chosen ${ignored} do not apply here`);
  // The kernel reuses ids. Then it is not known which thread a task is.
  /** @type {Map<string, import("./data.js").Thread | undefined>} */
  const threads = new Map();
  for (const thread of data.threads) {
    threads.set(threadLabel(thread), threads.has(threadLabel(thread)) ? undefined : thread);
  }
  const columns = taskColumns(tasks, (task) => {
    const thread = threads.get(threadLabel(task));
    return thread ? tellingName(data, thread) : task.name;
  });
  const measured = columns.filter(({ value }) => tasks.some((task) => value(task) !== null));
  const missing = columns.filter((column) => !measured.includes(column)).map(({ title }) => title);
  const originNs = schedule.start_ns - data.begin_ns;
  const remarks = [
    missing.length > 0 && `Not measured: ${missing.join(", ").toLowerCase()}.`,
    missing.includes("Blocked") && "Time that was blocked counts as sleeping.",
    originNs > 0 && `Moments are on a clock that read ${formatMoment(originNs)} at the start.`,
  ];
  showText("scheduler-remarks", remarks.filter(Boolean).join(" "));
  const show = (/** @type {Task} */ task) => {
    const thread = threads.get(threadLabel(task));
    showTask(task, thread && data.processes[thread.process].command);
  };
  const table = new SortableTable(findById("task-table"), "Tasks", show);
  table.setColumns(measured, "Run");
  table.setRows(tasks, tasks[0]);
  show(tasks[0]);

  const detail = findById("cpu-detail");
  const said = new Set(data.summary.map((block) => block.text.trim()));
  const news = findings.filter((finding) => !said.has(finding));
  if (cpus.length > 0) detail.append(make("h3", "", "CPUs"), cpuTable(cpus));
  if (buckets?.length) detail.append(make("h3", "", "Wakeup latency"), latencyHistogram(buckets));
  if (news.length === 0) return;
  detail.append(make("h3", "", "Findings"), ...news.map((finding) => make("p", "", finding)));
}
