// How long each point takes to escape, from 0 to 1, in a square around a centre.
// ridge run mandelbrot.js -0.6 0.0 3.0 --output 1024,1024 -o mandelbrot.png
function mandelbrot(centreX, centreY, side) {
  const x = centreX + (this.thread.x / this.output.x - 0.5) * side;
  const y = centreY + (this.thread.y / this.output.y - 0.5) * side;
  let real = 0;
  let imaginary = 0;
  let steps = 0;
  while (steps < 256 && real * real + imaginary * imaginary <= 4) {
    const next = real * real - imaginary * imaginary + x;
    imaginary = 2 * real * imaginary + y;
    real = next;
    steps++;
  }
  return steps / 256;
}
