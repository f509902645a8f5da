// An activation that is bound by exp.
function silu(v) {
  const x = v[this.thread.x];
  return x / (1 + Math.exp(-x));
}
