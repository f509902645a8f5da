// Random kernels as modules, whose symbolic sizes and speculation the `wasm` device does not use.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import test from "node:test";
import { fileURLToPath } from "node:url";
import { emit, saveArray } from "./support.mjs";

const TYPES = {
  float32: [Float32Array, "<f4"],
  float64: [Float64Array, "<f8"],
  int8: [Int8Array, "|i1"],
  uint8: [Uint8Array, "|u1"],
  int16: [Int16Array, "<i2"],
  uint16: [Uint16Array, "<u2"],
  int32: [Int32Array, "<i4"],
  uint32: [Uint32Array, "<u4"],
};
const generator = fileURLToPath(new URL("../kernel/random_kernels.mjs", import.meta.url));
const count = process.env.RIDGE_TEST_ALL ? "300" : "20";
const lines = execFileSync(process.execPath, [generator, "1000", count], { encoding: "utf8", maxBuffer: 2 ** 30 });

/** A value for the call, and one like it for the command line. */
function convert(given, index) {
  if (typeof given !== "object") {
    return [typeof given === "boolean" ? given : Number(given), given];
  }
  const [Type, descr] = TYPES[given.dtype ?? "float32"];
  const shape = [];
  for (let rows = given.data ?? given; Array.isArray(rows); rows = rows[0]) {
    shape.push(rows.length);
  }
  const data = Type.from((given.data ?? given).flat(3), Number);
  return [{ data, shape }, saveArray(`argument${index}.npy`, data, shape, descr)];
}

for (const line of lines.trim().split("\n")) {
  test(JSON.parse(line).name, async () => {
    const { source, output, arguments: given, constants = {}, expect } = JSON.parse(line);
    const values = given.map(convert);
    const flags = Object.entries(constants).flatMap(([name, value]) => ["--const", `${name}=${convert(value, name)[1]}`]);
    flags.push("--output", output, "--precision", "f64", "--dtype", "float64");
    const load = await emit(source, ...values.map(([, word]) => word), ...flags);
    for (const mode of ["simd", "scalar"]) {
      const result = (await load({ mode }))(...values.map(([value]) => value), { output });
      const arrays = result.shape ? [result] : Object.values(result);
      assert.deepEqual(arrays.flatMap((array) => Array.from(array)), expect.flat(4).map(Number), source);
    }
  });
}
