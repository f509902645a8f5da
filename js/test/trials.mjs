// Runs the compiler's own cases through the package, in Node or in a page.

/** Kernels read no BigInt64Array, and doubles hold the same values. */
const ARRAYS = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
  bool: Array,
  int64: Float64Array,
};

export const flatten = (nested) => (typeof nested === "number" ? [nested] : Object.values(nested).flatMap(flatten));

function toValue(given) {
  const Type = ARRAYS[given.dtype ?? "float32"];
  const toRows = (rows) =>
    Array.isArray(rows[0]) ? rows.map(toRows) : Type.from(rows, Type === Array ? Boolean : Number);
  return typeof given === "object" ? toRows(given.data ?? given) : typeof given === "string" ? Number(given) : given;
}

/** Runs a kernel in the form of tests/kernel/cases.json. Its values are strings, which keep NaN and -0. */
export async function runTrial(gpu, trial) {
  const kernel = gpu.createKernel(trial.source, {
    output: trial.output ?? [1],
    constants: Object.fromEntries(Object.entries(trial.constants ?? {}).map(([name, given]) => [name, toValue(given)])),
    dtype: trial.dtype ?? "float32",
    precision: { float32: "f32", float64: "f64" }[trial.precision],
    checked: trial.checked,
    fastMath: trial.fast_math,
    maxIterations: trial.max_iterations,
    packed: trial.packed,
    randomSeed: 0,
  });
  try {
    const result = await kernel(...(trial.arguments ?? []).map(toValue));
    return { values: flatten(result).map((value) => (Object.is(value, -0) ? "-0" : `${value}`)) };
  } catch (error) {
    return { error: error.message };
  } finally {
    kernel.destroy();
  }
}
