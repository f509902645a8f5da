// Graphical kernels, and images as arguments.
import { fails, grid, hasDocument, holds, same, test } from "./harness.mjs";

const [WIDTH, HEIGHT] = [5, 3];
const output = [WIDTH, HEIGHT];
/** By row from the top, as a canvas has them. */
const ROWS = grid(output, (x, y) => [50 * x, 100 * (HEIGHT - 1 - y), 255, 255]);
const BYTES = Uint8ClampedArray.from(ROWS.flat(2));

function paint() {
  this.color((50 * this.thread.x) / 255, (100 * this.thread.y) / 255, 1);
}

function show(image) {
  const pixel = image[this.thread.y][this.thread.x];
  this.color(pixel.r, pixel.g, pixel[2], pixel[3]);
}

function bytesOf(canvas) {
  const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  context.drawImage(canvas, 0, 0);
  return context.getImageData(0, 0, canvas.width, canvas.height).data;
}

function makeCanvas() {
  const canvas = Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT });
  canvas.getContext("2d").putImageData(new ImageData(BYTES, WIDTH), 0, 0);
  return canvas;
}

async function makeImage() {
  const image = Object.assign(new Image(), { src: makeCanvas().toDataURL() });
  await image.decode();
  return image;
}

test("getPixels gives the top row first, or flipped the bottom", async ({ gpu }) => {
  const kernel = gpu.createKernel(paint, { output, graphical: true });
  await kernel();
  same(await kernel.getPixels(), BYTES);
  same(await kernel.getPixels(true), ROWS.toReversed().flat(2));
  same([kernel.canvas.width, kernel.canvas.height], output);
});

test("colours are rounded and clamped", async ({ gpu }) => {
  const kernel = gpu.createKernel("function () { this.color(-1, 2, 0.25, 1); }", { output: [1, 1], graphical: true });
  await kernel();
  same(await kernel.getPixels(), [0, 255, 64, 255]);
});

test("an image has row 0 at the bottom, and values from 0 to 1", async ({ gpu }) => {
  const image = { data: BYTES, width: WIDTH, height: HEIGHT };
  const source = "function (image) { return Math.round(255 * image[this.thread.y][this.thread.x].g); }";
  const expected = grid(output, (x, y) => 100 * y);
  same(await gpu.createKernel(source, { output })(image), expected);
});

test("a graphical texture is an image", async ({ gpu }) => {
  const texture = await gpu.createKernel(paint, { output, graphical: true, pipeline: true })();
  const kernel = gpu.createKernel(show, { output, graphical: true });
  await kernel(texture);
  same(await kernel.getPixels(), BYTES);
});

test("mistakes with pictures", async ({ gpu }) => {
  await fails(() => gpu.createKernel(paint, { output: [4], graphical: true })(), /2 dimensions/);
  await fails(() => gpu.createKernel("() => 1", { output, graphical: true })(), /must call this.color/);
  await fails(() => gpu.createKernel(paint, { output, graphical: true }).getPixels(), /has been called/);
});

test(
  "a kernel draws on its own canvas, or on the one that is given",
  async ({ gpu, open }) => {
    const [forGpu, forKernel] = [document.createElement("canvas"), document.createElement("canvas")];
    const kernels = [
      gpu.createKernel(paint, { output, graphical: true }),
      open({ canvas: forGpu }).createKernel(paint, { output, graphical: true }),
      gpu.createKernel(paint, { output, graphical: true, canvas: forKernel }),
      open({ canvas: new OffscreenCanvas(1, 1) }).createKernel(paint, { output, graphical: true }),
    ];
    holds(kernels[1].canvas === forGpu && kernels[2].canvas === forKernel, "they have those canvases");
    for (const kernel of kernels) {
      const { canvas } = kernel;
      await kernel();
      same(bytesOf(canvas), BYTES);
    }
  },
  hasDocument,
);

test(
  "images, canvases, bitmaps and ImageData as arguments and constants",
  async ({ gpu }) => {
    const kernel = gpu.createKernel(show, { output, graphical: true });
    const image = await makeImage();
    for (const picture of [image, makeCanvas(), await createImageBitmap(image), new ImageData(BYTES, WIDTH)]) {
      await kernel(picture);
      same(await kernel.getPixels(), BYTES);
    }
    const source = "function (list) { return Math.round(255 * (list[1][2][0].g + this.constants.image[0][4].r)); }";
    same(await gpu.createKernel(source, { output: [1], constants: { image } })([makeCanvas(), image]), [400]);
    await fails(() => kernel(new Image()), /wait until it has loaded/);
  },
  hasDocument,
);

test(
  "a video's current frame",
  async ({ gpu }) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 16, height: 16 });
    const context = canvas.getContext("2d");
    const painter = setInterval(() => {
      Object.assign(context, { fillStyle: "red" }).fillRect(0, 0, 16, 8);
      Object.assign(context, { fillStyle: "blue" }).fillRect(0, 8, 16, 8);
    }, 20);
    const video = Object.assign(document.createElement("video"), { muted: true, srcObject: canvas.captureStream() });
    const source =
      "function (v) { const { r, b } = v[2 + 11 * this.thread.x][8]; return r > 0.8 ? 1 : b > 0.8 ? 2 : 0; }";
    const kernel = gpu.createKernel(source, { output: [2] });
    try {
      await video.play();
      // A stream may start with empty frames.
      while (bytesOf(Object.assign(video, { width: 16, height: 16 }))[0] < 200) {
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
      same(await kernel(video), [2, 1]);
    } finally {
      clearInterval(painter);
      video.srcObject.getTracks().forEach((track) => track.stop());
    }
  },
  hasDocument,
);
