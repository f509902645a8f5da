// Images in and out. A kernel sees (height, width, 4) values from 0 to 1 with row 0 at the bottom, and a canvas has
// bytes with row 0 at the top. Two small kernels convert, so that this too runs in vectors and on the device.
import type { Backend, Canvas, Picture } from "./backend.ts";
import { Resident } from "./resident.ts";
import { Runner } from "./runner.ts";
import { Source } from "./source.ts";
import type { Value } from "./values.ts";
import { openWebGL2 } from "./webgl2/index.ts";

const PICTURE_CLASSES = [
  "HTMLImageElement",
  "HTMLCanvasElement",
  "HTMLVideoElement",
  "OffscreenCanvas",
  "ImageBitmap",
  "ImageData",
];

const HAVE_CURRENT_DATA = 2;

const CONVERTERS = {
  unpack: `function (words) {
    const word = words[this.thread.z][this.output.y - 1 - this.thread.y][this.thread.x];
    return [(word & 255) / 255, ((word >> 8) & 255) / 255, ((word >> 16) & 255) / 255, (word >>> 24) / 255];
  }`,
  pack: `function (pixels, isTopFirst) {
    const byte = (value) => (value > 0 ? (Math.min(value, 1) * 255 + 0.5) | 0 : 0);
    const [r, g, b, a] = pixels[isTopFirst ? this.output.y - 1 - this.thread.y : this.thread.y][this.thread.x];
    return byte(r) | (byte(g) << 8) | (byte(b) << 16) | (byte(a) << 24);
  }`,
};

const converters = new WeakMap<Backend, Partial<Record<keyof typeof CONVERTERS, Runner>>>();

function convert(backend: Backend, way: keyof typeof CONVERTERS, output: number[], inputs: Value[]): Resident {
  const known = converters.get(backend) ?? {};
  converters.set(backend, known);
  const dtype = way === "pack" ? "int32" : "float32";
  known[way] ??= new Runner(backend, [new Source(CONVERTERS[way])], { dtype, precision: "float32" });
  return known[way].run(output, inputs).results[0];
}

function isPixels(value: unknown): value is ImageData {
  const { data, width, height } = value as ImageData;
  return data instanceof Uint8ClampedArray && data.length === 4 * width * height;
}

/** An object with an ImageData's fields counts too, since Node has no such class. */
export function isPicture(value: unknown): value is Picture {
  const isInstance = (name: string) => name in globalThis && value instanceof Reflect.get(globalThis, name);
  return typeof value === "object" && value !== null && (isPixels(value) || PICTURE_CLASSES.some(isInstance));
}

/** Node has no canvas, so there this has only a size, as gpu.js's has. */
export function createCanvas(): Canvas {
  if (typeof document !== "undefined") {
    return document.createElement("canvas");
  }
  return typeof OffscreenCanvas === "undefined" ? ({ width: 1, height: 1 } as Canvas) : new OffscreenCanvas(1, 1);
}

function context2d(canvas: Canvas, settings?: CanvasRenderingContext2DSettings): CanvasRenderingContext2D {
  const context = (canvas as HTMLCanvasElement).getContext("2d", settings);
  if (!context) {
    throw new Error("the canvas already has a context that is not 2D; give that context to new GPU({ context })");
  }
  return context;
}

function sizeOf(picture: Picture, name: string): [number, number] {
  const size: [number, number] =
    "videoWidth" in picture
      ? [picture.videoWidth, picture.videoHeight]
      : "naturalWidth" in picture
        ? [picture.naturalWidth, picture.naturalHeight]
        : [picture.width, picture.height];
  if (size.includes(0)) {
    throw new Error(`${name} is an image without pixels; wait until it has loaded`);
  }
  return size;
}

let scratch: CanvasRenderingContext2D | undefined;

function bytesOf(picture: Picture, width: number, height: number): Uint8ClampedArray {
  if (isPixels(picture)) {
    return picture.data;
  }
  scratch ??= context2d(createCanvas(), { willReadFrequently: true });
  try {
    Object.assign(scratch.canvas, { width, height }); // This also clears it.
    scratch.drawImage(picture, 0, 0, width, height);
    return scratch.getImageData(0, 0, width, height).data;
  } catch (error) {
    scratch = undefined; // An image from another origin taints a canvas for good.
    throw error;
  }
}

/** A list of pictures has one more axis, in front. */
export function inspectPictures(given: unknown[], name: string, isList: boolean): Value {
  // Programs start drawing a video before its first frame has come. Until then it is clear, as it is on a page.
  if (!isList && (given[0] as HTMLVideoElement).readyState < HAVE_CURRENT_DATA) {
    given = [{ data: new Uint8ClampedArray(4), width: 1, height: 1 }];
  }
  const [width, height] = sizeOf(given[0] as Picture, name);
  if (!given.every((each): each is Picture => isPicture(each) && `${sizeOf(each, name)}` === `${[width, height]}`)) {
    throw new TypeError(`${name} must hold only images, all of one size`);
  }
  const pictures: Picture[] = given;
  const shape = [...(isList ? [pictures.length] : []), height, width, 4];

  function placeOn(backend: Backend): Resident {
    if (backend.uploadPicture && !isList && "ImageData" in globalThis && pictures[0].constructor !== Object) {
      return new Resident(backend, backend.uploadPicture(pictures[0], width, height), shape);
    }
    const buffer = backend.upload("int32", pictures.length * height * width, (target) => {
      const bytes = new Uint8ClampedArray(target.buffer, target.byteOffset, target.byteLength);
      pictures.forEach((picture, i) => bytes.set(bytesOf(picture, width, height), 4 * i * height * width));
    });
    const words = new Resident(backend, buffer, [pictures.length, height, width]);
    try {
      return new Resident(backend, convert(backend, "unpack", [width, height, pictures.length], [words]).buffer, shape);
    } finally {
      words.release();
    }
  }

  function snapshot(): Value {
    const copies = pictures.map((picture) => ({ data: bytesOf(picture, width, height).slice(), width, height }));
    return inspectPictures(copies, name, isList);
  }

  return { dtype: "float32", shape, placeOn, snapshot };
}

type Bytes = Uint8ClampedArray<ArrayBuffer>;

export function readPixels(pixels: Resident, isTopFirst: boolean, isAsync: boolean): Bytes | Promise<Bytes> {
  const [height, width] = pixels.shape;
  const flag: Value = { dtype: "bool", shape: [], number: +isTopFirst };
  const words = convert(pixels.backend, "pack", [width, height], [pixels, flag]);
  try {
    return words.read(
      isAsync,
      ({ buffer, byteOffset, byteLength }) => new Uint8ClampedArray(buffer as ArrayBuffer, byteOffset, byteLength),
    );
  } finally {
    words.release();
  }
}

const painters = new WeakMap<Canvas, Backend>();

/** Programs ask a canvas for WebGL2 themselves, to choose its attributes, whichever back end then computes. */
function drawThroughWebGL2(pixels: Resident, canvas: Canvas): void | Promise<void> {
  const painter = painters.get(canvas) ?? openWebGL2({ canvas });
  painters.set(canvas, painter);
  return pixels.read(false, (elements) => {
    const copy = painter.upload("float32", elements.length, (target) => target.set(elements));
    try {
      painter.draw?.(copy, pixels.shape[1], pixels.shape[0], canvas);
    } finally {
      copy.release();
    }
  });
}

export function draw(pixels: Resident, canvas: Canvas): void | Promise<void> {
  const [height, width] = pixels.shape;
  if (canvas.width !== width || canvas.height !== height) {
    Object.assign(canvas, { width, height });
  }
  if (!canvas.getContext) {
    return;
  }
  // A canvas keeps the first kind of context that it is asked for, and refuses the others.
  const gives = (kind: string) => (canvas as HTMLCanvasElement).getContext(kind);
  const { backend } = pixels;
  if (backend.draw && (backend.canvas ? backend.canvas === canvas : gives(backend.mode))) {
    return backend.draw(pixels.buffer, width, height, canvas);
  }
  if (!gives("2d") && gives("webgl2")) {
    return drawThroughWebGL2(pixels, canvas);
  }
  const context = context2d(canvas);
  const put = (bytes: Bytes) => {
    // A canvas library for Node has no global ImageData.
    const image =
      "ImageData" in globalThis ? new ImageData(bytes, width, height) : context.createImageData(width, height);
    if (image.data !== bytes) {
      image.data.set(bytes);
    }
    context.putImageData(image, 0, 0);
  };
  const bytes = readPixels(pixels, true, false);
  return bytes instanceof Promise ? bytes.then(put) : put(bytes);
}
