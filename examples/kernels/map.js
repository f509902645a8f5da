// ridge run map.js random:4194304 --output 4194304 -o mapped.npy
function map(v) {
  const t = v[this.thread.x];
  return t * t * 0.5 + Math.sqrt(Math.abs(t)) - t * 0.25;
}
