// The GPU class: it opens a back end, and makes the kernels that share it.
import type { Canvas } from "./backend.ts";
import { choose, is2dContext, isWebGPUAvailable, type ModeName, probeWebGL2 } from "./choose.ts";
import { loadCompiler } from "./compiler.ts";
import { Kernel, kernelClassOf } from "./kernel.ts";
import { createCanvas } from "./pictures.ts";
import { createPipeline, type Pipeline, type PipelineFunction, type PipelineSettings } from "./pipeline.ts";
import { Session } from "./session.ts";
import { refuseNativeCode, sourceOf, toHelper } from "./settings.ts";
import { functionName, type Helper, withoutName } from "./source.ts";
import { Texture } from "./texture.ts";
import type * as Types from "./types.ts";

type Source<Arguments extends unknown[], Constants> = Types.KernelFunction<Arguments, Constants> | string;
/* eslint-disable @typescript-eslint/no-explicit-any -- As gpu.js's, these parameters may be left to inference. */

export class GPU {
  /** gpu.js counts its WebAssembly as a GPU, and these as things that only some GPUs can do. */
  static readonly isGPUSupported: boolean = typeof WebAssembly === "object";
  static readonly isWebAssemblySupported = GPU.isGPUSupported;
  static readonly isKernelMapSupported = GPU.isGPUSupported;
  static readonly isSinglePrecisionSupported = GPU.isGPUSupported;
  static readonly isHeadlessGLSupported: boolean = false;

  static get isWebGL2Supported(): boolean {
    return probeWebGL2().isPresent;
  }

  static get isWebGLSupported(): boolean {
    return GPU.isWebGL2Supported;
  }

  static get isCanvasSupported(): boolean {
    return typeof HTMLCanvasElement !== "undefined";
  }

  static get isOffscreenCanvasSupported(): boolean {
    return typeof OffscreenCanvas !== "undefined";
  }

  static get isGPUHTMLImageArraySupported(): boolean {
    return GPU.isCanvasSupported || GPU.isOffscreenCanvasSupported;
  }

  /** Whether the interface is there. Only `isWebGPUAvailable` tells whether it has an adapter. */
  static get isWebGPUSupported(): boolean {
    return typeof navigator !== "undefined" && Boolean(Reflect.get(navigator, "gpu"));
  }

  static isWebGPUAvailable(): Promise<boolean> {
    return isWebGPUAvailable();
  }

  /** gpu.js's switches for its own checks. Ridge's are always on. */
  static disableValidation(): void {}
  static enableValidation(): void {}

  /** The mode that was asked for, or else the back end that was chosen. `kernel.mode` is always the back end. */
  readonly mode: ModeName;
  kernels: Kernel[] = [];
  pipelines: Pipeline[] = [];
  /** @internal A new array after each change. */
  helpers: readonly Helper[] = [];

  readonly #settings: Types.GPUSettings;
  readonly #session: Session;
  /** For kernels that were given another WebGL2 context. */
  readonly #guests = new Map<unknown, Session>();
  #canvas: Canvas | null;

  constructor(settings?: Types.GPUSettings | null) {
    this.#settings = settings = { ...settings };
    this.setFunctions(settings.functions ?? []).setNativeFunctions(settings.nativeFunctions ?? []);
    this.#canvas = settings.canvas ?? (settings.context as { canvas?: Canvas } | undefined)?.canvas ?? null;
    this.#session = new Session(choose(settings.mode || "gpu", settings));
    loadCompiler();
    this.mode = settings.mode || this.#session.backend.mode;
  }

  /** Where graphical kernels draw. */
  get canvas(): any {
    return (this.#canvas ??= this.#session.choice?.backend.canvas ?? createCanvas());
  }

  set canvas(canvas: Canvas | null) {
    this.#canvas = canvas;
  }

  /** The class of its kernels. */
  get Kernel(): typeof Kernel {
    return kernelClassOf(this.#session);
  }

  get context(): any {
    return this.#settings.context ?? this.#session.choice?.backend.context ?? null;
  }

  get functions(): readonly Helper[] {
    return this.helpers;
  }

  get nativeFunctions(): readonly never[] {
    return [];
  }

  /** @internal In gpu.js's modes without a GPU, `pipeline` gives plain arrays. */
  get hasTextures(): boolean {
    return this.mode !== "cpu" && this.mode !== "dev";
  }

  /** @internal */
  sessionFor(context: unknown): Session {
    const mayMove = [undefined, null, "gpu", "webgl", "webgl2", "headlessgl"].includes(this.#settings.mode);
    if (!context || context === this.context || is2dContext(context) || !mayMove) {
      return this.#session;
    }
    const session = this.#guests.get(context) ?? new Session(choose("webgl2", { context }));
    this.#guests.set(context, session);
    return session;
  }

  /** @internal */
  forget(destroyed: Kernel | Pipeline): void {
    for (const list of [this.kernels, this.pipelines] as unknown[][]) {
      const index = list.lastIndexOf(destroyed);
      list.splice(index, index < 0 ? 0 : 1);
    }
  }

  addFunction<Arguments extends any[] = any[], Constants = any>(
    source: Source<Arguments, Constants> | Types.GivenFunction,
    settings?: Types.FunctionSettings,
  ): this {
    this.helpers = [...this.helpers, toHelper(source as Types.GivenFunction, settings)];
    return this;
  }

  setFunctions(functions: Types.GivenFunction[]): this {
    this.helpers = functions.map((source) => toHelper(source));
    return this;
  }

  addNativeFunction(..._native: unknown[]): this {
    return refuseNativeCode("addNativeFunction");
  }

  setNativeFunctions(functions: object): this {
    return Object.keys(functions).length > 0 ? refuseNativeCode("nativeFunctions") : this;
  }

  injectNative(_source: string): this {
    return refuseNativeCode("injectNative");
  }

  /** `source` is a function, or text: one function, or a whole file in Ridge's kernel language. */
  createKernel<Arguments extends any[] = any[], Constants = any>(
    source: Source<Arguments, Constants>,
    settings?: Types.KernelSettings | null,
  ): Kernel {
    const text = sourceOf(source, "a kernel");
    const body = typeof source === "string" ? text : withoutName(text);
    const kernel = new this.Kernel(this, this.#session, body, { ...settings });
    this.kernels.push(kernel);
    return kernel;
  }

  /** The kernel returns `{ result }`, and beside it what each of `subKernels` last returned in each cell. */
  createKernelMap<Arguments extends any[] = any[], Constants = any>(
    subKernels: Types.KernelFunction[] | Record<string, Types.KernelFunction>,
    source: Source<Arguments, Constants>,
    settings?: Types.KernelSettings,
  ): Kernel {
    const mapped = Object.entries(subKernels).map(([key, given]) => {
      const text = sourceOf(given, "a mapped function");
      const isListed = Array.isArray(subKernels);
      return { name: functionName(text) ?? (isListed ? given.name : key), source: text, property: key };
    });
    return this.createKernel(source, { ...settings, subKernels: mapped });
  }

  /** The last argument calls the kernels before it. Their results stay on the back end until it returns. */
  combineKernels(...kernels: [...Kernel[], (...values: any[]) => unknown]): (...values: any[]) => Types.KernelResult {
    const members = kernels.slice(0, -1) as Kernel[];
    const combined = kernels.at(-1);
    if (typeof combined !== "function" || !members.every((member) => member instanceof Kernel)) {
      throw new TypeError("combineKernels takes kernels, and then a function that calls them");
    }
    const session = this.#session;
    const isAsync = () => session.isAsync || members.some((member) => member.asyncMode);

    const run = (values: unknown[]) => {
      const textures: Texture[] = [];
      const outer = members.map((member) => member.borrower);
      members.forEach((member) => (member.borrower = textures));
      try {
        return readTextures(Reflect.apply(combined, undefined, values), isAsync());
      } finally {
        members.forEach((member, i) => (member.borrower = outer[i]));
        textures.forEach((texture) => texture.delete());
      }
    };
    const runAsync = async (values: unknown[]) =>
      session.isReady ? run(values) : session.whenReady(() => run(values));
    return (...values) => (isAsync() ? runAsync(values) : run(values));
  }

  createPipeline(orchestrate: PipelineFunction, settings?: PipelineSettings): Pipeline {
    if (typeof orchestrate !== "function") {
      throw new TypeError("createPipeline requires an orchestration function");
    }
    const pipeline = createPipeline(this, this.#session, orchestrate, { ...settings });
    this.pipelines.push(pipeline);
    return pipeline;
  }

  /** Frees every kernel, pipeline and texture, once the calls already made have finished. */
  async destroy(): Promise<void> {
    await new Promise((resolve) => setTimeout(resolve)); // gpu.js waits a turn too, and programs read textures in it.
    const destroyAll = () => [...this.kernels, ...this.pipelines].reverse().forEach((each) => each.destroy());
    await Promise.all([this.#session, ...this.#guests.values()].map((session) => session.destroy(destroyAll)));
  }
}

/** Reads a texture, or those of a kernel map's result. */
function readTextures(returned: unknown, isAsync: boolean): unknown {
  const read = (value: unknown) => (value instanceof Texture ? value.resident.toArray(isAsync) : value);
  if (returned instanceof Texture || !Object.values(Object(returned)).some((value) => value instanceof Texture)) {
    return read(returned);
  }
  const keys = Object.keys(returned as object);
  const gather = (all: unknown[]) =>
    Array.isArray(returned) ? all : Object.fromEntries(keys.map((key, i) => [key, all[i]]));
  const arrays = Object.values(returned as object).map(read);
  return isAsync ? Promise.all(arrays).then(gather) : gather(arrays);
}
