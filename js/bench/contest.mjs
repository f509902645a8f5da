// What the benchmarks share: a workload's numbers, its kernel in either library, and the check that they agree.

/** @typedef {import("./workloads.mjs").Workload} Workload */

const TOLERANCE = 0.01;

/** @param {Workload["values"][number]} value @param {number} seed */
export function generate(value, seed) {
  if (typeof value === "number") {
    return value;
  }
  const random = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const length = value.shape.reduce((a, b) => a * b);
  return { shape: value.shape, data: Float32Array.from({ length }, (_, index) => value.element(random(), index)) };
}

/** @param {Float32Array} data @param {number[]} shape @returns {unknown} */
export function nest(data, [length, ...rest]) {
  const pitch = data.length / length;
  return rest.length ? Array.from({ length }, (_, i) => nest(data.subarray(i * pitch, (i + 1) * pitch), rest)) : data;
}

/** @param {any} nested @param {number[]} flat */
export function flatten(nested, flat = []) {
  for (const item of nested) {
    void (typeof item === "number" ? flat.push(item) : flatten(item, flat));
  }
  return flat;
}

/** @param {number[]} actual @param {number[]} expected @param {Workload} work */
export function agrees(actual, expected, { isChaotic }) {
  /** @param {number[]} numbers */
  const mean = (numbers) => numbers.reduce((sum, each) => sum + Math.abs(each), 0) / numbers.length;
  const scale = mean(expected);
  return isChaotic
    ? Math.abs(mean(actual) - scale) <= 5 * TOLERANCE * scale
    : expected.every((each, i) => Math.abs(actual[i] - each) <= TOLERANCE * (scale + Math.abs(each)));
}

/** @param {any} gpu @param {unknown} source @param {Workload} work @param {object} settings */
export function compile(gpu, source, { output, constants, steps }, settings) {
  const kernel = gpu.createKernel(source, { output, constants, loopMaxIterations: 4096, ...settings });
  if (!steps) {
    return kernel;
  }
  return gpu.createPipeline((/** @type {unknown} */ board) => {
    for (let step = 0; step < steps; step++) {
      board = kernel(board);
    }
    return board;
  });
}
