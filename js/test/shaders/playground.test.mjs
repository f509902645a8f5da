// The playground of examples/web, used as a visitor uses it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, afterEach, before, test } from "node:test";
import { EXAMPLES } from "../../../examples/web/examples.mjs";
import { agreement } from "../../../examples/web/race.mjs";
import { launch, serve } from "../browser.mjs";
import { PACKAGE, ROOT } from "../support.mjs";

const scratch = mkdtempSync(`${tmpdir()}/ridge-playground-`);
const SMALL = { source: "function (v) { return 2 * v[this.thread.x]; }", values: "random:8", output: "8" };
let browser, server, page;

before(async () => {
  execFileSync(`${ROOT}/examples/web/build.sh`, [`${scratch}/whole`], {
    env: { ...process.env, RIDGE_PACKAGE: PACKAGE },
  });
  server = await serve({ "/site/": scratch });
  browser = await launch("chromium", { hasGpu: true });
});
afterEach(async () => {
  await page?.close();
  page = undefined;
});
after(async () => {
  await browser?.close();
  server?.close();
  rmSync(scratch, { recursive: true });
});

const textOf = (selector) => page.$eval(selector, (found) => found.textContent);
const until = (condition, ...values) => page.waitForFunction(condition, { timeout: 300_000, polling: 20 }, ...values);
/** Whatever is under way says so with an ellipsis. */
const settle = () =>
  until(() => document.querySelector("#stop").disabled && !document.querySelector("#outcome").innerText.includes("…"));
const fill = (fields) =>
  page.$eval(
    "form",
    (form, given) => Object.entries(given).forEach(([name, text]) => (form[name].value = text)),
    fields,
  );
const pixels = () => page.$eval("canvas", (canvas) => canvas.toDataURL());

async function click(selector) {
  await page.click(selector);
  await settle();
}

async function run(fields) {
  await fill(fields);
  await click("form .primary");
}

/** `missing` is a file that the server does not have. */
async function visit({ example = "pi", missing, viewport } = {}) {
  const folder = missing ? `without-${missing.replace("/", "-")}` : "whole";
  if (missing) {
    cpSync(`${scratch}/whole`, `${scratch}/${folder}`, {
      recursive: true,
      filter: (path) => !path.endsWith(`/${missing}`),
    });
  }
  page = await browser.newPage();
  await page.setViewport(viewport ?? { width: 1280, height: 800 });
  await page.goto(`${server.url}/site/${folder}/index.html#${example}`);
  await settle();
}

async function compare() {
  await click("#compare");
  const rows = await page.$$eval("#times tbody tr", (found) =>
    found.map((row) => [...row.children].map((cell) => cell.textContent)),
  );
  return Object.fromEntries(rows.map(([title, ...cells]) => [title, cells]));
}

test("every example runs, and shows a picture or numbers", async () => {
  await visit();
  for (const [name, { output }] of Object.entries(EXAMPLES)) {
    await page.$eval("#status", (status) => (status.textContent = "…"));
    await page.select("[name=example]", name);
    await settle();
    assert.equal(await textOf("#error"), "", name);
    assert.match(await textOf("#status"), /^[\d.]+ ms.* on WebAssembly/);
    if (output.includes(",")) {
      const colours = await page.$eval(
        "canvas",
        (canvas) =>
          new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer))
            .size,
      );
      assert(colours >= (name === "life" ? 2 : 50), `${name} has ${colours} colours`);
    } else {
      assert.match(await textOf("#view"), name === "pi" ? /mean of 3\.1[345]/ : /numbers from .* with a mean of/);
    }
  }
});

test("a kernel can be written, run and read by keyboard alone", async () => {
  await visit();
  const chord = async (key) => {
    await page.keyboard.down("Control");
    await page.keyboard.press(key);
    await page.keyboard.up("Control");
  };
  const tabTo = async (selector) => {
    for (let presses = 0; !(await page.$(`${selector}:focus`)); presses++) {
      assert(presses < 20, `Tab does not reach ${selector}`);
      await page.keyboard.press("Tab");
    }
  };
  await tabTo("textarea");
  await chord("a");
  await page.keyboard.type("function () { return 7 + this.thread.x; } // <b>");
  await chord("Enter");
  await settle();
  assert.match(await textOf("#view"), /16,384 numbers from 7 to 16390/);
  assert.equal(await textOf("#colours"), "function () { return 7 + this.thread.x; } // <b>\n");
  await tabTo("#numbers");
  for (const code of [/@compute/, /#version 300 es/, /store result0/]) {
    await page.keyboard.press("ArrowRight");
    await settle();
    assert.match(await textOf("#view"), code);
  }
  await tabTo("#compare");
});

test("it fits a phone, and works by touch", async () => {
  await visit({ example: "julia", viewport: { width: 340, height: 640, isMobile: true, hasTouch: true } });
  const first = await pixels();
  await page.tap("#sliders input");
  await until((before) => document.querySelector("canvas").toDataURL() !== before, first);
  await page.tap("#wgsl");
  await until(() => document.querySelector("#view").textContent.includes("@compute"));
  assert.equal(await page.$eval("html", (root) => root.scrollWidth), 340);
  const heights = await page.$$eval("button, input, select", (controls) =>
    controls.map((control) => control.offsetHeight),
  );
  assert(Math.min(...heights) >= 44);
});

test("each back end can be chosen, and draws the same picture", async () => {
  await visit();
  const source = "function () { this.color(this.thread.x / 9, this.thread.y / 5, 0.25); }";
  const pictures = new Set();
  for (const [mode, name] of Object.entries({ webasm: "WebAssembly", webgl2: "WebGL2", webgpu: "WebGPU" })) {
    await run({ source, output: "9,5", mode });
    assert.match(await textOf("#status"), new RegExp(` on ${name}`));
    pictures.add(await pixels());
  }
  assert.equal(pictures.size, 1);
});

test("matmul is checked and timed on every back end, packed and unpacked, beside gpu.js", async () => {
  await visit({ example: "matmul" });
  await fill({ values: "random:12x12 random:12x12", output: "12,12", constants: "size=12" });
  const rows = await compare();
  for (const title of ["WebAssembly, SIMD", "WebAssembly, threads", "WebGL2, unpacked", "WebGL2, packed", "WebGPU"]) {
    assert.match(rows[title][0], /^[\d.]+ msIdentical$/, title);
  }
  for (const title of ["WebAssembly, SIMD", "WebGL2, unpacked", "WebGPU", "JavaScript"]) {
    assert.match(rows[title][1], /^[\d.]+ ms(Identical|Agrees to rounding)$/, title);
  }
});

test("a back end that disagrees is not timed", async () => {
  await visit();
  // Float32 has no odd numbers this large.
  await fill({ source: "function (n) { return (n + this.thread.x) % 2; }", values: "33554432", output: "8" });
  const rows = await compare();
  assert.match(rows["WebGL2, unpacked"][0], /msIdentical$/);
  assert.match(rows["WebGL2, unpacked"][1], /^Disagrees in \d of 8 numbers$/);
});

test("agreement allows rounding and no more", () => {
  const kind = { isBytes: false, isRandom: false };
  assert.equal(agreement([1, NaN], [1, NaN], kind), "Identical");
  assert.equal(agreement([1.00001, 2], [1, 2], kind), "Agrees to rounding");
  for (const actual of [[1], [1, 2.1], [1, NaN], [1, Infinity]]) {
    assert.throws(() => agreement(actual, [1, 2], kind), /Disagrees/);
  }
  assert.throws(() => agreement([1, 2], [1, Infinity], kind), /Disagrees/);
});

test("mistakes are explained as text, and a long kernel can be stopped", async () => {
  await visit();
  await run({ ...SMALL, source: "function (v) {\n  return w; /* <img src=x> */\n}" });
  assert.match(await textOf("#error"), /:2:10: 'w' is not defined.*\n.*<img src=x>.*\n +\^/);
  for (const [field, text, message] of [
    ["values", "rand:8", /Argument 1 is "rand:8"/],
    ["output", "0", /The output needs/],
    ["output", "9999,9999", /too large/],
    ["constants", "size", /The constant "size"/],
    ["steps", "-1", /Steps is "-1"/],
  ]) {
    await run({ ...SMALL, constants: "", steps: "1", [field]: text });
    assert.match(await textOf("#error"), message);
  }
  const source =
    "function (v) { let t = 0; for (let i = 0; i < 1e7; i++) { t = Math.sin(t + this.thread.x); } return t; }";
  await fill({ source, output: "1000000", steps: "1" });
  await page.click("form .primary");
  await click("#stop");
  assert.equal(await textOf("#status"), "Stopped.");
  await run(SMALL);
  assert.match(await textOf("#view"), /^8 numbers/);
  assert.equal(await textOf("#error"), "");
});

for (const missing of ["ridge.mjs", "worker.mjs", "views.mjs", "kernels/pi.js"]) {
  test(`it says so when ${missing} fails to load`, async () => {
    await visit({ missing });
    assert.match(await textOf("#error:not([hidden])"), /failed to load/);
  });
}

test("without gpu.js, Ridge is still timed", async () => {
  await visit({ missing: "gpu-browser.min.js" });
  await fill(SMALL);
  const { WebGPU } = await compare();
  assert.match(WebGPU[0], /msIdentical/);
  assert.match(WebGPU[1], /^gpu.js failed to load/);
});
