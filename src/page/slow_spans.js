// The slowest spans or turns, as `sonde report --slowest` has them.

import { blockCards } from "./blocks.js";
import { findById, hideSection, make, showText } from "./elements.js";

/** @param {import("./selection.js").Selection} selection */
export function showSlowSpans(selection) {
  const { data, view } = selection;
  const ofAll = data.scopes[0].slow_spans;
  if (!ofAll?.length) {
    hideSection("slow");
    return;
  }
  view.watch(["origin"], () => {
    const own = selection.scope.slow_spans;
    const context = { data, kept: { origin: own && view.text("origin") } };
    const cards = blockCards(own ?? ofAll, context, "h3");
    const none = make("p", "faint", "This origin has none.");
    findById("slow-cards").replaceChildren(...(cards.length > 0 ? cards : [none]));
    showText("slow-scope", `Of all ${own ? "" : "origins, "}threads and times`);
  });
}
