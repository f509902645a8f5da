// The installed package: what it holds, and every way of loading it.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, before, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";
import { build } from "vite";
import { launch, serve } from "./browser.mjs";
import { listNames, RECORD } from "./names.mjs";
import { PACKAGE, ROOT } from "./support.mjs";

const folder = mkdtempSync(`${tmpdir()}/ridge-js-`);
after(() => rmSync(folder, { recursive: true }));
cpSync(`${ROOT}/js/test/users`, folder, { recursive: true });
mkdirSync(`${folder}/node_modules`);
symlinkSync(PACKAGE, `${folder}/node_modules/ridge.js`);

const RUN = "Array.from(new GPU().createKernel(function () { return this.thread.x; }).setOutput([3])())";
const node = (...words) =>
  execFileSync(process.execPath, words, { cwd: folder, encoding: "utf8", timeout: 120_000 }).trim();

test("it has no dependencies, install scripts or native code, and is a small download", () => {
  const manifest = JSON.parse(readFileSync(`${PACKAGE}/package.json`, "utf8"));
  const isNeed = (key) => /dependencies|scripts|gypfile|^(os|cpu)$/i.test(key);
  assert.deepEqual(Object.keys(manifest).filter(isNeed), []);
  const isText = (name) => /\.([cm]?js|[cm]?ts|json|md)$|^LICENSE$/.test(name);
  const files = readdirSync(PACKAGE, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  assert.deepEqual(
    files.map(({ name }) => name).filter((name) => !isText(name)),
    [],
  );
  for (const name of ["ridge.min.js", "ridge.mjs"]) {
    assert.ok(gzipSync(readFileSync(`${PACKAGE}/dist/${name}`)).length < 400_000, name);
  }
});

test("its names are those of tests/abi/javascript.txt", () => {
  assert.deepEqual(listNames(), readFileSync(RECORD, "utf8").trim().split("\n"));
});

test("import and require give the same classes", () => {
  assert.equal(node("-p", `const { GPU } = require("ridge.js"); ${RUN}.join()`), "0,1,2");
  const module = `
    import { createRequire } from "node:module";
    import ridge, { GPU } from "ridge.js";
    console.log(${RUN}.join(), createRequire(import.meta.url)("ridge.js").GPU === GPU, ridge.GPU === GPU);`;
  assert.equal(node("--input-type=module", "-e", module), "0,1,2 true true");
});

test("Node ends although workers are waiting, and kernels run in its worker threads", () => {
  const work = `
    const gpu = new (require("ridge.js").GPU)({ threads: 3 });
    console.log(gpu.createKernel("function () { return Math.sqrt(this.thread.x); }", { output: [1e6 + 1] })().at(-1) + "");`;
  assert.equal(node("-e", work), "1000");
  assert.equal(node("-e", `new (require("worker_threads").Worker)(${JSON.stringify(work)}, { eval: true })`), "1000");
});

test("a program survives esbuild's keepNames, which tsx uses", () => {
  for (const minify of [false, true]) {
    const outfile = `${folder}/kept.cjs`;
    buildSync({
      entryPoints: [`${folder}/bundled.mjs`],
      bundle: true,
      keepNames: true,
      minify,
      format: "cjs",
      outfile,
    });
    assert.equal(node("-p", 'require("./kept.cjs").sums.join()'), "3,3");
  }
});

test("its types check a program, as an ES module and as CommonJS", () => {
  ["typed.mts", "typed.cts"].forEach((name) => cpSync(`${folder}/typed.ts`, `${folder}/${name}`));
  const flags = "--strict --noEmit --module node16 --target es2022 typed.mts typed.cts".split(" ");
  const { status, stdout } = spawnSync(`${ROOT}/node_modules/.bin/tsc`, flags, { cwd: folder, encoding: "utf8" });
  assert.equal(status, 0, stdout);
});

describe("in a page", () => {
  let server;
  before(async () => {
    const warnings = [];
    const rollupOptions = { onwarn: ({ message }) => warnings.push(message) };
    await build({ root: folder, base: "./", logLevel: "error", build: { rollupOptions } });
    assert.deepEqual(warnings, []);
    server = await serve({ "/dist/": `${PACKAGE}/dist`, "/vite/": `${folder}/dist` }, { isolated: false });
  });
  after(() => server.close());

  for (const name of ["chromium", "firefox"]) {
    test(`${name}: by a script tag, importScripts and Vite`, async (context) => {
      const browser = await launch(name);
      context.after(() => browser.close());
      const page = await browser.newPage();
      const url = `${server.url}/dist/ridge.min.js`;

      await page.goto(server.url);
      await page.addScriptTag({ url });
      assert.deepEqual(await page.evaluate(RUN), [0, 1, 2]);
      assert.equal(await page.evaluate("GPU.GPU === GPU && Ridge.input === GPU.input"), true);

      const inWorker = (source) =>
        new Promise((resolve, reject) => {
          const worker = new Worker(URL.createObjectURL(new Blob([source])));
          worker.onmessage = ({ data }) => resolve(data);
          worker.onerror = ({ message }) => reject(new Error(message));
        });
      assert.deepEqual(await page.evaluate(inWorker, `importScripts("${url}"); postMessage(${RUN});`), [0, 1, 2]);

      await page.goto(`${server.url}/vite/index.html`);
      assert.deepEqual((await page.evaluate("outcome")).map(String), ["3,3", "3,3"]);
    });
  }
});
