// For a script tag or importScripts. As with gpu.js, the global GPU is both the class and the namespace.
import * as ridge from "./index.ts";

const namespace = Object.assign(ridge.GPU, ridge);
const define = (name: string) =>
  Object.defineProperty(globalThis, name, { value: namespace, writable: true, configurable: true });

define("Ridge");
// A browser's own GPU is WebGPU's class, which nobody constructs. A gpu.js that has been loaded keeps its name.
if (!Reflect.get(globalThis as object, "GPU")?.prototype?.createKernel) {
  define("GPU");
}
