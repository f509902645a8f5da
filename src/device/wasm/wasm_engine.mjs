// Runs compiled kernels in one WebAssembly memory: it allocates, cuts a call into tasks and shares them among
// workers. The `wasm` device, every emitted module and ridge.js contain this file.
//
// A *task* is a box of the output's cells. The caller writes a call's tasks into memory and raises `round`; then it
// and the workers claim tasks until none is left. So a call never waits for a worker that is asleep or still starting.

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
  round: 620,
  threads: 624,
  seed: 640,
  size: 648,
  results: 768,
  inputs: 1024,
  inputAddress: 8,
  inputShape: 12,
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
/** Looks at a word before sleeping on it. This many take about as long as being woken does. */
const SPINS = 20000;
/** More than this many are started only on request, since each costs memory and time. */
const DEFAULT_THREAD_LIMIT = 16;
const SHARED_MEMORY_FLAG = 2;
/** Copies of this file in one page share their engines. Raise the number with any change to LAYOUT or Engine. */
const ENGINES = Symbol.for("ridge.engines.2");

/**
 * @typedef {{entry: number, tile: number[], margins: number[], cost: number, packs: boolean}} Version
 * @typedef {{largestSize: number, bounds: number[][][]} & Version} BoundedVersion
 * @typedef {{versions: BoundedVersion[], scratchBytes: number, memoryFlagsAt: number}} Build For any sizes.
 * @typedef {Record<number, (task: number, scratch: number) => void>} Entries
 * @typedef {{id: number, address: number, length: number, scratchBytes: number, entries: Entries}} Program
 * @typedef {{address: number, shape: readonly number[], number: number}} Input
 * @typedef {{size: readonly number[], seed: readonly number[], inputs: Input[], results: number[], threads: number}} Call
 * @typedef {{memory: WebAssembly.Memory, thread: number, layout: typeof LAYOUT, spins: number}} WorkerStart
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
function work({ memory, thread, layout, spins }, runTasks) {
  const KEPT_PROGRAMS = 1024;
  const words = new Int32Array(memory.buffer, 0, layout.heap / 4);
  /** @type {Map<number, Entries>} */
  const programs = new Map();
  let pages = 0;
  // A bundler that keeps names would wrap a named function in a helper of its own, which a worker lacks.
  const [run] = [
    (/** @type {number} */ task) => {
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
    },
  ];
  for (;;) {
    const round = Atomics.load(words, layout.round / 4);
    if (thread < words[layout.threads / 4]) {
      runTasks(words, layout, run);
      for (let left = spins; left > 0 && Atomics.load(words, layout.round / 4) === round;) {
        left--;
      }
    }
    Atomics.wait(words, layout.round / 4, round);
  }
}

const IS_NODE = typeof process === "object" && Boolean(process.versions?.node) && !globalThis.Worker;

/**
 * The name is hidden from bundlers, which would look for the module when building for a browser.
 * @param {string} name
 */
function importFromNode(name) {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
}

/**
 * Settles when the worker is ready. It does not keep Node running.
 * @param {WorkerStart} start
 * @param {{terminate(): unknown}[]} workers Gets the worker.
 */
async function startWorker(start, workers) {
  const body = `port.postMessage("ready"); (${work})(start, ${runTasks});`;
  if (IS_NODE) {
    // Without an await, so that the worker can help a synchronous program.
    const threads = process.getBuiltinModule?.("worker_threads") ?? (await importFromNode("worker_threads"));
    const source = `const { parentPort: port, workerData: start } = require("node:worker_threads"); ${body}`;
    const worker = new threads.Worker(source, { eval: true, workerData: start, execArgv: [] });
    workers.push(worker);
    await new Promise((resolve, reject) => worker.once("message", resolve).on("error", reject).unref());
    return;
  }
  const source = `const port = self; onmessage = ({ data: start }) => { ${body} };`;
  const url = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
  try {
    const worker = new Worker(url);
    workers.push(worker);
    await new Promise((resolve, reject) => {
      worker.onmessage = resolve;
      worker.onerror = () => reject(new Error("the page may not start workers from a blob: URL"));
      worker.postMessage(start);
    });
  } finally {
    URL.revokeObjectURL(url);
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

/**
 * For a few words, this is several times as quick as `set`.
 * @param {Int32Array} words
 * @param {number} address
 * @param {readonly number[]} values
 */
function putWords(words, address, values) {
  for (let i = 0; i < values.length; i++) {
    words[address / 4 + i] = values[i];
  }
}

/** By whether their memory is shared. @returns {Map<boolean, Engine>} */
function sharedEngines() {
  Reflect.set(globalThis, ENGINES, Reflect.get(globalThis, ENGINES) ?? new Map());
  return Reflect.get(globalThis, ENGINES);
}

export class Engine {
  /** The size of each block in use, by address. @type {Map<number, number>} */
  #blocks = new Map();
  /** What is free, by rising address. The last gap reaches the end of the address space. */
  #gaps = [{ start: LAYOUT.heap, end: MAX_PAGES * PAGE_BYTES - PADDING_BYTES }];
  /** @type {{terminate(): unknown}[]} */
  #workers = [];
  /** @type {Promise<void>[]} */
  #starts = [];
  #programCount = 0;
  #users = 0;
  #mayBlock = true;
  #words;
  #numbers;
  #pages;
  /** For local arrays and strips. It is kept from call to call. */
  #scratch = { address: 0, bytes: 0 };

  /** @param {boolean} shared */
  constructor(shared) {
    this.isShared = shared;
    /** @type {WebAssembly.Memory} */
    this.memory = createMemory(shared);
    /** The memory's, until the next allocation. */
    this.buffer = this.memory.buffer;
    this.#pages = this.buffer.byteLength / PAGE_BYTES;
    this.#words = new Int32Array(this.buffer, 0, LAYOUT.heap / 4);
    this.#numbers = new Float64Array(this.buffer, 0, LAYOUT.tasks / 8);
    try {
      Atomics.wait(this.#words, 0, 1);
    } catch {
      this.#mayBlock = false; // A page's own thread has to spin.
    }
  }

  /**
   * The one engine of its kind in this page or process, since a browser grants only about a hundred memories.
   * @param {boolean} shared
   * @returns {Engine}
   */
  static join(shared) {
    const engines = sharedEngines();
    const engine = engines.get(shared) ?? new Engine(shared);
    engines.set(shared, engine);
    return engine.addUser();
  }

  addUser() {
    this.#users++;
    return this;
  }

  /** Once for each `join`. The last user to leave ends the workers, and lets the memory go. */
  leave() {
    if (--this.#users === 0) {
      sharedEngines().delete(this.isShared);
      this.#workers.splice(0).forEach((worker) => worker.terminate());
    }
  }

  /** Why there can be no threads here; or "". */
  static whyNoThreads() {
    const isAllowed = typeof SharedArrayBuffer !== "undefined" && globalThis.crossOriginIsolated !== false;
    return isAllowed ? "" : "the page is not cross-origin isolated, so it has no shared memory";
  }

  static defaultThreads() {
    const processors = IS_NODE ? process.getBuiltinModule?.("os").availableParallelism() : undefined;
    return Math.min(processors ?? globalThis.navigator?.hardwareConcurrency ?? 1, DEFAULT_THREAD_LIMIT);
  }

  /** The same, also where Node is too old to load a module without waiting. */
  static async findDefaultThreads() {
    const os = IS_NODE ? await importFromNode("os") : undefined;
    return os ? Math.min(os.availableParallelism?.() ?? os.cpus().length, DEFAULT_THREAD_LIMIT) : this.defaultThreads();
  }

  /** SplitMix64, as in Ridge itself, so that a seed gives the same numbers. @param {number} seed */
  static mixSeed(seed) {
    let bits = BigInt.asUintN(64, BigInt(seed) + 0x9e3779b97f4a7c15n);
    bits = BigInt.asUintN(64, (bits ^ (bits >> 30n)) * 0xbf58476d1ce4e5b9n);
    bits = BigInt.asUintN(64, (bits ^ (bits >> 27n)) * 0x94d049bb133111ebn);
    bits ^= bits >> 31n;
    return /** @type {[number, number]} */ ([Number(bits & 0xffffffffn), Number(bits >> 32n)]);
  }

  /** The first argument that is outside a version's bounds, or -1. @param {BoundedVersion} version @param {Input[]} inputs */
  static findOutside({ bounds }, inputs) {
    return bounds.findIndex((axes, i) =>
      axes.some(([least, most], axis) => {
        const value = inputs[i].shape[axis] ?? inputs[i].number;
        return value < least || value > most;
      }),
    );
  }

  /** The first that suits a call. @param {BoundedVersion[]} versions @param {readonly number[]} size @param {Input[]} inputs */
  static findVersion(versions, size, inputs) {
    return versions.find(
      (version) =>
        size.every((cells, axis) => cells >= (version.tile[axis] ?? 1) && cells <= version.largestSize) &&
        Engine.findOutside(version, inputs) < 0,
    );
  }

  /** Whether a call has enough work to share. @param {Version} version @param {readonly number[]} size */
  static isWorthSharing({ cost }, size) {
    return size[0] * size[1] * size[2] * cost >= 2 * SMALLEST_TASK;
  }

  /**
   * Calls need not wait for this: a worker joins in when it is ready.
   * @param {number} threads Counting this one.
   */
  startThreads(threads) {
    for (let thread = this.#starts.length + 1; thread < threads; thread++) {
      this.#starts.push(startWorker({ memory: this.memory, thread, layout: LAYOUT, spins: SPINS }, this.#workers));
    }
    return Promise.all(this.#starts.slice(0, threads - 1));
  }

  /** @param {number} threads */
  async awaitThreads(threads) {
    let timer;
    const lateness = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error("a worker did not start")), WORKER_START_MILLISECONDS);
    });
    try {
      await Promise.race([this.startThreads(threads), lateness]);
    } finally {
      clearTimeout(timer);
    }
  }

  get freeBytes() {
    return this.#gaps.reduce((free, gap) => free + gap.end - gap.start, 0);
  }

  /** @param {number} bytes */
  allocate(bytes) {
    const size = Math.ceil(Math.max(bytes, 1) / ALIGNMENT) * ALIGNMENT;
    const index = this.#gaps.findIndex((gap) => gap.end - gap.start >= size);
    const gap = this.#gaps[index];
    if (!gap || !this.#reach(gap.start + size + PADDING_BYTES)) {
      throw new RangeError(`${bytes} more bytes do not fit in WebAssembly's memory, which has at most 4 GiB`);
    }
    const address = gap.start;
    gap.start += size;
    if (gap.start === gap.end) {
      this.#gaps.splice(index, 1);
    }
    this.#blocks.set(address, size);
    return address;
  }

  /** Growing costs time for every live program, so it takes a quarter more where it can. @param {number} end */
  #reach(end) {
    const pages = this.#pages;
    const missing = Math.ceil(end / PAGE_BYTES) - pages;
    if (missing <= 0) {
      return true;
    }
    for (const more of [Math.max(missing, pages >> 2), missing]) {
      try {
        this.memory.grow(more);
      } catch {
        continue;
      }
      this.#pages += more;
      this.buffer = this.memory.buffer;
      this.#words = new Int32Array(this.buffer, 0, LAYOUT.heap / 4);
      this.#numbers = new Float64Array(this.buffer, 0, LAYOUT.tasks / 8);
      return true;
    }
    return false;
  }

  /** @param {number} address */
  release(address) {
    const size = this.#blocks.get(address);
    if (!size) {
      return;
    }
    this.#blocks.delete(address);
    const gaps = this.#gaps;
    const end = address + size;
    let index = 0;
    while (index < gaps.length && gaps[index].start < address) {
      index++;
    }
    const before = index > 0 && gaps[index - 1].end === address;
    const after = index < gaps.length && gaps[index].start === end;
    if (before) {
      gaps[index - 1].end = after ? gaps.splice(index, 1)[0].end : end;
    } else if (after) {
      gaps[index].start = address;
    } else {
      gaps.splice(index, 0, { start: address, end });
    }
  }

  /**
   * Release the program's `address` to unload it.
   * @param {Uint8Array<ArrayBuffer>} binary
   * @param {{scratchBytes: number, memoryFlagsAt?: number}} build Without `memoryFlagsAt`, the binary suits this memory.
   * @returns {Program}
   */
  load(binary, { scratchBytes, memoryFlagsAt }) {
    if (memoryFlagsAt && this.isShared) {
      binary[memoryFlagsAt] |= SHARED_MEMORY_FLAG;
    }
    const instance = new WebAssembly.Instance(new WebAssembly.Module(binary), { env: { memory: this.memory } });
    const address = this.allocate(binary.length);
    new Uint8Array(this.buffer).set(binary, address);
    const entries = /** @type {Entries} */ (instance.exports);
    return { id: ++this.#programCount, address, length: binary.length, scratchBytes, entries };
  }

  /** @param {Call} call */
  #writeCall({ size, seed, inputs, results }) {
    const words = this.#words;
    putWords(words, LAYOUT.seed, seed);
    putWords(words, LAYOUT.size, size);
    putWords(words, LAYOUT.results, results);
    for (let index = 0; index < inputs.length; index++) {
      const record = LAYOUT.inputs + index * LAYOUT.inputBytes;
      this.#numbers[record / 8] = inputs[index].number;
      words[(record + LAYOUT.inputAddress) / 4] = inputs[index].address;
      putWords(words, record + LAYOUT.inputShape, inputs[index].shape);
    }
  }

  /**
   * Cuts fall between tiles, and the margins go with the first and the last piece of a row.
   * @param {Int32Array} words
   * @param {Version} version
   * @param {Call} call
   */
  #writeTasks(words, version, call) {
    if (!Engine.isWorthSharing(version, call.size)) {
      putWords(words, LAYOUT.tasks, [0, call.size[0], 0, call.size[1], 0, call.size[2], 0]);
      return 1;
    }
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
   * @param {number} threads
   * @param {(task: number) => void} run
   */
  #share(words, count, threads, run) {
    words[LAYOUT.memoryPages / 4] = this.#pages;
    words[LAYOUT.taskCount / 4] = words[LAYOUT.unfinished / 4] = count;
    words[LAYOUT.hasFaulted / 4] = 0;
    words[LAYOUT.threads / 4] = threads;
    Atomics.store(words, LAYOUT.unclaimed / 4, count);
    Atomics.add(words, LAYOUT.round / 4, 1);
    // Where some workers are to sit this call out, any of them might be the first to wake.
    Atomics.notify(words, LAYOUT.round / 4, threads > this.#starts.length ? count - 1 : Infinity);
    runTasks(words, LAYOUT, run);
    for (let left, spins = 0; (left = Atomics.load(words, LAYOUT.unfinished / 4)) > 0; spins++) {
      if (this.#mayBlock && spins > SPINS) {
        Atomics.wait(words, LAYOUT.unfinished / 4, left);
      }
    }
  }

  /** @param {number} bytes */
  #reserveScratch(bytes) {
    if (bytes > this.#scratch.bytes) {
      const address = this.allocate(bytes);
      this.release(this.#scratch.address);
      this.#scratch = { address, bytes };
    }
    return this.#scratch.address;
  }

  /**
   * Gives the first fault as [kind, position, x, y, z], or null. The output is at least one tile.
   * @param {Program} program
   * @param {Version} version
   * @param {Call} call
   * @param {number} callNumber Not 0. Writing it to LAYOUT.cancelledCall ends the call.
   */
  run(program, version, call, callNumber = 1) {
    const scratch = this.#reserveScratch(program.scratchBytes * (this.#starts.length + 1));
    const words = this.#words;
    const entry = program.entries[version.entry];
    words[LAYOUT.call / 4] = callNumber;
    this.#writeCall(call);
    const count = this.#writeTasks(words, version, call);
    const isShared = count > 1 && call.threads > 1;
    if (isShared) {
      const { id, address, length, scratchBytes } = program;
      words.set([id, address, length, version.entry, scratch, scratchBytes], LAYOUT.job / 4);
      this.#share(words, count, call.threads, (task) => entry(task, scratch));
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
  }
}
