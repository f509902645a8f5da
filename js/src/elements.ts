// Element types, and the typed arrays that hold them.

export const ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export type Dtype = keyof typeof ARRAYS;
export type Elements =
  Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array | Float32Array | Float64Array;

/** The constructor for a dtype, with the overloads that all typed arrays share. */
export const arrayOf = (dtype: Dtype) => ARRAYS[dtype] as Float32ArrayConstructor;

export const countOf = (shape: readonly number[]): number => shape.reduce((count, extent) => count * extent, 1);

export function isSameList(a: readonly unknown[], b: readonly unknown[]): boolean {
  for (let i = 0; i < a.length; i++) {
    if (!Object.is(a[i], b[i])) {
      return false;
    }
  }
  return a.length === b.length;
}
