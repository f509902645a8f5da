// Pictures into and out of the GPU back ends.
/* global canvasOf, failureOf, flatten, shownOn */
import assert from "node:assert/strict";
import test from "node:test";
import { forEachBackend } from "./support.mjs";

const [WIDTH, HEIGHT] = [19, 7];
/** Opaque, with every level of a byte somewhere. The top row is first. */
const BYTES = Array.from({ length: 4 * WIDTH * HEIGHT }, (_, i) => (i % 4 === 3 ? 255 : (i - (i >> 2)) % 256));
const PICTURE = [BYTES, WIDTH, HEIGHT];
const flipped = (bytes) =>
  Array.from({ length: HEIGHT }, (_, y) => bytes.slice(4 * WIDTH * y, 4 * WIDTH * (y + 1)))
    .reverse()
    .flat();
const levels = (bytes) => flipped(bytes).map((byte) => Math.fround(byte / 255));

forEachBackend(({ inPage }) => {
  test("a graphical kernel draws with row 0 at the bottom, and at each new size", async () => {
    const frames = await inPage(async (gpu) => {
      const source = "function (blue) { this.color(this.thread.x / 255, this.thread.y / 255, blue); }";
      const kernel = gpu.createKernel(source, { graphical: true, dynamicOutput: true });
      const frames = [];
      for (const [width, height, blue] of [
        [19, 7, 2],
        [4, 33, -1],
      ]) {
        await kernel.setOutput([width, height])(blue);
        frames.push({ width, height, blue, shown: shownOn(kernel.canvas), pixels: await kernel.getPixels() });
      }
      return frames;
    });
    for (const { width, height, blue, shown, pixels } of frames) {
      const colourOf = (_, i) => [i % width, height - 1 - Math.floor(i / width), blue > 0 ? 255 : 0, 255];
      const expected = Array.from({ length: width * height }, colourOf).flat();
      assert.deepEqual(pixels, expected);
      assert.deepEqual(shown, expected);
    }
  });

  test("it draws on a canvas that it is given", async () => {
    const shown = await inPage(async ({ mode }) => {
      const shown = [];
      for (const canvas of [document.createElement("canvas"), new OffscreenCanvas(9, 9)]) {
        const gpu = new GPU({ mode, canvas });
        await gpu.createKernel("function () { this.color(1, 0, this.thread.x); }", {
          graphical: true,
          output: [2, 1],
        })();
        shown.push(shownOn(canvas));
        await gpu.destroy();
      }
      return shown;
    });
    assert.deepEqual(shown, Array(2).fill([255, 0, 0, 255, 255, 0, 255, 255]));
  });

  test("it and WebAssembly draw on a canvas that has a WebGL2 context already", async () => {
    const shown = await inPage(async (gpu) => {
      const shown = [];
      for (const mode of gpu.mode === "webgl2" ? ["webgl2", "webasm"] : ["webgpu"]) {
        const canvas = document.createElement("canvas");
        canvas.getContext("webgl2", { preserveDrawingBuffer: true });
        const source = "function () { this.color(1, 0, this.thread.y); }";
        await new GPU({ mode, canvas }).createKernel(source, { graphical: true, output: [1, 2] })();
        shown.push(shownOn(canvas));
      }
      return shown;
    });
    shown.forEach((bytes) => assert.deepEqual(bytes, [255, 0, 255, 255, 255, 0, 0, 255]));
  });

  test("every kind of picture is read exactly", async () => {
    const read = await inPage(
      async (gpu, bytes, width, height) => {
        const canvas = canvasOf(bytes, width, height);
        const image = Object.assign(new Image(2, 2), { src: canvas.toDataURL() });
        await image.decode();
        const offscreen = new OffscreenCanvas(width, height);
        offscreen.getContext("2d").drawImage(canvas, 0, 0);
        const data = new ImageData(Uint8ClampedArray.from(bytes), width, height);
        const pictures = { canvas, image, offscreen, data, bitmap: await createImageBitmap(canvas) };
        const kernel = gpu.createKernel("function (p) { return p[this.thread.y][this.thread.x]; }", {
          output: [width, height],
        });
        // A call that has to wait for WebGPU to open takes a copy of its picture, which goes another way.
        const waiting = flatten(await kernel(canvas));
        for (const [name, picture] of Object.entries(pictures)) {
          pictures[name] = flatten(await kernel(picture));
        }
        const second = gpu.createKernel("function (p) { return p[1][this.thread.y][this.thread.x]; }", {
          output: [width, height],
        });
        return {
          ...pictures,
          waiting,
          list: flatten(
            await second([
              canvasOf(
                bytes.map(() => 0),
                width,
                height,
              ),
              image,
            ]),
          ),
        };
      },
      ...PICTURE,
    );
    Object.entries(read).forEach(([name, values]) => assert.deepEqual(values, levels(BYTES), name));
  });

  test("colours are not multiplied by their alpha", async () => {
    const bytes = [200, 100, 50, 0, 10, 20, 30, 128];
    const values = await inPage((gpu, bytes) => {
      const kernel = gpu.createKernel("function (p) { return p[0][this.thread.x]; }", { output: [2] });
      return kernel(new ImageData(Uint8ClampedArray.from(bytes), 2, 1));
    }, bytes);
    assert.deepEqual(
      values.flat(),
      bytes.map((byte) => Math.fround(byte / 255)),
    );
  });

  test("a kernel reads what another drew", async () => {
    const pixels = await inPage(
      async (gpu, bytes, width, height) => {
        const source = "function (p) { const [r, g, b] = p[this.thread.y][this.thread.x]; this.color(g, b, r); }";
        const settings = { output: [width, height], graphical: true };
        const [kept, shown] = [
          gpu.createKernel(source, { ...settings, pipeline: true }),
          gpu.createKernel(source, settings),
        ];
        await shown(await kept(canvasOf(bytes, width, height)));
        await shown(shown.canvas);
        return shown.getPixels();
      },
      ...PICTURE,
    );
    assert.deepEqual(pixels, BYTES);
  });

  test("a video gives its current frame, and is clear before its first", async () => {
    const frames = await inPage(async (gpu) => {
      const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 16 });
      const context = canvas.getContext("2d");
      const video = Object.assign(document.createElement("video"), { muted: true, srcObject: canvas.captureStream() });
      const kernel = gpu.createKernel("function (p) { return p[this.thread.x * 15][16]; }", { output: [2] });
      const frames = [flatten(await kernel(document.createElement("video")))];
      void video.play();
      for (const [top, channel] of [
        ["#f00", 0],
        ["#0f0", 1],
      ]) {
        // The stream passes a frame on only some time after it has been drawn.
        const hasArrived = () =>
          video.readyState >= 2 && shownOn(Object.assign(video, { width: 32, height: 16 }))[channel] > 200;
        while (!hasArrived()) {
          Object.assign(context, { fillStyle: "#00f" }).fillRect(0, 8, 32, 8);
          Object.assign(context, { fillStyle: top }).fillRect(0, 0, 32, 8);
          await new Promise((resolve) => setTimeout(resolve, 20));
        }
        frames.push(flatten(await kernel(video)).map(Math.round));
      }
      video.srcObject.getTracks().forEach((track) => track.stop());
      return frames;
    });
    assert.deepEqual(frames, [
      [0, 0, 0, 0, 0, 0, 0, 0],
      [0, 0, 1, 1, 1, 0, 0, 1],
      [0, 0, 1, 1, 0, 1, 0, 1],
    ]);
  });

  test("a picture that is empty or too large is refused", async () => {
    const [empty, wide, drawn] = await inPage(async (gpu) => {
      const kernel = gpu.createKernel("function (p) { return p[0][0][0]; }", { output: [1] });
      await kernel(new ImageData(1, 1));
      const draw = gpu.createKernel("function () { this.color(1, 1, 1); }", { output: [70000, 1], graphical: true });
      return [
        await failureOf(() => kernel(new Image())),
        await failureOf(() => kernel(new ImageData(70000, 1))),
        await failureOf(draw),
      ];
    });
    assert.match(empty, /without pixels/);
    assert.match(wide, /^RangeError: .*70000 x 1/);
    assert.match(drawn, /^RangeError: .*70000 x 1/);
  });
});
