// With a filter of 5 x 5, and zeros outside the picture.
function convolution(picture, filter) {
  let sum = 0;
  for (let j = 0; j < 5; j++) {
    for (let i = 0; i < 5; i++) {
      const x = this.thread.x + i - 2;
      const y = this.thread.y + j - 2;
      if (x >= 0 && x < this.output.x && y >= 0 && y < this.output.y) {
        sum += picture[y][x] * filter[j][i];
      }
    }
  }
  return sum;
}
