// The kernel suite on WebAssembly, against gpu.js's: whole calls in Node, from arrays to a fresh result.
//
//   ./run js && npm install --prefix peers/gpujs --ignore-scripts && node js/bench/webasm.mjs [WORKLOAD...]
//
// The contestants get the same numbers, must agree, and take turns. Each is given its median. gpu.js runs with nested
// arrays and with input(), and the faster counts. On threads it may also use one, where that is faster.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { agrees, compile, flatten, generate, nest } from "./contest.mjs";
import { WORKLOADS } from "./workloads.mjs";

const load = createRequire(new URL("../../peers/gpujs/", import.meta.url));
const [ridge, gpujs] = [load("../../build/js/package"), load("gpu.js")];
const MILLISECONDS_EACH = 2000;
const MIN_ROUNDS = 3;
/** Engines optimise WebAssembly, and workers start, while the first calls run. */
const WARM_UP_MILLISECONDS = 60;

// gpu.js only warns when it falls back to its cpu mode, and that must not be timed under another name.
console.warn = (warning) => {
  throw new Error(warning);
};

/** @param {import("./workloads.mjs").Workload} work */
function enterContestants(work) {
  const source = readFileSync(new URL(`../../${work.path}`, import.meta.url), "utf8");
  const peerSource = (work.forPeer ?? []).reduce((text, [from, to]) => text.replaceAll(from, to), source);
  const values = work.values.map((value, index) => generate(value, index + 1));
  const nested = values.map((value) => (typeof value === "number" ? value : nest(value.data, value.shape)));
  /** @param {any} library */
  const inputs = (library) =>
    values.map((value, i) =>
      typeof value === "number" || ![2, 3].includes(value.shape.length)
        ? nested[i]
        : library.input(value.data, value.shape.toReversed()),
    );
  const peerForms = inputs(gpujs).some((input, i) => input !== nested[i]) ? [nested, inputs(gpujs)] : [nested];
  return [1, availableParallelism()].flatMap((threads) => {
    const [ours, theirs] = [new ridge.GPU({ mode: "webasm", threads }), new gpujs.GPU({ mode: "webasm" })];
    const peerSettings = { asyncMode: threads > 1 && !work.steps, poolSize: threads };
    const peer = () => compile(theirs, new Function(`return (\n${peerSource})`)(), work, peerSettings);
    return [
      { gpu: ours, call: compile(ours, source, work, {}), given: inputs(ridge) },
      ...peerForms.map((given) => ({ gpu: theirs, call: peer(), given })),
    ].map((entry) => ({ ...entry, threads, isPeer: entry.gpu === theirs, times: /** @type {number[]} */ ([]) }));
  });
}

/** Milliseconds for Ridge and gpu.js on one thread, and then on all. @param {string} name */
async function race(name) {
  const work = WORKLOADS[name];
  const contestants = enterContestants(work);
  let expected;
  for (const { call, given, isPeer } of contestants) {
    const warm = performance.now() + WARM_UP_MILLISECONDS;
    const actual = flatten(await call(...given));
    if (!agrees(actual, (expected ??= actual), work)) {
      throw new Error(`${name}: ${isPeer ? "gpu.js" : "Ridge"} gives another result`);
    }
    while (performance.now() < warm) {
      await call(...given);
    }
  }
  const end = performance.now() + MILLISECONDS_EACH;
  for (let round = 0; round < MIN_ROUNDS || performance.now() < end; round++) {
    for (const { call, given, times } of contestants) {
      const start = performance.now();
      await call(...given);
      times.push(performance.now() - start);
    }
  }
  await Promise.all(contestants.map(({ gpu }) => gpu.destroy()));
  /** @param {(contestant: (typeof contestants)[number]) => boolean} counts */
  const best = (counts) =>
    Math.min(...contestants.filter(counts).map(({ times }) => times.sort((a, b) => a - b)[times.length >> 1]));
  return [
    best(({ isPeer, threads }) => !isPeer && threads === 1),
    best(({ isPeer, threads }) => isPeer && threads === 1),
    best(({ isPeer, threads }) => !isPeer && threads === availableParallelism()),
    best(({ isPeer }) => isPeer),
  ];
}

const single = Object.keys(WORKLOADS).filter((name) => !WORKLOADS[name].steps);
/** @type {number[][]} */
const ratios = [];
console.log("| Workload | One thread, ms | gpu.js | Speed-up | All threads, ms | gpu.js | Speed-up |");
console.log(`${"|---".repeat(7)}|`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : single) {
  const [ours, theirs, oursOnAll, theirsOnAll] = await race(name);
  const cells = [ours, theirs, theirs / ours, oursOnAll, theirsOnAll, theirsOnAll / oursOnAll];
  ratios.push([cells[2], cells[5]]);
  console.log(`| ${name} | ${cells.map((cell) => Number(cell.toPrecision(3))).join(" | ")} |`);
}
const [one, all] = [0, 1].map((i) => ratios.reduce((product, pair) => product * pair[i], 1) ** (1 / ratios.length));
console.log(`| Geometric mean | | | ${one.toFixed(1)} | | | ${all.toFixed(1)} |`);
