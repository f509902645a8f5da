// Times a job on every back end of Ridge and of gpu.js. Each must first agree with Ridge's first, and then they take
// turns, so that whatever else the machine is doing slows them alike.
import { compile, flatten, isGraphical, valuesOf } from "./job.mjs";

/**
 * @typedef {import("./job.mjs").Job} Job
 * @typedef {{ note: string, hasFailed?: boolean, milliseconds?: number }} Entry
 * @typedef {{ title: string, ridge?: Entry, peer?: Entry }} Row
 * @typedef {{ rows: Row[], progress: string }} Standings
 */

const BACK_ENDS = [
  { title: "WebAssembly, scalar", ridge: { mode: "webasm", simd: false, threads: 1 } },
  { title: "WebAssembly, SIMD", ridge: { mode: "webasm", threads: 1 }, peer: { mode: "webasm" } },
  { title: "WebAssembly, threads", ridge: { mode: "webasm" }, peer: { mode: "webasm" }, needsThreads: true },
  { title: "WebGL2, unpacked", ridge: { mode: "webgl2" }, peer: { mode: "webgl2" }, packed: false },
  { title: "WebGL2, packed", ridge: { mode: "webgl2" }, packed: true },
  { title: "WebGPU", ridge: { mode: "webgpu" }, peer: { mode: "webgpu" } },
  { title: "JavaScript", peer: { mode: "cpu" } },
];

const FEWEST_ROUNDS = 3;
const MILLISECONDS = 2000;
const TOLERANCE = 1e-3;
/** Where a kernel is chaotic, as at the edge of a fractal, one rounding changes a cell altogether. */
const MOST_STRAYS = 0.02;

/** @param {number[]} numbers */
const meanSize = (numbers) =>
  numbers.reduce((sum, each) => sum + (Number.isFinite(each) ? Math.abs(each) : 0), 0) / numbers.length;

/**
 * Says how well they agree, or throws.
 * @param {number[]} actual @param {number[]} expected @param {{ isBytes: boolean, isRandom: boolean }} kind
 */
export function agreement(actual, expected, { isBytes, isRandom }) {
  if (actual.length !== expected.length) {
    throw new Error(`Disagrees: it gives ${actual.length} numbers for ${expected.length}`);
  }
  if (expected.every((each, i) => Object.is(each, actual[i]))) {
    return "Identical";
  }
  const scale = meanSize(expected);
  if (isRandom) {
    if (!(Math.abs(meanSize(actual) - scale) <= 0.05 * scale)) {
      throw new Error("Disagrees in the mean");
    }
    return "Agrees in the mean; its random numbers differ";
  }
  const strays = expected.filter((each, i) => {
    const allowed = isBytes ? 1 : TOLERANCE * (scale + Math.abs(each));
    return !Object.is(each, actual[i]) && !(Number.isFinite(each) && Math.abs(actual[i] - each) <= allowed);
  }).length;
  const count = `${strays.toLocaleString("en")} of ${expected.length.toLocaleString("en")} numbers`;
  if (strays > MOST_STRAYS * expected.length) {
    throw new Error(`Disagrees in ${count}`);
  }
  return strays > 0 ? `Agrees, but for ${count}` : "Agrees to rounding";
}

/** @param {unknown} error */
const firstLineOf = (error) => (error instanceof Error ? error.message : String(error)).split("\n")[0].slice(0, 160);

/** @param {any} GPU @param {Job} job @param {object | undefined} options @param {boolean} usesThreads */
function compileForPeer(GPU, job, options, usesThreads) {
  // gpu.js takes a function with nothing before it, and ends a loop in silence after loopMaxIterations trips.
  const source = job.source.replace(/^(\s*\/\/.*)*/, "").trim();
  const settings = { loopMaxIterations: 65536, asyncMode: usesThreads };
  return isGraphical(job)
    ? compile(new GPU({ ...options, canvas: new OffscreenCanvas(1, 1) }), { ...job, source }, settings)
    : compile(new GPU(options), { ...job, source }, { ...settings, precision: "single" });
}

/** @param {Job} job @param {any} ridge @param {Promise<any>} loadingPeer @param {(news: Standings) => void} report */
export async function race(job, ridge, loadingPeer, report) {
  loadingPeer.catch(() => {}); // Each of gpu.js's entries reports it.
  const values = valuesOf(job);
  /** @type {Row[]} */
  const rows = BACK_ENDS.map(({ title }) => ({ title }));
  /** @type {{ entry: Entry, call: (values: unknown[]) => Promise<unknown>, times: number[] }[]} */
  const runners = [];
  /** @type {number[] | undefined} */
  let expected;
  const devices = new Map();

  /** @param {(typeof BACK_ENDS)[number]} backEnd @param {boolean} isPeer @returns {Promise<Entry>} */
  async function enter(backEnd, isPeer) {
    const { needsThreads, packed } = backEnd;
    if (needsThreads && !crossOriginIsolated) {
      return { note: "Needs a page that is cross-origin isolated" };
    }
    const { kernel, call } = isPeer
      ? compileForPeer(await loadingPeer, job, backEnd.peer, Boolean(needsThreads))
      : compile(new ridge.GPU(backEnd.ridge), job, { precision: job.precision, packed, randomSeed: 1 });
    const actual = flatten(await call(values));
    if (kernel.fallbackReason) {
      return { note: `Not timed: ${kernel.fallbackReason}` };
    }
    if (!isPeer) {
      devices.set(backEnd.title.split(",")[0], kernel.device);
    }
    const kind = { isBytes: isGraphical(job), isRandom: isPeer && job.source.includes("Math.random") };
    const entry = { note: expected ? agreement(actual, expected, kind) : "The others are checked against this" };
    expected ??= actual;
    runners.push({ entry, call, times: [] });
    return entry;
  }

  for (const side of /** @type {const} */ (["ridge", "peer"])) {
    for (const [index, backEnd] of BACK_ENDS.entries()) {
      if (backEnd[side]) {
        report({ rows, progress: `Checking ${side === "peer" ? "gpu.js" : "Ridge"} on ${backEnd.title}…` });
        rows[index][side] = await enter(backEnd, side === "peer").catch((error) => {
          if (!expected) {
            throw error;
          }
          return { note: firstLineOf(error), hasFailed: true };
        });
      }
    }
  }

  const end = performance.now() + MILLISECONDS;
  let rounds = 0;
  for (let reported = 0; rounds < FEWEST_ROUNDS || performance.now() < end; rounds++) {
    if (performance.now() > reported + 200) {
      report({ rows, progress: "Timing…" });
      reported = performance.now();
    }
    for (const { entry, call, times } of runners.filter((runner) => !runner.entry.hasFailed)) {
      const start = performance.now();
      try {
        await call(values);
        times.push(performance.now() - start);
        entry.milliseconds = times.sort((a, b) => a - b)[times.length >> 1];
      } catch (error) {
        Object.assign(entry, { note: firstLineOf(error), hasFailed: true, milliseconds: undefined });
      }
    }
  }
  const where = [...devices].map(([name, device]) => (device.startsWith(name) ? device : `${name} on ${device}`));
  return { rows, progress: `Done, with ${rounds} calls each. Ridge used ${where.join("; ")}.` };
}
