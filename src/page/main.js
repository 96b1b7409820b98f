import { completeData } from "./data.js";
import { showDiffPage } from "./diff_page.js";
import { findById, showText } from "./elements.js";
import { setUpNavigation } from "./navigation.js";
import { unpackJson } from "./packed_json.js";
import { showProfilePage } from "./profile_page.js";
import { setUpTheme } from "./theme.js";
import { hideTooltipOnKeys } from "./tooltip.js";
import { View } from "./view.js";

try {
  setUpTheme();
  hideTooltipOnKeys();
  const data = await unpackJson(findById("data").textContent);
  const view = new View();
  document.querySelector("main")?.removeAttribute("hidden");
  if ("diff" in data) showDiffPage(data, view);
  else showProfilePage(completeData(data), view);
  showText("status", "");
  setUpNavigation(view);
} catch (error) {
  const causes = "The file may be damaged, or the browser older than 2024.";
  showText("status", `This profile cannot be shown (${error}). ${causes}`);
}
// The canvases are drawn in this frame too, before this.
requestAnimationFrame(() => document.body.removeAttribute("aria-busy"));
