// A *job* is the page's form: a kernel and a call of it, all as text. This file makes it a call of either library.

/** @typedef {Record<"source" | "values" | "output" | "constants" | "steps" | "precision" | "mode", string>} Job */

/** Of an array or the output. More would put a phone's memory at risk. */
const MOST_CELLS = 2 ** 24;
const MOST_STEPS = 10000;

/** @param {string} text */
export const wordsOf = (text) => text.split(/\s+/).filter(Boolean);
/** @param {Job} job */
export const isGraphical = ({ source }) => /this\s*\.\s*color\s*\(/.test(source.replace(/\/\/.*|\/\*[^]*?\*\//g, ""));

/** @param {string} text @param {string} what */
function parseSizes(text, what) {
  const sizes = text
    .trim()
    .split(/\s*[,x ]\s*/)
    .map(Number);
  if (sizes.length > 3 || !sizes.every((size) => Number.isInteger(size) && size > 0)) {
    throw new Error(`${what} needs one to three whole numbers above 0, and has "${text}".`);
  }
  if (sizes.reduce((a, b) => a * b) > MOST_CELLS) {
    throw new Error(`${what} is too large: the playground allows ${MOST_CELLS.toLocaleString("en")} cells.`);
  }
  return sizes;
}

/** @param {number[]} shape @param {() => number} next @returns {unknown} */
const filled = ([length, ...rest], next) =>
  rest.length > 0 ? Array.from({ length }, () => filled(rest, next)) : new Float32Array(length).map(next);

/** Coloured squares under rings that grow finer, as rows of [red, green, blue, alpha]. @param {number[]} shape */
function testPicture([height, width = height]) {
  /** @param {number} x @param {number} y */
  function pixel(x, y) {
    const square = (x - width / 2) ** 2 + (y - height / 2) ** 2;
    const ring = Math.cos((square * 1.5) / height) > 0 ? 1 : 0.1;
    const tile = ((x >> 4) + (y >> 4)) % 2 ? 1 : 0.45;
    return square < (0.4 * height) ** 2
      ? [ring, ring, ring, 1]
      : [(tile * x) / width, (tile * y) / height, tile * 0.8, 1];
  }
  return Array.from({ length: height }, (_, y) =>
    Array.from({ length: width }, (_, x) => Float32Array.from(pixel(x, y))),
  );
}

/** @param {string} word @param {number} index */
function parseValue(word, index) {
  const [, kind, shape] = /^(random|picture):(.*)/.exec(word) ?? [];
  if (kind) {
    let state = Math.imul(index + 1, 0x9e3779b1);
    const random = () => ((state = (Math.imul(state, 1664525) + 1013904223) | 0) >>> 8) / 2 ** 24;
    const sizes = parseSizes(shape, `Argument ${index + 1}`);
    return kind === "random" ? filled(sizes, random) : testPicture(sizes);
  }
  if (Number.isNaN(Number(word))) {
    throw new Error(`Argument ${index + 1} is "${word}". Write a number, random:4x8 or picture:64x64.`);
  }
  return Number(word);
}

/** The same text always gives the same numbers. @param {Job} job */
export const valuesOf = (job) => wordsOf(job.values).map(parseValue);

/** @param {string} word */
function parseConstant(word) {
  const [, name, number] = /^([\w$]+)=(.+)/.exec(word) ?? [];
  if (Number.isNaN(Number(number))) {
    throw new Error(`The constant "${word}" should be a name and a number, such as size=512.`);
  }
  return [name, Number(number)];
}

/** @param {Job} job */
export function settingsOf(job) {
  const steps = Number(job.steps || 1);
  if (!Number.isInteger(steps) || steps < 1 || steps > MOST_STEPS) {
    throw new Error(`Steps is "${job.steps}". Write a whole number from 1 to ${MOST_STEPS}.`);
  }
  if (steps > 1 && isGraphical(job)) {
    throw new Error("A kernel that calls this.color takes one step. Return [red, green, blue, alpha] to take more.");
  }
  const constants = Object.fromEntries(wordsOf(job.constants).map(parseConstant));
  return { output: parseSizes(job.output, "The output"), constants, steps };
}

/**
 * `call` gives nested arrays, or for a graphical kernel its RGBA bytes.
 * @param {any} gpu Ridge's or gpu.js's. @param {Job} job @param {object} settings
 */
export function compile(gpu, job, settings) {
  const { output, constants, steps } = settingsOf(job);
  const graphical = isGraphical(job);
  const kernel = gpu.createKernel(job.source, { output, constants, graphical, ...settings });
  const stepper =
    steps > 1 &&
    gpu.createPipeline((/** @type {unknown} */ state, /** @type {unknown[]} */ ...others) => {
      for (let step = 0; step < steps; step++) {
        state = kernel(state, ...others);
      }
      return state;
    });
  /** @param {unknown[]} values */
  async function call(values) {
    const result = await (stepper || kernel)(...values);
    return graphical ? kernel.getPixels() : result;
  }
  return { kernel, call };
}

/** @param {any} nested @param {number[]} flat */
export function flatten(nested, flat = []) {
  for (const item of ArrayBuffer.isView(nested) || Array.isArray(nested)
    ? /** @type {any} */ (nested)
    : Object.values(nested)) {
    void (typeof item === "number" ? flat.push(item) : flatten(item, flat));
  }
  return flat;
}
