// The page, from the top down.
import { drawBenchmarks } from "./report_benchmarks.mjs";
import { drawFleet, drawRooflines, drawSweeps } from "./report_devices.mjs";
import {
  counted,
  explain,
  groupBy,
  isChunk,
  isTimed,
  placeOf,
  readSurvey,
  troubleOf,
  urgencyOf,
} from "./report_model.mjs";
import { addPanels, addSection, element, menu, redrawable } from "./report_plot.mjs";
import { drawTable } from "./report_table.mjs";

/** @import { Row, Run, Survey } from "./report_model.mjs" */

const MAX_RUNS_SIDE_BY_SIDE = 4;
const MAX_ALERTS = 20;

/** @param {HTMLElement} parent @param {Survey} survey @param {Row[]} rows */
function drawHeading(parent, survey, rows) {
  const statuses = [
    ...groupBy(
      rows.filter((row) => !isChunk(row)),
      (row) => row.status,
    ),
  ];
  const counts = statuses.map(([status, some]) => `${some.length.toLocaleString("en")} ${status}`).join(", ");
  const whose =
    survey.runs.length < survey.files ? `, of which ${survey.runs.length} have their rows on this page` : "";
  parent.append(
    element("h1", {}, "Ridge report"),
    element("p", { class: "faint" }, `${counted(survey.files, "run")}${whose}: ${counts || "no rows"}`),
  );
}

/** @param {HTMLElement} parent @param {Survey} survey @param {Row[]} rows */
function drawAttention(parent, survey, rows) {
  const troubled = rows.filter((row) => troubleOf(row) && !isChunk(row)).sort((a, b) => urgencyOf(a) - urgencyOf(b));
  const ofRows = troubled.map((row) => ({
    kind: troubleOf(row),
    text: `${row.suite}/${row.case} ${row.variant} (${placeOf(row)}): ${explain(row)}`,
  }));
  const listed = new Set(survey.runs.map((run) => run.file));
  const findings = survey.findings.filter(
    ({ kind, file }) => !(["failed", "throttled"].includes(kind) && listed.has(file ?? "")),
  );
  if (ofRows.length + findings.length === 0) {
    return;
  }
  const list = addSection(parent, "attention", "Needs attention").appendChild(element("ul"));
  for (const alerts of [ofRows, findings]) {
    const itemOf = (/** @type {{kind: string, text: string}} */ { kind, text }) =>
      element("li", {}, element("span", { class: "bad" }, kind), ` ${text}`);
    const more = element("button", {}, `Show ${alerts.length - MAX_ALERTS} more`);
    const last = element("li", {}, more);
    more.addEventListener("click", () => last.replaceWith(...alerts.slice(MAX_ALERTS).map(itemOf)));
    list.append(...alerts.slice(0, MAX_ALERTS).map(itemOf), ...(alerts.length > MAX_ALERTS ? [last] : []));
  }
}

/** @param {Run} run */
function cardOf({ name, machine }) {
  const lines = [
    `${machine.host}${(machine.ranks ?? 1) > 1 ? `, rank ${machine.rank} of ${machine.ranks}` : ""}, ${machine.date}`,
    ...(machine.devices ?? []).map((device) => `${device.name}: ${device.model} (${device.driver})`),
    `Ridge ${machine.ridge_version}, ${machine.compiler}`,
  ];
  return element("div", { class: "card" }, element("b", {}, name), ...lines.map((line) => element("span", {}, line)));
}

/** All of a few runs; of many, the first with a finding beside the first without. @param {Survey} survey */
function firstChoiceOfRuns({ runs, findings }) {
  if (runs.length <= MAX_RUNS_SIDE_BY_SIDE) {
    return runs;
  }
  const flagged = new Set(findings.map((finding) => finding.file));
  const troubled = runs.find((run) => flagged.has(run.file)) ?? runs[0];
  return [troubled, runs.find((run) => !flagged.has(run.file) && run !== troubled) ?? runs[runs.length - 1]];
}

/** @param {HTMLElement} parent @param {Survey} survey @param {Run[]} shown @param {() => void} redraw */
function drawCharts(parent, survey, shown, redraw) {
  drawFleet(parent, survey);
  if (survey.runs.length > shown.length) {
    const names = survey.runs.map((run) => run.name);
    const menus = shown.map((run, side) =>
      menu(side ? "beside" : "chart", names, survey.runs.indexOf(run), (chosen) => {
        shown[side] = survey.runs[chosen];
        redraw();
      }),
    );
    addSection(parent, "runs", "Two runs in detail").append(element("div", { class: "controls" }, ...menus));
  }
  const runs = [...new Set(shown)];
  const cards = addPanels(parent, "wide");
  cards.style.marginTop = "16px";
  cards.append(...runs.map(cardOf));
  const timed = runs.flatMap((run) => run.results).filter(isTimed);
  const wholes = timed.filter((row) => !isChunk(row));
  drawRooflines(parent, wholes);
  drawSweeps(parent, wholes);
  drawBenchmarks(parent, timed);
}

/** @param {HTMLElement} main @param {Survey} survey */
function drawPage(main, survey) {
  const rows = survey.runs.flatMap((run) => run.results);
  drawHeading(main, survey, rows);
  const contents = main.appendChild(element("nav", { class: "controls" }));
  drawAttention(main, survey, rows);
  const charts = main.appendChild(element("div"));
  drawTable(main, rows, survey.runs.length > 1);

  // Charts are drawn in pixels, so that their text keeps its size in a narrow window.
  const shown = firstChoiceOfRuns(survey);
  let drawnWidth = 0;
  const draw = () => {
    if (charts.clientWidth !== drawnWidth) {
      drawnWidth = charts.clientWidth;
      redrawable(charts, (redraw) => drawCharts(charts, survey, shown, redraw));
    }
  };
  draw();
  for (const section of main.querySelectorAll("section")) {
    const link = element("button", {}, section.querySelector("h2")?.textContent ?? "");
    // Not an anchor, which would leave the page when that is a notebook's frame.
    link.addEventListener("click", () => document.getElementById(section.id)?.scrollIntoView());
    contents.append(link);
  }
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(main);
}

drawPage(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  readSurvey(document.getElementById("data")?.textContent ?? ""),
);
