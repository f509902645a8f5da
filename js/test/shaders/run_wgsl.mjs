// For tests/cli/test_wgsl.py: runs shaders from `ridge emit --target wgsl` in Chromium, without ridge.js.
//
// It reads a JSON list of { code, dispatch, buffers }, where a buffer is a list of 32-bit words and its place is its
// binding. It writes, for each, what the buffers hold afterwards.
import { readFileSync } from "node:fs";
import { launch, serve } from "../browser.mjs";

async function runAll(jobs) {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const { UNIFORM, STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  async function run({ code, dispatch, buffers: contents }) {
    const buffers = contents.map((words, binding) => {
      const usage = (binding === 0 ? UNIFORM : STORAGE) | COPY_SRC | COPY_DST;
      const buffer = device.createBuffer({ size: 4 * words.length, usage });
      device.queue.writeBuffer(buffer, 0, Uint32Array.from(words));
      return buffer;
    });
    const module = device.createShaderModule({ code });
    const pipeline = await device.createComputePipelineAsync({ layout: "auto", compute: { module } });
    const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(...dispatch);
    pass.end();
    const copies = buffers.map(({ size }) => device.createBuffer({ size, usage: COPY_DST | MAP_READ }));
    copies.forEach((copy, i) => encoder.copyBufferToBuffer(buffers[i], 0, copy, 0, copy.size));
    device.queue.submit([encoder.finish()]);
    await Promise.all(copies.map((copy) => copy.mapAsync(GPUMapMode.READ)));
    return copies.map((copy) => Array.from(new Uint32Array(copy.getMappedRange())));
  }
  return Promise.all(jobs.map(run));
}

const jobs = JSON.parse(readFileSync(process.argv[2], "utf8"));
const [server, browser] = await Promise.all([serve({}), launch("chromium", { hasGpu: true })]);
try {
  const page = await browser.newPage();
  await page.goto(server.url);
  console.log(JSON.stringify(await page.evaluate(runAll, jobs)));
} finally {
  await browser.close();
  server.close();
}
