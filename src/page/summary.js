// The summary that sonde prints in the terminal.

import { blockCards } from "./blocks.js";
import { findById, make, showText } from "./elements.js";

/**
 * The headline is the title, which may have been cut short, and then facts, two blanks apart.
 * @param {string} headline @param {string} title
 */
function factsOf(headline, title) {
  let shared = 0;
  while (shared < title.length && headline[shared] === title[shared]) shared++;
  return headline.slice(title ? headline.indexOf("  ", shared) : 0).split("  ").filter(Boolean);
}

/** @param {string} title */
export function showTitle(title) {
  document.title = title ? `${title.slice(0, 80)} - sonde` : "sonde";
  showText("title", title || "A profile without a name");
}

/** @param {import("./selection.js").Selection} selection */
export function showSummary(selection) {
  const { data, view } = selection;
  const { title, clock } = data;
  const [headline, ...blocks] = data.summary;
  showTitle(title);
  findById("facts").append(...factsOf(headline.text, title).map((fact) => make("li", "", fact)));
  const time = clock.formatRange({ begin: data.begin_ns, end: data.end_ns });
  const filters = [...data.filters, ...(data.filters_time ? [`the time ${time}`] : [])];
  view.watch(["origin"], () => {
    const origin = data.origins[selection.origin];
    const parts = [...(origin ? [`the origin ${origin.name}`] : []), ...filters].join(", ");
    const scope = "The summary is of the whole recording. What follows it has only";
    showText("filter-note", parts && `${scope} ${parts}.`);
  });
  findById("findings").append(...blockCards(blocks, { data }, "h2"));
}
