// The compiler's cases, mistakes and random kernels, on each GPU back end.
//
// Plain JavaScript is the oracle of a random kernel at f64, and at auto if the kernel is discrete. At the other
// precisions it must give WebAssembly's bits. RIDGE_TEST_SEEDS=FIRST,COUNT chooses the kernels.
/* global runTrial */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import test from "node:test";
import { ROOT } from "../support.mjs";
import { forEachBackend, TESTS_ALL } from "./support.mjs";

const read = (name) => JSON.parse(readFileSync(`${ROOT}/tests/kernel/${name}`, "utf8"));
const CASES = read("cases.json");
const ALL_OF_MATH = CASES.find(({ name }) => name === "all of Math at f64");
/** SwiftShader takes up to ten seconds to build each of these, for their logarithms in doubles. */
const SLOW = /logarithms that are rounded|digits are counted with logarithms/;
// The other mistakes are found before any target is reached.
const FAULTS = read("mistakes.json").filter(({ error }) => /this loop ran|outside its array|in the cell/.test(error));

const [FIRST_SEED, SEED_COUNT] = (process.env.RIDGE_TEST_SEEDS ?? (TESTS_ALL ? "0,200" : "0,12")).split(",");
const generator = [`${ROOT}/tests/kernel/random_kernels.mjs`, FIRST_SEED, SEED_COUNT];
const RANDOM = execFileSync(process.execPath, generator, { encoding: "utf8", maxBuffer: 2 ** 30 })
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

/** Of either sign, from 2^-90 to the largest, so that no result is subnormal. */
function randomFloats(seed, length) {
  const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const exponent = () => (next() < 0.5 ? next() * 217 - 90 : next() * 12 - 2);
  return Array.from({ length }, () => Math.fround((next() < 0.5 ? -1 : 1) * 2 ** exponent()));
}

/** For each exponent, the significands that the continued fraction of 2^exponent * 2 / pi gives. */
function* hardestAngles() {
  const TWO_OVER_PI = 0xa2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561n;
  for (let exponent = -23; exponent <= 104; exponent++) {
    let larger = 1n << BigInt(256 - exponent);
    let smaller = TWO_OVER_PI % larger;
    for (let [before, significand] = [0n, 1n]; significand < 1n << 24n;) {
      yield Number(significand) * 2 ** exponent;
      [before, significand] = [significand, before + (larger / smaller) * significand];
      [larger, smaller] = [smaller, larger % smaller];
    }
  }
}

function assertValues({ values, error }, expected, { source, tolerance = 0 }) {
  assert.equal(error, undefined, `${error}\n${source}`);
  const wanted = expected.flat(Infinity).map(Number);
  assert.equal(values.length, wanted.length);
  values.map(Number).forEach((value, i) => {
    const isClose = tolerance > 0 && Math.abs(value - wanted[i]) <= tolerance * Math.abs(wanted[i]);
    assert(Object.is(value, wanted[i]) || isClose, `element ${i} is ${value} and should be ${wanted[i]}\n${source}`);
  });
}

forEachBackend(({ mode, inPage }) => {
  const run = (trial) => inPage((gpu, given) => runTrial(gpu, given), trial);
  const runOnWebAssembly = (trial) =>
    inPage((_, given) => runTrial(new GPU({ mode: "webasm", threads: 1 }), given), trial);

  test("sines of the float32 angles that are nearest to a multiple of pi / 2, and of others", async () => {
    const angles = [...hardestAngles(), ...randomFloats(1, 4000), 0, "-0", "Infinity", "NaN"];
    const source = "function (v) { const t = v[this.thread.x]; return [Math.sin(t), Math.cos(t), Math.tan(t)]; }";
    const expected = angles.map((t) => [Math.sin(t), Math.cos(t), Math.tan(t)]);
    assertValues(await run({ source, output: [angles.length], arguments: [angles] }), expected, {
      source,
      tolerance: 2 ** -23,
    });
  });

  test("float32 remainders, and quotients by a constant, are exact", async () => {
    const specials = [0, "-0", 1, -3, 6, 0.5, 2 ** 100, "Infinity", "-Infinity", "NaN"];
    const a = [...randomFloats(2, 4000), ...specials.flatMap((each) => specials.map(() => each))];
    const b = [...randomFloats(3, 4000), ...specials.flatMap(() => specials)];
    const source =
      "function (a, b) { const t = a[this.thread.x]; return [t % b[this.thread.x], t % 4, t % 7, t / 255]; }";
    const expected = a.map((t, i) => [t % b[i], t % 4, t % 7, Math.fround(t / 255)]);
    assertValues(await run({ source, output: [a.length], arguments: [a, b], precision: "float32" }), expected, {
      source,
    });
  });

  for (const trial of CASES.filter((each) => each !== ALL_OF_MATH && (TESTS_ALL || !SLOW.test(each.name)))) {
    test(`case: ${trial.name}`, async () => assertValues(await run(trial), trial.expect, trial));
  }

  test("all of Math in doubles is too much for one shader", async () => {
    assert.match((await run(ALL_OF_MATH)).error, /software doubles come to \d+ operations.*use precision f32/);
  });

  ALL_OF_MATH.source.match(/Math\.\w+\(.*?\)/g).forEach((call, index) => {
    // Through WebGL2, SwiftShader takes minutes to build some of these.
    if ((TESTS_ALL && mode === "webgpu") || call === "Math.exp(t)") {
      test(`${call} in doubles`, async () => {
        const source = `function (v) { const t = v[this.thread.x]; return ${call}; }`;
        const expected = ALL_OF_MATH.expect.map((cell) => cell[index]);
        const tolerance = call.includes("pow") ? 2 ** -40 : ALL_OF_MATH.tolerance;
        assertValues(await run({ ...ALL_OF_MATH, source }), expected, { source, tolerance });
      });
    }
  });

  for (const trial of FAULTS) {
    test(`fault: ${trial.source}`, async () => {
      const { error = "no error" } = await run(trial);
      assert(error.includes(trial.error), error);
    });
  }

  RANDOM.forEach((trial, index) => {
    const seed = Number(FIRST_SEED) + index;
    test(`random: ${trial.name}`, async () => {
      const packed = seed % 3 !== 0;
      if (trial.discrete) {
        assertValues(await run({ ...trial, packed }), trial.expect, trial);
      } else if (seed % 4 === 0) {
        assertValues(await run({ ...trial, packed, dtype: "float64" }), trial.expect, trial);
      } else {
        const settings = { precision: seed % 4 === 1 ? "float32" : "auto", dtype: seed % 7 ? "float32" : "int32" };
        const { values } = await runOnWebAssembly({ ...trial, ...settings });
        assertValues(await run({ ...trial, ...settings, packed }), values, trial);
      }
    });
  });
});
