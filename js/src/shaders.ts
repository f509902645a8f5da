// What the WebGL2 and WebGPU back ends share. The compiler's side of it is src/compiler/targets/shader_plan.h.
import type { Stage } from "./compiler.ts";
import { ARRAYS, type Dtype } from "./elements.ts";

export interface ShaderLayout {
  /** The columns and rows of cells that one invocation computes. */
  group: [number, number];
  canFault: boolean;
  /** By argument: a number is a float32 if this is true, and otherwise a double. */
  takesFloat: boolean[];
}

export type Seed = readonly [number, number];

/** Arrays are padded to a multiple of this, so that a shader can load four words at once. */
export const QUAD_BYTES = 16;

const NUMBER_INPUTS = 2;
const PROBE_TRIPS = 3;
const FAULT_LOOPS_CUT = 5;
const FAULT_CODES = 6;

export const bytesOf = (dtype: Dtype, length: number): number => length * ARRAYS[dtype].BYTES_PER_ELEMENT;
export const quadsOf = (bytes: number): number => Math.max(Math.ceil(bytes / QUAD_BYTES), 1);
export const numberCount = (layout: ShaderLayout): number => NUMBER_INPUTS + layout.takesFloat.length;

const PACKING = { forGpu: 0, always: 1, never: 2, forProcessor: 3 };

/** The compiler's shader_packing. */
export function packingOptions(packed: boolean | undefined, isSoftware: boolean): number[] {
  const automatic = isSoftware ? PACKING.forProcessor : PACKING.forGpu;
  return [packed === undefined ? automatic : packed ? PACKING.always : PACKING.never];
}

/** Fills a shader's `numbers`, which start at byte `start` and are `pitch` bytes apart. */
export function writeNumbers(
  view: DataView,
  start: number,
  pitch: number,
  layout: ShaderLayout,
  inputs: readonly unknown[],
  seed: Seed,
): void {
  view.setUint32(start, seed[0], true);
  view.setUint32(start + 4, seed[1], true);
  view.setUint32(start + pitch, PROBE_TRIPS, true);
  view.setUint32(start + pitch + 4, 0, true);
  layout.takesFloat.forEach((takesFloat, index) => {
    const value = inputs[index];
    const at = start + (NUMBER_INPUTS + index) * pitch;
    if (typeof value === "number") {
      view.setFloat64(at, takesFloat ? 0 : value, true);
      if (takesFloat) {
        view.setFloat32(at, value, true);
      }
    }
  });
}

export function explainFault(
  stage: Stage,
  device: string,
  code: number,
  [x, y, z]: ArrayLike<number> & Iterable<number>,
): Error {
  if (code % FAULT_CODES !== FAULT_LOOPS_CUT) {
    return stage.explain([code % FAULT_CODES, Math.floor(code / FAULT_CODES), x, y, z]);
  }
  return new RangeError(
    `the driver of ${device} stopped the kernel's loops before they ended (Mesa's software drivers allow a cell ` +
      `65,535 iterations in all); if they do end, spread them over more cells or steps, or use the mode "webasm"`,
  );
}

export const isSoftwareName = (name: string): boolean =>
  /swiftshader|llvmpipe|lavapipe|softpipe|basic render|software/i.test(name);

/** Host memory that arrays pass through on their way to the device. */
export class Scratch {
  #memory = new ArrayBuffer(0);

  /** At least `bytes`, holding anything. */
  reserve(bytes: number): ArrayBuffer {
    const MOST_KEPT = 64 << 20;
    if (bytes > MOST_KEPT) {
      return new ArrayBuffer(bytes);
    }
    return bytes <= this.#memory.byteLength ? this.#memory : (this.#memory = new ArrayBuffer(bytes));
  }
}
