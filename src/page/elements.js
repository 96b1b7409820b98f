// Making and finding elements. Strings only ever become text nodes, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...(Node | string)} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id @param {new () => Kind} kind
 */
export function findAs(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/** @param {string} id */
export function findById(id) {
  return findAs(id, HTMLElement);
}

/** Hides the element if there is no text. @param {string} id @param {string} text */
export function showText(id, text) {
  Object.assign(findById(id), { textContent: text, hidden: !text });
}

/** Removes its navigation link too. @param {string} id */
export function hideSection(id) {
  findById(id).hidden = true;
  document.querySelector(`nav a[href="#${id}"]`)?.remove();
}

/** Sets the length of an element's bar. @param {HTMLElement} element @param {number} fraction */
export function showShare(element, fraction) {
  element.style.setProperty("--share", `${Math.min(fraction || 0, 1) * 100}%`);
}

/** @param {string} id @param {[colorName: string, text: string][]} entries */
export function showLegend(id, entries) {
  const items = entries.map(([colorName, text]) => {
    const swatch = make("i");
    swatch.style.background = `var(--${colorName})`;
    return make("li", "", swatch, text);
  });
  findById(id).replaceChildren(...items);
}

/**
 * @param {string[]} titles @param {(Node | string)[][]} rows
 * @param {string[]} classNames By column.
 */
export function plainTable(titles, rows, classNames) {
  const table = make("table");
  if (titles.length > 0) {
    const cells = titles.map((title, at) => make(title ? "th" : "td", classNames[at], title));
    table.createTHead().append(make("tr", "", ...cells));
  }
  const body = table.createTBody();
  for (const row of rows) {
    body.append(make("tr", "", ...row.map((content, at) => make("td", classNames[at], content))));
  }
  return table;
}

/** Lets the keys scroll what is too large. @param {string} label @param {Node} content */
export function scrollArea(label, content) {
  const area = make("div", "scroll-area", content);
  return Object.assign(area, { tabIndex: 0, role: "group", ariaLabel: label });
}

/**
 * Gives keys their actions. "Shift+" goes before the name of a key that is not a character.
 * @param {HTMLElement} element @param {Record<string, (() => void) | undefined>} actions
 */
export function bindKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key, shiftKey } = event;
    const action = actions[key.length === 1 ? key.toLowerCase() : (shiftKey ? "Shift+" : "") + key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
