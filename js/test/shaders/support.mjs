// Opens the browsers that the GPU back ends are tested in, and runs functions in their pages.
import { after, describe } from "node:test";
import { launch, serve } from "../browser.mjs";
import { PACKAGE, ROOT } from "../support.mjs";

export const TESTS_ALL = Boolean(process.env.RIDGE_TEST_ALL);

/** RIDGE_TEST_BACKENDS=chromium:webgpu,firefox:webgl2 chooses others. */
const BACKENDS = (process.env.RIDGE_TEST_BACKENDS ?? "chromium:webgl2,chromium:webgpu")
  .split(",")
  .map((backend) => backend.split(":"));

/** An empty page, in which the exports of page.mjs are globals. */
async function openPage(name) {
  const server = await serve({ "/ridge/": PACKAGE, "/test/": `${ROOT}/js/test` });
  const browser = await launch(name, { hasGpu: true }).catch((error) => {
    server.close();
    throw error;
  });
  const close = () => browser.close().finally(server.close);
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    await page.evaluate(async () => void Object.assign(globalThis, await import("/test/shaders/page.mjs")));
    return { page, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/**
 * Calls `declare` for each back end in each browser. Its `inPage(work, ...values)` gives what `work(gpu, ...values)`
 * returns in the page, where `gpu` is new. Typed arrays come back as plain ones.
 */
export function forEachBackend(declare) {
  for (const browser of new Set(BACKENDS.map(([name]) => name))) {
    describe(browser, () => {
      let opening;
      after(async () => (await opening)?.close());
      for (const [, mode] of BACKENDS.filter(([name]) => name === browser)) {
        const inPage = async (work, ...values) => {
          const { page } = await (opening ??= openPage(browser));
          return JSON.parse(await page.evaluate(`withGpu("${mode}", ${work}, ${JSON.stringify(values)})`));
        };
        describe(mode, () => declare({ browser, mode, inPage }));
      }
    });
  }
}
