// ridge run matmul.js random:512x512 random:512x512 --const size=512 --output 512,512 -o product.npy
function matmul(a, b) {
  let sum = 0;
  for (let i = 0; i < this.constants.size; i++) {
    sum += a[this.thread.y][i] * b[i][this.thread.x];
  }
  return sum;
}
