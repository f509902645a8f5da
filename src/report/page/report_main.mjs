// The page, from the top down.
import { drawBenchmarks } from "#benchmarks";
import { drawFleet, drawRooflines, drawSweeps } from "#devices";
import { isChunk, isTimed, readSurvey } from "#model";
import { addSectionButtons, redrawOnResize } from "#navigation";
import { addPanels, addSection, element, menu, redrawable } from "#plot";
import { drawHeading, drawSummary } from "#summary";
import { drawTable } from "#table";

/** @import { Run, Survey } from "#model" */

const MAX_RUNS_SIDE_BY_SIDE = 4;

/** @param {Run} run */
function cardOf({ name, machine }) {
  const listed = (/** @type {unknown[]} */ ...parts) => parts.filter(Boolean).join(", ");
  const lines = [
    listed(machine.host, (machine.ranks ?? 1) > 1 && `rank ${machine.rank} of ${machine.ranks}`, machine.date),
    ...(machine.devices ?? []).map((device) => listed(device.name, device.model, device.driver)),
    listed(machine.ridge_version && `Ridge ${machine.ridge_version}`, machine.compiler),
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
  drawSummary(main, survey, rows);
  const charts = main.appendChild(element("div"));
  drawTable(main, rows, survey.runs.length > 1);

  // Charts are drawn in pixels, so that their text keeps its size in a narrow window.
  const shown = firstChoiceOfRuns(survey);
  const draw = () => redrawable(charts, (redraw) => drawCharts(charts, survey, shown, redraw));
  draw();
  addSectionButtons(contents, main);
  redrawOnResize(main, draw);
}

drawPage(
  /** @type {HTMLElement} */ (document.querySelector("main")),
  readSurvey(document.getElementById("data")?.textContent ?? ""),
);
