import { findById, make } from "./elements.js";

/**
 * Shows what `describe` says of the place under the pointer, with the first line as a title.
 * @param {HTMLElement} element @param {(event: PointerEvent) => string[]} describe
 */
export function addTooltip(element, describe) {
  const GAP_PX = 14;
  const tooltip = findById("tooltip");
  element.addEventListener("pointermove", (event) => {
    const isHovering = event.buttons === 0 && event.pointerType !== "touch";
    const lines = isHovering ? describe(event).filter(Boolean) : [];
    tooltip.hidden = lines.length === 0;
    if (tooltip.hidden) return;
    tooltip.replaceChildren(...lines.map((line, at) => make("p", at > 1 ? "faint" : "", line)));
    tooltip.style.left = "0"; // near the right edge, it would be measured as narrow
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const room = document.documentElement.clientWidth - width - GAP_PX;
    const fitsBelow = event.clientY + height + 2 * GAP_PX < innerHeight;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + GAP_PX, room), 0)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? GAP_PX : -GAP_PX - height)}px`;
  });
  for (const type of ["pointerleave", "pointerdown", "wheel"]) {
    element.addEventListener(type, () => (tooltip.hidden = true), { passive: true });
  }
}

/** Wherever the keyboard's focus is. */
export function hideTooltipOnKeys() {
  addEventListener("keydown", () => (findById("tooltip").hidden = true));
}
