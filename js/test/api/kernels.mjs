// Settings, outputs, constants, precision and asynchronous calls.
import { fails, grid, holds, isSynchronous, same, test } from "./harness.mjs";

function place() {
  return this.thread.x + 10 * this.thread.y + 100 * this.thread.z;
}
const placeOf = (x, y, z) => x + 10 * y + 100 * z;

function twice(v) {
  return 2 * v[this.thread.x];
}

test("a product of matrices", async ({ gpu }) => {
  const [a, b] = [grid([33, 18], (x, y) => (x * y) % 7), grid([21, 33], (x, y) => (x + 3 * y) % 5)];
  const multiply = gpu
    .createKernel(function (a, b) {
      let sum = 0;
      for (let i = 0; i < 33; i++) {
        sum += a[this.thread.y][i] * b[i][this.thread.x];
      }
      return sum;
    })
    .setOutput([21, 18]);
  const expected = grid([21, 18], (x, y) => a[y].reduce((sum, value, i) => sum + value * b[i][x], 0));
  same(await multiply(a, b), expected);
});

test("results are nested, with a Float32Array innermost", async ({ gpu }) => {
  for (const output of [[1], [5], [5, 3], [5, 3, 2], [1, 1, 1]]) {
    const result = await gpu.createKernel(place, { output })();
    same(result, grid(output, placeOf));
    holds([result].flat(2)[0] instanceof Float32Array, "a row is a Float32Array");
  }
  same(await gpu.createKernel(place).setOutput({ x: 2, y: 3 })(), grid([2, 3], placeOf));
});

test("a cell can be an array", async ({ gpu }) => {
  for (const length of [2, 3, 4, 7]) {
    const elements = grid([length], (i) => `this.thread.x + ${i} * this.thread.y`);
    const kernel = gpu.createKernel(`function () { return [${elements}]; }`, { output: [3, 2] });
    const expected = grid([3, 2], (x, y) => grid([length], (i) => x + i * y));
    same(await kernel(), expected);
  }
});

test("a result belongs to its caller", async ({ gpu }) => {
  const kernel = gpu.createKernel(twice, { output: [2] });
  const first = await kernel([1, 2]);
  await kernel([3, 4]);
  same(first, [2, 4]);
  holds(first.buffer instanceof ArrayBuffer, "its buffer is not shared");
});

test("the output and the arguments may change size at every call", async ({ gpu }) => {
  const kernel = gpu.createKernel(
    function (v) {
      return v[this.thread.x] + v.length * this.output.x;
    },
    { dynamicOutput: true, dynamicArguments: true },
  );
  for (const length of [1, 2, 3, 4, 5, 9, 17, 64, 65, 100, 257, 7, 257, 1]) {
    const expected = grid([length], (x) => x + (length + 1) * length);
    same(await kernel.setOutput([length])(grid([length + 1], (x) => x)), expected);
  }
});

test("without an output, a kernel has its one array's size", async ({ gpu }) => {
  same(await gpu.createKernel(twice)([1, 2, 3]), [2, 4, 6]);
});

test("every setter returns the kernel, and has a setting of its name", async ({ gpu }) => {
  const settings = {
    output: [2],
    constants: { a: 1 },
    constantTypes: { a: "Float" },
    argumentTypes: ["Array"],
    returnType: "Float",
    precision: "single",
    tactic: "speed",
    loopMaxIterations: 10,
    randomSeed: 3,
    poolSize: 1,
    dtype: "int32",
    maxIterations: 99,
  };
  const flags = `asyncMode checked debug dynamicArguments dynamicOutput fastMath fixIntegerDivisionAccuracy immutable
    optimizeFloatMemory packed pipeline strictIntegers useLegacyEncoder`;
  flags.split(/\s+/).forEach((name) => (settings[name] = true));
  const [given, chained] = [gpu.createKernel(twice, settings), gpu.createKernel(twice)];
  for (const [name, value] of Object.entries(settings)) {
    holds(chained[`set${name[0].toUpperCase()}${name.slice(1)}`](value) === chained, `${name}'s setter chains`);
    same([given[name], chained[name]], [value, value]);
  }
  same(await (await chained([1, 2])).toArray(), [2, 4]);
});

test("constants: numbers, booleans, arrays, inputs and textures", async ({ gpu, input }) => {
  const texture = await gpu.createKernel(place, { output: [2], pipeline: true })();
  const constants = {
    gain: 0.5,
    flag: true,
    rows: [
      [1, 2],
      [3, 4],
    ],
    flat: input([5, 6, 7, 8], [2, 2]),
    texture,
  };
  const kernel = gpu.createKernel(
    function () {
      const { gain, flag, rows, flat, texture } = this.constants;
      return flag ? gain * rows[1][this.thread.x] + flat[1][this.thread.x] + texture[this.thread.x] : -1;
    },
    { output: [2], constants: { ...constants, unused: "anything" } },
  );
  same(await kernel(), [8.5, 11]);
  same(await kernel.setConstants({ ...constants, gain: 1, rows: [[0], [10]] })(), [17, 9]);
  kernel.constants.flag = false;
  same(await kernel(), [-1, -1]);
});

test("plain arrays are float32, and a Float64Array means doubles", async ({ gpu }) => {
  const kernel = gpu.createKernel("function (v) { return v[0] + 1; }", { output: [1] });
  same(await kernel([1e-10]), [1]);
  const doubles = await kernel(Float64Array.of(1e-10));
  holds(doubles instanceof Float64Array, "the result is doubles");
  same(doubles, [1 + 1e-10]);
});

test("the precision auto gives JavaScript's answer where a fraction decides something", async ({ gpu }) => {
  const source = "function (t) { return Math.floor(t / 1000) % 1000; }";
  const time = 1700000123999.5;
  same(await gpu.createKernel(source, { output: [1] })(time), [123]);
  const sum = "function (small) { return 1 + small - 1; }";
  same(await gpu.createKernel(sum, { output: [1], precision: "f32" })(2 ** -30), [0]);
  same(await gpu.createKernel(sum, { output: [1], precision: "f64" })(2 ** -30), [2 ** -30]);
});

test("an integer dtype keeps every bit", async ({ gpu }) => {
  const kernel = gpu.createKernel("function (n) { return Math.imul(n, n) >>> 0; }", { output: [1], dtype: "uint32" });
  same(await kernel(123456789), [Math.imul(123456789, 123456789) >>> 0]);
});

test("a loop is not cut short at gpu.js's 1000 trips", async ({ gpu }) => {
  const source = "function (n) { let i = 0; while (i * i < n) i++; return i; }";
  same(await gpu.createKernel(source, { output: [1] })(9e6), [3000]);
});

test("a seed gives the same random numbers on every back end", async ({ gpu, open }) => {
  const make = (gpu, randomSeed) => gpu.createKernel("() => Math.random()", { output: [64], randomSeed });
  const [kernel, other] = [make(gpu, 7), make(open({ mode: "webasm" }), 7)];
  const [first, second] = [await kernel(), await kernel()];
  same([first, second], [other(), other()]);
  holds(new Set([...first, ...second]).size === 128, "the numbers differ");
  holds(Math.min(...first) >= 0 && Math.max(...first) < 1, "they are from 0 to 1");
  same(await kernel.setRandomSeed(7)(), first);
  holds(`${await make(gpu)()}` !== `${await make(gpu)()}`, "kernels without a seed differ");
});

test(
  "calls are synchronous unless asked not to be",
  async ({ gpu }) => {
    const kernel = gpu.createKernel(twice, { output: [1] });
    same([kernel([1]), kernel.run([2])], [[2], [4]]);
    same(await kernel.exec([3]).then(Array.from), [6]);
    same(await kernel.setAsyncMode(true)([4]).then(Array.from), [8]);
  },
  isSynchronous,
);

test("an asynchronous call reads its arguments and its output at once", async ({ gpu }) => {
  const kernel = gpu.createKernel(twice, { output: [1], asyncMode: true });
  const values = Float32Array.of(1, 5);
  const first = kernel(values);
  values[0] = 2;
  const second = kernel.setOutput([2])(values);
  values[0] = 3;
  same(await Promise.all([first, second]), [[2], [4, 10]]);
});

test(
  "build compiles, and emit shows the code",
  ({ gpu }) => {
    const kernel = gpu.createKernel(twice, { output: [4] });
    same([kernel.built, kernel.argumentNames], [false, ["v"]]);
    kernel.build([1, 2, 3, 4]);
    same(kernel.built, true);
    holds(kernel.emit("glsl", [1]).startsWith("#version 300 es"), "it is GLSL");
    holds(kernel.emit("wgsl", [1]).includes("@compute"), "it is WGSL");
  },
  isSynchronous,
);

test("destroy ends a kernel, or a GPU once its calls have finished", async ({ gpu }) => {
  const [first, second] = [0, 1].map(() => gpu.createKernel(twice, { output: [1], asyncMode: true }));
  first.destroy();
  holds(gpu.kernels.length === 1 && gpu.kernels[0] === second, "the other kernel is left");
  await fails(() => first([1]), /destroyed/);
  const pending = second([1]);
  await gpu.destroy();
  same([await pending, gpu.kernels], [[2], []]);
  await fails(() => second([1]), /destroyed/);
});
