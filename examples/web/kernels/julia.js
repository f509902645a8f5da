// The Julia set of z * z + c, coloured by how soon each point escapes.
// ridge emit kernels/julia.js 0.0 0.0 --output 800,500 --target wasm -o julia.mjs
function julia(cReal, cImaginary) {
  let real = (3.2 * (this.thread.x - this.output.x / 2)) / this.output.x;
  let imaginary = (3.2 * (this.thread.y - this.output.y / 2)) / this.output.x;
  let steps = 0;
  while (steps < 200 && real * real + imaginary * imaginary < 16) {
    [real, imaginary] = [real * real - imaginary * imaginary + cReal, 2 * real * imaginary + cImaginary];
    steps++;
  }
  const shade = Math.sqrt(steps / 200);
  this.color(shade * shade, shade, Math.sin(Math.PI * shade));
}
