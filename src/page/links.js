// The addresses to which the things that the page names lead.

import { make } from "./elements.js";
import { addressOf, writeNumberSet } from "./view.js";

/** @typedef {import("./data.js").Data} Data */

/**
 * @typedef {object} Subject As in report/subject.h.
 * @property {number[]} [threads]
 * @property {number | null} [begin_ns]
 * @property {number | null} [end_ns]
 * @property {string} [weight]
 * @property {number | null} [function]
 * @property {number} [line]
 * @property {string} [ranking]
 * @property {number | null} [origin]
 * @property {boolean} [is_of_targets]
 */

/** Plain text without an address. @param {string | null} address @param {string} text */
export function linkTo(address, text) {
  return address && text ? Object.assign(make("a", "", text), { href: address }) : text;
}

/**
 * The range, with as much time again in sight on each side.
 * @param {Data} data @param {number} beginNs @param {number} endNs
 */
function rangeValues({ clock, begin_ns: firstNs, end_ns: lastNs }, beginNs, endNs) {
  const inside = (/** @type {number} */ ns) => Math.min(Math.max(ns, firstNs), lastNs);
  const lengthNs = Math.max(endNs - beginNs, 1);
  return {
    from: clock.write(inside(beginNs), Math.floor),
    to: clock.write(inside(beginNs + lengthNs), Math.ceil),
    left: clock.write(inside(beginNs - lengthNs), Math.floor),
    right: clock.write(inside(endNs + lengthNs), Math.ceil),
  };
}

/**
 * Null if the page has nothing of it.
 * @param {Data} data @param {Subject | null | undefined} subject
 * @param {import("./view.js").ViewValues} kept Of the present view, such as its origin.
 */
export function addressOfSubject(data, subject, kept = {}) {
  if (!subject) return null;
  const { threads = [], begin_ns: beginNs, end_ns: endNs, function: id, line, ranking } = subject;
  const values = {
    ...kept,
    origin: subject.origin ?? kept.origin,
    weight: data.weights.find(({ name }) => name === subject.weight)?.name,
    threads: threads.length < data.threads.length ? writeNumberSet(threads) : "",
    function: id,
  };
  if (typeof beginNs === "number" && typeof endNs === "number") {
    return addressOf("timeline", { ...values, ...rangeValues(data, beginNs, endNs) });
  }
  if (subject.is_of_targets) return addressOf("targets", values);
  if (ranking) {
    const found = data.scopes[0].heap?.rankings.find(({ name }) => name === ranking);
    const site = found?.sites.findIndex((one) => one.function === id && one.line === line) ?? -1;
    if (site < 0) return null;
    return addressOf("heap", { ...values, weight: found?.weight, ranking, site });
  }
  if (typeof id === "number") {
    if (subject.weight !== "wait") return addressOf("functions", values);
    return addressOf("flame", { ...values, focus: id, line: line || null, inverted: 1 });
  }
  const isNarrowed = threads.length > 0 || typeof subject.origin === "number";
  return isNarrowed ? addressOf("timeline", values) : null;
}
