// Figures for people, in the units that sonde prints in the terminal.

const COUNT_FORMAT = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/** @param {number} count @param {string} noun */
export function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** As C++ does, it rounds a tie to even. @param {number} value @param {number} digits */
function fixed(value, digits) {
  const isTie = (value * 2 ** (digits + 1)) % 2 === 1;
  const step = 2 / 10 ** digits;
  return (isTie ? Math.round(value / step) * step : value).toFixed(digits);
}

/** @param {number} ns */
export function formatDuration(ns) {
  if (ns >= 999.5e6) return `${fixed(ns / 1e9, ns >= 99.95e9 ? 0 : ns >= 9.995e9 ? 1 : 2)} s`;
  if (ns >= 999.5e3 || ns === 0) return `${fixed(ns / 1e6, ns >= 9.95e6 || ns === 0 ? 0 : 1)} ms`;
  return ns >= 999.5 ? `${fixed(ns / 1e3, ns >= 9950 ? 0 : 1)} µs` : `${Math.round(ns)} ns`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes >= 9995e6) return `${fixed(bytes / 1e9, 1)} GB`;
  if (bytes >= 950e3) return `${fixed(bytes / 1e6, bytes >= 9.95e6 ? 0 : 1)} MB`;
  return bytes >= 1e3 ? `${fixed(bytes / 1e3, bytes >= 9950 ? 0 : 1)} kB` : `${bytes} B`;
}

/** Never rounds to 0% or 100% what is not. @param {number} part @param {number} whole */
export function formatPercent(part, whole) {
  const percent = whole === 0 ? 0 : (100 * part) / whole;
  if (part > 0 && percent < 0.05) return "<0.1%";
  return part < whole && percent >= 99.95 ? ">99.9%" : `${fixed(percent, 1)}%`;
}

/** @param {import("./data.js").Weight} weight @param {number} value */
export function formatWeight({ unit }, value) {
  if (unit === "ns" || unit === "clock_ns") return formatDuration(value);
  if (unit === "millionths") {
    const count = value / 1e6;
    return count < 999.95 ? String(Number(count.toPrecision(4))) : formatCount(Math.round(count));
  }
  return unit === "bytes" ? formatBytes(value) : formatCount(value);
}

/** As `report --json` has it. @param {import("./data.js").Weight} weight @param {number} value */
export function formatExactWeight({ unit }, value) {
  if (unit === "ns") return `${formatCount(Math.round(value / 1000))} µs`;
  if (unit === "clock_ns") return `${formatCount(value)} ns`;
  if (unit === "millionths") return String(value / 1e6);
  return unit === "bytes" ? formatCounted(value, "byte") : formatCount(value);
}

/**
 * Such as "12 ms (3.0%)".
 * @param {import("./data.js").Weight} weight @param {number} value @param {number} whole
 */
export function formatShare(weight, value, whole) {
  return `${formatWeight(weight, value)} (${formatPercent(value, whole)})`;
}
