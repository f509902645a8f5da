// For a script tag or importScripts.
import ridge from "./index.ts";

const define = (name: string) =>
  Object.defineProperty(globalThis, name, { value: ridge, writable: true, configurable: true });

define("Ridge");
// A browser's own GPU is WebGPU's class, which nobody constructs. A gpu.js that has been loaded keeps its name.
if (!Reflect.get(globalThis as object, "GPU")?.prototype?.createKernel) {
  define("GPU");
}
