// Mistakes name their cause, and leave the GPU working.
import { fails, same, test } from "./harness.mjs";

const output = [2];
const COPY = "function (v) { return v[this.thread.x]; }";

test("a compile error points into the function that has it", async ({ gpu }) => {
  const functions = ["function good(a) {\n  return a;\n}", "function bad(a) {\n\n  return a + lenght;\n}"];
  const call = (source) => gpu.createKernel(source, { output, functions })();
  await fails(
    () => call("function () {\n  return good(totl);\n}"),
    /^kernel:2:15: 'totl' is not defined\n.*totl.*\n +\^/,
  );
  await fails(() => call("function () { return good(bad(1)); }"), /^bad:3:14: 'lenght' is not defined/);
  await fails(() => call("function () { return 'text'; }"), /^kernel:1:22: .*string/);
  await fails(() => call("function () { return (1; }"), /^kernel:1:24: /);
  same(await call("function () { return good(1); }"), [1, 1]);
});

test("an endless loop is an error", async ({ gpu }) => {
  const source = "function (v) {\n  let i = 0;\n  while (v[this.thread.x] > 0) i++;\n  return i;\n}";
  const kernel = gpu.createKernel(source, { output, maxIterations: 500 });
  await fails(() => kernel([0, 1]), /^kernel:3:3: this loop ran more than 500 times/);
  same(await kernel([0, 0]), [0, 0]);
});

test("wrong arguments", async ({ gpu, input }) => {
  const kernel = gpu.createKernel(COPY, { output });
  for (const [given, pattern] of [
    [["text"], /argument 1 must be .* not a string/],
    [[null], /argument 1 must be .* not null/],
    [[Promise.resolve([1])], /await it first/],
    [[[1, "2"]], /argument 1 holds a string/],
    [[[[1, 2], [3]]], /argument 1 has rows of 2 elements, and among them one of 1/],
    [[[[[[[1]]]]]], /more than 4 dimensions/],
    [[new BigInt64Array(2)], /BigInt64Array/],
    [[], /argument/],
    [[1], /^kernel:1:\d+: /],
  ]) {
    await fails(() => kernel(...given), pattern);
  }
  await fails(() => input([1, 2, 3], [2, 2]), /size 3 does not match 2 \* 2/);
  same(await kernel([1, 2]), [1, 2]);
});

test("wrong settings", async ({ gpu, GPU }) => {
  for (const [settings, pattern] of [
    [{}, /no output/],
    [{ output: 4 }, /the output must be/],
    [{ output: [0] }, /whole numbers above 0/],
    [{ output: [1.5] }, /whole numbers above 0/],
    [{ output: [1, 1, 1, 1] }, /one to three/],
    [{ output, precision: "double" }, /precision is 'double'/],
    [{ output, dtype: "float" }, /dtype is 'float'/],
    [{ output, randomSeed: 0.5 }, /randomSeed/],
    [{ output, poolSize: 0 }, /poolSize/],
    [{ output, maxIterations: -1 }, /maxIterations/],
    [{ output, functions: ["(a) => a"] }, /needs a name/],
  ]) {
    await fails(() => gpu.createKernel("() => 1", settings)(), pattern);
  }
  await fails(() => gpu.createKernel(), /must be a function/);
  await fails(() => gpu.createKernel(Math.abs), /has no source/);
  await fails(() => new GPU({ mode: "cuda" }), /no mode called 'cuda'/);
  await fails(() => new GPU({ mode: "webasm", threads: 0 }), /threads must be/);
});

test("a size beyond the device is refused", async ({ gpu }) => {
  const kernel = gpu.createKernel("() => 1");
  await fails(() => kernel.setOutput([100000, 100000])(), /at most 4 GiB|a shader can/);
  same(await kernel.setOutput(output)(), [1, 1]);
});

test("native code and toString are refused by name", async ({ gpu }) => {
  const kernel = gpu.createKernel(COPY, { output });
  await fails(() => gpu.addNativeFunction("f", "float f() { return 1.; }"), /addNativeFunction is not supported/);
  await fails(() => gpu.injectNative(""), /injectNative is not supported/);
  await fails(() => kernel.setNativeFunctions([{ name: "f" }]), /nativeFunctions is not supported/);
  await fails(() => kernel.toString([1]), /toString is not supported/);
  await fails(() => kernel.toJSON(), /toJSON is not supported/);
});
