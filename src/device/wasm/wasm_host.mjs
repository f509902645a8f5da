// The `wasm` device's side in Node. node.c sends requests on descriptor 3: a length, that much JSON, and then
// any bytes. Each gets a line of JSON back, and then any bytes.
import { readSync, writeSync } from "node:fs";
import { Worker as NodeWorker } from "node:worker_threads";

const CHANNEL = 3;
const MAX_TRANSFER_BYTES = 1 << 30;
/** @type {import("./wasm_engine.mjs").Engine} */
let engine;
/** @type {Map<number, [import("./wasm_engine.mjs").Program, import("./wasm_engine.mjs").Version]>} */
const loaded = new Map();

/**
 * The main thread hears nothing while a kernel runs. This one takes the numbers of calls to cancel from
 * descriptor 4, and ends the process when Ridge has gone.
 */
function watch() {
  const { memory, address } = require("node:worker_threads").workerData;
  const call = new Int32Array(1);
  while (require("node:fs").readSync(4, call) > 0) {
    Atomics.store(new Int32Array(memory.buffer, address, 1), 0, call[0]);
  }
  process.kill(process.pid, "SIGKILL");
}

/**
 * @param {(descriptor: number, bytes: Uint8Array, start: number, length: number, position: null) => number} move
 * @param {Uint8Array} bytes
 */
function transfer(move, bytes) {
  for (let done = 0; done < bytes.length;) {
    const piece = bytes.subarray(done, done + MAX_TRANSFER_BYTES);
    const moved = move(CHANNEL, piece, 0, piece.length, null);
    if (moved === 0) {
      process.kill(process.pid, "SIGKILL"); // An orderly exit would wait for the watcher.
    }
    done += moved;
  }
}

/** @param {number} length */
function receive(length) {
  const bytes = new Uint8Array(length);
  transfer(readSync, bytes);
  return bytes;
}

/**
 * @param {number} address
 * @param {number} bytes
 */
const view = (address, bytes) => new Uint8Array(engine.memory.buffer, address, bytes);

/** @param {string} bits */
const fromBits = (bits) => new Float64Array(BigInt64Array.of(BigInt(bits)).buffer)[0];

/** @type {Record<string, (request: any) => unknown>} */
const handlers = {
  describe: () => ({ node: process.versions.node, v8: process.versions.v8 }),
  free: () => engine.freeBytes,
  allocate: ({ bytes }) => engine.allocate(bytes),
  release: ({ address }) => engine.release(address),
  upload({ address, bytes }) {
    // Even for a bad address the bytes are taken, or they would be read as the next request.
    const isInside = address >= 0 && address + bytes <= engine.memory.buffer.byteLength;
    transfer(readSync, isInside ? view(address, bytes) : new Uint8Array(bytes));
    view(address, bytes);
  },
  download: ({ address, bytes }) => view(address, bytes),
  copy: ({ address, source, bytes }) => view(address, bytes).set(view(source, bytes)),
  fill: ({ address, source, bytes }) => void view(address, bytes).fill(source),
  load({ bytes, scratchBytes, version }) {
    const program = engine.load(receive(bytes), { scratchBytes });
    loaded.set(program.id, [program, JSON.parse(version)]);
    return program.id;
  },
  unload({ program }) {
    engine.release(loaded.get(program)?.[0].address ?? 0);
    loaded.delete(program);
  },
  async run({ program, call, callNumber }) {
    const code = loaded.get(program);
    await engine.awaitThreads(call.threads);
    for (const input of call.inputs) {
      input.number = fromBits(input.bits);
    }
    return code && engine.run(...code, call, callNumber);
  },
};

/**
 * node.c puts the engine's text before this file's, and this call after it.
 * @param {typeof import("./wasm_engine.mjs").Engine} EngineClass
 * @param {typeof import("./wasm_engine.mjs").LAYOUT} layout
 */
export async function serve(EngineClass, layout) {
  engine = new EngineClass(true);
  const workerData = { memory: engine.memory, address: layout.cancelledCall };
  new NodeWorker(`(${watch})()`, { eval: true, workerData, execArgv: [] });

  for (;;) {
    const request = JSON.parse(new TextDecoder().decode(receive(new Uint32Array(receive(4).buffer)[0])));
    /** @type {{value?: unknown, error?: string}} */
    const answer = {};
    try {
      answer.value = await handlers[request.do](request);
    } catch (error) {
      answer.error = error instanceof Error ? error.message : String(error);
    }
    const bytes = answer.value instanceof Uint8Array ? answer.value : undefined;
    transfer(writeSync, Buffer.from(`${JSON.stringify(bytes ? {} : answer)}\n`));
    transfer(writeSync, bytes ?? new Uint8Array());
  }
}
