// From whatever a user passes as an argument or a constant, to its type, its shape and a way onto a back end.
import type { Backend } from "./backend.ts";
import type { Operand } from "./compiler.ts";
import { ARRAYS, arrayOf, countOf, type Dtype, type Elements } from "./elements.ts";
import { checkInput, Input } from "./input.ts";
import { inspectPictures, isPicture } from "./pictures.ts";
import { Resident } from "./resident.ts";
import { Texture } from "./texture.ts";

/** A number has no `placeOn`. A Resident is a Value too. */
export interface Value extends Operand {
  /** The caller releases the array. */
  placeOn?(backend: Backend): Resident;
  /** A value that no longer depends on the user's memory, for a call that has to wait. */
  snapshot?(): Value;
}

type Row = ArrayLike<unknown>;

const NO_SHAPE: readonly number[] = [];
const MAX_RANK = 4;
const DTYPES = new Map<unknown, Dtype>([
  ...Object.entries(ARRAYS).map(([dtype, { name }]) => [name, dtype] as [string, Dtype]),
  ["Uint8ClampedArray", "uint8"],
]);

const isRow = (value: unknown): value is Row =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);

function describe(value: unknown): string {
  const kind = isRow(value) ? "array" : typeof value;
  return value === null || value === undefined ? `${value}` : `${/^[ao]/.test(kind) ? "an" : "a"} ${kind}`;
}

/** Whole numbers are a type of their own, which stays exact and makes quick indices. */
function inspectNumber(number: number): Value {
  const isWhole = Number.isSafeInteger(number) && !Object.is(number, -0);
  return { dtype: !isWhole ? "float64" : (number | 0) === number ? "int32" : "int64", shape: NO_SHAPE, number };
}

function copyList(target: Elements, start: number, list: unknown[], name: string): void {
  for (let i = 0; i < list.length; i++) {
    const element = list[i];
    if (typeof element === "number") {
      target[start + i] = element;
    } else if (typeof element === "boolean") {
      target[start + i] = +element;
    } else {
      throw new TypeError(`${name} holds ${describe(element)} where a number is needed`);
    }
  }
}

const isBooleans = (row: Row): boolean =>
  typeof row[0] === "boolean" && (row as unknown[]).every((element) => typeof element === "boolean");

/** A plain array of numbers is float32, as are rows of different types unless one holds doubles. */
function dtypeOfRows(rows: Row[], name: string): Dtype {
  if (rows.length > 0 && rows.every(isBooleans)) {
    return "bool";
  }
  let dtype: Dtype | undefined;
  let lastClass: unknown;
  for (const row of rows) {
    if (row.constructor !== lastClass) {
      lastClass = row.constructor;
      const tag = (row as Elements)[Symbol.toStringTag];
      const own = Array.isArray(row) ? "float32" : DTYPES.get(tag);
      if (!own) {
        throw new TypeError(`${name} is a ${tag}, which kernels cannot read`);
      }
      dtype = !dtype || dtype === own ? own : dtype === "float64" || own === "float64" ? "float64" : "float32";
    }
  }
  return dtype ?? "float32";
}

/** The innermost rows of an array, in order. */
export class HostArray implements Value {
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  readonly isFlat: boolean;
  readonly #rows: Row[];
  readonly #name: string;

  constructor(rows: Row[], shape: readonly number[], name: string, isFlat = false, dtype = dtypeOfRows(rows, name)) {
    this.dtype = dtype;
    this.shape = shape;
    this.isFlat = isFlat;
    this.#rows = rows;
    this.#name = name;
  }

  #copyTo(target: Elements): void {
    let start = 0;
    for (const row of this.#rows) {
      if (Array.isArray(row)) {
        copyList(target, start, row, this.#name);
      } else {
        target.set(row as Elements, start);
      }
      start += row.length;
    }
  }

  placeOn(backend: Backend): Resident {
    const buffer = backend.upload(this.dtype, countOf(this.shape), (target) => this.#copyTo(target));
    return new Resident(backend, buffer, this.shape, this.isFlat);
  }

  snapshot(): Value {
    const copy = new (arrayOf(this.dtype))(countOf(this.shape));
    this.#copyTo(copy);
    return new HostArray([copy], this.shape, this.#name, this.isFlat, this.dtype);
  }
}

function inspectNested(array: Row, name: string): Value {
  const shape = [];
  for (let first: unknown = array; isRow(first); first = first[0]) {
    if (shape.push(first.length) > MAX_RANK) {
      throw new TypeError(`${name} has more than ${MAX_RANK} dimensions, which is the most that kernels read`);
    }
  }
  let rows = [array];
  for (let axis = 1; axis < shape.length; axis++) {
    const length = shape[axis];
    const inner: Row[] = [];
    for (const row of rows) {
      for (let i = 0; i < row.length; i++) {
        const element = row[i];
        if (!isRow(element) || element.length !== length) {
          const found = isRow(element) ? `one of ${element.length}` : describe(element);
          throw new TypeError(`${name} has rows of ${length} elements, and among them ${found}`);
        }
        inner.push(element);
      }
    }
    rows = inner;
  }
  return new HostArray(rows, shape, name);
}

const argumentNames: string[] = [];

/** For messages. They are kept, so that a call makes no strings. */
export const argumentName = (index: number): string => (argumentNames[index] ??= `argument ${index + 1}`);

/** `name` is for messages. Of gpu.js's declared types only "Integer" changes a value; the rest are inferred. */
export function inspect(value: unknown, name: string, declared?: string): Value {
  if (typeof value === "number") {
    return inspectNumber(declared === "Integer" ? Math.trunc(value) + 0 : value);
  }
  if (typeof value === "boolean") {
    return { dtype: "bool", shape: NO_SHAPE, number: +value };
  }
  if (value instanceof Texture) {
    return value.resident;
  }
  if (value instanceof Input) {
    const shape = checkInput(value);
    return new HostArray([value.value], shape, name, shape.length > 1);
  }
  if (isRow(value)) {
    return isPicture(value[0]) ? inspectPictures(Array.from(value), name, true) : inspectNested(value, name);
  }
  if (isPicture(value)) {
    return inspectPictures([value], name, false);
  }
  const hint = value instanceof Promise ? "a promise; await it first" : describe(value);
  throw new TypeError(`${name} must be a number, a boolean, an array, an input(), a texture or an image, not ${hint}`);
}
