// The types that users write. The names that start with I, and the other aliases at the end, are gpu.js's.
/* eslint-disable @typescript-eslint/no-explicit-any -- A kernel's arguments and results have the shapes that its body gives them. */
import type { BackendOptions, Canvas, Picture } from "./backend.ts";
import type { ModeName } from "./choose.ts";
import type { Dtype } from "./elements.ts";
import type { Input, Size } from "./input.ts";
import type { Kernel } from "./kernel.ts";
import type { SubKernel } from "./settings.ts";
import type { Texture } from "./texture.ts";

/** gpu.js's "single" and "unsigned" say how it stores results. Both mean "auto". */
export type Precision = "auto" | "f32" | "f64" | "single" | "unsigned";
export type Types = readonly string[] | Record<string, string>;
export type Constants = Record<string, any>;

type NestedArray = ArrayLike<number | boolean> | readonly NestedArray[];
export type KernelOutput = void | number | NestedArray | Texture;
export type KernelVariable = KernelOutput | boolean | Input | Picture | readonly Picture[];
/** What a call gives: nested arrays, a Texture, an object of those, or a promise. */
export type KernelResult = any;

export interface Axes {
  x: number;
  y: number;
  z: number;
}

/** `this` inside a kernel. */
export interface KernelThis<ConstantsType = Constants> {
  thread: Axes;
  output: Axes;
  constants: ConstantsType;
  color(red: number, green?: number, blue?: number, alpha?: number): void;
}

export type KernelFunction<Arguments extends any[] = any[], ConstantsType = any> = (
  this: KernelThis<ConstantsType>,
  ...values: Arguments
) => unknown;

export interface FunctionSettings {
  name?: string;
  argumentTypes?: Types;
  returnType?: string;
}

export type GivenFunction =
  KernelFunction | string | (FunctionSettings & { source: KernelFunction | string; settings?: FunctionSettings });

export interface GPUSettings extends BackendOptions {
  mode?: ModeName | null;
  functions?: GivenFunction[];
  nativeFunctions?: object;
}

export interface KernelSettings {
  output?: Size;
  constants?: object;
  functions?: GivenFunction[] | Record<string, GivenFunction>;
  subKernels?: SubKernel[];
  /** Return a Texture, which the next kernel reads without a copy. */
  pipeline?: boolean;
  /** With `pipeline`: give each call a Texture of its own, for the caller to delete. */
  immutable?: boolean;
  graphical?: boolean;
  canvas?: Canvas;
  context?: unknown;
  asyncMode?: boolean;
  precision?: Precision;
  /** Raises `maxIterations` to at least this. A loop is never cut short in silence. */
  loopMaxIterations?: number;
  randomSeed?: number;
  /** On WebAssembly, the most threads for this kernel. */
  poolSize?: number;
  argumentTypes?: Types;
  constantTypes?: Types;

  /** Of the results. By default float32, or float64 if an array argument is. */
  dtype?: Dtype;
  /** An index outside its array is an error, where it would read 0. */
  checked?: boolean;
  /** Allows sums in another order, and less accurate Math. */
  fastMath?: boolean;
  /** A loop that depends on data fails past this many trips, its inner loops' included. */
  maxIterations?: number;
  /** On WebGL2: compute four cells in each fragment. */
  packed?: boolean;

  /** gpu.js's other settings are taken, and change nothing. */
  [other: string]: unknown;
}

export type IKernelFunctionThis<ConstantsType = Constants> = KernelThis<ConstantsType>;
export type IConstantsThis = Constants;
export type IConstants = Constants;
export type IKernelXYZ = Axes;
export type IGPUSettings = GPUSettings;
export type IKernelSettings = KernelSettings;
export type IGPUKernelSettings = KernelSettings;
export type IGPUFunctionSettings = FunctionSettings;
export type IKernelRunShortcut = Kernel;
export type IKernelMapRunShortcut<_SubKernels = unknown> = Kernel;
export type IMappedKernelResult = Record<string, any>;
export type ISubKernelsResults = Record<string, KernelOutput>;
export type IKernelRunShortcutBase<_Result = unknown> = Kernel;
export type IGPUArgumentTypes = Record<string, GPUVariableType>;
export type IKernelValueTypes = Record<string, GPUVariableType>;
export type ITypesList = Record<string, GPUVariableType>;
export type IFunctionSettings = FunctionSettings;
export type IPipelineHandle = any;
export type PipelineResult = KernelResult;
export type GPUVariableType = string;
export type GPUFunction<_Arguments = unknown, _Constants = unknown> = GivenFunction;
export type ThreadFunctionResult = KernelOutput;
export type Tactic = "speed" | "balanced" | "precision";
export type ISubKernelObject = Record<string, KernelFunction>;
export type ISubKernelArray = KernelFunction[];
export type ThreadFunction<Arguments extends any[] = any[], ConstantsType = any> = KernelFunction<
  Arguments,
  ConstantsType
>;
export type ThreadKernelVariable = any;
export type TextureArrayOutput = NestedArray;
export type OutputDimensions = ArrayLike<number>;
export type GPUMode = ModeName;
export type GPUInternalMode = ModeName;
export type Pixel = Record<"r" | "g" | "b" | "a", number>;
