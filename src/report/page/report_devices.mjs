// Charts about devices: the fleet, the roofline and the cache sweep.
import {
  byPlace,
  compact,
  counted,
  deviceOf,
  digits,
  distinct,
  groupBy,
  magnitudeOf,
  percent,
  placeOf,
  shareOf,
  spreadOf,
} from "#model";
import {
  addPanels,
  addSection,
  bandScale,
  caption,
  chart,
  drawSeries,
  element,
  legend,
  logScale,
  marker,
  menu,
  redrawable,
  segment,
  zeroScale,
} from "#plot";

/** @import { FleetGroup, Member, Survey, TimedRow } from "#model" */
/** @import { Chart, Scale } from "#plot" */

/** @param {Member} member */
const nameOfMember = (member) => `${member.host} ${member.device}${member.ranks > 1 ? ` (rank ${member.rank})` : ""}`;

const MAX_NAMED_OUTLIERS = 4;

/** @param {HTMLElement} panels @param {Survey} survey @param {FleetGroup} group */
function drawFleetGroup(panels, survey, group) {
  const slow = new Set(group.slow);
  const devices = group.rates
    .map((rate, i) => ({ rate, member: survey.members[group.members[i]], isSlow: slow.has(i) }))
    .sort((a, b) => a.member.rank - b.member.rank);
  const { svg, box, toX, toY } = chart(panels, {
    kind: "fleet",
    title: `${group.unit} of each ${group.model || "device"}`,
    place: group.name,
    x: bandScale(devices.map(({ member }) => `${member.host} ${member.device}`)),
    y: zeroScale(group.rates, compact),
    xTitle: `${counted(devices.length, "device")} by rank; the lines are the median and ${percent(survey.threshold)} below it`,
  });
  devices.forEach(({ rate, member, isSlow }, i) => {
    const tip = `${nameOfMember(member)} ${member.uuid}\n${member.file}: ${digits(rate)} ${group.unit}`;
    svg.append(isSlow ? marker(3, toX(i), toY(rate), tip, "var(--bad)") : marker(0, toX(i), toY(rate), tip));
    if (isSlow && slow.size <= MAX_NAMED_OUTLIERS) {
      const side = i < devices.length / 2 ? 1 : -1;
      svg.append(
        caption(nameOfMember(member), toX(i) + 9 * side, toY(rate), side > 0 ? "start" : "end", { class: "strong" }),
      );
    }
  });
  for (const rate of [group.median, group.median * (1 - survey.threshold)]) {
    svg.append(segment(box.left, toY(rate), box.right, toY(rate), { class: "guide" }));
  }
}

/** Kept from one drawing of the page to the next. */
let chosenFleetGroup = 0;

/** @param {HTMLElement} parent @param {Survey} survey */
export function drawFleet(parent, survey) {
  const groups = [...survey.fleet].sort((a, b) => b.slow.length - a.slow.length);
  if (groups.length === 0) {
    return;
  }
  const section = addSection(parent, "fleet", "Devices of one model");
  const holder = section.appendChild(element("div"));
  const names = groups.map((group) => `${group.slow.length} slow: ${group.name} on ${group.model}`);
  redrawable(holder, (redraw) => {
    const choose = (/** @type {number} */ chosen) => {
      chosenFleetGroup = chosen;
      redraw();
    };
    holder.append(element("div", { class: "controls" }, menu("case", names, chosenFleetGroup, choose)));
    drawFleetGroup(addPanels(holder, "whole"), survey, groups[chosenFleetGroup]);
  });
}

/** @param {TimedRow} row */
const intensityOf = (row) => (row.flops ?? NaN) / (row.bytes ?? NaN);

/** The figures that the rows' shares refer to, the highest first. @param {(number | undefined)[]} rates */
const distinctRates = (rates) =>
  distinct(rates.map((rate) => Number(digits(rate ?? 0))))
    .filter((rate) => rate > 0)
    .sort((a, b) => b - a);

/** Every row's ceiling is drawn. A level has several where cases mix reads and writes differently.
 * @param {Chart} frame @param {TimedRow[]} rows @param {Scale} x @param {Scale} y */
function drawRoofs({ svg, box, toX, toY }, rows, x, y) {
  const peaks = distinctRates(rows.map((row) => row.ceiling_gflop_per_s));
  const top = peaks[0] ?? y.high;
  const levels = [...groupBy(rows, (row) => row.memory_ceiling)]
    .map(([level, at]) => ({ level, rates: distinctRates(at.map((row) => row.ceiling_gb_per_s)) }))
    .filter(({ rates }) => top / rates[0] > x.low)
    .sort((a, b) => b.rates[0] - a.rates[0]);
  const slopeOf = (/** @type {number} */ rate) => {
    const [from, to] = [Math.max(x.low, y.low / rate), Math.min(x.high, top / rate)];
    return /** @type {const} */ ([toX(from), toY(from * rate), toX(to), toY(to * rate)]);
  };
  let lastLabel = -Infinity;
  for (const { level, rates } of levels) {
    const [x1, y1, x2, y2] = slopeOf(rates[0]);
    const turn = `rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI} ${x1} ${y1})`;
    // A roof just below another has its name underneath.
    const side = y1 + x1 - lastLabel < 16 ? 8 : -7;
    lastLabel = y1 + x1;
    const figures = distinct([rates[rates.length - 1], rates[0]]).map(compact);
    svg.append(
      ...rates.map((rate, i) => segment(...slopeOf(rate), { class: i ? "guide" : "roof" })),
      caption(`${level} ${figures.join(" to ")} GB/s`, x1 + 10, y1 + side, "start", { transform: turn }),
    );
  }
  for (const peak of peaks) {
    const start = Math.min(Math.max(levels.length ? peak / levels[0].rates[0] : 0, x.low), x.high);
    svg.append(
      segment(toX(start), toY(peak), box.right, toY(peak), { class: "roof" }),
      caption(`${compact(peak)} GFLOP/s`, box.right, toY(peak) - 8, "end"),
    );
  }
}

/** @param {HTMLElement} parent @param {TimedRow[]} timed */
export function drawRooflines(parent, timed) {
  const rows = timed.filter((row) => intensityOf(row) > 0 && row.gflop_per_s);
  if (rows.length === 0) {
    return;
  }
  const introduction = "Each case that states its bytes and flops, under the ceilings measured in the same run.";
  const panels = addPanels(addSection(parent, "roofline", "Roofline", introduction), "wide");
  const benchmarkOf = (/** @type {TimedRow} */ row) => `${row.suite}/${row.benchmark}`;
  const seriesOf =
    distinct(rows.map(benchmarkOf)).length > 1 ? benchmarkOf : (/** @type {TimedRow} */ row) => row.variant;
  const names = distinct(rows.map(seriesOf));
  const ridges = rows.map((row) => (row.ceiling_gflop_per_s ?? NaN) / (row.ceiling_gb_per_s ?? NaN));
  const x = logScale([...rows.map(intensityOf), ...ridges], compact, 3);
  const y = logScale(
    rows.flatMap((row) => [row.gflop_per_s ?? NaN, row.ceiling_gflop_per_s ?? NaN]),
    compact,
    2,
  );
  const threadsOf = (/** @type {TimedRow} */ row) =>
    ["cpu", "reference"].includes(row.device) ? ` · ${counted(row.threads ?? 1, "thread")}` : "";
  for (const here of byPlace(rows).flatMap((place) => [...groupBy(place, threadsOf).values()])) {
    const title = deviceOf(here[0])?.model ?? here[0].device;
    const place = placeOf(here[0]) + threadsOf(here[0]);
    const frame = chart(panels, {
      kind: "roofline",
      title,
      place,
      x,
      y,
      xTitle: "GFLOP/s against flops per byte",
      height: 300,
    });
    drawRoofs(frame, here, x, y);
    for (const row of here) {
      const share = row.ceiling ? `, ${shareOf(row)}` : "";
      const tip = `${row.suite}/${row.case}\n${row.variant}: ${digits(row.gflop_per_s ?? 0)} GFLOP/s${share}`;
      frame.svg.append(
        marker(names.indexOf(seriesOf(row)), frame.toX(intensityOf(row)), frame.toY(row.gflop_per_s ?? 0), tip),
      );
    }
    frame.figure.append(legend(names, new Set(here.map(seriesOf))));
  }
}

/** The CPU's are those of one core, but for the last. @param {TimedRow} row */
function cachesOf(row) {
  const sizes = row.device === "cpu" ? row.run.machine.cache_bytes : [0, deviceOf(row)?.cache_bytes ?? 0];
  return (sizes ?? []).map((bytes, level) => ({ name: `L${level + 1}`, bytes }));
}

/** @param {HTMLElement} panels @param {TimedRow[]} rows @param {import("#model").Measure} measure */
function drawSweep(panels, rows, measure) {
  const sizeOf = (/** @type {TimedRow} */ row) => magnitudeOf(row.params.size);
  const seriesOf = (/** @type {TimedRow} */ row) =>
    `${row.params.test ?? "latency"}, ${counted(row.threads ?? 1, "thread")}`;
  const names = distinct(rows.map(seriesOf));
  const x = logScale(rows.map(sizeOf), (bytes) => `${compact(bytes)}B`, 1.4);
  const y = logScale(
    rows.map((row) => measure.of(row) ?? NaN),
    compact,
    1.4,
  );
  for (const here of byPlace(rows)) {
    const frame = chart(panels, {
      kind: "sweep",
      title: measure.name,
      place: placeOf(here[0]),
      x,
      y,
      xTitle: "working set",
    });
    for (const { name, bytes } of cachesOf(here[0]).filter((cache) => cache.bytes > x.low && cache.bytes < x.high)) {
      frame.svg.append(
        segment(frame.toX(bytes), frame.box.top, frame.toX(bytes), frame.box.bottom, { class: "guide" }),
        caption(name, frame.toX(bytes) - 4, frame.box.bottom - 8, "end"),
      );
    }
    for (const [name, series] of groupBy(here, seriesOf)) {
      const fastest = [...groupBy(series, sizeOf).values()].map((at) =>
        at.reduce((a, b) => (a.median_s <= b.median_s ? a : b)),
      );
      const points = fastest.map((row) => ({
        x: sizeOf(row),
        ...spreadOf(row, measure, row.interval_s),
        tip: `${row.case}\n${row.variant}: ${digits(measure.of(row) ?? 0)} ${measure.name}`,
      }));
      drawSeries(frame, names.indexOf(name), points, true);
    }
    frame.figure.append(legend(names, new Set(here.map(seriesOf))));
  }
}

/** @param {HTMLElement} parent @param {TimedRow[]} timed */
export function drawSweeps(parent, timed) {
  const rows = timed.filter((row) => row.suite === "memory" && magnitudeOf(row.params.size) > 0);
  const bandwidth = rows.filter((row) => row.benchmark === "sweep");
  const latency = rows.filter((row) => row.benchmark === "latency");
  if (bandwidth.length + latency.length === 0) {
    return;
  }
  const introduction = "The fastest variant at each size. Dashed lines are the sizes of the caches.";
  const panels = addPanels(addSection(parent, "sweep", "Cache sweep", introduction), "wide");
  drawSweep(panels, bandwidth, { name: "GB/s", isRate: true, of: (row) => row.gb_per_s, write: compact });
  drawSweep(panels, latency, { name: "ns a load", isRate: false, of: (row) => row.ns_per_item, write: compact });
}
