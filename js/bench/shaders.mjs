// Times ridge.js against gpu.js on WebGL2 and WebGPU, over the kernel suite, in Chromium on its software adapter.
//
//     node js/bench/shaders.mjs [--mode webgl2|webgpu] [--rounds N] [KERNEL...]
//
// It needs `./run js`, and gpu.js in peers/gpujs, which `./run bench kernels --peers` installs.
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { launch, serve } from "../test/browser.mjs";
import { WORKLOADS } from "./workloads.mjs";

const { values, positionals } = parseArgs({
  options: { mode: { type: "string", multiple: true }, rounds: { type: "string", default: "7" } },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown) {
  throw new Error(`there is no kernel called ${unknown}; there are ${Object.keys(WORKLOADS).join(", ")}`);
}

/** @param {(string | number)[]} cells */
const printRow = ([name, ...cells]) =>
  console.log(
    `${name}`.padEnd(20) +
      cells.map((cell) => (typeof cell === "number" ? cell.toFixed(2) : cell).padStart(12)).join(""),
  );
/** @param {number[]} numbers */
const geometricMean = (numbers) => Math.exp(numbers.reduce((sum, each) => sum + Math.log(each), 0) / numbers.length);

const server = await serve({ "/root/": fileURLToPath(new URL("../..", import.meta.url)) });
const browser = await launch("chromium", { hasGpu: true });
try {
  const page = await browser.newPage();
  await page.goto(server.url);
  await page.addScriptTag({ url: "/root/peers/gpujs/node_modules/gpu.js/dist/gpu-browser.min.js" });
  for (const mode of values.mode ?? ["webgl2", "webgpu"]) {
    const ratios = [];
    printRow([mode, "gpu.js, ms", "f32, ms", "speed-up", "auto, ms", "auto / f32"]);
    for (const name of positionals.length > 0 ? positionals : Object.keys(WORKLOADS)) {
      const { peer, f32, auto, note } = await page.evaluate(
        async (path, ...job) => (await import(path)).race(...job),
        "/root/js/bench/shaders_page.mjs",
        name,
        mode,
        Number(values.rounds),
      );
      printRow([name, peer ?? "-", f32, peer ? peer / f32 : "-", auto, auto / f32, ...(note ? [`  ${note}`] : [])]);
      ratios.push(...(peer && !WORKLOADS[name].steps ? [peer / f32] : []));
    }
    printRow(["geometric mean", "", "", ratios.length > 0 ? geometricMean(ratios) : "-"]);
  }
} finally {
  await browser.close();
  server.close();
}
