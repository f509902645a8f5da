// examples/kernels/divergent.js with early returns, a remainder spelt out, and a loop that counts down.
function divergent(v) {
  function start(t) {
    if (t > 0.5) {
      return 3 * t * t;
    }
    if (t <= 0) {
      return -t;
    }
    return 2 * Math.sqrt(t);
  }
  let result = start(v[this.thread.x]);
  let left = this.thread.x - 7 * Math.floor(this.thread.x / 7);
  while (left >= 0) {
    result = result + 1 / 8;
    left--;
  }
  return result;
}
