// Every row, to sort and filter. Only those in sight are made into elements, so size costs little.
import { compact, counted, digits, duration, explain, isChunk, shareOf, troubleOf, urgencyOf } from "#model";
import { addSection, element } from "#plot";

/** @import { Row } from "#model" */

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => string | number | undefined} of What it is sorted by.
 * @property {(value: number, row: Row) => string} [write] For a column of numbers.
 * @property {string} [look] Its cells' classes.
 */

const ROWS_AT_A_TIME = 100;

/** @param {number} speedup @param {Row} row */
function writeSpeedup(speedup, row) {
  const interval = row.speedup_interval ? ` (${row.speedup_interval.map(digits).join("–")})` : "";
  return `${digits(speedup)}×${row.baseline ? ` over ${row.baseline}` : ""}${interval}`;
}

/** @param {Row} row */
const marginOf = (row) => row.interval_s && (row.interval_s[1] - row.interval_s[0]) / 2 / (row.median_s ?? NaN);

/** @type {Column[]} */
const COLUMNS = [
  { name: "check", of: (row) => troubleOf(row) || row.status },
  { name: "case", of: (row) => `${row.suite}/${row.case}`, look: "long pinned" },
  { name: "variant", of: (row) => row.variant },
  { name: "chunk", of: (row) => row.chunk, write: String },
  { name: "device", of: (row) => row.device },
  { name: "file", of: (row) => row.run.name },
  { name: "time", of: (row) => row.median_s, write: duration },
  { name: "±", of: marginOf, write: (margin) => `${(100 * margin).toFixed(1)}%` },
  { name: "CPU time", of: (row) => row.cpu_s, write: duration },
  { name: "cycles", of: (row) => row.cycles, write: compact },
  { name: "instructions", of: (row) => row.instructions, write: compact },
  { name: "cache misses", of: (row) => row.cache_misses, write: compact },
  { name: "branch misses", of: (row) => row.branch_misses, write: compact },
  { name: "GB/s", of: (row) => row.gb_per_s, write: digits },
  { name: "GFLOP/s", of: (row) => row.gflop_per_s, write: digits },
  { name: "of ceiling", of: (row) => row.ceiling_fraction, write: (_, row) => shareOf(row) },
  { name: "speed-up", of: (row) => (row.verdict ? row.speedup : undefined), write: writeSpeedup },
  { name: "verdict", of: (row) => row.verdict ?? (row.baseline ? "baseline" : undefined) },
  { name: "reason", of: (row) => explain(row) || undefined, look: "long" },
];

/** @param {Column} column */
const lookOf = (column) => column.look ?? (column.write ? "number" : "");

/** @param {Row} row @param {Column} column */
function cellOf(row, column) {
  const value = column.of(row);
  const text = typeof value === "number" && column.write ? column.write(value, row) : String(value ?? "");
  const isBad = column.name === "check" && troubleOf(row);
  return element("td", { class: isBad ? "bad" : lookOf(column) }, text);
}

/** Rows without the value come last either way. @param {Row[]} rows @param {Column} column @param {number} direction */
function sortedBy(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = rows.map((row) => ({ row, key: column.of(row) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a === undefined || b === undefined) {
      return Number(a === undefined) - Number(b === undefined);
    }
    return (
      direction * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b)))
    );
  });
  return keyed.map(({ row }) => row);
}

/** @param {HTMLElement} parent @param {Row[]} rows @param {boolean} severalRuns */
export function drawTable(parent, rows, severalRuns) {
  const columns = COLUMNS.filter(
    (column) => (severalRuns || column.name !== "file") && rows.some((row) => column.of(row) !== undefined),
  );
  const words = columns.filter((column) => !column.write);
  const textOf = (/** @type {Row} */ row) => [...words.map((column) => column.of(row)), row.ceiling].join(" ");
  const searchText = new Map(rows.map((row) => [row, textOf(row).toLowerCase()]));
  let ordered = [...rows].sort((a, b) => urgencyOf(a) - urgencyOf(b));
  let limit = ROWS_AT_A_TIME;

  const search = element("input", {
    type: "search",
    placeholder: "Filter: words that must all appear",
    "aria-label": "Filter",
  });
  const withChunks = element("input", { type: "checkbox" });
  const count = element("span", { class: "faint", role: "status" });
  const body = element("tbody");
  const more = element("button", {}, "Show more");
  const fill = () => {
    const terms = search.value.toLowerCase().split(/\s+/);
    const passes = (/** @type {Row} */ row) =>
      (withChunks.checked || !isChunk(row) || row.slow) && terms.every((term) => searchText.get(row)?.includes(term));
    const matches = ordered.filter(passes);
    const shown = matches.slice(0, limit);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cellOf(row, column)))));
    count.textContent = `${shown.length} of ${counted(matches.length, "row")}`;
    more.hidden = shown.length === matches.length;
  };
  const refill = () => {
    limit = ROWS_AT_A_TIME;
    fill();
  };
  const headings = columns.map((column) => {
    const heading = element("th", { class: lookOf(column) }, element("button", {}, column.name));
    heading.addEventListener("click", () => {
      const ascending = heading.getAttribute("aria-sort") !== "ascending";
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      ordered = sortedBy(ordered, column, ascending ? 1 : -1);
      refill();
    });
    return heading;
  });
  search.addEventListener("input", refill);
  withChunks.addEventListener("change", refill);
  more.addEventListener("click", () => {
    limit *= 2;
    fill();
  });

  const chunkSwitch = rows.some(isChunk) ? [element("label", {}, withChunks, " every chunk")] : [];
  addSection(parent, "table", "All results").append(
    element("div", { class: "controls" }, search, ...chunkSwitch, count),
    element(
      "div",
      { class: "scroller" },
      element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body),
    ),
    element("div", { class: "controls" }, more),
  );
  fill();
}
