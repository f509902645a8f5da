// The steps that each number takes to reach 1.
function collatz(starts) {
  let n = starts[this.thread.x];
  let steps = 0;
  while (n !== 1) {
    n = n % 2 === 0 ? n / 2 : 3 * n + 1;
    steps++;
  }
  return steps;
}
