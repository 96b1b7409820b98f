import { bindKeys, make, showShare } from "./elements.js";
import { formatCount } from "./units.js";

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {(row: Row) => number | string | null} value To sort by. Null was not measured.
 * @property {(value: number) => string} [format] For numbers.
 * @property {(row: Row) => string} [hint] What the pointer reveals.
 * @property {(row: Row) => number} [share] The length of a bar, from 0 to 1.
 * @property {string} [className]
 */

const FIRST_TABLE_ROWS = 100;

/**
 * One stop for the Tab key, in which the arrows choose a row. A long one starts with its top.
 * @template Row
 */
export class SortableTable {
  /** @type {TableColumn<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row[]} */
  #shown = [];
  /** @type {Row | undefined} */
  #chosen;
  #mostShown = FIRST_TABLE_ROWS;
  #sortIndex = -1;
  #isDescending = true;

  /**
   * @param {HTMLElement} container @param {string} label
   * @param {(row: Row) => void} onChoose
   * @param {(row: Row) => void} [onOpen] For Enter, or a double click.
   */
  constructor(container, label, onChoose, onOpen) {
    this.container = container;
    this.onChoose = onChoose;
    const table = make("table");
    table.setAttribute("role", "grid");
    table.setAttribute("aria-label", label);
    this.head = table.createTHead().insertRow();
    this.body = table.createTBody();
    this.more = make("button");
    container.classList.add("sortable");
    container.append(table, this.more);
    this.more.addEventListener("click", () => {
      const firstNew = this.#mostShown;
      this.#mostShown *= 10;
      this.#fill();
      this.body.rows[firstNew].focus();
    });
    const open = () => this.#chosen && onOpen?.(this.#chosen);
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
    this.#columns = columns;
    this.#sortIndex = columns.findIndex((column) => column.title === sortTitle);
    this.#isDescending = true;
    const cells = columns.map(({ title, format, share }, index) => {
      const button = make("button", "", title);
      button.addEventListener("click", () => {
        this.#isDescending = index === this.#sortIndex ? !this.#isDescending : Boolean(format);
        this.#sortIndex = index;
        this.setRows(this.#rows, this.#chosen);
        this.container.scrollTop = 0;
      });
      return make("th", share ? "right over-shares" : format ? "right" : "", button);
    });
    this.head.replaceChildren(...cells);
  }

  /** @param {Row[]} rows @param {Row} [chosen] */
  setRows(rows, chosen) {
    const { value } = this.#columns[this.#sortIndex];
    const sign = this.#isDescending ? -1 : 1;
    const keyed = rows.map((row) => ({ row, key: value(row) }));
    keyed.sort(({ key: one }, { key: other }) => {
      if (one === null || other === null) return Number(one === null) - Number(other === null);
      return one < other ? -sign : one > other ? sign : 0;
    });
    this.#rows = keyed.map(({ row }) => row);
    this.#chosen = chosen;
    this.#mostShown = FIRST_TABLE_ROWS;
    for (const cell of this.head.cells) cell.removeAttribute("aria-sort");
    const order = this.#isDescending ? "descending" : "ascending";
    this.head.cells[this.#sortIndex].setAttribute("aria-sort", order);
    this.#fill();
  }

  /** Marks a row, and scrolls the table, but not the page, to it. @param {Row | undefined} row */
  reveal(row) {
    this.#chosen = row;
    this.#fill();
    const line = this.body.rows[this.#chosenIndex()];
    if (line) this.container.scrollTop = line.offsetTop - this.container.clientHeight / 2;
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
    this.onChoose(this.#chosen);
  }

  #markChosen() {
    const chosenIndex = this.#chosenIndex();
    for (const [index, line] of [...this.body.rows].entries()) {
      line.setAttribute("aria-selected", String(index === chosenIndex));
      line.tabIndex = index === Math.max(chosenIndex, 0) ? 0 : -1;
    }
  }

  #fill() {
    this.#shown = this.#rows.slice(0, this.#mostShown);
    const chosen = this.#chosen;
    if (chosen !== undefined && this.#rows.includes(chosen, this.#mostShown)) {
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
function tableCell({ value: valueOf, format, hint, share, className }, row) {
  const value = valueOf(row);
  if (value === null) return make("td", "right faint", "not measured");
  const text = format && typeof value === "number" ? format(value) : String(value);
  const cell = make("td", className, text);
  if (format) cell.classList.add("right");
  if (value === 0) cell.classList.add("faint");
  if (hint) cell.title = hint(row);
  if (share) {
    cell.classList.add("share");
    showShare(cell, share(row));
  }
  return cell;
}
