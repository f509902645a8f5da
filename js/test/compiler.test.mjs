// The compiler's cases, mistakes and random kernels, through the package on WebAssembly.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { requirePackage, ROOT } from "./support.mjs";
import { runTrial } from "./trials.mjs";

const { GPU } = requirePackage();
const KERNELS = `${ROOT}/tests/kernel`;
const [FIRST_SEED, SEEDS] = process.env.RIDGE_TEST_ALL ? [0, 1000] : [2000, 80];

const readCases = (name) => JSON.parse(readFileSync(`${KERNELS}/${name}.json`, "utf8"));
const generated = execFileSync(process.execPath, [`${KERNELS}/random_kernels.mjs`, FIRST_SEED, SEEDS], {
  encoding: "utf8",
  maxBuffer: 2 ** 30,
});
const randomKernels = generated
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

const gpus = Object.entries({ scalar: { simd: false, threads: 1 }, SIMD: { threads: 1 }, threads: { threads: 3 } }).map(
  ([name, settings]) => [name, new GPU({ mode: "webasm", ...settings })],
);
after(() => Promise.all(gpus.map(([, gpu]) => gpu.destroy())));

async function check(gpu, trial) {
  const { values, error } = await runTrial(gpu, trial);
  if (trial.error) {
    return assert.ok(error?.includes(trial.error.replace(/^.*kernel:/, "kernel:")), `${trial.source}\n${error}`);
  }
  assert.equal(error, undefined);
  const expected = [trial.expect].flat(5).map(Number);
  const isClose = (value, i) => Math.abs(value - expected[i]) < trial.tolerance * Math.abs(expected[i]);
  const actual = values.map(Number).map((value, i) => (isClose(value, i) ? expected[i] : value));
  assert.deepEqual(actual, expected, trial.source);
}

for (const [name, gpu] of gpus) {
  describe(name, () => {
    for (const trial of [...readCases("cases"), ...readCases("mistakes")]) {
      test(trial.name ?? trial.error.split("\n")[0], () => check(gpu, trial));
    }
    for (const trial of randomKernels) {
      test(trial.name, async () => {
        await check(gpu, { ...trial, dtype: "float64" });
        if (trial.discrete) {
          await check(gpu, trial);
        }
      });
    }
  });
}

test("in float32, every mode gives the same bits", async () => {
  for (const [seed, trial] of randomKernels.entries()) {
    const precision = seed % 2 ? "float32" : undefined;
    const [scalar, ...others] = await Promise.all(gpus.map(([, gpu]) => runTrial(gpu, { ...trial, precision })));
    assert.ok(scalar.values, scalar.error);
    assert.deepEqual(others, [scalar, scalar], trial.source);
  }
});
