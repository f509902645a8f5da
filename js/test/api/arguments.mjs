// Everything that can be passed to a kernel, but for images and textures.
import { fails, grid, same, test } from "./harness.mjs";

function copy(v) {
  return v[this.thread.x];
}

test("every kind of typed array", async ({ gpu }) => {
  const kernel = gpu.createKernel(copy, { output: [5] });
  const types = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array];
  for (const Type of [...types, Float32Array, Float64Array, Array]) {
    const values = Type.from([0, 1, -100, 40000, 2.5]);
    const expected = Type === Float64Array ? values : Float32Array.from(values);
    same(await kernel(values), expected);
  }
  same(await kernel(Float32Array.of(9, 1, 2, 3, 4, 5, 9).subarray(1, 6)), [1, 2, 3, 4, 5]);
});

test("numbers and booleans, whose values and kinds change", async ({ gpu }) => {
  const kernel = gpu.createKernel("function (n, flag) { return flag ? n : -n; }", { output: [1] });
  for (const n of [3, 0.5, -7, 2 ** 40, 100000, Infinity, NaN]) {
    same([await kernel(n, true), await kernel(n, false)], [[n], [-n]]);
  }
});

test("an array of booleans holds booleans", async ({ gpu }) => {
  const kernel = gpu.createKernel("function (v) { return v[this.thread.x] === true ? 10 : v[this.thread.x] + 1; }");
  same(await kernel([true, false]), [10, 1]);
});

test("nested arrays and input() are read alike", async ({ gpu, input, Input }) => {
  const nested = grid([4, 3, 2], (x, y, z) => x + 4 * y + 12 * z);
  const flat = Float32Array.from(nested.flat(2));
  const kernel = gpu.createKernel("function (a) { return a[this.thread.z][this.thread.y][this.thread.x]; }");
  const typed = nested.map((plane) => plane.map((row) => Float32Array.from(row)));
  for (const given of [nested, typed, input(flat, [4, 3, 2]), new Input(Array.from(flat), { x: 4, y: 3, z: 2 })]) {
    same(await kernel.setOutput([4, 3, 2])(given), nested);
  }
  same(input(flat, [4, 3, 2]).toArray(), nested);
});

test("an input()'s indices make one offset, so it can be indexed as if flat", async ({ gpu, input }) => {
  same(await gpu.createKernel(copy, { output: [5] })(input([1, 2, 3, 4], [2, 2])), [1, 2, 3, 4, 0]);
  const source = `function (a, shift) {
    const { x, y } = this.thread;
    return a[y][x - 1] + 1000 * a[y + 1][x + shift];
  }`;
  const kernel = gpu.createKernel(source, { dynamicOutput: true });
  for (const width of [1, 2, 3, 4, 5, 6, 7, 8, 40, 19, 64, 33]) {
    const flat = grid([3 * width], (i) => i + 1);
    const shift = (width % 5) - 2;
    const expected = grid(
      [width, 3],
      (x, y) => (flat[y * width + x - 1] ?? 0) + 1000 * (flat[(y + 1) * width + x + shift] ?? 0),
    );
    same(await kernel.setOutput([width, 3])(input(flat, [width, 3]), shift), expected);
  }
});

test("an input() has rows where the kernel needs them", async ({ gpu, input }) => {
  const source =
    "function (m) { const row = m[this.thread.x]; const [a, b] = row; return a * b + row[row.length - 1]; }";
  same(await gpu.createKernel(source, { output: [2] })(input([1, 2, 3, 4, 5, 6], [3, 2])), [5, 26]);
});

test("an array is read again at every call", async ({ gpu }) => {
  const [kernel, values] = [gpu.createKernel(copy, { output: [1] }), [1]];
  same(await kernel(values), [1]);
  values[0] = 2;
  same(await kernel(values), [2]);
});

test("declared types", async ({ gpu }) => {
  const argumentTypes = { pair: "Array(2)", count: "Integer" };
  const source = "function (count, pair) { const [a, b] = pair; return count * a + b; }";
  same(await gpu.createKernel(source, { output: [1], argumentTypes })(2.9, [10, 1]), [21]);
});

test("a read outside an array is 0, or with `checked` an error", async ({ gpu }) => {
  const kernel = gpu.createKernel(copy, { output: [3] });
  same(await kernel([1, 2]), [1, 2, 0]);
  same(await kernel([]), [0, 0, 0]);
  await fails(() => kernel.setChecked(true)([1, 2]), /^kernel:2:\d+: .*outside.*x = 2/);
  same(await kernel([1, 2, 3]), [1, 2, 3]);
});
