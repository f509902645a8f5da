// What the page shows of results, code and times. All text goes in as text.

/** @typedef {import("./worker.mjs").Outcome} Outcome */

const TOKENS =
  /(?<comment>\/\/.*|\/\*[^]*?\*\/)|\b(?:(?<keyword>break|const|continue|else|fn|for|function|if|let|return|this|var|while)|(?<number>\d[\w.]*))\b/g;
const MOST_COLOURED = 50000;
const SHOWN_ROWS = 12;
const SHOWN_COLUMNS = 8;
/** Red, green and blue from the lowest number to the highest. */
const RAMP = [
  [14, 18, 48],
  [38, 92, 178],
  [72, 190, 180],
  [250, 240, 170],
];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/** @param {string} text */
const note = (text) => element("p", { className: "note" }, text);
/** @param {number} number @param {number} digits */
const rounded = (number, digits = 6) => `${Number.isInteger(number) ? number : Number(number.toPrecision(digits))}`;
/** @param {number} milliseconds */
export const duration = (milliseconds) => `${Number(milliseconds.toPrecision(3))} ms`;

/** @param {string} code */
export function coloured(code) {
  const parts = new DocumentFragment();
  let end = 0;
  for (const { 0: text, index, groups = {} } of code.slice(0, MOST_COLOURED).matchAll(TOKENS)) {
    const className = Object.keys(groups).find((name) => groups[name]);
    parts.append(code.slice(end, index), element("span", { className }, text));
    end = index + text.length;
  }
  parts.append(code.slice(end));
  return parts;
}

/** @param {Outcome} outcome */
function layoutOf({ numbers, output: [width, height = 1, depth = 1] }) {
  return { width, height, parts: numbers.length / (width * height * depth) };
}

/** Of the finite numbers. @param {Iterable<number>} numbers */
function summarize(numbers) {
  let [low, high, sum, count] = [Infinity, -Infinity, 0, 0];
  for (const number of numbers) {
    if (Number.isFinite(number)) {
      low = Math.min(low, number);
      high = Math.max(high, number);
      sum += number;
      count++;
    }
  }
  return { low, high, mean: sum / count, count };
}

/** @param {Outcome} outcome */
export const hasPicture = ({ output }) => output.length === 2 && output.every((side) => side > 1 && side <= 8192);

/** Cells of three or four numbers are colours. Row 0 is at the bottom. @param {Outcome} outcome */
function pixelsOf(outcome) {
  const { width, height, parts } = layoutOf(outcome);
  const { low, high } = summarize(outcome.numbers);
  const bytes = new Uint8ClampedArray(4 * width * height).fill(255);
  for (let cell = 0; cell < width * height; cell++) {
    const at = 4 * ((height - 1 - Math.floor(cell / width)) * width + (cell % width));
    const place =
      Math.min(Math.max((outcome.numbers[parts * cell] - low) / (high - low) || 0, 0), 0.9999) * (RAMP.length - 1);
    const [from, to] = [RAMP[Math.floor(place)], RAMP[Math.floor(place) + 1]];
    for (let channel = 0; channel < 3; channel++) {
      bytes[at + channel] =
        parts === 3 || parts === 4
          ? 255 * outcome.numbers[parts * cell + channel]
          : from[channel] + (place % 1) * (to[channel] - from[channel]);
    }
  }
  return bytes;
}

/** @param {Outcome} outcome */
export function pictureOf(outcome) {
  if (!hasPicture(outcome)) {
    return [note("A picture needs an output with a width and a height, each from 2 to 8192.")];
  }
  const { width, height } = layoutOf(outcome);
  const canvas = element("canvas", {
    width,
    height,
    role: "img",
    ariaLabel: `The result, ${width} by ${height} cells`,
  });
  canvas.classList.toggle("coarse", width <= 256);
  canvas
    .getContext("2d")
    ?.putImageData(new ImageData(outcome.isBytes ? outcome.numbers : pixelsOf(outcome), width), 0, 0);
  return [canvas];
}

/** The first cells. A list goes down the table, and each of a cell's numbers has a column. @param {Outcome} outcome */
export function numbersOf(outcome) {
  const { numbers, output, names, isBytes } = outcome;
  const { width, height, parts } = layoutOf(outcome);
  const { low, high, mean, count } = summarize(numbers);
  const isList = output.length === 1;
  /** @param {number} length @param {number} most */
  const upTo = (length, most) => Array.from({ length: Math.min(length, most) }, (_, i) => i);
  const [rows, columns] = [upTo(isList ? width : height, SHOWN_ROWS), upTo(isList ? parts : width, SHOWN_COLUMNS)];
  /** @param {number} row @param {number} column */
  function textAt(row, column) {
    const start = isList ? row * parts + column : ((isBytes ? height - 1 - row : row) * width + column) * parts;
    return upTo(isList ? 1 : parts, 4)
      .map((i) => rounded(numbers[start + i]))
      .join(", ");
  }
  const headings = columns.map((i) =>
    element("th", { scope: "col" }, !isList ? `x = ${i}` : parts > 1 ? `[${i}]` : "value"),
  );
  const lines = rows.map((row) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, `${isList ? "x" : "y"} = ${row}`),
      ...columns.map((column) => element("td", {}, textAt(row, column))),
    ),
  );
  const subject = `${names.length > 0 ? `${names[0]}: ` : ""}${numbers.length.toLocaleString("en")} ${isBytes ? "bytes" : "numbers"}`;
  const range = count > 0 ? ` from ${rounded(low)} to ${rounded(high)}, with a mean of ${rounded(mean)}.` : ".";
  const others = count < numbers.length ? ` Not finite: ${(numbers.length - count).toLocaleString("en")}.` : "";
  return [
    note(subject + range + others),
    element("table", {}, element("tr", {}, element("td", {}), ...headings), ...lines),
  ];
}

/** A gauge shows speed, so the longest is the best. @param {import("./race.mjs").Row[]} rows */
export function timesOf(rows) {
  const best = Math.min(
    ...rows.flatMap(({ ridge, peer }) => [ridge, peer].map((entry) => entry?.milliseconds ?? Infinity)),
  );
  /** @param {import("./race.mjs").Entry} [entry] */
  function cellOf(entry) {
    if (entry?.milliseconds === undefined) {
      return element("td", { className: entry?.hasFailed ? "failed" : "" }, note(entry?.note ?? "–"));
    }
    const gauge = element("div", { className: "gauge" });
    gauge.style.width = `${100 * (best / entry.milliseconds || +(entry.milliseconds === best))}%`;
    const time = element("b", {}, duration(entry.milliseconds));
    return element("td", { className: entry.milliseconds === best ? "fastest" : "" }, time, gauge, note(entry.note));
  }
  return rows.map(({ title, ridge, peer }) =>
    element("tr", {}, element("th", { scope: "row" }, title), cellOf(ridge), cellOf(peer)),
  );
}
