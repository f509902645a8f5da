// A matrix times a vector: each cell walks along its own row.
function matvec(m, v) {
  let sum = 0;
  for (let i = 0; i < v.length; i++) {
    sum += m[this.thread.x][i] * v[i];
  }
  return sum;
}
