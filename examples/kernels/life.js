// One step of Conway's Game of Life, on a board that wraps around. A cell above 0.5 is alive.
// ridge run life.js random:512x512 --output 512,512 --steps 1000 -o life.png
function life(board) {
  const width = this.output.x;
  const height = this.output.y;
  let count = 0;
  for (let dy = -1; dy <= 1; dy++) {
    for (let dx = -1; dx <= 1; dx++) {
      if (board[(this.thread.y + dy + height) % height][(this.thread.x + dx + width) % width] > 0.5) {
        count++;
      }
    }
  }
  const isAlive = board[this.thread.y][this.thread.x] > 0.5;
  return count === 3 || (isAlive && count === 4) ? 1 : 0;
}
