// The bar at the top, links within the page, and keeping the address on the section in sight.

import { findById } from "./elements.js";
import { addressOf } from "./view.js";

function shownSections() {
  return [...document.querySelectorAll("section")].filter((section) => !section.hidden);
}

/** The current one while enough of it is in sight. @param {string} currentId */
function sectionInSight(currentId) {
  const top = findById("bar").offsetHeight;
  const current = shownSections().find(({ id }) => id === currentId)?.getBoundingClientRect();
  const seenPx = current ? Math.min(current.bottom, innerHeight) - Math.max(current.top, top) : 0;
  if (current && seenPx >= Math.min(current.height - 1, innerHeight / 3)) return currentId;
  const reachesSight = (/** @type {HTMLElement} */ section) =>
    section.getBoundingClientRect().bottom > top + innerHeight / 4;
  return shownSections().find(reachesSight)?.id ?? currentId;
}

/** Or to the next, if this page lacks it. @param {string} id @param {boolean} takesFocus */
function scrollToSection(id, takesFocus) {
  const all = [...document.querySelectorAll("section")];
  const start = Math.max(all.findIndex((section) => section.id === id), 0);
  const section = all.slice(start).find(({ hidden }) => !hidden) ?? all[0];
  const top = section.getBoundingClientRect().top - findById("bar").offsetHeight - 8;
  scrollTo(0, section === all[0] ? 0 : scrollY + top);
  if (!takesFocus) return;
  const controls = section.querySelectorAll("[data-arrival], tr[aria-selected=true]");
  const control = [...controls].find((element) => element.checkVisibility());
  (control instanceof HTMLElement ? control : section).focus({ preventScroll: true });
}

/** Call it once all sections are filled. @param {import("./view.js").View} view */
export function setUpNavigation(view) {
  const links = [...findById("sections").querySelectorAll("a")];
  const sectionIds = links.map((link) => link.hash.slice(1));
  const showLinks = () =>
    links.forEach((link, at) => {
      link.href = addressOf(sectionIds[at], view.values);
      link.setAttribute("aria-current", String(sectionIds[at] === (view.section || "summary")));
    });
  const noteSection = (/** @type {string} */ id) => {
    if (id === (view.section || "summary")) return;
    view.noteSection(id);
    showLinks();
  };
  view.watch(null, showLinks);
  view.onArrival = (cause) => {
    if (cause === "history" && history.state) scrollTo(0, history.state.scrollY);
    else if (cause === "link" || sectionInSight(view.section) !== view.section) {
      scrollToSection(view.section, cause === "link");
    }
  };
  addEventListener("click", (event) => {
    const link = event.target instanceof Element && event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    view.go(link.getAttribute("href") ?? "");
  });
  addEventListener("scroll", () => noteSection(sectionInSight(view.section)));
  for (const section of shownSections()) {
    for (const type of ["pointerdown", "keydown"]) {
      section.addEventListener(type, () => noteSection(section.id), { capture: true });
    }
  }
  findById("reset").addEventListener("click", () => view.reset());
  new ResizeObserver(() => {
    document.documentElement.style.scrollPaddingTop = `${findById("bar").offsetHeight + 8}px`;
  }).observe(findById("bar"));
  scrollToSection(view.section, false);
}
