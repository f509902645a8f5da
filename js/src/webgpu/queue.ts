// A WebGPU device, as a queue of work on pooled buffers.
//
// Commands gather in one encoder until something needs them done, or the current task ends. WebGPU reports errors
// later, and work that failed leaves zeros behind. So all that can fail adds a *check*, which the next read awaits.
import { Pool } from "../pool.ts";

export interface Memory {
  readonly key: string;
  readonly bytes: number;
  readonly handle: GPUBuffer;
}

/** Gives the error, if there was one. It never rejects, since nobody may be waiting. */
export type Check = Promise<Error | null>;

// GPUBufferUsage and its like are not globals in Node.
const MAP_READ = 1;
const COPY_SRC = 4;
const COPY_DST = 8;
const UNIFORM = 64;
const STORAGE = 128;

const NUMBERS_BYTES = 256 << 10;
const NUMBERS_ALIGNMENT = 256;
const FILTERS: GPUErrorFilter[] = ["validation", "internal", "out-of-memory"];

export class Queue {
  readonly device: GPUDevice;
  readonly name: string;
  readonly largestBuffer: number;
  /** The uniforms of the commands that are gathering. */
  readonly numbers = new DataView(new ArrayBuffer(NUMBERS_BYTES));
  readonly numbersBuffer: GPUBuffer;
  #numbersUsed = 0;
  #encoder?: GPUCommandEncoder;
  #pass?: GPUComputePassEncoder;
  #afterSubmit: (() => void)[] = [];
  #checks?: Check;
  #loss?: Error;
  readonly #pool = new Pool<Memory>(({ handle }) => this.afterSubmit(() => handle.destroy()));

  constructor(device: GPUDevice, name: string) {
    this.device = device;
    this.name = name;
    this.largestBuffer = Math.min(device.limits.maxBufferSize, device.limits.maxStorageBufferBindingSize);
    this.numbersBuffer = device.createBuffer({ size: NUMBERS_BYTES, usage: UNIFORM | COPY_DST });
    void device.lost.then(({ message }) => {
      const why = message ? ` (${message.trim()})` : "";
      this.#loss ??= new Error(`the WebGPU device was lost${why}, and its buffers with it; make a new GPU to go on`);
    });
  }

  checkAlive(): void {
    if (this.#loss) {
      throw this.#loss;
    }
  }

  // ---- Errors ----

  /** Runs `work`, and finds out whether the device accepted it. `what` completes "... could not". */
  attempt<Result>(what: string, work: () => Result): [Result, Check] {
    FILTERS.forEach((filter) => this.device.pushErrorScope(filter));
    const pop = () => Promise.all(FILTERS.map(() => this.device.popErrorScope().catch(() => null)));
    try {
      const result = work();
      const check = pop().then((errors) => {
        const error = errors.find(Boolean);
        return error ? new RangeError(`${this.name} could not ${what}: ${error.message}`) : null;
      });
      return [result, check];
    } catch (error) {
      void pop();
      throw error;
    }
  }

  addCheck(check: Check): void {
    const earlier = this.#checks;
    this.#checks = earlier ? earlier.then((error) => error ?? check) : check;
  }

  /** The same as `attempt`, with the outcome left to the next read. */
  guard<Result>(what: string, work: () => Result): Result {
    const [result, check] = this.attempt(what, work);
    this.addCheck(check);
    return result;
  }

  /** Submits all work. Then gives the outcome of `wait`, unless some of that work failed. */
  async settle<Result>(wait: () => Promise<Result>): Promise<Result> {
    this.submit();
    const checks = this.#checks;
    this.#checks = undefined;
    const [outcome] = await Promise.allSettled([wait()]);
    const error = await checks;
    if (outcome.status === "rejected") {
      // A mapping fails a moment before the loss that caused it is announced.
      await this.device.queue.onSubmittedWorkDone().catch(() => {});
    }
    this.checkAlive();
    if (error || outcome.status === "rejected") {
      throw error ?? new Error(`${this.name} stopped before it finished: ${(outcome as PromiseRejectedResult).reason}`);
    }
    return outcome.value;
  }

  // ---- Memory ----

  /** `what` is the subject of the error. */
  checkSize(what: string, bytes: number): void {
    if (bytes > this.largestBuffer) {
      throw new RangeError(
        `${what} needs a buffer of ${bytes} bytes, and those of ${this.name} have at most ${this.largestBuffer}`,
      );
    }
  }

  /** It holds anything. */
  acquire(bytes: number, isForReading = false): Memory {
    const key = `${bytes} ${isForReading}`;
    const idle = this.#pool.take(key);
    if (idle) {
      return idle;
    }
    this.checkSize("an array", bytes);
    const usage = COPY_DST | (isForReading ? MAP_READ : STORAGE | COPY_SRC);
    const [handle, check] = this.attempt(`allocate ${bytes} bytes`, () =>
      this.device.createBuffer({ size: bytes, usage }),
    );
    const memory = { key, bytes, handle };
    // A buffer that could not be made is never handed out again.
    this.addCheck(check.then((error) => (error && (memory.key = ""), error)));
    return memory;
  }

  release(memory: Memory): void {
    this.#pool.give(memory);
  }

  /** Queues a copy of the first `bytes`. The function that it returns fetches that, once it has been submitted. */
  copyOut(memory: Memory, bytes: number): () => Promise<ArrayBuffer> {
    const copy = this.acquire(memory.bytes, true);
    this.encoder().copyBufferToBuffer(memory.handle, 0, copy.handle, 0, memory.bytes);
    return async () => {
      await copy.handle.mapAsync(MAP_READ);
      const contents = copy.handle.getMappedRange().slice(0, bytes);
      copy.handle.unmap();
      this.release(copy);
      return contents;
    };
  }

  /** Where in `numbers` the next command may put its own. This may submit the commands before it. */
  reserveNumbers(bytes: number): number {
    if (this.#numbersUsed + bytes > NUMBERS_BYTES) {
      this.submit();
    }
    const start = this.#numbersUsed;
    this.#numbersUsed += Math.ceil(bytes / NUMBERS_ALIGNMENT) * NUMBERS_ALIGNMENT;
    return start;
  }

  // ---- Commands ----

  encoder(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = undefined;
    if (!this.#encoder) {
      this.#encoder = this.device.createCommandEncoder();
      queueMicrotask(() => this.submit());
    }
    return this.#encoder;
  }

  pass(): GPUComputePassEncoder {
    return (this.#pass ??= this.encoder().beginComputePass());
  }

  afterSubmit(action: () => void): void {
    if (this.#encoder) {
      this.#afterSubmit.push(action);
    } else {
      action();
    }
  }

  submit(): void {
    if (!this.#encoder) {
      return;
    }
    const encoder = this.encoder();
    this.#encoder = undefined;
    this.guard("run the kernel", () => {
      this.device.queue.writeBuffer(this.numbersBuffer, 0, this.numbers.buffer, 0, this.#numbersUsed);
      this.device.queue.submit([encoder.finish()]);
    });
    this.#numbersUsed = 0;
    this.#afterSubmit.splice(0).forEach((action) => action());
  }

  destroy(): void {
    this.submit();
    this.#loss = new Error("this GPU has been destroyed");
    this.device.destroy();
  }
}
