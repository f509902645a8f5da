// One step of diffusion, with the edges held fixed.
function heat(t) {
  const x = this.thread.x;
  const y = this.thread.y;
  if (x === 0 || y === 0 || x === this.output.x - 1 || y === this.output.y - 1) {
    return t[y][x];
  }
  return t[y][x] + 0.2 * (t[y - 1][x] + t[y + 1][x] + t[y][x - 1] + t[y][x + 1] - 4 * t[y][x]);
}
