// The fields From and To. They are never rewritten, nor given the focus, while the user types.

import { findAs, showText } from "./elements.js";

/** @param {import("./selection.js").Selection} selection */
export function setUpRangeFields(selection) {
  const { view } = selection;
  const { clock } = selection.data;
  const [from, to] = ["from", "to"].map((id) => findAs(id, HTMLInputElement));
  /** Returns whether they can be applied. */
  const check = () => {
    const { refusal, remark } = clock.readRange(from.value, to.value, selection.whole);
    for (const field of [from, to]) {
      field.setAttribute("aria-invalid", String(Boolean(refusal && field.value)));
    }
    showText("range-note", refusal ? `This range is not applied. ${refusal}` : (remark ?? ""));
    return !refusal;
  };
  const secondsIn = (/** @type {HTMLInputElement} */ { value }) =>
    value.trim() && clock.write(clock.read(value));
  let isOwnChange = false;
  for (const field of [from, to]) {
    field.addEventListener("change", () => {
      if (!check()) return;
      isOwnChange = true;
      view.set({ from: secondsIn(from), to: secondsIn(to), left: null, right: null });
      isOwnChange = false;
    });
  }
  const showView = () => {
    if (isOwnChange) return;
    const { begin, end } = selection.whole;
    const placeholder = (/** @type {number} */ ns) => clock.format(ns, 1e6).replace(" s", "");
    Object.assign(from, { value: view.text("from"), placeholder: placeholder(begin) });
    Object.assign(to, { value: view.text("to"), placeholder: placeholder(end) });
    from.size = to.size = clock.format(end).length - 1;
    check();
  };
  view.watch(null, showView);
  // On its return to the page, a browser may put back what was typed.
  addEventListener("pageshow", showView);
}
