// The tracks under one axis of time, and the choice of a range on it.

import { RANGE_GRAIN_NS } from "./clock.js";
import { bindKeys, findAs, findById, make } from "./elements.js";
import { memoryTracks } from "./memory_tracks.js";
import { RowCanvas } from "./row_canvas.js";
import { StateTracks } from "./state_tracks.js";
import { AXIS_HEIGHT_PX, paintTimeAxis } from "./time_axis.js";
import { TimeScale, TrackList } from "./track_list.js";
import { formatCounted } from "./units.js";

/** @typedef {import("./clock.js").TimeRange} TimeRange */

const LEAST_DRAG_PX = 3;
const MOST_THREADS_BY_START = 60;
// The time in sight is from `left` to `right`.
const SIGHT_KEYS = ["origin", "left", "right"];

export class Timeline {
  /** The moment that the caption describes. */
  #momentNs = -Infinity;
  /** The list whose cursor the caption follows. @type {TrackList | undefined} */
  #describedList;
  #isPointerDown = false;

  /** @param {import("./selection.js").Selection} selection */
  constructor(selection) {
    const { data, view } = selection;
    this.selection = selection;
    this.view = view;
    this.clock = data.clock;
    this.axis = new RowCanvas(findById("axis"), AXIS_HEIGHT_PX, () => {
      const count = formatCounted(this.threads.tracks.length, "thread");
      paintTimeAxis(this.axis, this.scale, this.clock, count);
      this.#showRange(selection.range);
    });
    this.axis.setRowCount(1, 1);
    /** @type {TimeScale} */
    this.scale = new TimeScale(selection.whole, this.axis.content);
    this.curves = new TrackList("curves", this.scale, 40, 4);
    this.cpus = new TrackList("cpu-tracks", this.scale, 15, 8);
    this.threads = new TrackList("thread-tracks", this.scale, 15, 14);
    this.states = new StateTracks(data);
    this.order = findAs("thread-order", HTMLSelectElement);
    this.order.hidden = data.threads.length < 2 || !this.states.runNs.some((ns) => ns > 0);
    this.#listenToPointer();
    this.#listenToControls();
    view.watch(["origin"], () => this.cpus.setTracks(this.states.ofCpus(selection.threadIds)));
    view.watch([...SIGHT_KEYS, "order"], () => this.#showSight());
    view.watch(["origin", "threads"], () => this.#showCurves());
    view.watch([...SIGHT_KEYS, "order", "threads"], () => this.#showChosenThreads());
    view.watch([...SIGHT_KEYS, "threads", "from", "to"], () => {
      const { range } = selection;
      this.#showRange(range);
      this.#describe(range ? (range.begin + range.end) / 2 : this.#momentNs);
    });
    view.watch(null, () => {
      if (Object.keys(view.values).length > 0 || this.#isPointerDown) return;
      this.#describedList = undefined;
      this.#describe(-Infinity);
    });
  }

  #listenToPointer() {
    const tracks = findById("tracks");
    const { scale } = this;
    /** @type {number | undefined} */
    let startX;
    const draggedRange = (/** @type {PointerEvent} */ event) => {
      const { x } = this.axis.locate(event);
      if (startX === undefined || Math.abs(x - startX) < LEAST_DRAG_PX) return null;
      return { begin: scale.timeAt(Math.min(x, startX)), end: scale.timeAt(Math.max(x, startX)) };
    };
    tracks.addEventListener("pointerdown", (event) => {
      const { x } = this.axis.locate(event);
      if (event.button !== 0 || x < scale.leftPx || x > scale.leftPx + scale.widthPx) return;
      startX = x;
      this.#isPointerDown = true;
      tracks.setPointerCapture(event.pointerId);
    });
    tracks.addEventListener("pointermove", (event) => {
      if (startX !== undefined) this.#showRange(draggedRange(event));
    });
    tracks.addEventListener("pointerup", (event) => {
      const range = draggedRange(event);
      // A tap only asks what is there.
      if (startX === undefined || (!range && event.pointerType === "touch")) return;
      this.view.set(this.#valuesOf(range, "from", "to"));
    });
    tracks.addEventListener("lostpointercapture", () => {
      startX = undefined;
      this.#isPointerDown = false;
      this.#showRange(this.selection.range);
    });
    for (const list of [this.curves, this.cpus, this.threads]) {
      list.element.addEventListener("pointerdown", (event) => {
        const { x, row } = list.view.locate(event);
        if (row >= list.tracks.length || x > scale.leftPx + scale.widthPx) return;
        this.#moveCursor(list, row, x < scale.leftPx ? this.#momentNs : scale.timeAt(x));
      });
    }
    this.threads.element.addEventListener("click", (event) => {
      const { x, row } = this.threads.view.locate(event);
      if (x < scale.leftPx) this.#toggleThread(row);
    });
  }

  #listenToControls() {
    const { view } = this;
    const showAll = () => view.set({ from: null, to: null, left: null, right: null });
    findById("clear-range").addEventListener("click", showAll);
    findById("zoom-range").addEventListener("click", () => {
      view.set(this.#valuesOf(this.selection.range, "left", "right"));
    });
    this.order.addEventListener("change", () => view.set({ order: this.order.value }));
    for (const list of [this.curves, this.cpus, this.threads]) {
      const step = (/** @type {number} */ count) => () =>
        this.#moveCursor(list, list.cursor + count, this.#momentNs);
      list.element.addEventListener("focus", () => {
        if (list.element.matches(":focus-visible")) step(0)();
      });
      bindKeys(list.element, {
        ArrowLeft: () => this.#nudgeRange(-1, -1),
        ArrowRight: () => this.#nudgeRange(1, 1),
        "Shift+ArrowLeft": () => this.#nudgeRange(0, -1),
        "Shift+ArrowRight": () => this.#nudgeRange(0, 1),
        "+": () => this.#zoomBy(0.5),
        "=": () => this.#zoomBy(0.5),
        "-": () => this.#zoomBy(2),
        ArrowUp: step(-1),
        ArrowDown: step(1),
        PageUp: step(-list.mostInSight),
        PageDown: step(list.mostInSight),
        Home: step(-Infinity),
        End: step(Infinity),
        Escape: showAll,
      });
    }
    bindKeys(this.threads.element, {
      Enter: () => this.#toggleThread(this.threads.cursor),
      n: () => this.#stepThroughStates(1),
      p: () => this.#stepThroughStates(-1),
    });
  }

  /** @param {TimeRange | null} time @param {string} beginKey @param {string} endKey */
  #valuesOf(time, beginKey, endKey) {
    const [begin, end] = time ? [time.begin, time.end].map((ns) => this.clock.write(ns)) : [];
    return begin === end ? { [beginKey]: "", [endKey]: "" } : { [beginKey]: begin, [endKey]: end };
  }

  /** Chooses it, or all again if it was the chosen one. @param {number} row */
  #toggleThread(row) {
    const id = this.threads.tracks[row]?.thread;
    if (id === undefined) return;
    this.view.set({ threads: this.view.text("threads") === String(id) ? null : id });
  }

  /** @param {TrackList} list @param {number} row @param {number} timeNs */
  #moveCursor(list, row, timeNs) {
    list.moveTo(row);
    this.#describedList = list;
    this.#describe(timeNs);
  }

  /** As the tooltip does. @param {number} timeNs */
  #describe(timeNs) {
    this.#momentNs = timeNs;
    const track = this.#describedList?.tracks[this.#describedList.cursor];
    const hasMoment = Number.isFinite(timeNs) || track?.thread !== undefined;
    const lines = !track ? [] : hasMoment ? track.describe(timeNs).filter(Boolean) : [track.label];
    const parts = lines.map((line, at) => make("span", at === 0 ? "code" : "faint", line));
    findById("track-detail").replaceChildren(...parts);
  }

  /** Makes the thread's next state the range. @param {number} direction */
  #stepThroughStates(direction) {
    const track = this.threads.tracks[this.threads.cursor];
    const state = track?.stateBeside?.(this.#momentNs, direction);
    if (!state) return;
    const { clock } = this;
    const { time } = this.scale;
    const middleNs = (state.begin + state.end) / 2;
    const halfNs = (time.end - time.begin) / 2;
    const isInSight = state.end > time.begin && state.begin < time.end;
    const sight = isInSight ? time : { begin: middleNs - halfNs, end: middleNs + halfNs };
    this.view.adjust({
      from: clock.write(state.begin, Math.floor),
      to: clock.write(state.end, Math.ceil),
      ...this.#sightValues(sight),
    });
    this.#describe(middleNs);
  }

  /** By twentieths of the time in sight. @param {number} beginSteps @param {number} endSteps */
  #nudgeRange(beginSteps, endSteps) {
    const { time } = this.scale;
    const { range, whole } = this.selection;
    const stepNs = Math.max((time.end - time.begin) / 20, RANGE_GRAIN_NS);
    const begin = range ? range.begin + beginSteps * stepNs : time.begin;
    const end = range ? range.end + endSteps * stepNs : time.begin + 2 * stepNs;
    if (end - begin < RANGE_GRAIN_NS) return;
    const moved = beginSteps
      ? this.#slideInside({ begin, end })
      : { begin, end: Math.min(end, whole.end) };
    this.view.adjust(this.#valuesOf(moved, "from", "to"));
  }

  /** @param {TimeRange} time Keeps its length, if that fits the recording. */
  #slideInside({ begin, end }) {
    const { whole } = this.selection;
    const length = Math.min(end - begin, whole.end - whole.begin);
    const start = Math.max(Math.min(begin, whole.end - length), whole.begin);
    return { begin: start, end: start + length };
  }

  /** @param {TimeRange} time */
  #sightValues(time) {
    const { whole } = this.selection;
    const isAll = time.end - time.begin >= whole.end - whole.begin;
    return this.#valuesOf(isAll ? null : this.#slideInside(time), "left", "right");
  }

  /** Around the middle of the range, if there is one. @param {number} factor */
  #zoomBy(factor) {
    const { begin, end } = this.selection.range ?? this.scale.time;
    const half = ((this.scale.time.end - this.scale.time.begin) * factor) / 2;
    if (half < RANGE_GRAIN_NS) return;
    const middle = (begin + end) / 2;
    this.view.adjust(this.#sightValues({ begin: middle - half, end: middle + half }));
  }

  /** @param {TimeRange | null} range */
  #showRange(range) {
    const mark = findById("range");
    const [left, right] = range ? [this.scale.xOf(range.begin), this.scale.xOf(range.end)] : [0, 0];
    mark.hidden = left === right;
    mark.classList.toggle("fills-view", right - left > this.scale.widthPx - 1);
    mark.style.left = `${left}px`;
    mark.style.width = `${right - left}px`;
    findAs("zoom-range", HTMLButtonElement).disabled = !this.selection.range;
  }

  /** It lists only the threads that live then, which thins out the thousands of a build. */
  #showSight() {
    const { view, selection } = this;
    const { threads } = selection.data;
    const { range } = this.clock.readRange(view.text("left"), view.text("right"), selection.whole);
    const { begin, end } = (this.scale.time = range ?? selection.whole);
    const usualOrder = threads.length > MOST_THREADS_BY_START ? "busiest" : "start";
    this.order.value = view.text("order");
    this.order.value ||= usualOrder;
    const { runNs } = this.states;
    const ids = selection.threadIds
      .filter((id) => threads[id].start_ns <= end && (threads[id].end_ns ?? Infinity) >= begin)
      .sort((one, other) => threads[one].start_ns - threads[other].start_ns);
    if (this.order.value === "busiest") ids.sort((one, other) => runNs[other] - runNs[one]);
    this.threads.setTracks(ids.map((id) => this.states.ofThread(id)));
    for (const canvas of [this.axis, this.curves.view, this.cpus.view]) canvas.drawSoon();
  }

  #showCurves() {
    const { data, chosenIds } = this.selection;
    const threads = chosenIds.map((id) => data.threads[id]);
    const owners = new Set(threads.map((thread) => data.processes[thread.process]));
    this.curves.setTracks([...this.states.ofCpuUse(threads), ...memoryTracks(data, [...owners])]);
  }

  #showChosenThreads() {
    const { chosenThreads } = this.selection;
    const { tracks, cursor } = this.threads;
    const isChosen = (/** @type {number} */ row) => chosenThreads?.has(tracks[row]?.thread ?? -1);
    const row = isChosen(cursor) ? cursor : tracks.findIndex((_, at) => isChosen(at));
    this.threads.chosenThreads = chosenThreads;
    this.threads.view.drawSoon();
    if (row >= 0) this.#moveCursor(this.threads, row, this.#momentNs);
  }
}
