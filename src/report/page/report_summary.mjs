// The top of the page, which gives the answer: what failed, what changed, and where there is most to gain.
import {
  byPlace,
  counted,
  digits,
  duration,
  explain,
  groupBy,
  isChunk,
  isTimed,
  placeOf,
  shareOf,
  troubleOf,
  urgencyOf,
} from "#model";
import { addSection, element } from "#plot";

/** @import { Change, Comparison, Row, Run, Survey, Winner } from "#model" */
/** @typedef {{kind: string, text: string, isBad: boolean}} Item */

const ITEMS_AT_FIRST = 20;
const FURTHEST_CASES = 5;
/** The verdicts that are news, in the order shown. */
const NEWS = ["wrong", "error", "slower", "missing", "faster", "fixed", "new", "removed"];

/** @param {HTMLElement} section @param {Item[]} items */
function addList(section, items) {
  const itemOf = (/** @type {Item} */ { kind, text, isBad }) =>
    element("li", {}, element("b", { class: isBad ? "bad" : "" }, kind), ` ${text}`);
  const list = element("ul", { class: "items" }, ...items.slice(0, ITEMS_AT_FIRST).map(itemOf));
  if (items.length > ITEMS_AT_FIRST) {
    const more = element("button", {}, `Show ${items.length - ITEMS_AT_FIRST} more`);
    const last = list.appendChild(element("li", {}, more));
    more.addEventListener("click", () => last.replaceWith(...items.slice(ITEMS_AT_FIRST).map(itemOf)));
  }
  section.append(...(items.length ? [list] : []));
}

/** @param {Row} row */
const nameOfRow = (row) => `${row.suite}/${row.case} ${row.variant} (${placeOf(row)})`;

/** @param {HTMLElement} parent @param {Survey} survey @param {Row[]} rows */
export function drawHeading(parent, survey, rows) {
  const wholes = rows.filter((row) => !isChunk(row));
  const statuses = [...groupBy(wholes, (row) => row.status)];
  const counts = statuses.map(([status, some]) => `${some.length.toLocaleString("en")} ${status}`).join(", ");
  const whose =
    survey.runs.length < survey.files ? `, of which ${survey.runs.length} have their rows on this page` : "";
  const failed = wholes.filter((row) => ["wrong", "error"].includes(row.status)).length;
  const answers = [
    failed ? `${counted(failed, "row")} failed.` : "",
    survey.findings.some(({ kind }) => !["failed", "throttled"].includes(kind)) ? "There are findings." : "",
    survey.comparison ? `${survey.comparison.summary}.` : "",
  ].filter(Boolean);
  const isBad = survey.findings.length > 0 || survey.comparison?.passed === false;
  parent.append(
    element("h1", {}, "Ridge report"),
    element("p", { class: isBad ? "answer bad" : "answer" }, answers.join(" ") || (isBad ? "See below." : "Nothing failed.")),
    element("p", { class: "faint" }, `${counted(survey.files, "run")}${whose}: ${counts || "no rows"}`),
  );
}

/** @param {HTMLElement} parent @param {Survey} survey @param {Row[]} rows */
function drawAttention(parent, survey, rows) {
  const troubled = rows.filter((row) => troubleOf(row) && !isChunk(row)).sort((a, b) => urgencyOf(a) - urgencyOf(b));
  const listed = new Set(survey.runs.map((run) => run.file));
  const findings = survey.findings.filter(
    ({ kind, file }) => !(["failed", "throttled"].includes(kind) && listed.has(file ?? "")),
  );
  if (troubled.length + findings.length > 0) {
    const section = addSection(parent, "attention", "Needs attention");
    const itemOf = (/** @type {Row} */ row) => ({ kind: troubleOf(row), text: `${nameOfRow(row)}: ${explain(row)}` });
    for (const items of [troubled.map(itemOf), findings]) {
      addList(section, items.map((item) => ({ ...item, isBad: true })));
    }
  }
}

/** @param {Change} change */
const slowdownOf = ({ old_s, new_s }) => (old_s && new_s ? new_s / old_s : 1);

/** @param {Change} change @returns {Item} */
function describeChange(change) {
  const { old_s, new_s, reason } = change;
  const times = old_s && new_s && `${duration(old_s)} to ${duration(new_s)}, ${digits(new_s / old_s)}× the time`;
  const detail = times || reason;
  const name = `${change.suite}/${change.case} ${change.variant} (${change.device})`;
  return { kind: change.verdict, text: detail ? `${name}: ${detail}` : name, isBad: change.fails };
}

/** @param {HTMLElement} parent @param {Survey} survey @param {Comparison} comparison */
function drawChanges(parent, { runs }, { cases, problems, warnings }) {
  const files = runs.length === 2 ? `From ${runs[0].name} to ${runs[1].name}` : "From the first file to the second";
  const news = cases.filter((change) => NEWS.includes(change.verdict));
  const size = (/** @type {Change} */ change) => Math.abs(Math.log(slowdownOf(change)));
  news.sort((a, b) => NEWS.indexOf(a.verdict) - NEWS.indexOf(b.verdict) || size(b) - size(a));
  const introduction = `${files}, by the verdicts of ridge compare.${news.length ? "" : " No case clearly changed."}`;
  const section = addSection(parent, "changes", "What changed", introduction);
  addList(section, [...problems.map((text) => ({ kind: "problem", text, isBad: true })), ...news.map(describeChange)]);
  addList(section, warnings.map((text) => ({ kind: "warning", text, isBad: false })));
}

/** @param {Winner} found @param {string} place @returns {Item} */
function describeWinner(found, place) {
  const parts = [
    `${found.suite}/${found.case} ${found.variant} (${place}): ${duration(found.median_s)}`,
    found.ties && `cannot be told from ${found.ties}`,
    found.slower && `slower: ${found.slower}`,
    found.work_differs && "the values state different work, and are ranked by time alone",
  ];
  return { kind: `${found.axis}=${found.winner}`, text: parts.filter(Boolean).join("; "), isBad: false };
}

/** @param {HTMLElement} parent @param {Run[]} runs */
function drawWinners(parent, runs) {
  const items = runs.flatMap(({ name, winners }) =>
    winners.map((found) => describeWinner(found, runs.length > 1 ? `${found.device} · ${name}` : found.device)),
  );
  if (items.length > 0) {
    addList(addSection(parent, "best", "The best settings", "The fastest value of the axis that --best named."), items);
  }
}

/** @param {HTMLElement} parent @param {Row[]} rows */
function drawFurthest(parent, rows) {
  const placed = rows.filter(isTimed).filter((row) => !isChunk(row) && row.ceiling_fraction !== undefined);
  const fastest = byPlace(placed)
    .flatMap((here) => [...groupBy(here, (row) => `${row.suite}/${row.case}`).values()])
    .map((variants) => variants.reduce((a, b) => (a.median_s <= b.median_s ? a : b)))
    .sort((a, b) => (a.ceiling_fraction ?? 0) - (b.ceiling_fraction ?? 0));
  if (fastest.length > 0) {
    const introduction = "A ceiling is the most that the hardware could do. Each case counts by its fastest variant.";
    addList(
      addSection(parent, "furthest", "Furthest from the ceiling", introduction),
      fastest.slice(0, FURTHEST_CASES).map((row) => ({ kind: shareOf(row), text: nameOfRow(row), isBad: false })),
    );
  }
}

/** @param {HTMLElement} parent @param {Survey} survey @param {Row[]} rows */
export function drawSummary(parent, survey, rows) {
  drawAttention(parent, survey, rows);
  if (survey.comparison) {
    drawChanges(parent, survey, survey.comparison);
  }
  drawWinners(parent, survey.runs);
  drawFurthest(parent, survey.comparison ? (survey.runs.at(-1)?.results ?? []) : rows);
}
