// The public interface in Node.
import test from "node:test";
import { runTests } from "./api/index.mjs";
import { report, requirePackage } from "./support.mjs";

for (const [name, settings] of Object.entries({
  scalar: { simd: false, threads: 1 },
  "SIMD and threads": { threads: 3, isThorough: true },
})) {
  test(name, async (context) => report(context, await runTests(requirePackage(), { mode: "webasm", ...settings })));
}
