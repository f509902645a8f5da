// Arrays on their way through the GPU back ends: shapes, types, textures, pipelines, limits and losses.
/* global failureOf, flatten, lose, pattern, plainly */
import assert from "node:assert/strict";
import test from "node:test";
import { forEachBackend } from "./support.mjs";

/** The page gives pairs of what a kernel returned and what plain JavaScript does. */
function assertPairs(pairs) {
  assert(Object.keys(pairs).length > 0);
  for (const [name, [actual, expected]] of Object.entries(pairs)) {
    assert.deepEqual(actual, expected, name);
  }
}

forEachBackend(({ mode, inPage }) => {
  test("the back end is the one that was asked for, and has a name and code", async () => {
    const seen = await inPage(async (gpu) => {
      const kernel = gpu.createKernel("function () { return this.thread.x; }", { output: [3] });
      const returned = kernel();
      const values = await returned;
      return {
        isAsync: returned instanceof Promise,
        values,
        mode: kernel.mode,
        device: kernel.device,
        code: kernel.code,
      };
    });
    assert.deepEqual([seen.mode, seen.isAsync, seen.values], [mode, mode === "webgpu", [0, 1, 2]]);
    assert.match(seen.device, /\w/);
    assert.match(seen.code, mode === "webgpu" ? /@compute/ : /^#version 300 es/);
  });

  test("the example of docs/browser.md passes over a software adapter, and says why", async () => {
    const [squares, logged] = await inPage(async () => {
      const console = { log: (...words) => (console.text = words.join(" ")) };
      const gpu = new GPU({ mode: "async" });
      const square = gpu.createKernel(function (v) {
        return v[this.thread.x] ** 2;
      });
      const squares = await square.setOutput([3])([1, 2, 3]);
      console.log(square.mode, square.reason);
      return [squares, console.text];
    });
    assert.deepEqual(squares, [1, 4, 9]);
    assert.match(logged, /^webasm WebGPU is emulated .*; WebGL2 is emulated/);
  });

  test("matmul, packed and unpacked, at sizes that groups of cells do not divide", async () => {
    assertPairs(
      await inPage(async (gpu) => {
        function multiply(a, b) {
          let sum = 0;
          for (let i = 0; i < b.length; i++) {
            sum += a[this.thread.y][i] * b[i][this.thread.x];
          }
          return sum;
        }
        const pairs = {};
        for (const [m, k, n] of [
          [1, 1, 1],
          [8, 12, 16],
          [7, 10, 5],
          [18, 16, 67],
        ]) {
          const [a, b] = [pattern([m, k]), pattern([k, n], Float32Array, 99)];
          for (const packed of [true, false]) {
            const product = await gpu.createKernel(multiply, { output: [n, m], packed })(a, b);
            pairs[[m, k, n, packed]] = [flatten(product), plainly(multiply, [n, m], a, b)];
          }
        }
        return pairs;
      }),
    );
  });

  test("cells of one to five numbers, in one to three dimensions", async () => {
    assertPairs(
      await inPage(async (gpu) => {
        const pairs = {};
        for (const [output, count] of [
          [[5], 1],
          [[70001], 1],
          [[3, 2], 2],
          [[17, 19], 3],
          [[6, 1, 5], 4],
          [[1, 33, 2], 5],
        ]) {
          const parts = Array.from({ length: count }, (_, i) => `v[z][y][x] + ${i} * x`);
          const body = `const { x, y, z } = this.thread; return ${count > 1 ? `[${parts}]` : parts}`;
          const source = new Function("v", body);
          const v = pattern([output[2] ?? 1, output[1] ?? 1, output[0]]);
          pairs[output] = [flatten(await gpu.createKernel(source, { output })(v)), plainly(source, output, v)];
        }
        return pairs;
      }),
    );
  });

  test("every type of element goes in and comes out", async () => {
    assertPairs(
      await inPage(async (gpu) => {
        const TYPES = { int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array };
        Object.assign(TYPES, { int32: Int32Array, uint32: Uint32Array, float64: Float64Array });
        const pairs = {};
        for (const [dtype, Type] of Object.entries(TYPES)) {
          const given = Type.from({ length: 23 }, (_, i) => (i - 11) * 389123457.3);
          const reverse = gpu.createKernel("function (v) { return v[22 - this.thread.x]; }", { output: [23], dtype });
          pairs[dtype] = [await reverse(given), given.toReversed()];
        }
        return pairs;
      }),
    );
  });

  test("more arrays and results than a device has bindings for", async () => {
    const results = await inPage(async (gpu) => {
      const names = Array.from({ length: 12 }, (_, i) => `v${i}`);
      const fields = names.slice(0, 6).map((name, i) => `${name}: ${name}[this.thread.x] + v${i + 6}[this.thread.x]`);
      const kernel = gpu.createKernel(`function (${names}) { return { ${fields} }; }`, { output: [3] });
      return kernel(...names.map((_, i) => [i, 10 * i, 100 * i]));
    });
    const sums = Array.from({ length: 6 }, (_, i) => [`v${i}`, [1, 10, 100].map((unit) => unit * (2 * i + 6))]);
    assert.deepEqual(results, Object.fromEntries(sums));
  });

  test("a texture keeps its values while others come and go", async () => {
    const seen = await inPage(async (gpu) => {
      const settings = { output: [5], pipeline: true, immutable: true };
      const add = gpu.createKernel("function (v, n) { return v[this.thread.x] + n; }", settings);
      const first = await add([1, 2, 3, 4, 5], 0);
      const copy = first.clone();
      let last = first;
      for (let step = 0; step < 1500; step++) {
        const next = await add(last, 1);
        last.delete();
        last = next;
      }
      const other = await add([9, 9, 9, 9, 9], 1);
      return [await copy.toArray(), await last.toArray(), await other.toArray(), await failureOf(() => add(first, 1))];
    });
    assert.deepEqual(seen.slice(0, 3), [[1, 2, 3, 4, 5], [1501, 1502, 1503, 1504, 1505], Array(5).fill(10)]);
    assert.match(seen[3], /texture has been deleted/);
  });

  test("calls that overlap each get their own arguments and results", async () => {
    const results = await inPage((gpu) => {
      const scale = gpu.createKernel("function (v, n) { return v[this.thread.x] * n; }", {
        output: [2],
        asyncMode: true,
      });
      const reused = new Float32Array(2);
      return Promise.all(Array.from({ length: 40 }, (_, i) => scale(reused.fill(i), i + 0.5)));
    });
    assert.deepEqual(
      results,
      Array.from({ length: 40 }, (_, i) => Array(2).fill(i * (i + 0.5))),
    );
  });

  test("a pipeline of stencil steps", async () => {
    assertPairs(
      await inPage(async (gpu) => {
        const output = [21, 18];
        function step(board) {
          const { x, y } = this.thread;
          const left = x > 0 ? board[y][x - 1] : 1;
          return (left + board[(y + 1) % this.output.y][x] + 2 * board[y][x]) & 15;
        }
        const kernel = gpu.createKernel(step, { output });
        const run = gpu.createPipeline((board) => Array.from({ length: 50 }).reduce((last) => kernel(last), board));
        const pairs = {};
        for (const start of [0, 1000]) {
          let board = pattern([18, 21], Float32Array, start);
          const actual = flatten(await run(board));
          for (let i = 0; i < 50; i++) {
            const cells = plainly(step, output, board);
            board = board.map((_, y) => cells.slice(21 * y, 21 * y + 21));
          }
          pairs[start] = [actual, board.flat()];
        }
        return pairs;
      }),
    );
  });

  test("a stencil that leaves early at its edges", async () => {
    assertPairs(
      await inPage(async (gpu) => {
        function spread(t) {
          const { x, y } = this.thread;
          if (x === 0 || y === 0 || x === this.output.x - 1 || y === this.output.y - 1) {
            return t[y][x];
          }
          return t[y - 1][x] + 2 * t[y + 1][x] + 3 * t[y][x - 1] + 5 * t[y][x + 1];
        }
        const t = pattern([5, 12]);
        return { 12: [flatten(await gpu.createKernel(spread, { output: [12, 5] })(t)), plainly(spread, [12, 5], t)] };
      }),
    );
  });

  test("a texture crosses to WebAssembly and back", async () => {
    const values = await inPage(async (gpu) => {
      const other = new GPU({ mode: "webasm", threads: 1 });
      const make = (on) =>
        on.createKernel("function (v) { return 2 * v[this.thread.x]; }", { output: [3], pipeline: true });
      const texture = await make(gpu)(make(other)([1, 2, 3]));
      return make(other)(gpu.mode === "webgpu" ? await texture.toArray() : texture).toArray();
    });
    assert.deepEqual(values, [8, 16, 24]);
  });

  test("a fault names its cell, and the next call works", async () => {
    const [fault, after] = await inPage(async (gpu) => {
      const source = "function (v, n) { return v[this.thread.x === 7 && this.thread.y === 30 ? n : 0]; }";
      const kernel = gpu.createKernel(source, { output: [9, 40], checked: true });
      return [await failureOf(() => kernel([5, 6], 2)), (await kernel([5, 6], 1))[30]];
    });
    assert.match(fault, /^RangeError: .*outside its array, in the cell x = 7, y = 30, z = 0/);
    assert.deepEqual(after, [5, 5, 5, 5, 5, 5, 5, 6, 5]);
  });

  test("a size beyond the device's limits is refused, and the next call works", async () => {
    const [output, after] = await inPage(async (gpu) => {
      const kernel = gpu.createKernel("function () { return [1, 2, 3, this.thread.x]; }", { dynamicOutput: true });
      return [await failureOf(() => kernel.setOutput([20000, 20000])()), await kernel.setOutput([1])()];
    });
    assert.match(output, /^RangeError: .*(needs a (texture|buffer) of|results .* (texels|at most))/);
    assert.deepEqual(after, [[1, 2, 3, 0]]);
  });

  test("an axis may be longer than a texture's side or a dispatch", async () => {
    const wrong = await inPage(async (gpu) => {
      const source = "function () { return this.thread.x + this.thread.y + this.thread.z; }";
      const counts = [];
      for (const output of [
        [1, 70000],
        [1, 1, 70000],
      ]) {
        const cells = flatten(await gpu.createKernel(source, { output })());
        counts.push(70000 - cells.filter((cell, i) => cell === i).length);
      }
      return counts;
    });
    assert.deepEqual(wrong, [0, 0]);
  });

  test("after a loss, calls and reads say so, and a new GPU works", async () => {
    const [failures, after] = await inPage(async (gpu) => {
      const make = (on, pipeline) => on.createKernel("function (v) { return v[0] + 1; }", { output: [1], pipeline });
      const [kernel, texture] = [make(gpu, false), await make(gpu, true)([1])];
      await kernel([1]);
      const extension = await lose(gpu.context);
      const attempts = [() => kernel([1]), () => texture.toArray(), () => make(gpu, false)([1])];
      const failures = await Promise.all(attempts.map(failureOf));
      if (extension) {
        await new Promise((resolve) => {
          gpu.canvas.addEventListener("webglcontextrestored", resolve);
          setTimeout(() => extension.restoreContext());
        });
        failures.push(await failureOf(() => texture.toArray()));
      }
      const fresh = new GPU({ mode: gpu.mode });
      return [
        failures,
        await make(fresh, false)
          .exec([1])
          .finally(() => fresh.destroy()),
      ];
    });
    failures.forEach((failure) => assert.match(failure, /was lost.*make a new GPU/s));
    assert.deepEqual(after, [2]);
  });

  test("a loss during a call rejects it", async () => {
    const failure = await inPage(async (gpu) => {
      const kernel = gpu.createKernel("function () { return 1; }", { output: [4], asyncMode: true });
      await kernel();
      const pending = failureOf(kernel);
      await lose(gpu.context);
      return pending;
    });
    assert.match(failure, /was lost|stopped before it finished/);
  });

  test("many GPUs, one after another, do not use up the page's contexts", async () => {
    const values = await inPage(async (gpu) => {
      const make = (on) => on.createKernel("function (n) { return n; }", { output: [1] });
      const oldest = make(gpu);
      for (let i = 0; i < 18; i++) {
        const brief = new GPU({ mode: gpu.mode });
        await brief.destroy();
      }
      return oldest(3);
    });
    assert.deepEqual(values, [3]);
  });

  if (mode === "webgl2") {
    test("a context that the page shares may be left in any state", async () => {
      const values = await inPage(() => {
        const gl = document.createElement("canvas").getContext("webgl2");
        const kernel = new GPU({ context: gl }).createKernel("function (v) { return 2 * v[this.thread.x]; }", {
          output: [40],
        });
        kernel(pattern([40], Float32Array, 7));
        [gl.SCISSOR_TEST, gl.BLEND, gl.RASTERIZER_DISCARD, gl.CULL_FACE].forEach((feature) => gl.enable(feature));
        gl.scissor(0, 0, 1, 1);
        gl.colorMask(false, true, false, true);
        gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
        gl.pixelStorei(gl.PACK_SKIP_ROWS, 1);
        gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, gl.createBuffer());
        gl.bindSampler(0, gl.createSampler());
        return kernel(Array.from({ length: 40 }, (_, i) => i));
      });
      assert.deepEqual(
        values,
        Array.from({ length: 40 }, (_, i) => 2 * i),
      );
    });
  }
});
