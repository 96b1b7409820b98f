// Adds zooming and searching to the image that flame_svg.cc draws, which is whole without them.

import { nameMatcher } from "./name_search.js";
import { unpackJson } from "./packed_json.js";
import { formatPercent } from "./units.js";

/**
 * @typedef {object} Stacks Every node of the graph, drawn or not. The root is first.
 * @property {string[]} names
 * @property {number[]} name_numbers
 * @property {number[]} parent_distances
 * @property {number[]} totals
 * @property {number[]} [totals_before] Of a differential graph.
 */

const SVG = "http://www.w3.org/2000/svg";
// In pixels, as in flame_svg.cc.
const LABEL_INSET = 3;
const LABEL_BASELINE = 12;
const CHARACTER_WIDTH = 6.7;

/**
 * @typedef {object} Box
 * @property {SVGGElement} group
 * @property {SVGRectElement} rect
 * @property {Element} label
 * @property {string} firstLabel
 * @property {string} name
 * @property {number} nameNumber In `Stacks`; -1 if the box is of no function.
 * @property {number} left before any zooming
 * @property {number} width
 * @property {number} top
 */

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 */
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/**
 * @param {SVGGElement} group
 * @returns {Box}
 */
function readBox(group) {
  const rect = /** @type {SVGRectElement} */ (group.querySelector("rect"));
  const [left, width] = (group.dataset.span ?? "").split(" ").map(Number);
  const label =
    group.querySelector("text") ?? group.appendChild(document.createElementNS(SVG, "text"));
  const name = (group.querySelector("title")?.textContent ?? "").split("\n")[0];
  const top = rect.y.baseVal.value;
  const firstLabel = label.textContent ?? "";
  const nameNumber = Number(group.dataset.name);
  return { group, rect, label, firstLabel, name, nameNumber, left, width, top };
}

/**
 * @param {string} name
 * @param {number} width
 */
function fit(name, width) {
  const room = Math.floor((width - 2 * LABEL_INSET) / CHARACTER_WIDTH);
  const characters = [...name];
  if (room < 4) return "";
  return characters.length <= room ? name : `${characters.slice(0, room - 1).join("")}…`;
}

/**
 * @param {Box[]} boxes the root is first
 * @param {Box} focus
 */
function zoom(boxes, focus) {
  const fullWidth = boxes[0].width;
  const scale = fullWidth / focus.width;
  /** @type {(outer: Box, inner: Box) => boolean} */
  const spans = (outer, inner) => {
    const middle = inner.left + inner.width / 2;
    return outer.left <= middle && middle < outer.left + outer.width;
  };
  for (const box of boxes) {
    const isCaller = box.top < focus.top;
    const isShown = isCaller ? spans(box, focus) : spans(focus, box);
    box.group.classList.toggle("hidden", !isShown);
    box.group.classList.toggle("caller", isCaller);
    if (!isShown) continue;
    const x = isCaller ? 0 : (box.left - focus.left) * scale;
    const width = isCaller ? fullWidth : box.width * scale;
    set(box.rect, { x, width: width - Math.min(1, width / 4) });
    set(box.label, { x: x + LABEL_INSET, y: box.top + LABEL_BASELINE });
    box.label.textContent = focus === boxes[0] ? box.firstLabel : fit(box.name, width);
  }
}

/** Counts each stack once. @param {Stacks} stacks @param {boolean[]} matches By name. */
function describeMatches(stacks, matches) {
  const { name_numbers: names, parent_distances: distances, totals } = stacks;
  const isUnder = new Uint8Array(names.length);
  /** @type {number[]} */
  const outermost = [];
  for (let node = 1; node < names.length; node++) {
    isUnder[node] = isUnder[node - distances[node]];
    if (isUnder[node] || !matches[names[node]]) continue;
    isUnder[node] = 1;
    outermost.push(node);
  }
  if (outermost.length === 0) return "No match";
  const share = (/** @type {number[]} */ side) =>
    formatPercent(outermost.reduce((sum, node) => sum + side[node], 0), side[0]);
  return stacks.totals_before
    ? `Matched ${share(stacks.totals_before)} before, ${share(totals)} after`
    : `Matched ${share(totals)}`;
}

/** @param {Box[][]} graphs @param {Stacks} stacks @param {string} query @returns {string} */
function search(graphs, stacks, query) {
  /** @type {boolean[]} */
  let matches = [];
  let outcome = "Click to zoom, Esc to reset";
  try {
    const isMatch = nameMatcher(query);
    if (isMatch) {
      matches = stacks.names.map((name) => isMatch(name));
      outcome = describeMatches(stacks, matches);
    }
  } catch {
    outcome = "Not a valid regular expression";
  }
  for (const { group, nameNumber } of graphs.flat()) {
    group.classList.toggle("match", matches[nameNumber] === true);
  }
  return outcome;
}

/** @param {Box[][]} graphs @param {Stacks} stacks */
function addSearchField(graphs, stacks) {
  const image = document.documentElement;
  const right = Number(image.getAttribute("width")) - 12;
  const field = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input")
  );
  set(field, { type: "search", placeholder: "Search ( / )", "aria-label": "Search functions" });
  const holder = document.createElementNS(SVG, "foreignObject");
  set(holder, { x: right - 200, y: 10, width: 200, height: 28 }).append(field);
  const status = document.createElementNS(SVG, "text");
  set(status, { id: "status", x: right, y: 70, "text-anchor": "end", role: "status" });
  image.append(holder, status);
  image.classList.add("live");

  const update = () => (status.textContent = search(graphs, stacks, field.value));
  update();
  field.addEventListener("input", update);
  addEventListener("keydown", (event) => {
    if (event.key === "/" && document.activeElement !== field) {
      event.preventDefault();
      field.focus();
    } else if (event.key === "Escape") {
      field.value = "";
      update();
      for (const boxes of graphs) zoom(boxes, boxes[0]);
    }
  });
}

async function bringToLife() {
  const graphs = [...document.querySelectorAll(".flames")].map((graph) =>
    [...graph.querySelectorAll("g")].map(readBox),
  );
  if (graphs.length === 0) return;
  for (const boxes of graphs) {
    for (const box of boxes) box.group.addEventListener("click", () => zoom(boxes, box));
  }
  document.documentElement.setAttribute("aria-busy", "true");
  addSearchField(graphs, await unpackJson(document.getElementById("stacks")?.textContent ?? ""));
  document.documentElement.removeAttribute("aria-busy");
}

bringToLife();
