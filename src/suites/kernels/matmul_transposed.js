// A by B transposed, as in a dense layer whose weights have a row for each output.
function matmulTransposed(a, b) {
  let sum = 0;
  for (let i = 0; i < b[0].length; i++) {
    sum += a[this.thread.y][i] * b[this.thread.x][i];
  }
  return sum;
}
