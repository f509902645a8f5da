// The page's side of shaders.mjs. It times whole calls, from arrays on the host to arrays on the host.
//
// Every contestant gets the same numbers, and their results must agree. They take turns, and each is given its median.
// gpu.js runs with its arrays nested and as input(), and the faster counts.
import { agrees, compile, flatten, generate, nest } from "./contest.mjs";
import { WORKLOADS } from "./workloads.mjs";

const RIDGE = "/root/build/js/package/dist/ridge.mjs";
const ridge = await import(RIDGE);
/** @type {any} */
const gpujs = Reflect.get(globalThis, "GPU");

/** @param {string} name @param {string} mode @param {number} rounds */
export async function race(name, mode, rounds) {
  const work = WORKLOADS[name];
  const source = await (await fetch(`/root/${work.path}`)).text();
  const peerSource = (work.forPeer ?? []).reduce((text, [from, to]) => text.replaceAll(from, to), source);
  const peerFunction = new Function(`return (\n${peerSource})`)();
  const values = work.values.map((value, index) => generate(value, index + 1));
  const nested = values.map((value) => (typeof value === "number" ? value : nest(value.data, value.shape)));
  const inputs = values.map((value, i) =>
    typeof value === "number" || value.shape.length === 1
      ? nested[i]
      : gpujs.input(value.data, value.shape.toReversed()),
  );
  const [ours, theirs] = [new ridge.GPU({ mode }), new gpujs({ mode })];
  const contestants = [
    { key: "f32", given: nested, call: compile(ours, source, work, { precision: "f32" }) },
    { key: "auto", given: nested, call: compile(ours, source, work, {}) },
    ...(inputs.some((input, i) => input !== nested[i]) ? [nested, inputs] : [nested]).map((given) => ({
      key: "peer",
      given,
      call: compile(theirs, peerFunction, work, { precision: "single" }),
    })),
  ];

  /** @type {Record<string, any>} */
  const outcome = {};
  const running = [];
  let expected;
  for (const { key, call, given } of contestants) {
    try {
      const actual = flatten(await call(...given));
      if (!agrees(actual, (expected ??= actual), work)) {
        throw new Error("its result is wrong");
      }
      running.push({ key, call, given, times: /** @type {number[]} */ ([]) });
    } catch (error) {
      if (key !== "peer") {
        throw error;
      }
      outcome.note = `gpu.js: ${error}`.split("\n").slice(0, 2).join(" ").slice(0, 160);
    }
  }
  for (let round = 0; round < rounds; round++) {
    for (const { call, given, times } of running) {
      const start = performance.now();
      await call(...given);
      times.push(performance.now() - start);
    }
  }
  for (const { key, times } of running) {
    outcome[key] = Math.min(outcome[key] ?? Infinity, times.sort((a, b) => a - b)[rounds >> 1]);
  }
  await Promise.all([ours.destroy(), theirs.destroy()]);
  return outcome;
}
