// Emits modules into the current folder, with the command that RIDGE names.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

export const MODES = ["simd-threads", "simd", "scalar"];
let count = 0;

export function ridge(command, source, ...words) {
  writeFileSync("kernel.js", source);
  execFileSync(process.env.RIDGE, [command, "kernel.js", ...words.map(String)]);
}

/** Gives the module's `load`. */
export async function emit(source, ...words) {
  const path = `module${count++}.mjs`;
  ridge("emit", source, ...words, "--target", "wasm", "-o", path);
  return (await import(pathToFileURL(path))).default;
}

export async function inEveryMode(load, check) {
  for (const mode of MODES) {
    const kernel = await load({ mode, threads: 3 });
    try {
      await check(kernel);
    } catch (error) {
      throw new Error(`in the mode ${mode}: ${error.message}`, { cause: error });
    } finally {
      kernel.close();
    }
  }
}

/** `descr` is NumPy's name for the elements. Gives the path. */
export function saveArray(path, data, shape, descr) {
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape.join(", ")},), }`;
  const start = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, "latin1");
  writeFileSync(path, Buffer.concat([start, new Uint8Array(data.buffer)]));
  return path;
}

export function loadArray(path, Type) {
  const bytes = readFileSync(path);
  return new Type(new Uint8Array(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
}

export function randomNumbers(seed) {
  let state = seed;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}
