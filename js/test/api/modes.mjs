// Which back end a mode means, and what its kernels share.
import { fails, grid, holds, isWebAssembly, same, test } from "./harness.mjs";

async function runOn(gpu) {
  const kernel = gpu.createKernel("function () { return this.thread.x; }", { output: [2] });
  same(await kernel(), [0, 1]);
  return kernel;
}

test("a kernel says what it runs on, and why", async ({ gpu, settings: { mode } }) => {
  const kernel = await runOn(gpu);
  same([gpu.mode, kernel.mode, kernel.kernel.constructor.mode, gpu.Kernel.mode], [mode, mode, mode, mode]);
  same([kernel.reason, kernel.fallbackReason], [`the mode ${mode} was asked for`, null]);
  holds(kernel.device.length > 0, "the device has a name");
});

test(
  "gpu.js's other modes mean the nearest back end",
  async ({ GPU, open }) => {
    const nearest = GPU.isWebGL2Supported ? "webgl2" : "webasm";
    for (const [mode, expected] of Object.entries({
      cpu: "webasm",
      dev: "webasm",
      webgl: nearest,
      headlessgl: nearest,
    })) {
      same((await runOn(open({ mode }))).mode, expected);
    }
    for (const mode of [undefined, "gpu"]) {
      const kernel = await runOn(open({ mode }));
      holds(kernel.mode !== "webgpu" && !(kernel() instanceof Promise), "the default is synchronous");
      holds(/WebGL2/.test(kernel.reason), "the reason speaks of WebGL2");
    }
    const kernel = await runOn(open({ mode: "async" }));
    holds(kernel() instanceof Promise && /WebGPU/.test(kernel.reason), "async looks for WebGPU");
  },
  isWebAssembly,
);

test(
  "a back end that is named never falls back",
  async ({ GPU, open }) => {
    for (const [mode, isPresent, name] of [
      ["webgl2", GPU.isWebGL2Supported, /WebGL2/],
      ["webgpu", await GPU.isWebGPUAvailable(), /WebGPU/],
    ]) {
      const run = async () => same((await runOn(open({ mode }))).mode, mode);
      await (isPresent ? run() : fails(run, name));
    }
  },
  isWebAssembly,
);

test(
  "a thousand kernels are live at once, and pass their results on",
  ({ gpu }) => {
    const kernels = grid([1000], (i) =>
      gpu.createKernel(`function (v) { return v[this.thread.x] + ${i}; }`, { output: [8], pipeline: true }),
    );
    for (const start of [0, 1]) {
      const last = kernels.reduce((texture, kernel) => kernel(texture), Array(8).fill(start));
      same(last.toArray(), Array(8).fill(499500 + start));
    }
  },
  isWebAssembly,
);

test(
  "so are two hundred GPUs",
  async ({ open }) => {
    await Promise.all(grid([200], () => runOn(open())));
  },
  isWebAssembly,
);
