// examples/kernels/matmul.js with flat arrays, a size that comes with the call, a helper and a while loop.
function matmul(a, b, size) {
  function place(row, column, width) {
    return row * width + column;
  }
  var total = 0;
  var k = 0;
  while (k !== size) {
    total = b[place(k, this.thread.x, size)] * a[place(this.thread.y, k, size)] + total;
    k += 1;
  }
  return total;
}
