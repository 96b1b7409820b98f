import { bindKeys, findById, make, showShare } from "./elements.js";
import { linkTo } from "./links.js";
import { formatCount } from "./units.js";

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(row: Row) => number | string | null} value To sort by. Null was not measured.
 * @property {(value: number, row: Row) => string | Node} [format] For numbers.
 * @property {(row: Row) => string} [hint] Shown for the chosen row, and under the pointer.
 * @property {(row: Row) => string | null} [address] To which the cell leads.
 * @property {(row: Row) => number} [share] The length of a bar, from 0 to 1.
 * @property {boolean} [isName] Of the row.
 * @property {string} [className]
 */

const FIRST_TABLE_ROWS = 100;
// There the name comes first, and stays in sight while the figures scroll.
const NARROW_WINDOW = matchMedia("(max-width: 1040px)");

/**
 * One stop for the Tab key, in which the arrows choose a row. Long tables start cut short.
 * @template Row
 */
export class SortableTable {
  /** @type {TableColumn<Row>[]} */
  #givenColumns = [];
  /** In the order in which they are shown. @type {TableColumn<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row[]} */
  sortedRows = [];
  /** @type {Row[]} */
  #shown = [];
  /** @type {Row | undefined} */
  #chosen;
  #mostShown = FIRST_TABLE_ROWS;
  #usualOrder = "";

  /**
   * @param {string} id Of its container. The view has the order under that key.
   * @param {string} label @param {import("./view.js").View} view
   * @param {{onChoose?: (row: Row) => void, onOpen: (row: Row) => void}} actions
   *   `onOpen` is for Enter, or a double click.
   */
  constructor(id, label, view, { onChoose, onOpen }) {
    this.container = findById(id);
    this.view = view;
    this.onChoose = onChoose;
    this.table = make("table");
    this.table.setAttribute("role", "grid");
    this.table.setAttribute("aria-label", label);
    this.head = this.table.createTHead().insertRow();
    this.body = this.table.createTBody();
    this.more = make("button");
    this.none = make("p", "remark", "There are none.");
    this.caption = make("p", "row-detail");
    this.container.classList.add("sortable");
    this.container.append(this.table, this.more, this.none);
    this.container.after(this.caption);
    NARROW_WINDOW.addEventListener("change", () => {
      if (this.#columns.length === 0) return;
      this.#showColumns();
      this.setRows(this.#rows);
    });
    view.watch([id], () => {
      if (this.#columns.length > 0) this.setRows(this.#rows);
      this.container.scrollTop = 0;
    });
    this.more.addEventListener("click", () => {
      const firstNew = this.#mostShown;
      this.#mostShown *= 10;
      this.#fill();
      this.body.rows[firstNew].focus();
    });
    const open = () => this.#chosen && onOpen(this.#chosen);
    this.body.addEventListener("click", ({ target }) => {
      const line = target instanceof Element && target.closest("tr");
      if (line) this.#moveTo(line.sectionRowIndex);
    });
    this.body.addEventListener("dblclick", open);
    const step = (/** @type {number} */ count) => () => this.#moveTo(this.#chosenIndex() + count);
    bindKeys(this.body, {
      ArrowDown: step(1),
      ArrowUp: step(-1),
      PageDown: step(10),
      PageUp: step(-10),
      Home: step(-Infinity),
      End: step(Infinity),
      " ": step(0),
      Enter: () => {
        step(0)();
        open();
      },
    });
  }

  /** @param {TableColumn<Row>[]} columns @param {string} sortTitle Largest first. */
  setColumns(columns, sortTitle) {
    this.#givenColumns = columns;
    this.#usualOrder = `-${sortTitle}`;
    this.#showColumns();
  }

  #showColumns() {
    const rank = (/** @type {TableColumn<Row>} */ { isName }) => (isName ? 0 : 1);
    this.#columns = [...this.#givenColumns];
    if (NARROW_WINDOW.matches) this.#columns.sort((one, other) => rank(one) - rank(other));
    const cells = this.#columns.map((column) => {
      const { title, format, share } = column;
      const button = make("button", "", title);
      button.addEventListener("click", () => {
        const order = this.#order();
        const isDescending = order.column === column ? !order.isDescending : Boolean(format);
        const text = (isDescending ? "-" : "") + title;
        this.view.set({ [this.container.id]: text === this.#usualOrder ? null : text });
      });
      const cell = make("th", share ? "right over-shares" : format ? "right" : "", button);
      cell.classList.toggle("name", Boolean(column.isName));
      return cell;
    });
    this.head.replaceChildren(...cells);
  }

  /** In the view, it is a column's title, after a minus if the largest come first. */
  #order() {
    const columnOf = (/** @type {string} */ text) =>
      this.#columns.find(({ title }) => title === text.replace(/^-/, ""));
    const asked = this.view.text(this.container.id);
    const text = columnOf(asked) ? asked : this.#usualOrder;
    return { column: columnOf(text) ?? this.#columns[0], isDescending: text.startsWith("-") };
  }

  /** Equal ones keep their order. @param {Row[]} rows */
  setRows(rows) {
    const { column, isDescending } = this.#order();
    const sign = isDescending ? -1 : 1;
    const keyed = rows.map((row) => ({ row, key: column.value(row) }));
    keyed.sort(({ key: one }, { key: other }) => {
      if (one === null || other === null) return Number(one === null) - Number(other === null);
      return one < other ? -sign : one > other ? sign : 0;
    });
    this.#rows = rows;
    this.sortedRows = keyed.map(({ row }) => row);
    this.#mostShown = FIRST_TABLE_ROWS;
    for (const cell of this.head.cells) cell.removeAttribute("aria-sort");
    const order = isDescending ? "descending" : "ascending";
    this.head.cells[this.#columns.indexOf(column)].setAttribute("aria-sort", order);
    this.table.hidden = rows.length === 0;
    this.none.hidden = rows.length > 0;
    this.#fill();
  }

  /** Marks a row, and scrolls the table, but not the page, to it. @param {Row | undefined} row */
  choose(row) {
    this.#chosen = row;
    if (row !== undefined && this.#chosenIndex() < 0) this.#fill();
    else this.#markChosen();
    const line = this.body.rows[this.#chosenIndex()];
    const { scrollTop, clientHeight } = this.container;
    if (!line || line === document.activeElement) return;
    const isInSight =
      line.offsetTop >= scrollTop + this.head.offsetHeight &&
      line.offsetTop + line.offsetHeight <= scrollTop + clientHeight;
    if (!isInSight) this.container.scrollTop = line.offsetTop - clientHeight / 2;
  }

  #chosenIndex() {
    return this.#chosen === undefined ? -1 : this.#shown.indexOf(this.#chosen);
  }

  /** @param {number} wantedIndex */
  #moveTo(wantedIndex) {
    const index = Math.max(Math.min(wantedIndex, this.#shown.length - 1), 0);
    this.#chosen = this.#shown[index];
    this.#markChosen();
    this.body.rows[index].focus();
    this.onChoose?.(this.#chosen);
  }

  #markChosen() {
    const chosenIndex = this.#chosenIndex();
    for (const [index, line] of [...this.body.rows].entries()) {
      line.setAttribute("aria-selected", String(index === chosenIndex));
      line.tabIndex = index === Math.max(chosenIndex, 0) ? 0 : -1;
    }
    const row = this.#shown[chosenIndex];
    const hints = this.#columns.flatMap(({ title, hint, value }) => {
      const text = row !== undefined && value(row) !== null && hint?.(row);
      return text ? [make("span", "", `${title} ${text}`)] : [];
    });
    this.caption.replaceChildren(...hints);
  }

  #fill() {
    this.#shown = this.sortedRows.slice(0, this.#mostShown);
    const chosen = this.#chosen;
    if (chosen !== undefined && this.sortedRows.includes(chosen, this.#mostShown)) {
      this.#shown.push(chosen);
    }
    const lines = new DocumentFragment();
    for (const row of this.#shown) {
      lines.append(make("tr", "", ...this.#columns.map((column) => tableCell(column, row))));
    }
    this.body.replaceChildren(lines);
    this.#markChosen();
    const hiddenCount = this.#rows.length - this.#shown.length;
    this.more.hidden = hiddenCount === 0;
    this.more.textContent = `Show more of the other ${formatCount(hiddenCount)}`;
  }
}

/** @template Row @param {TableColumn<Row>} column @param {Row} row */
function tableCell({ value: valueOf, format, hint, address, share, isName, className }, row) {
  const value = valueOf(row);
  if (value === null) return make("td", "right faint", "not measured");
  const content = format && typeof value === "number" ? format(value, row) : String(value);
  const shown = address && typeof content === "string" ? linkTo(address(row), content) : content;
  // Enter on the row leads there.
  if (shown instanceof HTMLAnchorElement) shown.tabIndex = -1;
  const cell = make("td", className, shown);
  if (isName) cell.classList.add("code", "name");
  if (format) cell.classList.add("right");
  if (value === 0) cell.classList.add("faint");
  if (hint) cell.title = hint(row);
  if (share) {
    cell.classList.add("share");
    showShare(cell, share(row));
  }
  return cell;
}
