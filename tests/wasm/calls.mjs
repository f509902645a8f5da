// Emitted modules, as a JavaScript programmer uses them.
import assert from "node:assert/strict";
import test from "node:test";
import { emit, inEveryMode, loadArray, randomNumbers, ridge, saveArray } from "./support.mjs";

const random = randomNumbers(1);
const list = (length, make) => Array.from({ length }, (_, i) => make(i));
const matrix = (height, width) => list(height, () => list(width, () => Math.floor(random() * 10)));
const same = (actual, expected) => assert.deepEqual(Array.from(actual), expected.flat(3));
const clamp = (value, length) => Math.min(Math.max(value, 0), length - 1);

const PRODUCT = `function (a, b) {
  let sum = 0;
  for (let i = 0; i < b.length; i++) sum += a[this.thread.y][i] * b[i][this.thread.x];
  return sum;
}`;
const loadProduct = await emit(PRODUCT, "random:8x8", "random:8x8", "--output", "8,8");
const loadScale = await emit("function (v, factor) { return v[this.thread.x] * factor; }", "random:8", 1.5, "--output", 8);

test("one module takes many sizes", () =>
  inEveryMode(loadProduct, (product) => {
    for (const [height, depth, width] of [[1, 1, 1], [3, 5, 7], [4, 9, 8], [61, 33, 130], [200, 64, 257], [2, 0, 9]]) {
      const [a, b] = [matrix(height, depth), matrix(depth, width)];
      const expected = list(height, (y) => list(width, (x) => a[y].reduce((sum, value, i) => sum + value * b[i][x], 0)));
      const result = product(a, { data: Float32Array.from(b.flat()), shape: [depth, width] }, { output: [width, height] });
      same(result, expected);
      assert.deepEqual(result.shape, [height, width]);
    }
    assert.equal(product([[1]], [[1]], { output: [0, 5] }).length, 0);
  }));

test("reads outside an array give 0", () =>
  inEveryMode(loadScale, (scale) => {
    for (const length of [0, 1, 15, 16, 17, 100001]) {
      const v = Float32Array.from({ length }, (_, i) => i + 1);
      same(scale(v, 0.5, { output: length + 21 }), list(length + 21, (i) => (v[i] ?? 0) / 2));
    }
  }));

test("clamped edges, and sizes and numbers past what was expected", async () => {
  const source = `function (a, reach) {
    const x = Math.min(Math.max(this.thread.x + reach, 0), this.output.x - 1);
    return a[this.thread.y][x] + 10 * a[this.thread.y - 1][Math.max(this.thread.x - 3, 0)] + reach * reach % 7;
  }`;
  await inEveryMode(await emit(source, "random:9x9", 2, "--output", "9,9"), (kernel) => {
    for (const [height, width, reach] of [[5, 70, 2], [5, 70, -3], [2, 20000, 1], [3, 40, 9e7]]) {
      const a = matrix(height, width);
      const cell = (y, x) => a[y][clamp(x + reach, width)] + 10 * (a[y - 1]?.[Math.max(x - 3, 0)] ?? 0) + ((reach * reach) % 7);
      same(kernel(a, reach, { output: [width, height] }), list(height, (y) => list(width, (x) => cell(y, x))));
    }
    assert.throws(() => kernel([[1]], 0.5, { output: [1, 1] }), /reach is 0.5, but .* a whole number/);
  });
});

test("images go in and out with row 0 at the bottom", async () => {
  const source = "function (image) { const [r, g, b] = image[this.thread.y][this.thread.x]; this.color(b, g, this.thread.y ? r : 1); }";
  await inEveryMode(await emit(source, "random:9x9x4", "--output", "9,9"), (kernel) => {
    const [width, height] = [19, 3];
    const data = Uint8ClampedArray.from({ length: 4 * width * height }, () => 255 * random());
    const image = kernel({ data, width, height }, { output: [width, height], result: "image" });
    const pixel = (i) => [data[4 * i + 2], data[4 * i + 1], i < 2 * width ? data[4 * i] : 255, 255];
    same(image.data, list(width * height, pixel));
    assert.deepEqual([image.width, image.height], [width, height]);
  });
});

test("an axis that the kernel copies stays fixed", async () => {
  const kernel = await (await emit("function (points) { return points[this.thread.x]; }", "random:9x3", "--output", 9))();
  same(kernel([[1, 2, 3], [4, 5, 6]], { output: 2 }), [1, 2, 3, 4, 5, 6]);
  assert.throws(() => kernel([[1, 2]], { output: 1 }), /points has the shape \[1, 2\]; the kernel takes \[0 to \d+, 3\]/);
});

test("a kept result feeds the next call, also after memory has grown", () =>
  inEveryMode(loadScale, async (scale) => {
    const first = scale([1, 2, 3], 2, { output: 3, result: "kept" });
    assert.equal(scale(new Float32Array(3e6).fill(1), 3, { output: 3e6 }).at(-1), 3);
    const second = scale(first, 2, { output: 3, result: "kept" });
    same(first.read(), [2, 4, 6]);
    first.release();
    first.release();
    same(scale(second, 2, { output: 3 }), [8, 16, 24]);
    same((await loadScale({ threads: 1 }))(second, 1, { output: 3 }), [4, 8, 12]);
    assert.throws(() => scale(first, 1, { output: 3 }), /released/);
    const out = new Float32Array(3);
    assert.equal(scale(second, 1, { output: 3, out }), out);
    same(out, [4, 8, 12]);
  }));

test("named results, constants, booleans and integer arrays", async () => {
  const source = `function (bytes, flip) {
    const entry = this.constants.table[bytes[this.thread.x]];
    return { entry: flip ? -entry : entry, pair: [this.constants.bias, bytes.length] };
  }`;
  const table = saveArray("table.npy", Int16Array.of(10, -20, 30), [3], "<i2");
  const bytes = saveArray("bytes.npy", new Uint8Array(4), [4], "|u1");
  const flags = ["--const", `table=${table}`, "--const", "bias=7", "--dtype", "int32", "--output", 4];
  await inEveryMode(await emit(source, bytes, "true", ...flags), (kernel) => {
    const { entry, pair } = kernel([2, 1, 0, 3, 1], true, { output: 5 });
    assert.ok(entry instanceof Int32Array);
    same(entry, [-30, 20, -10, 0, 20]);
    assert.deepEqual([pair.shape, pair[8], pair[9]], [[5, 2], 7, 5]);
    assert.throws(() => kernel([256], true, { output: 1 }), /bytes holds 256 .* Uint8Array/);
  });
});

test("a seed gives the numbers that it gives in Ridge", async () => {
  const source = "function () { return Math.random(); }";
  ridge("run", source, "--output", "9,2", "--seed", 1, "--device", "reference", "-o", "random.npy");
  const expected = Array.from(loadArray("random.npy", Float32Array));
  await inEveryMode(await emit(source, "--output", "4,4"), (kernel) => {
    same(kernel({ output: [9, 2], seed: 1 }), expected);
    assert.notDeepEqual(Array.from(kernel({ output: [9, 2] })), expected);
    same(kernel({ output: [9, 2] }), expected);
  });
});

test("faults name their place, and the kernel goes on working", async () => {
  const source = "function (v) {\n  let i = 0;\n  while (v[this.thread.x] > 0) i++;\n  return i + 1;\n}";
  await inEveryMode(await emit(source, "random:8", "--output", 8, "--checked", "--max-iterations", 99), (kernel) => {
    assert.throws(() => kernel(new Float32Array(5000), { output: 9000 }), /kernel.js:3:\d+: .* outside .* x = 5000,/);
    assert.throws(() => kernel([0, 1], { output: 2 }), /kernel.js:3:3: this loop ran more than 99 times/);
    same(kernel([0, 0], { output: 2 }), [1, 1]);
  });
});

test("mistakes are explained", async () => {
  const product = await loadProduct({ threads: 1 });
  const output = [1, 1];
  assert.deepEqual([product.mode, product.reason], ["simd", "there is only one thread"]);
  for (const [call, message] of [
    [[[[1]], [[1]]], /kernel\(a, b, \{ output: \[x, y\] \}\)/],
    [[[[1]], [[1]], { output: [1.5, 1] }], /output: \[x, y\]/],
    [[[[1]], [[1]], { output, keep: true }], /no option 'keep'/],
    [[[[1]], [[1]], { output, result: "image" }], /four values/],
    [[[[1]], [[1]], { output, out: new Float32Array(2) }], /out must be a Float32Array/],
    [[new Float32Array(1), [[1]], { output }], /a must be an array of rank 2/],
    [[[[1], [1, 2]], [[1]], { output }], /rows of a differ/],
    [[[[1]], [["1"]], { output }], /b holds 1 where/],
    [[[[1]], { data: [1], shape: [2, 2] }, { output }], /b has 1 elements and the shape \[2,2\]/],
    [[[[1]], [[1]], { output: [1e5, 1e5] }], /at most 4 GiB/],
  ]) {
    assert.throws(() => product(...call), message);
  }
  product.close();
  assert.throws(() => product([[1]], [[1]], { output }), /closed/);
  await assert.rejects(loadProduct({ mode: "gpu" }), /no mode called 'gpu'/);
});
