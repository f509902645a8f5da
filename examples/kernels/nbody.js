// The pull of all the bodies on each one. A body is [x, y, z, mass].
// ridge run nbody.js random:4096x4 --output 4096 -o accelerations.npy
function nbody(bodies) {
  const softening = 0.01;
  const x = bodies[this.thread.x][0];
  const y = bodies[this.thread.x][1];
  const z = bodies[this.thread.x][2];
  let pullX = 0;
  let pullY = 0;
  let pullZ = 0;
  for (let i = 0; i < this.output.x; i++) {
    const dx = bodies[i][0] - x;
    const dy = bodies[i][1] - y;
    const dz = bodies[i][2] - z;
    const square = dx * dx + dy * dy + dz * dz + softening;
    const strength = bodies[i][3] / (square * Math.sqrt(square));
    pullX += dx * strength;
    pullY += dy * strength;
    pullZ += dz * strength;
  }
  return [pullX, pullY, pullZ];
}
