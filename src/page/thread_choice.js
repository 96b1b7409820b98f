// The lists from which an origin and threads are chosen.

import { tellingName, threadLabel } from "./data.js";
import { findAs, make } from "./elements.js";
import { SUM_KEYS } from "./selection.js";
import { formatCounted, formatPercent } from "./units.js";
import { writeNumberSet } from "./view.js";

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {{label: string, threads: number[]}} ThreadGroup */

// A thread that is left out of the list can still be chosen in the timeline.
const MOST_GROUPS_OF_A_KIND = 100;
// The keys of the view that mean something else in another origin.
const KEYS_WITHIN_ORIGIN = "threads from to left right task site target stacks".split(" ");

/**
 * A group of one thread, or of all, is left out.
 * @template Key
 * @param {number[]} ids @param {(id: number) => Key} keyOf @param {(key: Key) => string} nameOf
 * @returns {ThreadGroup[]}
 */
function groupThreads(ids, keyOf, nameOf) {
  /** @type {Map<Key, number[]>} */
  const byKey = new Map();
  for (const id of ids) {
    if (!byKey.get(keyOf(id))?.push(id)) byKey.set(keyOf(id), [id]);
  }
  return [...byKey]
    .filter(([, threads]) => threads.length > 1 && threads.length < ids.length)
    .map(([key, threads]) => ({
      label: `${nameOf(key)}, ${formatCounted(threads.length, "thread")}`,
      threads,
    }));
}

/** @param {Selection} selection @returns {Record<string, ThreadGroup[]>} */
function groupsByKind({ data, threadIds: ids }) {
  const { threads, processes } = data;
  const processLabel = (/** @type {number} */ id) =>
    threadLabel({ name: processes[id].name, tid: processes[id].pid });
  return {
    "By name": groupThreads(ids, (id) => threads[id].name, String),
    Processes: groupThreads(ids, (id) => threads[id].process, processLabel),
    Threads: ids.map((id) => ({
      label: threadLabel({ name: tellingName(data, threads[id]), tid: threads[id].tid }),
      threads: [id],
    })),
  };
}

/** The heaviest come first, each with its share. @param {Selection} selection */
export function showThreadChoice(selection) {
  const { view } = selection;
  const select = findAs("thread", HTMLSelectElement);
  // While the keys move through the list, it stays as it is: two groups may have the same threads.
  let isOwnChange = false;
  select.addEventListener("change", () => {
    isOwnChange = true;
    view.set({ threads: select.value });
    isOwnChange = false;
  });
  /** @type {Record<string, ThreadGroup[]>} */
  let kinds = {};
  view.watch(["origin"], () => (kinds = groupsByKind(selection)));

  const fill = (/** @type {string} */ chosen) => {
    const { byThread, threadIds, chosenIds } = selection;
    const sumOf = (/** @type {number[]} */ ids) => ids.reduce((sum, id) => sum + byThread[id], 0);
    const whole = sumOf(threadIds);
    const option = (/** @type {ThreadGroup} */ { label, threads }) =>
      new Option(`${label}: ${formatPercent(sumOf(threads), whole)}`, writeNumberSet(threads));
    select.replaceChildren(new Option(`All ${formatCounted(threadIds.length, "thread")}`, ""));
    for (const [label, groups] of Object.entries(kinds)) {
      if (groups.length === 0) continue;
      const heaviest = groups
        .map((group) => ({ group, sum: sumOf(group.threads) }))
        .sort((one, other) => other.sum - one.sum)
        .slice(0, MOST_GROUPS_OF_A_KIND);
      const options = make("optgroup", "", ...heaviest.map(({ group }) => option(group)));
      options.label = heaviest.length < groups.length ? `${label}: the heaviest` : label;
      select.append(options);
    }
    if ([...select.options].some(({ value }) => value === chosen)) return;
    const label =
      chosenIds.length === 1
        ? kinds.Threads[threadIds.indexOf(chosenIds[0])].label
        : formatCounted(chosenIds.length, "chosen thread");
    select.append(option({ label, threads: chosenIds }));
  };
  view.watch(SUM_KEYS, () => {
    if (isOwnChange) return;
    const chosen = writeNumberSet(selection.chosenThreads ?? []);
    select.hidden = selection.threadIds.length < 2;
    fill(chosen);
    select.value = chosen;
  });
}

/** @param {Selection} selection */
export function showOriginChoice(selection) {
  const { data, view } = selection;
  const select = findAs("origin", HTMLSelectElement);
  // The export's filter may have left some out.
  const present = new Set(data.processes.map(({ origin }) => origin));
  select.hidden = present.size < 2;
  select.append(new Option(`All ${formatCounted(present.size, "origin")}`, ""));
  data.origins.forEach(({ name }, id) => present.has(id) && select.add(new Option(name, `${id}`)));
  select.addEventListener("change", () => {
    const cleared = Object.fromEntries(KEYS_WITHIN_ORIGIN.map((key) => [key, null]));
    view.set({ ...cleared, origin: select.value });
  });
  view.watch(["origin"], () => (select.value = selection.origin < 0 ? "" : `${selection.origin}`));
}
