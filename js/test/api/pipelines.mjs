// createPipeline.
import { fails, grid, same, test } from "./harness.mjs";

const makeAdd = (gpu) =>
  gpu.createKernel("function (a, b) { return a[this.thread.x] + b[this.thread.x]; }", { output: [2] });

test("a pipeline of stencil steps gives what a loop in JavaScript does", async ({ gpu }) => {
  const [width, height, steps] = [37, 29, 40];
  function life(board) {
    const { x, y } = this.thread;
    let count = 0;
    for (let i = 0; i < 9; i++) {
      count += board[(y + Math.floor(i / 3) + 28) % 29][(x + (i % 3) + 36) % 37];
    }
    return count === 3 || (count === 4 && board[y][x] === 1) ? 1 : 0;
  }
  const step = gpu.createKernel(life, { output: [width, height] });
  const run = gpu.createPipeline(
    function (board) {
      for (let i = 0; i < this.constants.steps; i++) {
        board = step(board);
      }
      return board;
    },
    { constants: { steps } },
  );
  const start = grid([width, height], (x, y) => +((x * x + 7 * x * y + y) % 11 < 4));
  const boards = [start];
  for (let i = 0; i < steps; i++) {
    boards.push(grid([width, height], (x, y) => life.call({ thread: { x, y } }, boards[i])));
  }
  same(await run(start), boards[steps]);
  same(await run.setConstants({ steps: 3 })(boards[1]), boards[4]);
  same([run.backend, run.fallbackReason], [step.mode, null]);
});

test("a pipeline is traced once, and returns a handle, an array or an object", async ({ gpu }) => {
  const add = makeAdd(gpu);
  let traces = 0;
  const frozen = [10, 20];
  const named = gpu.createPipeline((a) => {
    traces++;
    const doubled = add(a, a);
    return { doubled, more: add(doubled, frozen) };
  });
  same(await named([1, 2]), { doubled: [2, 4], more: [12, 24] });
  frozen[0] = 0;
  same([await named([3, 4]), traces], [{ doubled: [6, 8], more: [16, 28] }, 1]);
  const listed = gpu.createPipeline((a) => [add(a, a), a], { threads: false });
  same((await listed([1, 2])).map(String), ["2,4", "1,2"]);
});

test("calls of a pipeline that overlap keep their own arguments", async ({ gpu }) => {
  const scale = gpu.createKernel("function (a, by) { return a[this.thread.x] * by; }", { output: [1] });
  const pipeline = gpu.createPipeline((a, by) => scale(scale(a, by), by));
  const values = [1];
  const calls = [2, 0.5, 3].map((by) => pipeline(values, by));
  values[0] = 0;
  same(await Promise.all(calls), [[4], [0.25], [9]]);
});

test("what a pipeline cannot do is refused by name", async ({ gpu, open }) => {
  const [add, foreign] = [makeAdd(gpu), makeAdd(open())];
  const random = Math.random;
  for (const [orchestrate, pattern] of [
    [(a) => a[0], /cannot be read/],
    [(a) => a + 1, /arithmetic or conditions/],
    [(a) => add(a, [Math.random()]), /Math.random/],
    [(a) => foreign(a, a), /same GPU/],
    [() => 1, /must return a handle/],
    [async (a) => add(a, a), /synchronous/],
  ]) {
    await fails(() => gpu.createPipeline(orchestrate)([1, 2]), pattern);
  }
  same([Math.random === random, await add([1, 2], [1, 2])], [true, [2, 4]]);
  const pipeline = gpu.createPipeline((a) => add(a, a));
  await fails(() => pipeline(), /takes 1 argument/);
  await pipeline.destroy();
  await fails(() => pipeline([1, 2]), /destroyed/);
});
