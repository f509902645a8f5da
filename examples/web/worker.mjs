// Runs jobs away from the page, which so stays alive, and can stop a kernel that takes too long.
// A request is the name of a task and its arguments. The replies are any number of `news`, then `done` or `error`.
import { compile, flatten, isGraphical, settingsOf, valuesOf } from "./job.mjs";
import { race } from "./race.mjs";

/** @typedef {import("./job.mjs").Job} Job */

/** @param {string} name @param {string} path */
const load = (name, path) =>
  import(path).catch((error) => {
    throw new Error(`${name} failed to load. examples/web/build.sh puts it beside this page.\n${error.message}`);
  });
const loadRidge = () => load("ridge.js", "./ridge.mjs");
const loadPeer = () => load("gpu.js", "./gpu-browser.min.js").then(() => Reflect.get(globalThis, "GPU"));

/** The last job's kernel, which a slider calls again with other numbers. @type {any} */
let current;

/** @param {Job} job */
async function prepare(job) {
  const key = JSON.stringify({ ...job, values: "" });
  if (current?.key !== key) {
    void current?.gpu.destroy();
    current = undefined;
    const gpu = new (await loadRidge()).GPU({ mode: job.mode });
    current = { gpu };
    Object.assign(current, compile(gpu, job, { precision: job.precision }), { key });
  }
  return current;
}

const TASKS = {
  /** @param {Job} job */
  async run(job) {
    const { output } = settingsOf(job);
    const values = valuesOf(job);
    const prepared = await prepare(job);
    const { kernel, call, isWarm } = prepared;
    const start = performance.now();
    const result = await call(values).catch((/** @type {Error} */ error) => {
      prepared.key = ""; // Its device may have been lost.
      throw error;
    });
    const milliseconds = performance.now() - start;
    prepared.isWarm = true;
    const { mode, device, reason } = kernel;
    const isBytes = isGraphical(job);
    const numbers = isBytes ? result : Float64Array.from(flatten(result));
    const names = Array.isArray(result) || ArrayBuffer.isView(result) ? [] : Object.keys(result);
    // Of several results, the first is shown.
    const length = names.length > 0 ? flatten(result[names[0]]).length : numbers.length;
    return { numbers: numbers.subarray(0, length), names, output, isBytes, milliseconds, isWarm, mode, device, reason };
  },

  /** @param {Job} job @param {string} target */
  async emit(job, target) {
    const gpu = new (await loadRidge()).GPU({ mode: "webasm", threads: 1 });
    try {
      return compile(gpu, job, { precision: job.precision }).kernel.emit(target, ...valuesOf(job));
    } finally {
      void gpu.destroy();
    }
  },

  /** @param {Job} job */
  async compare(job) {
    return race(job, await loadRidge(), loadPeer(), (news) => postMessage({ news }));
  },
};

/** @typedef {Awaited<ReturnType<typeof TASKS.run>>} Outcome */

onmessage = async ({ data: [task, ...given] }) => {
  try {
    postMessage({ done: await Reflect.apply(Reflect.get(TASKS, task), TASKS, given) });
  } catch (error) {
    postMessage({ error: error instanceof Error ? error.message : String(error) });
  }
};
