// Arrays on a back end, and their way back to the nested arrays that gpu.js returns.
import type { Backend, DeviceBuffer } from "./backend.ts";
import type { Dtype, Elements } from "./elements.ts";

export type Nested = Elements | Nested[];

/** A buffer with a shape. Since a buffer never changes, holders share it, and the last to release it frees it. */
export class Resident {
  readonly backend: Backend;
  readonly buffer: DeviceBuffer;
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  /** It came from an `input()`, and is indexed as one. */
  readonly isFlat: boolean;
  #holders = 1;

  constructor(backend: Backend, buffer: DeviceBuffer, shape: readonly number[], isFlat = false) {
    this.isFlat = isFlat;
    this.backend = backend;
    this.buffer = buffer;
    this.dtype = buffer.dtype;
    this.shape = shape;
  }

  retain(): this {
    this.#holders++;
    return this;
  }

  release(): void {
    if (--this.#holders === 0) {
      this.buffer.release();
    }
  }

  /** Itself, or else a copy on another back end. The caller releases it. */
  placeOn(backend: Backend): Resident {
    if (backend === this.backend) {
      return this.retain();
    }
    if (!this.backend.read) {
      throw new TypeError("this texture is on another GPU's WebGPU device; pass `await texture.toArray()` instead");
    }
    const elements = this.backend.read(this.buffer);
    const copy = backend.upload(this.dtype, elements.length, (target) => target.set(elements));
    return new Resident(backend, copy, this.shape);
  }

  /** A promise if that is asked for, or if the back end has no other way. */
  read<T>(isAsync: boolean, convert: (elements: Elements) => T): T | Promise<T> {
    return this.backend.read && !isAsync
      ? convert(this.backend.read(this.buffer))
      : this.backend.readAsync(this.buffer).then(convert);
  }

  toArray(isAsync = false): Nested | Promise<Nested> {
    return this.read(isAsync, (elements) => nest(elements, this.shape));
  }
}

/** Arrays of rows, which are views of `elements`. */
export function nest(elements: Elements, shape: readonly number[]): Nested {
  if (shape.length === 1) {
    return elements;
  }
  const Row = elements.constructor as Float32ArrayConstructor;
  const { buffer, BYTES_PER_ELEMENT } = elements;
  const width = shape[shape.length - 1];
  let offset = elements.byteOffset;
  function rows(axis: number): Nested[] {
    const list = new Array<Nested>(shape[axis]);
    for (let i = 0; i < list.length; i++) {
      if (axis < shape.length - 2) {
        list[i] = rows(axis + 1);
      } else {
        list[i] = new Row(buffer, offset, width);
        offset += width * BYTES_PER_ELEMENT;
      }
    }
    return list;
  }
  return rows(0);
}
