// The public interface in Chromium and Firefox, on each back end that they have without a GPU.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { launch, serve } from "./browser.mjs";
import { PACKAGE, report, ROOT } from "./support.mjs";

const FOLDERS = { "/dist/": `${PACKAGE}/dist`, "/test/": `${ROOT}/js/test` };

async function runInPage(settings) {
  const [ridge, { runTests }] = await Promise.all([import("/dist/ridge.mjs"), import("/test/api/index.mjs")]);
  return runTests(ridge, settings);
}

function runInWorker(settings) {
  const source = `
    import * as ridge from "${location.origin}/dist/ridge.mjs";
    import { runTests } from "${location.origin}/test/api/index.mjs";
    postMessage(await runTests(ridge, ${JSON.stringify(settings)}));`;
  const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
  return new Promise((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
  });
}

/** Enough work to be shared. Workers start while a page is idle, so there are pauses. */
async function sumOnThreads() {
  const { GPU } = await import("/dist/ridge.mjs");
  const source =
    "function (n) { let sum = 0; for (let i = 0; i < 200; i++) sum += (this.thread.x ^ i) + n; return sum; }";
  const kernel = new GPU({ mode: "webasm", threads: 3 }).createKernel(source, { output: [30000] });
  const base = Array.from({ length: 30000 }, (_, x) =>
    Array.from({ length: 200 }, (_, i) => x ^ i).reduce((a, b) => a + b),
  );
  let mistakes = 0;
  for (let n = 0; n < 20; n++) {
    mistakes += kernel(n).filter((sum, x) => sum !== base[x] + 200 * n).length;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  return { mistakes, device: kernel.device };
}

for (const [name, modes] of Object.entries({ chromium: ["webasm", "webgl2", "webgpu"], firefox: ["webasm"] })) {
  describe(name, () => {
    let browser;
    before(async () => (browser = await launch(name, { hasGpu: true })));
    after(() => browser.close());

    async function visit(script, argument, options) {
      const [server, page] = await Promise.all([serve(FOLDERS, options), browser.newPage()]);
      try {
        await page.goto(server.url);
        return await page.evaluate(script, argument);
      } finally {
        await page.close();
        server.close();
      }
    }

    for (const mode of modes) {
      test(mode, async (context) => report(context, await visit(runInPage, { mode })));
    }

    test("in a worker", async (context) => report(context, await visit(runInWorker, { mode: "webasm" })));

    test("an isolated page has threads, and another is told why not", async () => {
      assert.deepEqual(await visit(sumOnThreads), { mistakes: 0, device: "WebAssembly with SIMD on 3 threads" });
      const { mistakes, device } = await visit(sumOnThreads, null, { isolated: false });
      assert.equal(mistakes, 0);
      assert.match(device, /one thread, as the page is not cross-origin isolated/);
    });
  });
}
