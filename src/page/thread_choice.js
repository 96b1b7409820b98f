// The list from which threads are chosen: all, all of one origin, name or process, or one.

import { tellingName } from "./data.js";
import { findAs, make } from "./elements.js";
import { formatCounted, formatPercent } from "./units.js";

/** @typedef {{label: string, threads: number[]}} ThreadGroup */

// A thread that is left out of the list can still be chosen in the timeline.
const MOST_GROUPS_OF_A_KIND = 100;

/** @param {{name: string, tid: number}} thread */
export function threadLabel({ name, tid }) {
  return `${name} (${tid})`;
}

/**
 * @param {(number | null)[]} keys By thread. @param {string[]} names By key.
 * @param {number} leastCount Of threads in a group. A group of all threads is left out too.
 * @returns {ThreadGroup[]}
 */
function groupThreads(keys, names, leastCount) {
  /** @type {number[][]} */
  const byKey = names.map(() => []);
  keys.forEach((key, id) => key !== null && byKey[key].push(id));
  return byKey
    .map((threads, key) => ({
      label: `${names[key]}, ${formatCounted(threads.length, "thread")}`,
      threads,
    }))
    .filter(({ threads }) => threads.length >= leastCount && threads.length < keys.length);
}

export class ThreadChoice {
  /** Null for all threads. @type {ThreadGroup | null} */
  group = null;
  /** In the order of the options. @type {(ThreadGroup | null)[]} */
  #listed = [];
  /** @type {Float64Array | undefined} */
  #weights;

  /** @param {import("./data.js").Data} data @param {() => void} onChange */
  constructor(data, onChange) {
    const { threads, processes, origins } = data;
    this.onChange = onChange;
    this.singles = threads.map((thread, id) => ({
      label: threadLabel({ name: tellingName(data, thread), tid: thread.tid }),
      threads: [id],
    }));
    const processLabels = processes.map(({ name, pid }) => `${name} (${pid})`);
    const names = [...new Set(threads.map(({ name }) => name))];
    const nameKeys = new Map(names.map((name, key) => [name, key]));
    this.kinds = {
      Origins: groupThreads(threads.map(({ process }) => processes[process].origin), origins, 1),
      "By name": groupThreads(threads.map(({ name }) => nameKeys.get(name) ?? null), names, 2),
      Processes: groupThreads(threads.map(({ process }) => process), processLabels, 2),
      Threads: this.singles,
    };
    this.select = findAs("thread", HTMLSelectElement);
    this.select.hidden = threads.length < 2;
    this.select.addEventListener("change", () => {
      this.group = this.#listed[this.select.selectedIndex];
      onChange();
    });
  }

  /** Chooses one thread, or all again if it was the chosen one. @param {number} id */
  toggle(id) {
    this.group = this.group === this.singles[id] ? null : this.singles[id];
    this.#weights = undefined;
    this.onChange();
  }

  /** Lists the heaviest first, each with its share. @param {Float64Array} weights By thread. */
  list(weights) {
    if (this.#weights?.every((weight, id) => weight === weights[id])) return;
    this.#weights = weights;
    const whole = weights.reduce((sum, weight) => sum + weight, 0);
    this.#listed = [null];
    const all = `All ${formatCounted(this.singles.length, "thread")}`;
    this.select.replaceChildren(make("option", "", all));
    for (const [label, groups] of Object.entries(this.kinds)) {
      const entries = groups
        .map((group) => ({ group, sum: group.threads.reduce((sum, id) => sum + weights[id], 0) }))
        .sort((one, other) => other.sum - one.sum)
        .filter(({ group }, rank) => rank < MOST_GROUPS_OF_A_KIND || group === this.group);
      if (entries.length === 0) continue;
      const options = this.select.appendChild(make("optgroup"));
      options.label = entries.length < groups.length ? `${label}: the heaviest` : label;
      for (const { group, sum } of entries) {
        options.append(make("option", "", `${group.label}: ${formatPercent(sum, whole)}`));
        this.#listed.push(group);
      }
    }
    this.select.selectedIndex = this.#listed.indexOf(this.group);
  }
}
