// What the flame graph of a profile says, and its colours.

import { nameToFit } from "./data.js";
import { findById, make, showLegend } from "./elements.js";
import { FlamePanel } from "./flame_panel.js";
import { SUM_KEYS } from "./selection.js";
import { formatExactWeight, formatPercent, formatShare, formatWeight } from "./units.js";

/** @typedef {import("./flame_tree.js").FlameFrame} FlameFrame */
/** @typedef {import("./selection.js").Selection} Selection */

const CODE_KINDS = {
  program: "program",
  library: "system library",
  kernel: "kernel",
  generated: "JIT",
};

/** @param {Selection} selection @param {FlameFrame} frame */
function describeFrameWeight({ weight, sums }, frame) {
  const amount = (/** @type {number} */ value) => formatShare(weight, value, sums.total[0]);
  if (frame.filling) return amount(frame.weight);
  const own = frame.ownWeight;
  if (frame.functionId < 0) {
    const exact = formatExactWeight(weight, frame.weight);
    return own > 0 ? `${exact}, of which ${amount(own)} without a stack` : exact;
  }
  const self = own > 0 && !frame.source.isInverted ? `, self ${amount(own)}` : "";
  return amount(frame.weight) + self;
}

/** @param {Selection} selection @param {FlameFrame} root @param {boolean[]} matches */
function describeMatchedWeight({ data, weight, sums }, root, matches) {
  const sum = root.sumMatches(matches, sums);
  const focus = data.functions[root.functionId];
  if (sum === 0) return focus ? "No match in this graph" : "No match";
  const of = focus ? ` of ${nameToFit(focus, 30)}` : "";
  return `Matched ${formatWeight(weight, sum)} (${formatPercent(sum, root.weight)}${of})`;
}

/** @param {Selection} selection */
function flameNotes({ weight, range, stackNote }) {
  const notes = [];
  if (range && !weight.has_times) {
    notes.push("This profile has only sums for each stack, so the range does not apply here.");
  }
  if (stackNote) notes.push(stackNote);
  return notes;
}

/** @param {Selection} selection */
function showTotalAndCaveats({ data, weight, sums, range, chosenThreads, origin, stackNote }) {
  const total = findById("total");
  total.textContent = `${formatWeight(weight, sums.total[0])} ${weight.title}`;
  if (range && weight.has_times) total.textContent += `, ${data.clock.formatRange(range)}`;
  total.title = formatExactWeight(weight, sums.total[0]);
  const said = new Set(data.summary.map((block) => block.text));
  const caveats = weight.caveats.filter((block) => block.text && !said.has(block.text));
  const isNarrowed = range || chosenThreads || origin >= 0 || stackNote;
  const scope = isNarrowed ? "Over all threads and times: " : "";
  findById("weight-caveats").replaceChildren(
    ...caveats.map(({ text, tone }) => make("p", tone, scope + text)),
  );
}

/** @param {Selection} selection @param {import("./search.js").Search} search */
export function showProfileFlames(selection, search) {
  const { data, view, index } = selection;
  const { functions, weights } = data;
  const kinds = new Set(functions.map((code) => code.kind));
  const legend = Object.entries(CODE_KINDS).filter(([kind]) => kinds.has(kind));
  showLegend("code-legend", legend.map(([kind, text]) => [`code-${kind}`, text]));
  view.watch(SUM_KEYS, () => showTotalAndCaveats(selection));
  /** @type {import("./flame_panel.js").FlameContent} */
  const content = {
    functions,
    weights,
    index,
    weight: () => selection.weight,
    sums: () => selection.sums,
    notes: () => flameNotes(selection),
    describeMatches: (root, matches) => describeMatchedWeight(selection, root, matches),
    style: {
      describeWeight: (frame) => describeFrameWeight(selection, frame),
      tint: ({ functionId: id }) => ({
        colorName: `code-${functions[id]?.kind ?? "label"}`,
        // Neighbours of one kind differ a little, and a function has the same shade everywhere.
        strength: 0.7 + (0.3 * (Math.imul(id + 1, 0x9e3779b1) >>> 24)) / 255,
      }),
    },
    canRearrange: true,
  };
  new FlamePanel(content, search, view);
}
