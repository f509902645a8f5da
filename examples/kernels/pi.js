// Each cell estimates pi from 256 random points, so the mean of all the cells is a better estimate.
// ridge run pi.js --output 65536 --seed 1 -o estimates.npy
function pi() {
  let hits = 0;
  for (let i = 0; i < 256; i++) {
    const x = Math.random();
    const y = Math.random();
    if (x * x + y * y < 1) {
      hits++;
    }
  }
  return (4 * hits) / 256;
}
