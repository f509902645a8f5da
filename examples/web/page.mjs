const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const statusLine = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));

const { default: load } = await import(new URL("julia.mjs", import.meta.url).href);
const julia = await load();

/** @param {number} real @param {number} imaginary */
function draw(real, imaginary) {
  const start = performance.now();
  const image = julia(real, imaginary, { output: [canvas.width, canvas.height], result: "image" });
  const milliseconds = (performance.now() - start).toFixed(1);
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  const how = julia.reason ? `, since ${julia.reason}` : ` on ${julia.threads} threads`;
  statusLine.textContent = `${milliseconds} ms in the mode ${julia.mode}${how}.`;
}

canvas.onpointermove = ({ offsetX, offsetY }) =>
  draw((2 * offsetX) / canvas.clientWidth - 1.4, 1 - (2 * offsetY) / canvas.clientHeight);
draw(-0.8, 0.156);
