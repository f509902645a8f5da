// What a kernel returns with `pipeline`: a result that stays where the next kernel reads it.
import type { Kernel } from "./kernel.ts";
import { type Nested, Resident } from "./resident.ts";

/** Frees the results of textures that were dropped without `delete`. */
const forgotten = new FinalizationRegistry<Hold>((hold) => hold.resident?.release());
/** Registering takes longer than a small kernel does, so it waits for a microtask, by when most are deleted. */
const unregistered = new Map<Texture, Hold>();
let willRegister = false;

interface Hold {
  resident: Resident | undefined;
}

function freeWhenForgotten(texture: Texture, hold: Hold): void {
  unregistered.set(texture, hold);
  if (!willRegister) {
    willRegister = true;
    queueMicrotask(() => {
      willRegister = false;
      unregistered.forEach((hold, texture) => forgotten.register(texture, hold, texture));
      unregistered.clear();
    });
  }
}

export class Texture {
  readonly kernel: Kernel;
  /** The cells along x, y and z. */
  output: readonly number[];
  readonly #hold: Hold = { resident: undefined };
  /** What indexing has read back. */
  #rows: Nested | undefined;
  #whyGone = "this texture has been deleted";

  /** @internal Takes over the caller's hold on `resident`. */
  constructor(kernel: Kernel, resident: Resident, output: readonly number[]) {
    this.kernel = kernel;
    this.output = output;
    this.replace(resident, output);
  }

  /** @internal */
  get resident(): Resident {
    if (!this.#hold.resident) {
      throw new Error(this.#whyGone);
    }
    return this.#hold.resident;
  }

  /** @internal */
  replace(resident: Resident, output: readonly number[]): void {
    if (this.#hold.resident) {
      this.#hold.resident.release();
    } else {
      freeWhenForgotten(this, this.#hold);
    }
    this.#hold.resident = resident;
    this.#rows = undefined;
    this.output = output;
  }

  get dimensions(): number[] {
    return [...this.output, 1, 1].slice(0, 3);
  }

  get type(): string {
    return `ArrayTexture(${this.resident.shape[this.output.length] ?? 1})`;
  }

  /** The nested arrays that the kernel would have returned. On WebGPU, a promise of them. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  toArray(): any {
    return this.resident.toArray();
  }

  /** A texture that keeps these values whatever becomes of this one. Nothing is copied. */
  clone(): Texture {
    return makeTexture(this.kernel, this.resident.retain(), this.output);
  }

  /** Sets every element to 0. */
  clear(): void {
    const { backend, buffer, shape } = this.resident;
    const zeros = backend.upload(buffer.dtype, buffer.length, (target) => target.fill(0));
    this.replace(new Resident(backend, zeros, shape), this.output);
  }

  delete(): void {
    if (!unregistered.delete(this)) {
      forgotten.unregister(this);
    }
    this.#hold.resident?.release();
    this.#hold.resident = this.#rows = undefined;
  }

  /** @internal Deletes it, with the message for any later use. */
  expire(why: string): void {
    this.#whyGone = why;
    this.delete();
  }

  /** @internal */
  get rows(): Nested {
    return (this.#rows ??= this.toArray() as Nested);
  }
}

/** gpu.js's WebAssembly gives plain arrays even with `pipeline`, so programs written for it index the result. */
class IndexableTexture extends Texture {
  get length(): number {
    return this.resident.shape[0];
  }

  [Symbol.iterator](): Iterator<unknown> {
    return this.rows[Symbol.iterator]();
  }
}

Object.setPrototypeOf(
  IndexableTexture.prototype,
  new Proxy(Object.create(Texture.prototype), {
    get: (inherited, key, texture: Texture) =>
      typeof key === "string" && /^\d+$/.test(key) ? texture.rows[+key] : Reflect.get(inherited, key, texture),
  }),
);

export function makeTexture(kernel: Kernel, resident: Resident, output: readonly number[]): Texture {
  return new (resident.backend.mode === "webasm" ? IndexableTexture : Texture)(kernel, resident, output);
}
