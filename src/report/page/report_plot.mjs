// Elements, scales and chart frames. Text only ever enters the page as text nodes.

/** @typedef {Record<string, string | number>} Attributes */

/** @template {Element} T @param {T} made @param {Attributes} attributes @param {(Node | string)[]} children */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, String(value));
  }
  made.append(...children);
  return made;
}

/** @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {...(Node | string)} children */
export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...(Node | string)} children */
export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** A labelled menu. @param {string} label @param {string[]} options @param {number} chosen
 * @param {(chosen: number) => void} choose */
export function menu(label, options, chosen, choose) {
  const select = element("select", { name: label }, ...options.map((option) => element("option", {}, option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => choose(select.selectedIndex));
  return element("label", {}, `${label} `, select);
}

/** Fills `holder` with `draw`, which is given a way to do so again that keeps the keyboard's place.
 * @param {HTMLElement} holder @param {(redraw: () => void) => void} draw */
export function redrawable(holder, draw) {
  const redraw = () => {
    const focused = holder.contains(document.activeElement) && document.activeElement?.getAttribute("name");
    holder.style.minHeight = `${holder.offsetHeight}px`; // Or the page would scroll while this is empty.
    holder.replaceChildren();
    draw(redraw);
    holder.style.minHeight = "";
    [...holder.querySelectorAll("select")].find((select) => select.name === focused)?.focus();
  };
  redraw();
}

const SERIES_COLOURS = 7;
// Five shapes against seven colours give 35 series that differ.
const MARKERS = [
  "m-4,0a4,4 0 1,0 8,0a4,4 0 1,0 -8,0",
  "m-3.5,-3.5h7v7h-7z",
  "m0,-4.5l4.5,8h-9z",
  "m0,-5l5,5l-5,5l-5,-5z",
  "m0,4.5l4.5,-8h-9z",
];

/** @param {number} series */
export const colourOf = (series) => `var(--series-${series % SERIES_COLOURS})`;

/** @param {number} series @param {number} x @param {number} y @param {string} tip @param {string} fill */
export function marker(series, x, y, tip = "", fill = colourOf(series)) {
  const d = `M${x.toFixed(1)},${y.toFixed(1)}${MARKERS[series % MARKERS.length]}`;
  return shape("path", { d, fill, class: "mark" }, ...(tip ? [shape("title", {}, tip)] : []));
}

/** @param {number} x1 @param {number} y1 @param {number} x2 @param {number} y2 @param {Attributes} attributes */
export const segment = (x1, y1, x2, y2, attributes) => shape("line", { x1, y1, x2, y2, ...attributes });

/** @param {string} text @param {number} x @param {number} y @param {string} anchor @param {Attributes} attributes */
export function caption(text, x, y, anchor = "middle", attributes = {}) {
  return shape("text", { x, y, "text-anchor": anchor, "dominant-baseline": "middle", ...attributes }, text);
}

/** @param {string[]} names @param {Set<string>} shown Those that the chart has. */
export function legend(names, shown = new Set(names)) {
  const entries = names.flatMap((name, series) =>
    shown.has(name) ? [element("span", {}, shape("svg", { width: 12, height: 12 }, marker(series, 6, 6)), name)] : [],
  );
  return element("div", { class: "legend" }, ...entries);
}

/**
 * @typedef {object} Scale
 * @property {(value: number) => number} share From 0 at `low` to 1 at `high`.
 * @property {{value: number, text: string}[]} ticks
 * @property {number} low
 * @property {number} high
 */

/** @param {number[]} values */
export function extentOf(values) {
  const finite = values.filter(Number.isFinite);
  return [finite.reduce((a, b) => Math.min(a, b), Infinity), finite.reduce((a, b) => Math.max(a, b), -Infinity)];
}

/** @param {number} low @param {number} high @param {(value: number) => string} write @returns {Scale} */
export function linearScale(low, high, write) {
  const span = high - low || Math.abs(high) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * ([1, 2, 5].find((factor) => span / (power * factor) <= 6) ?? 10);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= low + span && ticks.length < 10; count++) {
    ticks.push({ value: count * step, text: write(count * step) });
  }
  return { share: (value) => (value - low) / span, ticks, low, high: low + span };
}

/** From 0 to a little above the values. @param {number[]} values @param {(value: number) => string} write */
export const zeroScale = (values, write) => linearScale(0, 1.06 * extentOf([0, ...values])[1], write);

/** @param {number[]} values @param {(value: number) => string} write @param {number} margin A factor at each end.
 * @returns {Scale} */
export function logScale(values, write, margin) {
  const [least, most] = extentOf(values.filter((value) => value > 0));
  const [low, high] = least <= most ? [least / margin, most * margin] : [1, 10];
  const share = (/** @type {number} */ value) => Math.log(value / low) / Math.log(high / low);
  if (high / low < 5) {
    return { ...linearScale(low, high, write), share };
  }
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.min(Math.log10(high), 308); power++) {
    for (const value of (high / low > 200 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power)) {
      ticks.push(...(value >= low && value <= high ? [{ value, text: write(value) }] : []));
    }
  }
  return { share, ticks, low, high };
}

/** Position i is the middle of the ith band. @param {string[]} names @returns {Scale} */
export function bandScale(names) {
  const ticks = names.map((text, value) => ({ value, text }));
  return { share: (value) => (value + 0.5) / names.length, ticks, low: -0.5, high: names.length - 0.5 };
}

const CHARACTER_WIDTH = 6.6;
const FIGURE_PADDING = 24;

/** Shortens the middle, since names tend to differ at their ends. @param {string} text @param {number} width */
function shorten(text, width) {
  const half = Math.floor(width / CHARACTER_WIDTH / 2);
  return text.length <= 2 * half + 1 ? text : `${text.slice(0, half)}…${text.slice(-half)}`;
}

/** Shows a mark's figures under its chart: those of the nearest to a tap, or of each in turn by the arrow keys.
 * @param {HTMLElement} figure @param {SVGElement} svg */
function addReadout(figure, svg) {
  const readout = figure.appendChild(element("div", { class: "readout", role: "status" }));
  const marks = () => [...svg.querySelectorAll(":not(text) > title")].map((title) => title.parentElement ?? svg);
  const choose = (/** @type {Element | undefined} */ mark) => {
    svg.querySelector(".chosen")?.classList.remove("chosen");
    mark?.classList.add("chosen");
    readout.textContent = mark?.textContent ?? "";
  };
  figure.tabIndex = 0;
  figure.addEventListener("keydown", (event) => {
    const all = marks();
    const now = all.findIndex((mark) => mark.classList.contains("chosen"));
    const next = { ArrowRight: now + 1, ArrowLeft: now - 1, Home: 0, End: all.length - 1 }[event.key];
    if (next !== undefined && !event.altKey) {
      event.preventDefault();
      choose(all[Math.max(0, Math.min(next, all.length - 1))]);
    }
  });
  svg.addEventListener("click", ({ clientX: x, clientY: y }) => {
    const distances = marks().map((mark) => {
      const { left, right, top, bottom } = mark.getBoundingClientRect();
      return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    });
    choose(marks()[distances.indexOf(extentOf(distances)[0])]);
  });
}

/**
 * Adds a figure with axes to `panels`, at the size that it has there.
 * @param {HTMLElement} panels
 * @param {{kind: string, title: string, place: string, x: Scale, y: Scale, xTitle: string, height?: number}} options
 */
export function chart(panels, { kind, title, place, x, y, xTitle, height = 240 }) {
  const heading = element("figcaption", {}, element("b", {}, title), element("span", {}, place));
  const figure = panels.appendChild(element("figure", { class: kind }, heading));
  const width = Math.max(figure.clientWidth - FIGURE_PADDING, 200);
  const labelWidth = Math.min(
    CHARACTER_WIDTH * (1 + extentOf([2, ...y.ticks.map((tick) => tick.text.length)])[1]),
    width / 2,
  );
  const box = { left: labelWidth + 6, right: width - 10, top: 10, bottom: height - 36 };
  const toX = (/** @type {number} */ value) => box.left + x.share(value) * (box.right - box.left);
  const toY = (/** @type {number} */ value) => box.bottom - y.share(value) * (box.bottom - box.top);
  const svg = figure.appendChild(shape("svg", { width, height, role: "img", "aria-label": `${title}, ${place}` }));
  addReadout(figure, svg);
  for (const tick of y.ticks) {
    const text = caption(shorten(tick.text, labelWidth), box.left - 6, toY(tick.value), "end");
    text.append(shape("title", {}, tick.text));
    svg.append(segment(box.left, toY(tick.value), box.right, toY(tick.value), { class: "grid" }), text);
  }
  let takenUntil = -Infinity;
  for (const tick of x.ticks) {
    const text = shorten(tick.text, width / 4);
    const half = (text.length * CHARACTER_WIDTH) / 2;
    const middle = Math.min(toX(tick.value), width - half);
    if (middle - half > takenUntil + 4) {
      takenUntil = middle + half;
      svg.append(
        segment(toX(tick.value), box.bottom, toX(tick.value), box.bottom + 4, { class: "roof" }),
        caption(text, middle, box.bottom + 13),
      );
    }
  }
  svg.append(caption(shorten(xTitle, width - box.left), (box.left + box.right) / 2, height - 7));
  return { figure, svg, box, toX, toY };
}

/** @typedef {ReturnType<typeof chart>} Chart */
/** @typedef {{x: number, value: number, low: number, high: number, tip: string}} Point */

/** Points with whiskers. @param {Chart} frame @param {number} series @param {Point[]} points @param {boolean} joined */
export function drawSeries({ svg, toX, toY }, series, points, joined) {
  const stroke = colourOf(series);
  const sorted = points.filter((point) => point.value > 0).sort((a, b) => a.x - b.x);
  if (joined) {
    const path = sorted.map((point) => `${toX(point.x)},${toY(point.value)}`).join(" ");
    svg.append(shape("polyline", { points: path, stroke, fill: "none", "stroke-width": 1.8 }));
  }
  for (const point of sorted) {
    svg.append(
      segment(toX(point.x), toY(point.low), toX(point.x), toY(point.high), { stroke }),
      marker(series, toX(point.x), toY(point.value), point.tip),
    );
  }
}

/** @param {HTMLElement} parent @param {"" | "wide" | "whole"} size */
export const addPanels = (parent, size = "") => parent.appendChild(element("div", { class: `panels ${size}` }));

/** @param {HTMLElement} parent @param {string} id @param {string} title @param {string} introduction */
export function addSection(parent, id, title, introduction = "") {
  const section = parent.appendChild(element("section", { id }, element("h2", { tabindex: -1 }, title)));
  section.append(...(introduction ? [element("p", { class: "faint" }, introduction)] : []));
  return section;
}
