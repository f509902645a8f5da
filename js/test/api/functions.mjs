// Added functions, kernel maps and combined kernels.
import { holds, same, test } from "./harness.mjs";

function square(a) {
  return a * a;
}

function norm(a, b) {
  return Math.sqrt(square(a) + square(b));
}

function main() {
  return norm(3 * this.thread.x, 4 * this.thread.x);
}

test("functions can be added in every way that gpu.js has", async ({ gpu, open }) => {
  const typed = { source: square, argumentTypes: { a: "Number" }, returnType: "Number" };
  for (const kernel of [
    open({ functions: [square, norm] }).createKernel(main),
    open().addFunction(norm).addFunction(`${square}`).createKernel(main),
    open().setFunctions([square, norm]).createKernel(main),
    gpu.createKernel(main, { functions: [typed, norm] }),
    gpu.createKernel(main, { functions: { square: (a) => a * a, norm } }),
    gpu.createKernel(main).addFunction(square).setFunctions([norm]),
    gpu.createKernel(`${square}\n${norm}\n${main}`),
  ]) {
    same(await kernel.setOutput([3])(), [0, 5, 10]);
  }
});

test("a helper sees `this`, takes arrays and returns them", async ({ gpu }) => {
  function pair(v) {
    return [v[this.thread.x], this.constants.second];
  }
  function unused() {
    return "gpu.js never looks at this one";
  }
  const kernel = gpu.createKernel("function (v) { const [a, b] = pair(v); return a * b; }", {
    output: [2],
    constants: { second: 3 },
    functions: [pair, unused],
  });
  same(await kernel([1, 2]), [3, 6]);
});

test("alias and getMinifySafeName", async ({ gpu, alias, utils }) => {
  const power = alias("power", square);
  same([power.name, power(3), utils.getMinifySafeName(() => power)], ["power", 9, "power"]);
  same(await gpu.addFunction(power).createKernel("function () { return power(4); }", { output: [1] })(), [16]);
});

test("a kernel map, from an object or an array", async ({ gpu }) => {
  const source = "function (v) { return this.thread.x > 0 ? square(v[this.thread.x]) + 1 : -1; }";
  const named = gpu.createKernelMap({ squares: square }, source, { output: [3] });
  same(await named([1, 2, 3]), { result: [-1, 5, 10], squares: [0, 4, 9] });
  const listed = gpu.createKernelMap([square, norm], main).setOutput([2]);
  same(await listed(), { result: [0, 5], 0: [0, 16], 1: [0, 5] });
});

test("a kernel map of arrays, as textures", async ({ gpu, Texture }) => {
  function both(a) {
    return [a, -a];
  }
  const source = "function () { return both(this.thread.x + 1)[1]; }";
  const { result, pairs } = await gpu.createKernelMap({ pairs: both }, source, { output: [1], pipeline: true })();
  holds(result instanceof Texture && pairs instanceof Texture, "they are textures");
  same([await result.toArray(), await pairs.toArray()], [[-1], [[1, -1]]]);
});

test("combined kernels", async ({ gpu }) => {
  const [add, multiply] = ["+", "*"].map((sign) =>
    gpu.createKernel(`function (a, b) { return a[this.thread.x] ${sign} b[this.thread.x]; }`, { output: [2] }),
  );
  const combined = gpu.combineKernels(add, multiply, (a, b, c) => multiply(add(a, b), add(b, c)));
  same(await combined([1, 2], [3, 4], [5, 6]), [32, 60]);
  same(await add([1, 2], [3, 4]), [4, 6]);
});
