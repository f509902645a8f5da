// The page's side of support.mjs.
import { GPU, input } from "/ridge/dist/ridge.mjs";

export { flatten, runTrial } from "../trials.mjs";
export { GPU, input };

export async function withGpu(mode, work, values) {
  const gpu = new GPU({ mode });
  try {
    const returned = (await work(gpu, ...values)) ?? null;
    return JSON.stringify(returned, (_, value) => (ArrayBuffer.isView(value) ? Array.from(value) : value));
  } finally {
    await gpu.destroy();
  }
}

/** What `work` throws or rejects with. */
export async function failureOf(work) {
  try {
    await work();
  } catch (error) {
    return `${error.name}: ${error.message}`;
  }
  return "nothing was thrown";
}

/** Nested arrays of this shape, slowest axis first, whose elements are small whole numbers with no short period. */
export function pattern([length, ...rest], Type = Float32Array, start = 0) {
  const pitch = rest.reduce((a, b) => a * b, 1);
  return rest.length > 0
    ? Array.from({ length }, (_, i) => pattern(rest, Type, start + i * pitch))
    : Type.from({ length }, (_, i) => Math.imul(start + i + 1, 0x9e3779b1) >>> 28);
}

/** Runs a kernel's function as plain JavaScript, for every cell. It gives a flat list. */
export function plainly(source, [width, height = 1, depth = 1], ...values) {
  return Array.from({ length: width * height * depth }, (_, cell) => {
    const thread = { x: cell % width, y: Math.floor(cell / width) % height, z: Math.floor(cell / width / height) };
    return source.apply({ thread, output: { x: width, y: height, z: depth } }, values);
  }).flat();
}

/** A 2D canvas that holds these RGBA bytes. */
export function canvasOf(bytes, width, height) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(bytes), width, height), 0, 0);
  return canvas;
}

/** What a canvas of any kind shows, as RGBA bytes with the top row first. */
export function shownOn(canvas) {
  const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(canvas, 0, 0);
  return context.getImageData(0, 0, canvas.width, canvas.height).data;
}

/** Takes a back end's context or device away, as a driver's reset does, and waits until the page is told. */
export async function lose(context) {
  if (context instanceof WebGL2RenderingContext) {
    const extension = context.getExtension("WEBGL_lose_context");
    await new Promise((resolve) => {
      context.canvas.addEventListener("webglcontextlost", (event) => resolve(event.preventDefault()));
      extension.loseContext();
    });
    return extension;
  }
  context.destroy();
  await context.lost;
}
