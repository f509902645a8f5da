// The charts of each benchmark. Its cases form a grid, and the reader picks one line through it (the slice),
// and one case on that line.
import {
  byPlace,
  compact,
  counted,
  digits,
  distinct,
  duration,
  groupBy,
  isChunk,
  magnitudeOf,
  measuresOf,
  placeOf,
  spreadOf,
} from "#model";
import {
  addPanels,
  addSection,
  bandScale,
  chart,
  colourOf,
  drawSeries,
  element,
  legend,
  logScale,
  marker,
  menu,
  redrawable,
  segment,
  shape,
  zeroScale,
} from "#plot";

/** @import { Measure, TimedRow } from "#model" */
/** @import { Scale } from "#plot" */

/** @typedef {{open: boolean, axis?: string, measure?: string, values: Map<string, string>}} Choices */
/** @typedef {{axis: string, measure: Measure, variants: string[], placeOf: (row: TimedRow) => string}} View */

const LINE_HEIGHT = 18;
const MAX_LINES = 24;
const OPEN_AT_FIRST = 24;
const WHISKER_ROOM = 1.25;

/** @param {TimedRow} row @param {string} axis */
const valueOn = (row, axis) => String(row.params[axis] ?? "");

/** @param {TimedRow[]} rows @param {string} axis */
const valuesOn = (rows, axis) => distinct(rows.map((row) => valueOn(row, axis)));

/** The axes that vary within some run and device, with first the one most like a size. @param {TimedRow[]} rows */
function varyingAxes(rows) {
  const places = byPlace(rows);
  const likeness = (/** @type {string} */ axis) => {
    const values = valuesOn(rows, axis);
    const isSize = axis !== "threads" && values.every((value) => magnitudeOf(value) >= 0);
    const varies = places.some((here) => valuesOn(here, axis).length > 1);
    return !varies ? 0 : values.length * (isSize ? 2 : 1);
  };
  return distinct(rows.flatMap((row) => Object.keys(row.params)))
    .map((axis) => ({ axis, score: likeness(axis) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .map(({ axis }) => axis);
}

/** Numbers are placed by their size, and words in the order that they ran. @param {string[]} values */
function axisScale(values) {
  const ordered = values.length > 1 && values.every((value) => magnitudeOf(value) > 0);
  if (!ordered) {
    return { ordered, scale: bandScale(values), positionOf: (/** @type {string} */ value) => values.indexOf(value) };
  }
  const ticks = values.map((text) => ({ value: magnitudeOf(text), text })).sort((a, b) => a.value - b.value);
  const margin = (ticks[ticks.length - 1].value / ticks[0].value) ** 0.05 * 1.01;
  return { ordered, scale: { ...logScale(values.map(magnitudeOf), compact, margin), ticks }, positionOf: magnitudeOf };
}

/** @param {HTMLElement} panels @param {TimedRow[]} slice @param {View} view */
function drawThroughput(panels, slice, { axis, measure, variants, placeOf }) {
  const { ordered, scale, positionOf } = axisScale(valuesOn(slice, axis));
  const values = slice.map((row) => measure.of(row) ?? NaN);
  const y = measure.isRate ? zeroScale(values, measure.write) : logScale(values, measure.write, 1.2);
  for (const here of byPlace(slice)) {
    const title = axis ? `${measure.name} against ${axis}` : measure.name;
    const frame = chart(panels, { kind: "throughput", title, place: placeOf(here[0]), x: scale, y, xTitle: axis });
    for (const [variant, rows] of groupBy(here, (row) => row.variant)) {
      const series = variants.indexOf(variant);
      const aside = ordered ? 0 : (0.6 * (series + 0.5)) / variants.length - 0.3;
      const points = rows.map((row) => {
        const { value, low, high } = spreadOf(row, measure, row.interval_s);
        const tip = `${row.case}\n${variant}: ${measure.write(value)} (${measure.write(low)} to ${measure.write(high)})`;
        const x = positionOf(valueOn(row, axis)) + aside;
        return { x, value, low: Math.max(low, y.low), high: Math.min(high, y.high), tip };
      });
      drawSeries(frame, series, points, ordered);
    }
    frame.figure.append(legend(variants, new Set(here.map((row) => row.variant))));
  }
}

/** A chart with a line for each name, from the top down.
 * @param {HTMLElement} panels @param {string[]} names
 * @param {{kind: string, title: string, place: string, x: Scale, xTitle: string}} options */
function lineChart(panels, names, options) {
  const height = Math.max(240, 46 + LINE_HEIGHT * names.length);
  const frame = chart(panels, { ...options, y: bandScale([...names].reverse()), height });
  return { ...frame, toY: (/** @type {number} */ line) => frame.toY(names.length - 1 - line) };
}

/** @param {HTMLElement} panels @param {TimedRow[]} slice @param {TimedRow[]} ofCase @param {View} view */
function drawSpeedups(panels, slice, ofCase, { axis, variants, placeOf }) {
  const isCompared = (/** @type {TimedRow} */ row) => row.speedup !== undefined && row.variant !== row.baseline;
  const fits = byPlace(slice.filter(isCompared)).every((here) => here.length <= MAX_LINES);
  const rows = (fits ? slice : ofCase).filter(isCompared);
  const x = logScale(
    [1, ...rows.flatMap((row) => [row.speedup ?? 1, ...(row.speedup_interval ?? [])])],
    (value) => `${digits(value)}×`,
    1.1,
  );
  for (const here of byPlace(rows)) {
    const baselines = distinct(here.map((row) => row.baseline));
    const nameOf = (/** @type {TimedRow} */ row) =>
      `${valueOn(row, axis)} ${row.variant}${baselines.length > 1 ? ` / ${row.baseline}` : ""}`;
    const { svg, box, toX, toY } = lineChart(panels, here.map(nameOf), {
      kind: "speedups",
      title: `Speed-up over ${baselines.length > 1 ? "each case's baseline" : baselines[0]}`,
      place: placeOf(here[0]),
      x,
      xTitle: "median and 95% interval",
    });
    svg.append(segment(toX(1), box.top, toX(1), box.bottom, { class: "guide" }));
    here.forEach((row, line) => {
      const series = variants.indexOf(row.variant);
      const speedup = row.speedup ?? 1;
      const [low, high] = row.speedup_interval ?? [speedup, speedup];
      const tip = `${row.case}\n${row.variant}: ${digits(speedup)}× over ${row.baseline} (${digits(low)} to ${digits(high)})${row.verdict ? `, ${row.verdict}` : ""}`;
      svg.append(
        segment(toX(low), toY(line), toX(high), toY(line), { stroke: colourOf(series), "stroke-width": 2.5 }),
        marker(series, toX(speedup), toY(line), tip),
      );
    });
  }
}

/** @param {HTMLElement} panels @param {TimedRow[]} ofCase @param {View} view */
function drawSamples(panels, ofCase, { axis, variants, placeOf }) {
  const x = logScale(
    ofCase.flatMap((row) => [row.median_s, ...(row.samples_s ?? [])]),
    duration,
    1.08,
  );
  for (const here of byPlace(ofCase)) {
    const { svg, toX, toY } = lineChart(
      panels,
      here.map((row) => row.variant),
      {
        kind: "samples",
        title: axis ? `Samples at ${axis}=${valueOn(here[0], axis)}` : "Samples",
        place: placeOf(here[0]),
        x,
        xTitle: "time of a call; the bar is the median",
      },
    );
    here.forEach((row, line) => {
      const fill = colourOf(variants.indexOf(row.variant));
      (row.samples_s ?? []).forEach((seconds, i) => {
        const scatter = 12 * ((i * 0.618) % 1) - 6;
        svg.append(shape("circle", { cx: toX(seconds), cy: toY(line) + scatter, r: 2, fill, opacity: 0.6 }));
      });
      const median = segment(toX(row.median_s), toY(line) - 8, toX(row.median_s), toY(line) + 8, {
        stroke: "var(--ink)",
        "stroke-width": 1.5,
      });
      median.append(shape("title", {}, `${row.variant}: ${duration(row.median_s)}`));
      svg.append(median);
    });
  }
}

/** @param {HTMLElement} panels @param {TimedRow[]} chunks @param {Measure} measure */
function drawChunks(panels, chunks, measure) {
  // The bars set the scale, with some room for whiskers. One disturbed sample would otherwise flatten them all.
  const tops = chunks.map((row) => spreadOf(row, measure, row.samples_s));
  const y = zeroScale(
    tops.map(({ value, high }) => Math.min(high, WHISKER_ROOM * value)),
    measure.write,
  );
  for (const here of byPlace(chunks).flatMap((place) => [...groupBy(place, (row) => row.variant).values()])) {
    const { svg, box, toX, toY } = chart(panels, {
      kind: "chunks",
      title: `${measure.name} of each chunk, ${here[0].variant}`,
      place: `${placeOf(here[0])} · ${here[0].case}`,
      x: bandScale(here.map((row) => String(row.chunk))),
      y,
      xTitle: "chunk; whiskers span the samples, as far as they fit",
    });
    const width = (0.8 * (box.right - box.left)) / here.length;
    here.forEach((row, i) => {
      const { value, low, high } = spreadOf(row, measure, row.samples_s);
      const tip = `chunk ${row.chunk}: ${measure.write(value)} (${measure.write(low)} to ${measure.write(high)})${row.slow ? ", slow" : ""}`;
      const bar = { x: toX(i) - width / 2, y: toY(value), width, height: box.bottom - toY(value) };
      svg.append(
        shape("rect", { ...bar, fill: row.slow ? "var(--bad)" : colourOf(0) }, shape("title", {}, tip)),
        segment(toX(i), toY(low), toX(i), toY(Math.min(high, y.high)), { stroke: "var(--ink)" }),
        ...(row.slow ? [marker(4, toX(i), box.top, tip, "var(--bad)")] : []),
      );
    });
  }
}

/** Adds the menus, and returns the rows that they select. Each offers only what those before it leave.
 * @param {HTMLElement} controls @param {TimedRow[]} rows @param {Choices} choices @param {() => void} redraw */
function addMenus(controls, rows, choices, redraw) {
  /** @param {string} label @param {string[]} options @param {string | undefined} wanted @param {(value: string) => void} keep */
  const pick = (label, options, wanted, keep) => {
    const chosen = Math.max(0, options.indexOf(wanted ?? ""));
    const choose = (/** @type {number} */ position) => {
      keep(options[position]);
      redraw();
    };
    controls.append(...(options.length > 1 ? [menu(label, options, chosen, choose)] : []));
    return options[chosen] ?? "";
  };
  /** @param {TimedRow[]} among @param {string} axis @param {string} label */
  const narrow = (among, axis, label) => {
    const places = byPlace(among);
    const has = (/** @type {TimedRow[]} */ here, /** @type {string} */ value) => valuesOn(here, axis).includes(value);
    const common = valuesOn(among, axis).find((value) => places.every((here) => has(here, value)));
    const slow = among.find((row) => row.slow);
    const wanted = choices.values.get(axis) ?? (slow ? valueOn(slow, axis) : common);
    const value = pick(label, valuesOn(among, axis), wanted, (kept) => choices.values.set(axis, kept));
    // A run that lacks the value shows its first instead, and its captions say so.
    return places.flatMap((here) => {
      const own = has(here, value) ? value : valueOn(here[0], axis);
      return here.filter((row) => valueOn(row, axis) === own);
    });
  };
  const measures = measuresOf(rows);
  const name = pick(
    "show",
    measures.map((measure) => measure.name),
    choices.measure,
    (kept) => (choices.measure = kept),
  );
  const axes = varyingAxes(rows);
  const axis = pick("against", axes, choices.axis, (kept) => (choices.axis = kept));
  const slice = axes
    .filter((other) => other !== axis)
    .reduce((among, other) => narrow(among, other, `${other} =`), rows);
  const measure = measures.find((known) => known.name === name) ?? measures[0];
  return { measure, axis, slice, ofCase: narrow(slice, axis, `in detail, ${axis} =`) };
}

/** @param {HTMLElement} holder @param {TimedRow[]} rows @param {Choices} choices @param {() => void} redraw */
function drawBenchmark(holder, rows, choices, redraw) {
  const controls = holder.appendChild(element("div", { class: "controls" }));
  const { measure, axis, slice, ofCase } = addMenus(controls, rows, choices, redraw);
  const differing = distinct(slice.flatMap((row) => Object.keys(row.params))).filter(
    (other) => other !== axis && valuesOn(slice, other).length > 1,
  );
  const captionOf = (/** @type {TimedRow} */ row) =>
    [placeOf(row), ...differing.map((other) => `${other}=${valueOn(row, other)}`)].join(" · ");
  const view = { axis, measure, variants: distinct(rows.map((row) => row.variant)), placeOf: captionOf };
  const wholes = (/** @type {TimedRow[]} */ some) => some.filter((row) => !isChunk(row));
  // One place has its charts in a row. Several have a row for each kind, so that like stands beside like.
  const places = byPlace(rows).length;
  const shared = places === 1 ? addPanels(holder) : undefined;
  const nextPanels = () => shared ?? addPanels(holder, places % 3 === 0 ? "" : "wide");
  drawThroughput(nextPanels(), wholes(slice), view);
  drawSpeedups(nextPanels(), wholes(slice), wholes(ofCase), view);
  drawSamples(nextPanels(), wholes(ofCase), view);
  const chunks = ofCase.filter((row) => isChunk(row) && measure.of(row));
  drawChunks(addPanels(holder, places === 1 ? "whole" : "wide"), chunks, measure);
  holder.querySelectorAll(".panels:empty").forEach((panels) => panels.remove());
}

/** Kept from one drawing of the page to the next. @type {Map<string, Choices>} */
const choicesByBenchmark = new Map();

/** @param {HTMLElement} parent @param {TimedRow[]} timed With the chunks. */
export function drawBenchmarks(parent, timed) {
  const section = timed.length ? addSection(parent, "benchmarks", "Benchmarks") : parent;
  for (const [name, rows] of groupBy(timed, (row) => `${row.suite}/${row.benchmark}`)) {
    const choices = choicesByBenchmark.get(name) ?? {
      open: choicesByBenchmark.size < OPEN_AT_FIRST || rows.some(isChunk),
      values: new Map(),
    };
    choicesByBenchmark.set(name, choices);
    const cases = element(
      "span",
      { class: "faint" },
      ` · ${counted(distinct(rows.map((row) => row.case)).length, "case")}`,
    );
    const holder = element("div");
    const details = section.appendChild(element("details", {}, element("summary", {}, name, cases), holder));
    const drawIfNeeded = () => {
      choices.open = details.open;
      if (details.open && !holder.hasChildNodes()) {
        redrawable(holder, (redraw) => drawBenchmark(holder, rows, choices, redraw));
      }
    };
    details.open = choices.open;
    drawIfNeeded();
    details.addEventListener("toggle", drawIfNeeded);
  }
}
