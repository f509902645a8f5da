// examples/kernels/map.js with a guard, a helper and other spellings.
function map(v) {
  function square(t) {
    return Math.pow(t, 2);
  }
  var i = this.thread.x;
  if (i >= this.output.x) {
    return 0;
  }
  var result = square(v[i]) / 2;
  result += Math.sqrt(v[i] < 0 ? -v[i] : v[i]);
  result -= v[i] / 4;
  return result;
}
