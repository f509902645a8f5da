// gpu.js as a self-timed worker in the kernels suite:  node worker.mjs MODE JOB MODULE...
//
// It times whole calls, from arrays to a fresh result. Each mode gets its inputs in the form that suits it, and
// many steps of WebAssembly go through createPipeline, which keeps the board in the module's memory.
// The modes called module-* run the ES module that Ridge emits for the same kernel, whose text is MODULE.
import { readSync, writeSync } from "node:fs";
import { createRequire } from "node:module";

/**
 * @typedef {object} Job
 * @property {string} source
 * @property {number[]} output
 * @property {(number | number[])[]} arguments A number, or the shape of an array.
 * @property {Record<string, number>} constants
 * @property {number} steps
 *
 * @typedef {Iterable<unknown>} Nested Numbers, or arrays of them to any depth.
 */

const CHANNEL = 3;
const { GPU, WebAssemblyKernel, input } = createRequire(import.meta.url)("gpu.js");
const mode = process.argv[2];
const isModule = mode.startsWith("module-");
/** @type {Job} */
const job = JSON.parse(process.argv[3]);

/** @param {Uint8Array} bytes @returns {boolean} false if the harness has hung up. */
function receiveInto(bytes) {
  for (let done = 0, count = 0; done < bytes.length; done += count) {
    count = readSync(CHANNEL, bytes, done, bytes.length - done, null);
    if (count === 0) {
      return false;
    }
  }
  return true;
}

function receiveLine() {
  const byte = Buffer.alloc(1);
  let line = "";
  while (receiveInto(byte) && byte[0] !== 10) {
    line += byte.toString("latin1");
  }
  return line;
}

/** @param {Uint8Array} bytes */
function send(bytes) {
  for (let done = 0; done < bytes.length; ) {
    done += writeSync(CHANNEL, bytes, done);
  }
}

/** @param {object} message */
function reply(message) {
  send(Buffer.from(`${JSON.stringify(message)}\n`));
}

/** @param {Float32Array} flat @param {number[]} shape @returns {Nested} */
function nest(flat, [length, ...rest]) {
  const pitch = flat.length / length;
  return rest.length ? Array.from({ length }, (_, i) => nest(flat.slice(i * pitch, (i + 1) * pitch), rest)) : flat;
}

/** @param {Nested} nested @param {Float32Array} flat @returns {number} Where the next value goes. */
function flatten(nested, flat, at = 0) {
  for (const item of nested) {
    if (typeof item === "number") {
      flat[at++] = item;
    } else {
      at = flatten(/** @type {Nested} */ (item), flat, at);
    }
  }
  return at;
}

/** @param {number | number[]} argument */
function receiveArgument(argument) {
  if (typeof argument === "number") {
    return argument;
  }
  const flat = new Float32Array(argument.reduce((a, b) => a * b));
  receiveInto(new Uint8Array(flat.buffer));
  if (isModule) {
    return { data: flat, shape: argument };
  }
  return mode === "gpujs-cpu" || argument.length === 1 ? nest(flat, argument) : input(flat, argument.toReversed());
}

/** @param {number} threads @returns {(...values: any[]) => Nested | Promise<Nested>} */
function compile(threads) {
  const isThreaded = mode === "gpujs-wasm-threads";
  if (mode === "gpujs-wasm") {
    Object.defineProperty(WebAssemblyKernel, "isSIMDSupported", { value: false });
  }
  const gpu = new GPU({ mode: mode === "gpujs-cpu" ? "cpu" : "webasm" });
  const kernel = gpu.createKernel(new Function(`return (\n${job.source})`)(), {
    output: job.output,
    constants: job.constants,
    loopMaxIterations: 2 ** 24,
    asyncMode: isThreaded && job.steps === 1,
    poolSize: threads,
  });
  /** @param {Nested} board */
  const steps = (board) => {
    for (let step = 0; step < job.steps; step++) {
      board = kernel(board);
    }
    return board;
  };
  if (job.steps === 1) {
    return kernel;
  }
  return mode === "gpujs-cpu" ? steps : gpu.createPipeline(steps, { threads: isThreaded });
}

/** @param {number} threads @returns {Promise<(...values: unknown[]) => Nested>} */
async function loadModule(threads) {
  const { default: load } = await import(`data:text/javascript,${encodeURIComponent(process.argv.slice(4).join(""))}`);
  const kernel = await load({ mode: mode.slice("module-".length), threads });
  return (...values) => {
    let previous = null;
    for (let step = 1; step <= job.steps; step++) {
      const next = kernel(...values, { output: job.output, result: step < job.steps ? "kept" : "array" });
      previous?.release();
      previous = values[0] = next;
    }
    return previous;
  };
}

// gpu.js only warns when it falls back to its cpu mode, and that must not be timed under another name.
console.warn = (warning) => {
  throw new Error(warning);
};

/** @type {unknown[][]} */
const sets = [];
/** @type {Nested} */
let result = [];
let call = null;
let outputBytes = 0;
for (let line; (line = receiveLine()); ) {
  const request = JSON.parse(line);
  try {
    if (request.do === "prepare") {
      if (request.inputs.length > 0 || !sets[request.set]) {
        sets[request.set] = job.arguments.map(receiveArgument);
      }
      outputBytes = request.outputs[0];
      result = [];
      if (!call) {
        call = isModule ? await loadModule(request.threads) : compile(request.threads);
        await call(...sets[request.set]);
      }
      reply({});
    } else if (request.do === "run" && call) {
      const start = performance.now();
      for (let i = 0; i < request.repeats; i++) {
        result = await call(...sets[(request.set + i) % sets.length]);
      }
      reply({ seconds: (performance.now() - start) / 1000 });
    } else {
      const flat = new Float32Array(outputBytes / 4).fill(NaN);
      flatten(result, flat);
      reply({});
      send(new Uint8Array(flat.buffer));
    }
  } catch (error) {
    reply({ [request.do === "prepare" ? "unavailable" : "error"]: `${isModule ? "the module" : "gpu.js"}: ${error}` });
  }
}
process.exit();
