// The kernels of `ridge bench kernels`, at its default sizes.

/**
 * @typedef {object} Workload
 * @property {string} path
 * @property {number[]} output
 * @property {(number | { shape: number[], element: (random: number, index: number) => number })[]} values
 * @property {Record<string, number>} [constants]
 * @property {number} [steps] It is timed as a pipeline of this many, and left out of the mean.
 * @property {boolean} [isChaotic] Only the mean of its cells can be compared.
 * @property {[string, string][]} [forPeer] Replacements for what gpu.js's language lacks.
 */

const EXAMPLES = "examples/kernels";
const SUITE = "src/suites/kernels";

/** @param {number} low @param {number} high @param {number[]} shape */
const between = (low, high, ...shape) => ({
  shape,
  element: (/** @type {number} */ random) => low + random * (high - low),
});
/** @param {number[]} shape */
const uniform = (...shape) => between(0, 1, ...shape);
/** @param {number} length */
const rising = (length) => ({
  shape: [length],
  element: (/** @type {number} */ random, /** @type {number} */ index) => index + random,
});

/** @type {Record<string, Workload>} */
export const WORKLOADS = {
  matmul: {
    path: `${EXAMPLES}/matmul.js`,
    output: [512, 512],
    values: [uniform(512, 512), uniform(512, 512)],
    constants: { size: 512 },
  },
  map: { path: `${EXAMPLES}/map.js`, output: [1 << 22], values: [between(-1, 1, 1 << 22)] },
  divergent: { path: `${EXAMPLES}/divergent.js`, output: [1 << 20], values: [between(-1, 1, 1 << 20)] },
  mandelbrot: { path: `${EXAMPLES}/mandelbrot.js`, output: [512, 512], values: [-0.625, 0, 3], isChaotic: true },
  blur: { path: `${EXAMPLES}/blur.js`, output: [512, 512], values: [uniform(512, 512, 4)] },
  nbody: { path: `${EXAMPLES}/nbody.js`, output: [2048], values: [uniform(2048, 4)] },
  "black-scholes": {
    path: `${EXAMPLES}/black_scholes.js`,
    output: [1 << 20],
    values: [...Array(3).fill(between(0.5, 1.5, 1 << 20)), 0.02, 0.3],
  },
  pi: { path: `${EXAMPLES}/pi.js`, output: [16384], values: [], isChaotic: true },
  matvec: {
    path: `${SUITE}/matvec.js`,
    output: [1024],
    values: [uniform(1024, 1024), uniform(1024)],
    forPeer: [["v.length", "1024"]],
  },
  "matmul-transposed": {
    path: `${SUITE}/matmul_transposed.js`,
    output: [512, 512],
    values: [uniform(512, 512), uniform(512, 512)],
    forPeer: [["b[0].length", "512"]],
  },
  "row-max": {
    path: `${SUITE}/row_max.js`,
    output: [1000],
    values: [between(-4, 4, 1000, 1000)],
    forPeer: [
      ["m[0].length", "1000"],
      ["Infinity", "1000000"],
    ],
  },
  nearest: {
    path: `${SUITE}/nearest.js`,
    output: [16384],
    values: [uniform(16384, 16), uniform(32, 16)],
    forPeer: [
      ["centres.length", "32"],
      ["centres[0].length", "16"],
      ["Infinity", "1000000"],
    ],
  },
  transpose: { path: `${SUITE}/transpose.js`, output: [1024, 1024], values: [uniform(1024, 1024)] },
  softmax: {
    path: `${SUITE}/softmax.js`,
    output: [512, 512],
    values: [between(-4, 4, 512, 512)],
    forPeer: [
      ["const row = m[this.thread.y];", ""],
      ["row.length", "512"],
      ["row[", "m[this.thread.y]["],
      ["Infinity", "1000000"],
    ],
  },
  convolution: { path: `${SUITE}/convolution.js`, output: [512, 512], values: [uniform(512, 512), uniform(5, 5)] },
  "tone-curve": {
    path: `${SUITE}/tone_curve.js`,
    output: [1 << 18],
    values: [uniform(1 << 18), rising(256)],
    forPeer: [["table.length", "256"]],
  },
  search: {
    path: `${SUITE}/search.js`,
    output: [65536],
    values: [between(0, 4096, 65536), rising(4096)],
    forPeer: [
      ["table.length", "4096"],
      ["(low + high) >> 1", "Math.floor((low + high) / 2)"],
    ],
  },
  collatz: {
    path: `${SUITE}/collatz.js`,
    output: [16384],
    values: [{ shape: [16384], element: (random) => 1 + Math.floor(random * 1e6) }],
    isChaotic: true,
  },
  silu: { path: `${SUITE}/silu.js`, output: [1 << 18], values: [between(-4, 4, 1 << 18)] },
  "cross-entropy": {
    path: `${SUITE}/cross_entropy.js`,
    output: [1 << 18],
    values: [uniform(1 << 18), uniform(1 << 18)],
  },
  haversine: {
    path: `${SUITE}/haversine.js`,
    output: [1 << 18],
    values: [between(-1, 1, 1 << 18), between(-4, 4, 1 << 18), 0.875, -0.125],
  },
  life: { path: `${EXAMPLES}/life.js`, output: [128, 128], values: [uniform(128, 128)], steps: 500 },
  heat: { path: `${SUITE}/heat.js`, output: [256, 256], values: [between(0.5, 1.5, 256, 256)], steps: 500 },
};
