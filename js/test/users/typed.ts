// A program in gpu.js's style, which must pass the type checker as an ES module and as CommonJS.
import { GPU, input, Texture } from "ridge.js";
import type { IConstantsThis, IKernelFunctionThis, IKernelRunShortcut, KernelFunction } from "ridge.js";

interface Constants extends IConstantsThis {
  gain: number;
}

function scale(this: IKernelFunctionThis<Constants>, rows: number[][]): number {
  return rows[this.thread.y][this.thread.x] * this.constants.gain;
}

const gpu = new GPU({ mode: "webasm" });
const kernel: IKernelRunShortcut = gpu.createKernel(scale).setConstants<Constants>({ gain: 2 }).setOutput([1, 1]);
export const texture = kernel.setPipeline(true)(input(new Float32Array(1), [1, 1])) as Texture;

const inferred: KernelFunction = function (v: number[]) {
  // @ts-expect-error There is no such axis.
  return v[this.thread.w];
};
export const promise: Promise<unknown> = gpu.createPipeline((v) => gpu.createKernel(inferred)(v))([1]);

// @ts-expect-error There is no such mode.
new GPU({ mode: "cuda" });
// @ts-expect-error Text is no argument.
kernel("text");
