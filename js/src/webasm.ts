// The WebAssembly back end. Its memory and workers are the engine's, which every GPU and every emitted module in a
// page shares.
import { Engine } from "../../src/device/wasm/wasm_engine.mjs";
import type { Backend, BackendOptions, DeviceBuffer, Program } from "./backend.ts";
import type { Operand, Stage } from "./compiler.ts";
import { arrayOf, countOf, type Dtype, type Elements } from "./elements.ts";

type Version = Parameters<Engine["run"]>[1];
type Shape = readonly number[];

interface Block extends DeviceBuffer {
  readonly address: number;
}

const MAX_THREADS = 1024;
/** A module whose one function returns a vector. */
const SIMD_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 17, 11,
];

/** Gives back what a GPU held if it is dropped without `destroy`. */
const forgotten = new FinalizationRegistry<() => void>((leave) => leave());

function leave(engine: Engine, addresses: Set<number>): void {
  addresses.forEach((address) => engine.release(address));
  addresses.clear();
  engine.leave();
}

class WebAssemblyBackend implements Backend<Block> {
  readonly mode = "webasm";
  readonly target = "wasm";
  readonly targetForAnySize = "wasm-any-size";
  readonly #hasSimd: boolean;
  readonly #addresses = new Set<number>();
  #engine: Engine | undefined;
  #threads: number;
  #whyOneThread: string;
  #hasStartedThreads = false;

  constructor({ threads = Engine.defaultThreads(), simd = true }: BackendOptions) {
    if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS) {
      throw new RangeError(`threads must be a whole number from 1 to ${MAX_THREADS}`);
    }
    this.#hasSimd = simd && WebAssembly.validate(Uint8Array.from(SIMD_PROBE));
    this.#whyOneThread = threads > 1 ? Engine.whyNoThreads() : "";
    this.#threads = this.#whyOneThread ? 1 : threads;
    this.#engine = Engine.join(this.#threads > 1);
    forgotten.register(this, leave.bind(null, this.#engine, this.#addresses), this);
  }

  get device(): string {
    const threads = this.#threads > 1 ? `${this.#threads} threads` : "one thread";
    const why = this.#whyOneThread && `, as ${this.#whyOneThread}`;
    return `WebAssembly ${this.#hasSimd ? "with" : "without"} SIMD on ${threads}${why}`;
  }

  get #live(): Engine {
    if (!this.#engine) {
      throw new Error("this GPU has been destroyed");
    }
    return this.#engine;
  }

  targetOptions(): number[] {
    return [+this.#hasSimd];
  }

  #free(address: number): void {
    if (this.#addresses.delete(address)) {
      this.#live.release(address);
    }
  }

  #allocate(dtype: Dtype, length: number): Block {
    const address = this.#live.allocate(length * arrayOf(dtype).BYTES_PER_ELEMENT);
    this.#addresses.add(address);
    return { dtype, length, address, release: () => this.#free(address) };
  }

  #view({ dtype, address, length }: Block): Elements {
    return new (arrayOf(dtype))(this.#live.buffer, address, length);
  }

  /** Workers take tens of milliseconds of processor time to start, so only a call that can use them starts them. */
  #startThreads(): void {
    this.#hasStartedThreads = true;
    this.#live.startThreads(this.#threads).catch((error: Error) => {
      this.#threads = 1;
      this.#whyOneThread = error.message;
    });
  }

  load(stage: Stage): Program<Block> {
    const loaded = this.#live.load(stage.code, stage.layout);
    this.#addresses.add(loaded.address);

    const launcher = (version: Version, size: Shape, shapes: Shape[]): Program<Block>["run"] => {
      const lengths = stage.results.map(({ shape }) => countOf(size) * countOf(shape));
      const wantsThreads = Engine.isWorthSharing(version, size);
      return (operands, seed, mostThreads = MAX_THREADS) => {
        if (wantsThreads && mostThreads > 1 && !this.#hasStartedThreads) {
          this.#startThreads();
        }
        const inputs = operands.map((operand, i) =>
          typeof operand === "number"
            ? { address: 0, shape: shapes[i], number: operand }
            : { address: operand.address, shape: shapes[i], number: 0 },
        );
        const blocks: Block[] = [];
        try {
          lengths.forEach((length) => blocks.push(this.#allocate(stage.dtype, length)));
          const results = blocks.map(({ address }) => address);
          const threads = Math.min(this.#threads, mostThreads);
          const fault = this.#live.run(loaded, version, { size, seed, inputs, results, threads });
          if (fault) {
            throw stage.explain(fault);
          }
          return blocks;
        } catch (error) {
          blocks.forEach((block) => block.release());
          throw error;
        }
      };
    };

    const shapesOf = (inputs: readonly Operand[]) => inputs.map(({ shape }) => shape);
    const release = () => this.#free(loaded.address);
    const resize = (size: Shape, operands: readonly Operand[]) => {
      const inputs = operands.map(({ shape, number = 0 }) => ({ address: 0, shape, number }));
      const version = Engine.findVersion(stage.layout.versions, size, inputs);
      return version && { run: launcher(version, size, shapesOf(operands)), release() {} };
    };
    const version = stage.layout.version ?? stage.layout.versions.at(-1);
    return { run: launcher(version, stage.size, shapesOf(stage.inputs)), resize, release };
  }

  upload(dtype: Dtype, length: number, fill: (target: Elements) => void): Block {
    const block = this.#allocate(dtype, length);
    try {
      fill(this.#view(block));
    } catch (error) {
      block.release();
      throw error;
    }
    return block;
  }

  /** Unlike slice, the constructor does not clear the new array first. */
  read(block: Block): Elements {
    return new (arrayOf(block.dtype))(this.#view(block));
  }

  async readAsync(block: Block): Promise<Elements> {
    return this.read(block);
  }

  async finish(): Promise<void> {}

  destroy(): void {
    if (forgotten.unregister(this)) {
      leave(this.#live, this.#addresses);
      this.#engine = undefined;
    }
  }
}

export const openWebAssembly = (options: BackendOptions): Backend => new WebAssemblyBackend(options);
