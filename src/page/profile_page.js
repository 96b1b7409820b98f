// The page of a profile. A section is left out if the profile has nothing for it.

import { hideSection, showText } from "./elements.js";
import { showFunctionDetail } from "./function_detail.js";
import { showFunctionTable } from "./function_table.js";
import { HeapPanel } from "./heap_sites.js";
import { showProfileFlames } from "./profile_flames.js";
import { setUpRangeFields } from "./range_fields.js";
import { SchedulerPanel } from "./scheduler.js";
import { Search } from "./search.js";
import { Selection } from "./selection.js";
import { showSlowSpans } from "./slow_spans.js";
import { showSummary } from "./summary.js";
import { showOriginChoice, showThreadChoice } from "./thread_choice.js";
import { Timeline } from "./timeline.js";
import { showWaitTargets } from "./wait_targets.js";

/** @param {import("./data.js").Data} data */
function showColophon(data) {
  const start = new Date(data.start_unix_ms);
  const isDated = start.getTime() > 0;
  const when = isDated ? ` at ${start.toISOString().replace(/T(.*):.*/, " $1 UTC")}` : "";
  const where = data.system && ` on ${data.system}`;
  const origin = when || where ? `Recorded${where}${when}. ` : "";
  showText("colophon", `${origin}Made by sonde ${data.version}. This file uses no network.`);
}

/** @param {import("./data.js").Data} data @param {import("./view.js").View} view */
export function showProfilePage(data, view) {
  const [{ schedule, heap }] = data.scopes;
  const selection = new Selection(data, view);
  showSummary(selection);
  showOriginChoice(selection);
  if (data.end_ns > data.begin_ns && data.threads.length > 0) {
    new Timeline(selection);
    setUpRangeFields(selection);
  } else {
    hideSection("timeline");
  }
  // A trace has no stacks, but only a label for each wait.
  const hasSamples = data.threads.some(({ series }) => series.length > 0);
  if (hasSamples || data.functions.some(({ kind }) => kind !== "label")) {
    const search = new Search(data.functions, view);
    showThreadChoice(selection);
    showProfileFlames(selection, search);
    showFunctionTable(selection, search);
    showFunctionDetail(selection);
  } else {
    for (const id of ["flame", "functions"]) hideSection(id);
  }
  showSlowSpans(selection);
  if (data.targets.length > 0) showWaitTargets(selection);
  else hideSection("targets");
  if (schedule?.analysis.tasks.length) new SchedulerPanel(selection);
  else hideSection("scheduler");
  if (heap?.rankings.length) new HeapPanel(selection, heap);
  else hideSection("heap");
  showColophon(data);
}
