// What webasm.mjs does not measure: a pipeline against gpu.js's, the time to a first result, and the download.
//
//   ./run js && npm install --prefix peers/gpujs --ignore-scripts && node js/bench/latency.mjs
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const PACKAGE = fileURLToPath(new URL("../../build/js/package", import.meta.url));
const load = createRequire(new URL("../../peers/gpujs/", import.meta.url));
const ROUNDS = 7;
const STEPS = 500;

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const JACOBI = `function (u, q) {
  const x = this.thread.x, y = this.thread.y;
  if (x === 0 || y === 0 || x === this.constants.last || y === this.constants.last) return u[y][x];
  return 0.25 * (u[y][x - 1] + u[y][x + 1] + u[y - 1][x] + u[y + 1][x] + q[y][x]);
}`;

/** @param {string} library @param {number} side @param {boolean} hasThreads */
function makeSolver(library, side, hasThreads) {
  const gpu = new (load(library).GPU)({ mode: "webasm", threads: hasThreads ? undefined : 1 });
  const sweep = gpu.createKernel(JACOBI, { output: [side, side], constants: { last: side - 1 } });
  /** @param {unknown} u @param {unknown} q */
  function solve(u, q) {
    for (let step = 0; step < STEPS; step++) {
      u = sweep(u, q);
    }
    return u;
  }
  return { gpu, solve: gpu.createPipeline(solve, { threads: hasThreads }), times: /** @type {number[]} */ ([]) };
}

/** @param {number} side */
async function comparePipelines(side) {
  /** @param {number} scale */
  const grid = (scale) =>
    Array.from({ length: side }, (_, y) => Float32Array.from({ length: side }, (_, x) => scale * (1 + ((x * y) % 7))));
  const [u, q] = [grid(1), grid(0.001)];
  const solvers = [false, true].flatMap((hasThreads) =>
    [PACKAGE, "gpu.js"].map((library) => makeSolver(library, side, hasThreads)),
  );
  /** @type {Float32Array[] | undefined} */
  let expected;
  for (let round = 0; round < ROUNDS; round++) {
    for (const { solve, times } of solvers) {
      const start = performance.now();
      /** @type {Float32Array[]} */
      const rows = await solve(u, q);
      times.push(performance.now() - start);
      expected ??= rows;
      if (!expected.every((row, y) => row.every((value, x) => Math.abs(value - rows[y][x]) <= 1e-4 * value))) {
        throw new Error("the pipelines disagree");
      }
    }
  }
  const [ours, theirs, oursThreaded, theirsThreaded] = solvers.map(({ times }) => median(times));
  const ratio = Math.min(theirs, theirsThreaded) / Math.min(ours, oursThreaded);
  console.log(
    `${STEPS} Jacobi steps on ${side} x ${side}: ${ours.toFixed(1)} ms, or ${oursThreaded.toFixed(1)} on threads; ` +
      `gpu.js ${theirs.toFixed(1)} or ${theirsThreaded.toFixed(1)}; best to best ${ratio.toFixed(1)}x`,
  );
  await Promise.all(solvers.map(({ gpu }) => gpu.destroy()));
}

/** Each in a new process, where nothing has been compiled. @param {string} library @param {string} cell */
function timeFirstResult(library, cell) {
  const script = `
    const times = [performance.now()];
    const gpu = new (require(${JSON.stringify(load.resolve(library))}).GPU)({ mode: "webasm" });
    times.push(performance.now());
    for (const sign of ["+", "-"]) {
      gpu.createKernel("function (a, b) { return ${cell} " + sign + " b; }", { output: [64] })(new Float32Array(64), 0.5);
      times.push(performance.now());
    }
    console.log(JSON.stringify(times.slice(1).map((time, i) => time - times[i])));`;
  const runs = Array.from({ length: ROUNDS }, () => JSON.parse(`${execFileSync(process.execPath, ["-e", script])}`));
  const [loading, first, second] = [0, 1, 2].map((i) => median(runs.map((times) => times[i])).toFixed(1));
  return `${loading} ms to load, ${first} to the first kernel's result, ${second} to the second's`;
}

const bundle = readFileSync(`${PACKAGE}/dist/ridge.min.js`);
console.log(
  `ridge.min.js: ${Math.round(bundle.length / 1000)} kB, or ${Math.round(gzipSync(bundle).length / 1000)} with gzip`,
);
for (const cell of ["a[this.thread.x] * 2", "Math.sin(a[this.thread.x])"]) {
  console.log(`${cell}\n  ridge.js: ${timeFirstResult(PACKAGE, cell)}\n  gpu.js: ${timeFirstResult("gpu.js", cell)}`);
}
for (const side of [64, 256, 512]) {
  await comparePipelines(side);
}
