// Results that stay on the back end.
import { fails, grid, holds, isSynchronous, isWebAssembly, same, test } from "./harness.mjs";

function increment(v) {
  return v[this.thread.x] + 1;
}

const read = (...textures) => Promise.all(textures.map((texture) => texture.toArray()));

test("a texture is the next kernel's argument", async ({ gpu, Texture }) => {
  const source = "function () { return [this.thread.x, this.thread.y, this.thread.z]; }";
  const texture = await gpu.createKernel(source, { output: [3, 2, 2], pipeline: true })();
  holds(texture instanceof Texture, "it is a Texture");
  same([texture.output, texture.type], [[3, 2, 2], "ArrayTexture(3)"]);
  const sum = "function (t) { const [a, b, c] = t[1][this.thread.y][this.thread.x]; return a + b + c; }";
  const expected = grid([3, 2], (x, y) => x + y + 1);
  same(await gpu.createKernel(sum, { output: [3, 2] })(texture), expected);
});

test("a kernel fills its texture again, unless it is immutable", async ({ gpu }) => {
  const kernel = gpu.createKernel(increment, { output: [1], pipeline: true });
  const first = await kernel([1]);
  const kept = first.clone();
  holds((await kernel([2])) === first && kernel.texture === first, "it is the same texture");
  same(await read(first, kept), [[3], [2]]);
  kernel.setImmutable(true);
  same(await read(await kernel([5]), await kernel([6])), [[6], [7]]);
});

test("a kernel that is given its own texture leaves that as it was", async ({ gpu }) => {
  const kernel = gpu.createKernel(increment, { output: [1], pipeline: true });
  const first = await kernel([0]);
  const second = await kernel(first);
  same(await read(first, second), [[1], [2]]);
  same(await read(second, await kernel(second)), [[2], [3]]);
  await fails(() => first.toArray(), /keeps only the last two/);
});

test("clone, clear and delete", async ({ gpu }) => {
  const kernel = gpu.createKernel(increment, { output: [2], pipeline: true, immutable: true });
  const texture = await kernel([1, 2]);
  const [cleared, kept] = [texture.clone(), texture.clone()];
  cleared.clear();
  texture.delete();
  texture.delete();
  await kernel([7, 8]);
  same(await read(cleared, kept), [
    [0, 0],
    [2, 3],
  ]);
  await fails(() => kernel(texture), /deleted/);
});

test(
  "a texture can go to another GPU",
  ({ gpu, open }) => {
    const texture = gpu.createKernel(increment, { output: [2], pipeline: true })([1, 2]);
    same(open({ mode: "cpu" }).createKernel(increment, { output: [2] })(texture), [3, 4]);
  },
  isSynchronous,
);

test(
  "on WebAssembly a texture can be indexed, as gpu.js's plain arrays can there",
  ({ gpu }) => {
    const texture = gpu.createKernel(increment, { output: [2], pipeline: true })([1, 2]);
    same([texture[1], texture.length, [...texture]], [3, 2, [2, 3]]);
  },
  isWebAssembly,
);

test(
  "in the mode cpu, `pipeline` fills plain arrays",
  async ({ open }) => {
    const kernel = open({ mode: "cpu" }).createKernel(increment, { output: [1], pipeline: true });
    const first = kernel([1]);
    holds(first instanceof Float32Array && kernel([2]) === first, "it is the same array");
    same(first, [3]);
    await fails(() => kernel(first), /Use immutable/);
    same(kernel.setOutput([2])([1, 2]), [2, 3]);
    same(
      [kernel.setImmutable(true)([0, 0]), kernel([1, 1])].flatMap((row) => [...row]),
      [1, 1, 2, 2],
    );
  },
  isWebAssembly,
);

test(
  "loops of textures need no more than WebAssembly's 4 GiB",
  ({ gpu }) => {
    const output = [1 << 20];
    const [mutable, immutable] = [false, true].map((immutable) =>
      gpu.createKernel(increment, { output, pipeline: true, immutable }),
    );
    let state = [0];
    for (let step = 0; step < 1100; step++) {
      state = mutable(state);
      immutable(state).delete();
    }
    same(state.toArray().at(-1), 1100);
  },
  (settings) => settings.isThorough,
);
