// Neighbouring cells take different branches, and loop a different number of times.
// ridge run divergent.js random:1048576 --output 1048576 -o divergent.npy
function divergent(v) {
  const t = v[this.thread.x];
  let result = -t;
  if (t > 0.5) {
    result = 3 * t * t;
  } else if (t > 0) {
    result = 2 * Math.sqrt(t);
  }
  for (let i = 0; i < (this.thread.x % 7) + 1; i++) {
    result += 0.125;
  }
  return result;
}
