// The search field, and the functions that it matches.

import { findAs } from "./elements.js";
import { nameMatcher } from "./name_search.js";

export class Search {
  /** By function. Null while there is no search. @type {boolean[] | null} */
  matches = null;
  isValid = true;

  /** @param {import("./data.js").Code[]} functions @param {import("./view.js").View} view */
  constructor(functions, view) {
    const field = findAs("search", HTMLInputElement);
    field.addEventListener("input", () => view.adjust({ search: field.value }));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      field.focus();
      field.select();
    });
    view.watch(["search"], () => {
      if (field.value !== view.text("search")) field.value = view.text("search");
      this.matches = null;
      this.isValid = true;
      try {
        const isMatch = nameMatcher(field.value);
        if (isMatch) this.#match(functions, isMatch);
      } catch {
        this.isValid = false;
      }
      field.setAttribute("aria-invalid", String(!this.isValid));
    });
  }

  /** @param {import("./data.js").Code[]} functions @param {(name: string) => boolean} isMatch */
  #match(functions, isMatch) {
    this.matches = functions.map(({ name }) => isMatch(name));
    if (this.matches.includes(true)) return;
    // The table may have shown it without a part that left no dots.
    this.matches = functions.map(({ short_name: name }) => name !== "" && isMatch(name));
  }
}
