import { countOf, type Elements } from "./elements.ts";
import { type Nested, nest } from "./resident.ts";

export type Size = ArrayLike<number> | { x: number; y?: number; z?: number };

/** `[x]`, `[x, y]` or `[x, y, z]`. */
export function readSize(size: Size): number[] {
  return "length" in size ? Array.from(size) : [size.x, size.y, size.z].filter((cells) => cells !== undefined);
}

/** Flat elements with a size, x first. It is the quickest way to pass two or three dimensions. */
export class Input {
  value: ArrayLike<number>;
  size: number[];

  constructor(value: ArrayLike<number>, size: Size) {
    this.value = value;
    this.size = readSize(size);
    checkInput(this);
  }

  toArray(): Nested | ArrayLike<number> {
    const shape = checkInput(this);
    if (shape.length === 1) {
      return this.value;
    }
    return nest(ArrayBuffer.isView(this.value) ? (this.value as Elements) : Float32Array.from(this.value), shape);
  }
}

/** Gives the shape, slowest axis first. As in gpu.js, a 0 for y or z means that there is no such axis. */
export function checkInput({ value, size }: Input): number[] {
  const axes = size.filter((cells, axis) => axis === 0 || cells !== 0);
  if (axes.length < 1 || axes.length > 3 || !axes.every((cells) => Number.isInteger(cells) && cells >= 0)) {
    throw new TypeError(`an input's size is one to three whole numbers, not [${size.join(", ")}]`);
  }
  if (value.length !== countOf(axes)) {
    const product = axes.length > 1 ? ` = ${countOf(axes)}` : "";
    throw new RangeError(`Input size ${value.length} does not match ${axes.join(" * ")}${product}`);
  }
  return axes.reverse();
}

export const input = (value: ArrayLike<number>, size: Size): Input => new Input(value, size);
