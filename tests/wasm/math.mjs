// The module's own Math against Node's, over every magnitude and the special values.
import assert from "node:assert/strict";
import test from "node:test";
import { emit, randomNumbers, saveArray } from "./support.mjs";

const OF_ONE = "acos acosh asin asinh atan atanh cbrt cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh".split(
  " ",
);
const EXPRESSIONS = [
  ...OF_ONE.map((name) => `Math.${name}(a)`),
  "Math.atan2(a, b)",
  "Math.hypot(a, b)",
  "Math.pow(a, b)",
  "a % b",
];
/** These are computed in float32, to 1 ULP, and the others in doubles. */
const IN_FLOAT32 = /\.(exp|log)\(/;
const SOURCE = `function (as, bs) { const a = as[this.thread.x], b = bs[this.thread.x]; return [${EXPRESSIONS}]; }`;
const SPECIAL = [0, 0.5, 1, 2, 3, 10, 1000, Math.PI, Infinity, NaN, 1e-45, 3e38, 5e-324, 1.7e308].flatMap((x) => [
  x,
  -x,
]);

function samples(Type, largestExponent) {
  const random = randomNumbers(7);
  const pairs = SPECIAL.flatMap((a) => SPECIAL.map((b) => [a, b]));
  for (const spread of [1, 4, 10, 30, largestExponent]) {
    const draw = () =>
      (random() < 0.3 ? -1 : 1) * (1 + random() + random() / 2 ** 31) * 2 ** Math.floor((2 * random() - 1) * spread);
    pairs.push(...Array.from({ length: 4000 }, () => [draw(), draw()]));
  }
  return [0, 1].map((i) => Type.from(pairs, (pair) => pair[i]));
}

for (const [precision, Type, descr, bits, largestExponent, allowed] of [
  ["f32", Float32Array, "<f4", 23, 149, 0.6],
  ["f64", Float64Array, "<f8", 52, 1074, 4],
]) {
  test(`Math at ${precision}`, async (context) => {
    const [as, bs] = samples(Type, largestExponent);
    const path = saveArray("example.npy", new Type(8), [8], descr);
    const load = await emit(
      SOURCE,
      path,
      path,
      "--output",
      8,
      "--precision",
      precision,
      "--dtype",
      `float${precision.slice(1)}`,
    );
    const actual = (await load({ mode: "simd" }))(as, bs, { output: as.length });
    const scalar = (await load({ mode: "scalar" }))(as, bs, { output: as.length });
    assert.equal(
      actual.findIndex((value, i) => !Object.is(value, scalar[i])),
      -1,
    );
    EXPRESSIONS.forEach((expression, column) => {
      const oracle = new Function("a", "b", `return ${expression}`);
      let worst = 0;
      as.forEach((a, i) => {
        const [got, exact] = [actual[i * EXPRESSIONS.length + column], oracle(a, bs[i])];
        const unit = 2 ** Math.max(Math.floor(Math.log2(Math.abs(exact))) - bits, -largestExponent);
        const error = Object.is(got, Type.of(exact)[0]) ? 0 : got === exact ? Infinity : Math.abs(got - exact) / unit;
        const growth =
          precision === "f64" && expression.includes("pow") && error ? Math.abs(Math.log(Math.abs(exact))) / 25 : 0;
        assert.ok(
          error <= (expression.includes("%") ? 0 : Math.max(allowed, +IN_FLOAT32.test(expression)) + growth),
          `${expression} of ${a}, ${bs[i]} is ${got}, not ${exact}`,
        );
        worst = Math.max(worst, error);
      });
      context.diagnostic(`${expression}: ${worst.toFixed(2)} ULP`);
    });
  });
}
