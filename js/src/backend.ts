// What a back end implements. Everything that is gpu.js's (arguments, nested results, textures, pipelines) is above
// this interface, so a back end sees only flat arrays and compiled code.
//
// A *buffer* is a flat, row-major array in the back end's memory. It never changes once it is made, and its holder
// releases it exactly once. Work that is already queued may still use a buffer that has been released.
import type { Operand, Stage } from "./compiler.ts";
import type { Dtype, Elements } from "./elements.ts";

export type Mode = "webasm" | "webgl2" | "webgpu";
export type Canvas = HTMLCanvasElement | OffscreenCanvas;
export type Picture = HTMLImageElement | HTMLVideoElement | ImageBitmap | ImageData | Canvas;

export interface DeviceBuffer {
  readonly dtype: Dtype;
  readonly length: number;
  release(): void;
}

export interface Program<Buffer extends DeviceBuffer = DeviceBuffer> {
  /**
   * Runs or queues the kernel, and gives a new buffer for each of `stage.results`. There is an input for each of
   * `stage.inputs`. A fault is thrown as `stage.explain(fault)`: here, or else by the next read or `finish`.
   * `mostThreads` is for WebAssembly.
   */
  run(inputs: readonly (Buffer | number)[], seed: readonly [number, number], mostThreads?: number): Buffer[];
  /** For code of `targetForAnySize`: the same code for these sizes, if it suits them. It needs no releasing. */
  resize?(size: readonly number[], inputs: readonly Operand[]): Program<Buffer> | undefined;
  release(): void;
}

export interface Backend<Buffer extends DeviceBuffer = DeviceBuffer> {
  readonly mode: Mode;
  /** A row of `targets` in js/compiler/bridge.c. */
  readonly target: string;
  /** A row whose code takes its sizes with each call, for kernels whose sizes keep changing. */
  readonly targetForAnySize?: string;
  /** Up to eight integers for the target's writer, such as the device's limits. */
  targetOptions?(settings: { packed?: boolean }): number[];
  /** What it runs on, for people: "SIMD on 8 threads", or the adapter's name. */
  readonly device: string;
  /** It is a GPU's interface, emulated on the processor. */
  readonly isSoftware?: boolean;
  /** What gpu.js programs see as `gpu.canvas` and `gpu.context`, where the back end is tied to one. */
  readonly canvas?: Canvas;
  readonly context?: unknown;

  /** Throws a RangeError if the code or its arrays are beyond the device's limits. */
  load(stage: Stage): Program<Buffer>;

  /** Calls `fill` at once with an array of exactly `length` elements, all of which `fill` writes. */
  upload(dtype: Dtype, length: number, fill: (target: Elements) => void): Buffer;
  /** As float32 of shape (height, width, 4), from 0 to 1, row 0 at the bottom. Without it, a 2D canvas is used. */
  uploadPicture?(picture: Picture, width: number, height: number): Buffer;

  /** A new array that the caller owns. WebGPU has no such method. */
  read?(buffer: Buffer): Elements;
  /** The same without blocking, of the buffer as it is now: the caller may release it before this settles. */
  readAsync(buffer: Buffer): Promise<Elements>;
  /** Settles when queued work has run, and rejects with its fault. */
  finish(): Promise<void>;

  /**
   * Shows float32 pixels of shape (height, width, 4), row 0 at the bottom, on a canvas that has that size already.
   * Without it, or on a canvas other than `canvas`, they are read back and put on a 2D context.
   */
  draw?(pixels: Buffer, width: number, height: number, canvas: Canvas): void | Promise<void>;

  /** Frees everything. Buffers and programs may still be released afterwards, which must do no harm. */
  destroy(): void;
}

/** The settings of `new GPU()` that are a back end's business. */
export interface BackendOptions {
  canvas?: Canvas;
  /** A WebGL2RenderingContext to share. */
  context?: unknown;
  /** In place of `navigator.gpu`, as Node needs. */
  webgpu?: unknown;
  /** For WebAssembly: the most threads to use, and whether to use vectors. */
  threads?: number;
  simd?: boolean;
}
