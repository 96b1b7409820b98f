// What `sonde analyze` says of tasks and CPUs. The types are those of its JSON.

import { blockCards } from "./blocks.js";
import { tellingName, threadLabel } from "./data.js";
import { findById, make, plainTable, scrollArea, showText } from "./elements.js";
import { histogram } from "./histogram.js";
import { addressOfSubject, linkTo } from "./links.js";
import { SortableTable } from "./sortable_table.js";
import { formatCount, formatCounted, formatDuration } from "./units.js";

/** @typedef {import("./selection.js").Selection} Selection */

/**
 * @typedef {Record<"count" | "total_ns" | "max_ns", number>
 *   & Record<"max_at_ns" | "average_ns" | "p50_ns" | "p99_ns", number | null>} Timing
 * @typedef {{name: string, tid: number}} TaskName
 * @typedef {TaskName & Record<"pid" | "lifetime_ns" | "run_ns" | "unknown_ns", number>
 *   & Record<"migrations" | "faults", number | null>
 *   & Record<"wakeup" | "preempted" | "blocked" | "sleeping" | "other", Timing | null>
 *   & {wakers: ((TaskName | {tid: null}) & {count: number})[] | null}
 *   & {thread: number}} Task `thread` is added here.
 * @typedef {import("./sortable_table.js").TableColumn<Task>} TaskColumn
 *
 * @typedef {object} Analysis
 * @property {Task[]} tasks
 * @property {{cpu: number, idle_ns: number | null, tasks: (TaskName & {run_ns: number})[]}[]} cpus
 * @property {{below_ns: number, count: number}[] | null} wakeup_histogram
 *
 * @typedef {object} Schedule
 * @property {import("./blocks.js").Block[]} findings
 * @property {number[]} task_threads
 * @property {Analysis} analysis
 */

const TIMED_STATES = /** @type {const} */ ([
  ["wakeup", "Wakeup"],
  ["preempted", "Preempted"],
  ["blocked", "Blocked"],
  ["sleeping", "Sleeping"],
  ["other", "Other"],
]);

/** @param {NonNullable<Analysis["wakeup_histogram"]>} buckets Each twice as wide as the last. */
function latencyHistogram(buckets) {
  const bars = [];
  for (let ns = buckets[0].below_ns; ns <= buckets[buckets.length - 1].below_ns; ns *= 2) {
    const count = buckets.find((bucket) => bucket.below_ns === ns)?.count ?? 0;
    const lines = [`<${formatDuration(ns)}`, formatCounted(count, "wakeup")];
    bars.push({ width: 1, count, lines });
  }
  const ticks = bars.map(({ lines }, at) => ({ place: at / bars.length, text: lines[0] }));
  return histogram("Wakeups by their latency", bars, ticks);
}

export class SchedulerPanel {
  /** @type {Task[]} */
  #tasks = [];

  /** @param {Selection} selection */
  constructor(selection) {
    const { data, view } = selection;
    this.selection = selection;
    this.data = data;
    for (const { schedule } of data.scopes) {
      schedule?.analysis.tasks.forEach((task, at) => (task.thread = schedule.task_threads[at]));
    }
    /** @type {SortableTable<Task>} */
    this.table = new SortableTable("task-table", "Tasks", view, {
      onChoose: ({ thread }) => view.adjust({ task: thread }),
      onOpen: (task) => view.go(this.#addressOfTask(task, task.wakeup) ?? view.address),
    });
    view.watch(["origin"], () => {
      const { schedule } = selection.scope;
      this.#tasks = schedule?.analysis.tasks ?? [];
      this.#showTasks();
      if (schedule) this.#showMachine(schedule);
    });
    view.watch(["origin", "task", "task-table"], () => {
      const id = view.index("task", data.threads.length);
      const task = this.#tasks.find(({ thread }) => thread === id) ?? this.table.sortedRows[0];
      this.table.choose(task);
      findById("task-detail").replaceChildren(...(task ? this.#describeTask(task) : []));
    });
  }

  /** With a timing, its longest stretch. @param {Task} task @param {Timing | null} [timing] */
  #addressOfTask({ thread }, timing) {
    const beginNs = timing?.max_at_ns ?? null;
    const endNs = timing && beginNs !== null ? beginNs + timing.max_ns : null;
    const subject = { threads: [thread], begin_ns: beginNs, end_ns: endNs, weight: "wall" };
    const kept = { origin: this.selection.view.text("origin"), task: thread };
    return addressOfSubject(this.data, subject, kept);
  }

  /**
   * The kernel reuses ids. Then it is not known which task is meant.
   * @param {TaskName} name @param {Task[]} tasks
   */
  #linkToTask(name, tasks) {
    const found = tasks.filter((task) => task.tid === name.tid && task.name === name.name);
    return linkTo(found.length === 1 ? this.#addressOfTask(found[0]) : null, threadLabel(name));
  }

  /** -1 unless the profile is merged. @param {Task} task */
  #originOf({ thread }) {
    return this.data.processes[this.data.threads[thread].process].origin ?? -1;
  }

  /** @returns {TaskColumn[]} */
  #taskColumns() {
    const { data } = this;
    const tasks = this.#tasks;
    /** @type {(title: string, value: (task: Task) => number | null) => TaskColumn} */
    const time = (title, value) => ({
      title,
      value,
      format: formatDuration,
      hint: (task) => `${formatCount(value(task) ?? 0)} ns`,
    });
    const longestRunNs = tasks.reduce((most, task) => Math.max(most, task.run_ns), 0);
    /** @type {TaskColumn} */
    const origin = {
      title: "Origin",
      value: (task) => data.origins[this.#originOf(task)].name,
      className: "faint",
    };
    /** @type {TaskColumn} */
    const worstWakeup = {
      ...time("Worst wakeup", (task) => task.wakeup?.max_ns ?? null),
      address: (task) => (task.wakeup?.count ? this.#addressOfTask(task, task.wakeup) : null),
    };
    const lostEvents = tasks.some((task) => task.unknown_ns > 0);
    return [
      {
        title: "Task",
        value: ({ thread }) => tellingName(data, data.threads[thread]),
        address: (task) => this.#addressOfTask(task),
        isName: true,
      },
      ...(data.origins.length > 0 ? [origin] : []),
      ...(tasks.some((task) => task.wakeup) ? [worstWakeup] : []),
      { ...time("Run", (task) => task.run_ns), share: (task) => task.run_ns / longestRunNs },
      ...TIMED_STATES.map(([key, title]) => time(title, (task) => task[key]?.total_ns ?? null)),
      ...(lostEvents ? [time("Unknown", (task) => task.unknown_ns)] : []),
      time("Lifetime", (task) => task.lifetime_ns),
      { title: "Migrations", value: (task) => task.migrations, format: formatCount },
      { title: "Faults", value: (task) => task.faults, format: formatCount },
      { title: "tid", value: (task) => task.tid, format: String, className: "faint" },
      { title: "pid", value: (task) => task.pid, format: String, className: "faint" },
    ];
  }

  #showTasks() {
    const tasks = this.#tasks;
    const ignored = this.data.filters_stacks ? "range, threads and stacks" : "range and threads";
    const count = formatCounted(tasks.length, "task");
    showText("scheduler-scope", `${count}. The chosen ${ignored} do not apply here`);
    const columns = this.#taskColumns();
    const isMeasured = (/** @type {TaskColumn} */ { value }) =>
      tasks.length === 0 || tasks.some((task) => value(task) !== null);
    const missing = columns.filter((column) => !isMeasured(column)).map(({ title }) => title);
    const remarks = [
      missing.length > 0 && `Not measured: ${missing.join(", ").toLowerCase()}.`,
      missing.includes("Blocked") && "Time that was blocked counts as sleeping.",
    ];
    showText("scheduler-remarks", remarks.filter(Boolean).join(" "));
    const hasWakeups = tasks.some((task) => task.wakeup?.count);
    this.table.setColumns(columns.filter(isMeasured), hasWakeups ? "Worst wakeup" : "Run");
    this.table.setRows(tasks);
  }

  /** @param {Task} task */
  #describeTask(task) {
    const { clock, threads, processes } = this.data;
    const rows = TIMED_STATES.flatMap(([key, title]) => {
      const timing = task[key];
      if (!timing?.count) return [];
      const times = [timing.total_ns, timing.average_ns, timing.p50_ns, timing.p99_ns];
      const others = times.map((ns) => (ns === null ? "" : formatDuration(ns)));
      const moment = timing.max_at_ns === null ? "" : clock.format(timing.max_at_ns);
      const link = linkTo(this.#addressOfTask(task, timing), moment);
      return [[title, formatDuration(timing.max_ns), link, formatCount(timing.count), ...others]];
    });
    const titles = ["", "longest", "at", "count", "total", "average", "median", "99%"];
    const table = plainTable(titles, rows, titles.map((title) => (title ? "right" : "")));
    const relatives = this.#tasks.filter((other) => this.#originOf(other) === this.#originOf(task));
    const wakers = (task.wakers ?? []).slice(0, 5).flatMap((waker, at) => [
      at === 0 ? "Woken by " : ", ",
      waker.tid === null ? "interrupts" : this.#linkToTask(waker, relatives),
      ` ${formatCounted(waker.count, "time")}`,
    ]);
    const { command } = processes[threads[task.thread].process];
    return [
      make("h3", "", linkTo(this.#addressOfTask(task), threadLabel(task)), " off the CPU"),
      rows.length > 0
        ? scrollArea("Its time off the CPU", table)
        : make("p", "faint", "It was not seen to leave the CPU."),
      ...(wakers.length > 0 ? [make("p", "", ...wakers, ".")] : []),
      ...(command ? [make("h3", "", "Command"), make("p", "code", command)] : []),
    ];
  }

  /** Two origins share no CPU, so each has its own rows. */
  #cpuTable() {
    const { origins, scopes } = this.data;
    const { origin, scope } = this.selection;
    const isSplit = origins.length > 0 && origin < 0;
    const rows = (isSplit ? scopes.slice(1) : [scope]).flatMap(({ schedule }, at) =>
      (schedule?.analysis.cpus ?? [])
        .filter(({ tasks }) => origins.length === 0 || tasks.length > 0)
        .map(({ cpu, idle_ns: idleNs, tasks }) => [
          isSplit ? `${cpu} of ${origins[at].name}` : String(cpu),
          formatDuration(tasks.reduce((sum, task) => sum + task.run_ns, 0)),
          idleNs === null ? "not measured" : formatDuration(idleNs),
          tasks.length > 0 ? this.#linkToTask(tasks[0], schedule?.analysis.tasks ?? []) : "",
          tasks.length > 0 ? formatDuration(tasks[0].run_ns) : "",
        ]),
    );
    const titles = ["CPU", "these tasks", "idle", "busiest", ""];
    const table = plainTable(titles, rows, ["", "right", "right", "", "right"]);
    return rows.length > 0 ? [make("h3", "", "CPUs"), scrollArea("CPUs", table)] : [];
  }

  /** @param {Schedule} schedule */
  #showMachine({ findings, analysis: { wakeup_histogram: buckets } }) {
    const { data } = this;
    const said = new Set(data.summary.map((block) => block.text));
    const isNews = this.selection.origin >= 0 || findings.some(({ text }) => !said.has(text));
    const context = { data, kept: { origin: this.selection.view.text("origin") } };
    findById("cpu-detail").replaceChildren(
      ...this.#cpuTable(),
      ...(buckets?.length ? [make("h3", "", "Wakeup latency"), latencyHistogram(buckets)] : []),
      ...(isNews ? blockCards(findings, context, "h3") : []),
    );
  }
}
