// The mean of the 5 x 5 pixels around each one. The edges are repeated outwards.
// ridge run blur.js photo.png --output WIDTH,HEIGHT -o blurred.png
function blur(image) {
  let red = 0;
  let green = 0;
  let blue = 0;
  let alpha = 0;
  for (let dy = -2; dy <= 2; dy++) {
    const y = Math.min(Math.max(this.thread.y + dy, 0), this.output.y - 1);
    for (let dx = -2; dx <= 2; dx++) {
      const x = Math.min(Math.max(this.thread.x + dx, 0), this.output.x - 1);
      red += image[y][x][0];
      green += image[y][x][1];
      blue += image[y][x][2];
      alpha += image[y][x][3];
    }
  }
  return [red / 25, green / 25, blue / 25, alpha / 25];
}
