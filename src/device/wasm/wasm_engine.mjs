// Runs compiled kernels in one WebAssembly memory: it allocates, cuts a call into tasks and shares them among
// workers. The `wasm` device and every emitted module contain this file.

/** Byte addresses. Compiled code has the same in layout.h. */
export const LAYOUT = {
  call: 512,
  cancelledCall: 516,
  unclaimed: 576,
  unfinished: 580,
  taskCount: 584,
  hasFaulted: 588,
  /** The program's number, address and length, the entry, and the scratch memory's address and share. */
  job: 592,
  memoryPages: 616,
  seed: 640,
  size: 648,
  results: 768,
  inputs: 1024,
  inputBytes: 32,
  tasks: 4096,
  taskBytes: 64,
  taskFault: 24,
  heap: 65536,
};

const PAGE_BYTES = 65536;
const MAX_PAGES = 65536;
const PADDING_BYTES = 512;
const ALIGNMENT = 64;
const MAX_TASKS = 512;
/** Instructions that take several times as long as waking a worker. */
const SMALLEST_TASK = 100000;
/** Cells can differ widely in cost. Engines also switch to their optimised code only between tasks. */
const TASKS_PER_THREAD = 16;
const WORKER_START_MILLISECONDS = 10000;

/**
 * @typedef {{entry: number, tile: number[], margins: number[], cost: number, packs: boolean}} Version
 * @typedef {Record<number, (task: number, scratch: number) => void>} Entries
 * @typedef {{id: number, address: number, length: number, scratchBytes: number, entries: Entries}} Program
 * @typedef {{address: number, shape: number[], number: number}} Input
 * @typedef {{size: number[], seed: number[], inputs: Input[], results: number[], threads: number}} Call
 * @typedef {{memory: WebAssembly.Memory, thread: number, layout: typeof LAYOUT}} WorkerStart
 */

/**
 * Claims and runs tasks until none is left. A call cannot end while a claim on it is held, so what is read
 * after claiming belongs to that call, however late this thread woke. Workers get this function as text.
 * @param {Int32Array} words
 * @param {typeof LAYOUT} layout
 * @param {(task: number) => void} run
 */
function runTasks(words, layout, run) {
  const CRASHED = -1;
  for (let left; (left = Atomics.load(words, layout.unclaimed / 4)) > 0;) {
    if (Atomics.compareExchange(words, layout.unclaimed / 4, left, left - 1) !== left) {
      continue;
    }
    const task = layout.tasks + (words[layout.taskCount / 4] - left) * layout.taskBytes;
    const fault = (task + layout.taskFault) / 4;
    try {
      if (!words[layout.hasFaulted / 4] && words[layout.call / 4] !== words[layout.cancelledCall / 4]) {
        run(task);
      }
    } catch {
      words[fault] = CRASHED;
    }
    Atomics.or(words, layout.hasFaulted / 4, words[fault]);
    if (Atomics.sub(words, layout.unfinished / 4, 1) === 1) {
      Atomics.notify(words, layout.unfinished / 4);
    }
  }
}

/**
 * A worker's life. It never returns to its event loop, so it finds code, too, in memory.
 * @param {WorkerStart} start
 * @param {typeof runTasks} runTasks
 */
function work({ memory, thread, layout }, runTasks) {
  const KEPT_PROGRAMS = 64;
  const words = new Int32Array(memory.buffer, 0, layout.heap / 4);
  /** @type {Map<number, Entries>} */
  const programs = new Map();
  let pages = 0;
  /** @param {number} task */
  const run = (task) => {
    if (pages !== words[layout.memoryPages / 4]) {
      pages = memory.grow(0); // Makes this thread see what another has added.
    }
    const [id, address, length, entry, scratch, share] = new Uint32Array(words.buffer, layout.job, 6);
    let entries = programs.get(id);
    if (!entries) {
      const module = new WebAssembly.Module(new Uint8Array(memory.buffer, address, length).slice());
      entries = /** @type {Entries} */ (new WebAssembly.Instance(module, { env: { memory } }).exports);
      if (programs.size === KEPT_PROGRAMS) {
        programs.clear();
      }
      programs.set(id, entries);
    }
    entries[entry](task, scratch + thread * share);
  };
  for (;;) {
    Atomics.wait(words, layout.unclaimed / 4, 0);
    runTasks(words, layout, run);
  }
}

/** @type {boolean} */
export const IS_NODE = typeof process === "object" && Boolean(process.versions?.node) && !globalThis.Worker;

/**
 * The name is hidden from bundlers, which would look for the module when building for a browser.
 * @param {string} name
 */
export function importFromNode(name) {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
}

/**
 * Gives a function that ends the worker.
 * @param {WorkerStart} start
 * @returns {Promise<() => void>}
 */
async function startWorker(start) {
  const body = `port.postMessage("ready"); (${work})(start, ${runTasks});`;
  const threads = IS_NODE && (await importFromNode("worker_threads"));
  const source = threads
    ? `const { parentPort: port, workerData: start } = require("node:worker_threads"); ${body}`
    : URL.createObjectURL(
        new Blob([`const port = self; onmessage = ({ data: start }) => { ${body} };`], { type: "text/javascript" }),
      );
  const worker = threads
    ? new threads.Worker(source, { eval: true, workerData: start, execArgv: [] })
    : new Worker(source);
  let timer;
  try {
    await new Promise((resolve, reject) => {
      timer = setTimeout(() => reject(new Error("a worker did not start")), WORKER_START_MILLISECONDS);
      if (threads) {
        worker.once("message", resolve).on("error", reject);
      } else {
        worker.onmessage = resolve;
        worker.onerror = () => reject(new Error("the page may not start workers from a blob: URL"));
        worker.postMessage(start);
      }
    });
    worker.unref?.();
    return () => worker.terminate();
  } catch (error) {
    worker.terminate();
    throw error;
  } finally {
    clearTimeout(timer);
    if (!threads) {
      URL.revokeObjectURL(source);
    }
  }
}

/**
 * Shared memory reserves all that it may grow to, which a phone can refuse.
 * @param {boolean} shared
 */
function createMemory(shared, maximum = MAX_PAGES) {
  try {
    return new WebAssembly.Memory({ initial: LAYOUT.heap / PAGE_BYTES + 1, maximum, shared });
  } catch (error) {
    if (maximum <= MAX_PAGES / 64) {
      throw error;
    }
    return createMemory(shared, maximum / 2);
  }
}

/**
 * How many pieces to cut each axis into, as host_tasks.c does for native code.
 * @param {Version} version
 * @param {number[]} grains How many tiles fit along each axis.
 * @param {Call} call
 */
function countParts({ cost, packs }, grains, { size, threads }) {
  const work = size[0] * size[1] * size[2] * cost;
  let wanted = Math.max(1, Math.floor(Math.min(work / SMALLEST_TASK, threads * TASKS_PER_THREAD, MAX_TASKS / 4)));
  const parts = [1, 1, 1];
  for (const axis of packs ? [2, 0, 1] : [2, 1, 0]) {
    parts[axis] = Math.min(wanted, grains[axis]);
    wanted = Math.ceil(wanted / parts[axis]);
  }
  return parts;
}

export class Engine {
  /** The blocks in use, by rising address. @type {{address: number, end: number}[]} */
  #blocks = [];
  /** @type {(() => void)[]} */
  #workers = [];
  #programCount = 0;
  #mayBlock = true;

  /** @param {boolean} shared */
  constructor(shared) {
    /** @type {WebAssembly.Memory} */
    this.memory = createMemory(shared);
    try {
      Atomics.wait(this.#words(), 0, 1);
    } catch {
      this.#mayBlock = false; // A page's own thread has to spin.
    }
  }

  #words() {
    return new Int32Array(this.memory.buffer, 0, LAYOUT.heap / 4);
  }

  /** @param {number} threads Counting this one. */
  async startThreads(threads) {
    const starts = [];
    for (let thread = this.#workers.length + 1; thread < threads; thread++) {
      starts.push(startWorker({ memory: this.memory, thread, layout: LAYOUT }));
    }
    const outcomes = await Promise.allSettled(starts);
    this.#workers.push(...outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : [])));
    const failure = outcomes.find((outcome) => outcome.status === "rejected");
    if (failure) {
      this.stopThreads();
      throw failure.reason;
    }
  }

  stopThreads() {
    this.#workers.splice(0).forEach((stop) => stop());
  }

  get freeBytes() {
    const capacity = MAX_PAGES * PAGE_BYTES - LAYOUT.heap - PADDING_BYTES;
    return this.#blocks.reduce((free, block) => free - (block.end - block.address), capacity);
  }

  /** @param {number} bytes */
  allocate(bytes) {
    const size = Math.ceil(Math.max(bytes, 1) / ALIGNMENT) * ALIGNMENT;
    let address = LAYOUT.heap;
    let position = 0;
    while (position < this.#blocks.length && this.#blocks[position].address < address + size) {
      address = this.#blocks[position++].end;
    }
    const missing = address + size + PADDING_BYTES - this.memory.buffer.byteLength;
    try {
      if (missing > 0) {
        this.memory.grow(Math.ceil(missing / PAGE_BYTES));
      }
    } catch {
      throw new RangeError(`${bytes} more bytes do not fit in WebAssembly's memory, which has at most 4 GiB`);
    }
    this.#blocks.splice(position, 0, { address, end: address + size });
    return address;
  }

  /** @param {number} address */
  release(address) {
    this.#blocks = this.#blocks.filter((block) => block.address !== address);
  }

  /**
   * @param {Uint8Array<ArrayBuffer>} binary
   * @param {number} scratchBytes
   * @returns {Promise<Program>}
   */
  async load(binary, scratchBytes) {
    const { instance } = await WebAssembly.instantiate(binary, { env: { memory: this.memory } });
    const address = this.allocate(binary.length);
    new Uint8Array(this.memory.buffer).set(binary, address);
    const entries = /** @type {Entries} */ (instance.exports);
    return { id: ++this.#programCount, address, length: binary.length, scratchBytes, entries };
  }

  /**
   * @param {Int32Array} words
   * @param {Call} call
   */
  #writeCall(words, { size, seed, inputs, results }) {
    const numbers = new Float64Array(words.buffer, 0, LAYOUT.tasks / 8);
    words.set(seed, LAYOUT.seed / 4);
    words.set(size, LAYOUT.size / 4);
    words.set(results, LAYOUT.results / 4);
    inputs.forEach(({ address, shape, number }, index) => {
      const record = LAYOUT.inputs + index * LAYOUT.inputBytes;
      numbers[record / 8] = number;
      words.set([address, ...shape], record / 4 + 2);
    });
  }

  /**
   * Cuts fall between tiles, and the margins go with the first and the last piece of a row.
   * @param {Int32Array} words
   * @param {Version} version
   * @param {Call} call
   */
  #writeTasks(words, version, call) {
    const [left, right] = version.margins;
    const tile = [...version.tile, 1];
    const grains = call.size.map((cells, axis) => Math.floor((axis ? cells : cells - left - right) / tile[axis]));
    const parts = countParts(version, grains, call);
    const count = parts[0] * parts[1] * parts[2];
    words.fill(0, LAYOUT.tasks / 4, (LAYOUT.tasks + count * LAYOUT.taskBytes) / 4);
    for (let task = 0; task < count; task++) {
      let at = (LAYOUT.tasks + task * LAYOUT.taskBytes) / 4;
      for (let axis = 0, rest = task; axis < 3; rest = Math.floor(rest / parts[axis++])) {
        const part = rest % parts[axis];
        const offset = axis ? 0 : left;
        const start = offset + Math.floor((grains[axis] * part) / parts[axis]) * tile[axis];
        const end = offset + Math.floor((grains[axis] * (part + 1)) / parts[axis]) * tile[axis];
        words[at++] = part === 0 ? 0 : start;
        words[at++] = part === parts[axis] - 1 ? call.size[axis] : end;
      }
    }
    return count;
  }

  /**
   * @param {Int32Array} words
   * @param {number} count
   * @param {(task: number) => void} run
   */
  #share(words, count, run) {
    words[LAYOUT.memoryPages / 4] = this.memory.buffer.byteLength / PAGE_BYTES;
    words[LAYOUT.taskCount / 4] = words[LAYOUT.unfinished / 4] = count;
    words[LAYOUT.hasFaulted / 4] = 0;
    Atomics.store(words, LAYOUT.unclaimed / 4, count);
    Atomics.notify(words, LAYOUT.unclaimed / 4, count - 1);
    runTasks(words, LAYOUT, run);
    for (let left; (left = Atomics.load(words, LAYOUT.unfinished / 4)) > 0;) {
      if (this.#mayBlock) {
        Atomics.wait(words, LAYOUT.unfinished / 4, left);
      }
    }
  }

  /**
   * Gives the first fault as [kind, position, x, y, z], or null. The output is at least one tile.
   * @param {Program} program
   * @param {Version} version
   * @param {Call} call
   * @param {number} callNumber Not 0. Writing it to LAYOUT.cancelledCall ends the call.
   */
  run(program, version, call, callNumber = 1) {
    const scratch = this.allocate(program.scratchBytes * (this.#workers.length + 1));
    const words = this.#words();
    const entry = program.entries[version.entry];
    words[LAYOUT.call / 4] = callNumber;
    this.#writeCall(words, call);
    const count = this.#writeTasks(words, version, call);
    const isShared = count > 1 && call.threads > 1;
    try {
      if (isShared) {
        const { id, address, length, scratchBytes } = program;
        words.set([id, address, length, version.entry, scratch, scratchBytes], LAYOUT.job / 4);
        this.#share(words, count, (task) => entry(task, scratch));
      }
      for (let task = LAYOUT.tasks; task < LAYOUT.tasks + count * LAYOUT.taskBytes; task += LAYOUT.taskBytes) {
        const fault = (task + LAYOUT.taskFault) / 4;
        if (!isShared && words[LAYOUT.cancelledCall / 4] !== callNumber) {
          entry(task, scratch);
        }
        if (words[fault] < 0) {
          throw new Error("the kernel's WebAssembly failed on one of its threads");
        } else if (words[fault] > 0) {
          return Array.from(words.subarray(fault, fault + 5));
        }
      }
      return null;
    } finally {
      this.release(scratch);
    }
  }
}
