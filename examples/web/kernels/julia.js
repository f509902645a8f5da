// The Julia set of z * z + c, coloured by how soon each point escapes.
// ridge run julia.js -0.8 0.156 --output 800,500 -o julia.png
function julia(cReal, cImaginary) {
  const scale = 3.2 / this.output.x;
  let real = scale * (this.thread.x - this.output.x / 2);
  let imaginary = scale * (this.thread.y - this.output.y / 2);
  let steps = 0;
  while (steps < 200 && real * real + imaginary * imaginary < 16) {
    const next = real * real - imaginary * imaginary + cReal;
    imaginary = 2 * real * imaginary + cImaginary;
    real = next;
    steps++;
  }
  const shade = Math.sqrt(steps / 200);
  this.color(shade * shade, shade, Math.sin(Math.PI * shade), 1);
}
