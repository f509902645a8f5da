// A page's script, which a bundler minifies. It runs one kernel here, and again in a worker.
import { GPU, input } from "ridge.js";

function sumOfRow(rows) {
  const clamp = (value) => Math.min(value, this.constants.most);
  function isPositive(value) {
    return value > 0;
  }
  let sum = 0;
  for (let i = 0; i < 2; i++) {
    if (isPositive(rows[this.thread.x][i])) {
      sum += clamp(rows[this.thread.x][i]);
    }
  }
  return sum;
}

const kernel = new GPU().createKernel(sumOfRow, { output: [2], constants: { most: 3 } });
export const sums = Array.from(kernel(input([1, 2, -3, 4], [2, 2])));
