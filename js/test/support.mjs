// What the test files share. js/test.sh sets RIDGE_PACKAGE to the package that it has installed.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PACKAGE = resolve(ROOT, process.env.RIDGE_PACKAGE ?? "build/js/package");

export const requirePackage = () => createRequire(import.meta.url)(PACKAGE);

/** Makes each outcome of api/harness.mjs a subtest. */
export async function report(context, outcomes) {
  assert.ok(outcomes.length > 40, `only ${outcomes.length} tests ran`);
  for (const { name, failure } of outcomes) {
    await context.test(name, () => assert.equal(failure, undefined));
  }
}
