// A kernel as gpu.js programs call it: from settings and arguments, to nested arrays, textures or a picture.
import type { Backend, Canvas, Mode } from "./backend.ts";
import { parameterNames, type Stage } from "./compiler.ts";
import { ARRAYS, isSameList } from "./elements.ts";
import type { GPU } from "./gpu.ts";
import { Outputs } from "./outputs.ts";
import { draw, readPixels } from "./pictures.ts";
import { activeTrace } from "./pipeline.ts";
import type { Resident } from "./resident.ts";
import { DEFAULT_MAX_ITERATIONS, type Outcome, Runner, type RunnerOptions } from "./runner.ts";
import type { Session } from "./session.ts";
import { Settings } from "./settings.ts";
import { kernelSource, mapSource, Source, wordsOf } from "./source.ts";
import { makeTexture, Texture } from "./texture.ts";
import type { KernelResult, KernelSettings, KernelVariable } from "./types.ts";
import { argumentName, inspect, type Value } from "./values.ts";

const PRECISIONS = { auto: "auto", single: "auto", unsigned: "auto", f32: "float32", f64: "float64" } as const;
const RESULT_DTYPES = Object.keys(ARRAYS).filter((dtype) => dtype !== "bool");
/** RIDGE_KERNEL_MAX_RESULTS. */
const MAX_RESULTS = 32;

/** What was compiled from, with its code. It lasts until a setting that the code depends on changes. */
interface Build {
  settings: unknown[];
  runner: Runner;
  /** Of all the constants, and of those that the source mentions. */
  givenNames: string[];
  constantNames: string[];
}

/** A call that has been checked, and no longer depends on the kernel's `output`. */
export interface Call {
  output: readonly number[];
  values: Value[];
  /** The arguments as the user gave them. */
  given?: readonly unknown[];
  /** The most threads that it may use. */
  threads?: number;
}

/** Makes a call independent of the user's arrays and textures, so that it can wait. Gives what undoes that. */
export function hold(values: Value[]): () => void {
  values.forEach((value, i) => (values[i] = value.snapshot?.() ?? value));
  const held = values.flatMap((value) => ("retain" in value ? [(value as Resident).retain()] : []));
  return () => held.forEach((resident) => resident.release());
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging -- Settings makes each instance a function.
export interface Kernel {
  (...values: KernelVariable[]): KernelResult;
}

// eslint-disable-next-line @typescript-eslint/no-unsafe-declaration-merging
export class Kernel extends Settings {
  /** The back end, as gpu.js programs find it: `kernel.kernel.constructor.mode`. */
  declare static readonly mode: Mode | null;
  /** What gpu.js has to ask each GPU. These hold on every back end. */
  static readonly features = Object.freeze({
    kernelMap: true,
    channelCount: MAX_RESULTS,
    isFloatRead: true,
    isTextureFloat: true,
    isIntegerDivisionAccurate: true,
  });

  readonly gpu: GPU;
  readonly source: string;
  /** @internal */
  session: Session;
  /** @internal Set by combineKernels: it gets each call's texture, and deletes it. */
  borrower: Texture[] | undefined;

  #build: Build | undefined;
  #argumentNames: string[] | undefined;
  /** Array constants are uploaded once for each object that is given. */
  readonly #uploaded = new Map<string, { given: unknown; resident: Resident }>();
  readonly #outputs = new Outputs();
  #pixels: Resident | undefined;
  #lastStage: Stage | undefined;
  #isDestroyed = false;

  /** @internal */
  constructor(gpu: GPU, session: Session, source: string, settings: KernelSettings) {
    super((...values) => this.#call(values));
    this.gpu = gpu;
    this.session = session;
    this.source = source;
    this.mergeSettings(settings);
  }

  // ---- What it runs on ----

  /** The back end. For `webgpu` and `async` it is null until that has opened, which the first call waits for. */
  get mode(): Mode | null {
    return this.session.choice?.backend.mode ?? null;
  }

  /** Why it is that back end. */
  get reason(): string {
    return this.session.choice?.reason ?? "the back end is still opening";
  }

  get device(): string | null {
    return this.session.choice?.backend.device ?? null;
  }

  /** The shader of the last call. WebAssembly has no text. */
  get code(): string | null {
    return this.mode === "webasm" ? null : (this.#lastStage?.text ?? null);
  }

  get canvas(): Canvas {
    return this.ownCanvas ?? this.gpu.canvas;
  }

  set canvas(canvas: Canvas) {
    this.ownCanvas = canvas;
  }

  get context(): KernelResult {
    return this.session.choice?.backend.context ?? this.gpu.context;
  }

  setContext(context: unknown): this {
    const session = this.gpu.sessionFor(context);
    if (session !== this.session) {
      this.#releaseAll();
      this.session = session;
      Object.setPrototypeOf(this, kernelClassOf(session).prototype);
      this.ownCanvas = session.backend.canvas ?? this.ownCanvas;
    }
    return this;
  }

  getCanvas(): Canvas {
    return this.canvas;
  }

  getWebGl(): KernelResult {
    return this.context;
  }

  /** With `pipeline` and without `immutable`, the texture that each call fills. */
  get texture(): Texture | null {
    return this.#outputs.textures[0] ?? null;
  }

  get mappedTextures(): Texture[] {
    return this.#outputs.textures.slice(1);
  }

  /** In gpu.js, the kernel behind the function. Here they are one. */
  get kernel(): this {
    return this;
  }

  /** A kernel never leaves its back end. */
  get fallbackReason(): null {
    return null;
  }

  get built(): boolean {
    return Boolean(this.#build);
  }

  get argumentNames(): string[] {
    return (this.#argumentNames ??= parameterNames(new Source({ label: "kernel", text: this.source })));
  }

  // ---- Compiling ----

  #sources(): Source[] {
    const helpers = [...this.gpu.helpers, ...this.functions];
    const mapped = this.subKernels ?? [];
    if (mapped.length === 0) {
      return [kernelSource(this.source, helpers)];
    }
    return ["= 0", ""].map((start) => mapSource(this.source, helpers, mapped, start));
  }

  #options(): RunnerOptions {
    const precision = PRECISIONS[this.precision ?? "auto"];
    if (!precision) {
      throw new TypeError(`precision is '${this.precision}'; it must be ${Object.keys(PRECISIONS).join(", ")}`);
    }
    if (this.dtype !== null && !RESULT_DTYPES.includes(this.dtype)) {
      throw new TypeError(`dtype is '${this.dtype}'; it must be ${RESULT_DTYPES.join(", ")}`);
    }
    if (this.maxIterations !== null && !(this.maxIterations >= 1)) {
      throw new RangeError(`maxIterations is ${this.maxIterations}; it must be at least 1`);
    }
    const maxIterations = this.maxIterations ?? Math.max(DEFAULT_MAX_ITERATIONS, Number(this.loopMaxIterations) || 0);
    return {
      precision,
      dtype: this.graphical ? "float32" : (this.dtype ?? undefined),
      checked: Boolean(this.checked),
      fastMath: Boolean(this.fastMath),
      maxIterations: Math.min(maxIterations, Number.MAX_SAFE_INTEGER),
      packed: this.packed ?? undefined,
    };
  }

  #currentBuild(): Build {
    if (this.#isDestroyed) {
      throw new Error("this kernel has been destroyed");
    }
    const given = this.constants ? Object.keys(this.constants) : [];
    // prettier-ignore
    const settings = [
      this.gpu.helpers, this.functions, this.subKernels, this.graphical, this.precision, this.dtype, this.checked,
      this.fastMath, this.maxIterations, this.loopMaxIterations, this.packed,
    ];
    if (!this.#build || !isSameList(this.#build.settings, settings) || !isSameList(this.#build.givenNames, given)) {
      const sources = this.#sources();
      // Programs share one object of constants among kernels, so it may hold anything that this one does not name.
      const words = new Set(wordsOf(sources[0].text));
      const constantNames = given.filter((name) => words.has(name) || sources[0].text.includes(`"${name}"`));
      const unused = given.filter((name) => !constantNames.includes(name));
      const runner = new Runner(this.session.backend, sources, this.#options(), constantNames, unused);
      this.#build?.runner.release();
      this.#build = { settings, runner, givenNames: given, constantNames };
    }
    return this.#build;
  }

  #constant(name: string, backend: Backend): Value {
    const given = this.constants?.[name];
    const known = this.#uploaded.get(name);
    if (known && known.given === given) {
      return known.resident;
    }
    if (known) {
      known.resident.release();
      this.#uploaded.delete(name);
    }
    const declared = (this.constantTypes as Record<string, string> | null)?.[name];
    const value = inspect(given, `the constant '${name}'`, declared);
    if (!value.placeOn || given instanceof Texture) {
      return value;
    }
    const resident = value.placeOn(backend);
    this.#uploaded.set(name, { given, resident });
    return resident;
  }

  #withConstants({ constantNames }: Build, values: Value[]): Value[] {
    const { backend } = this.session;
    const inputs = values.slice();
    for (const name of constantNames) {
      inputs.push(this.#constant(name, backend));
    }
    return inputs;
  }

  /** @internal As in gpu.js, a kernel with one array and no output has that array's size. */
  outputFor(values: Value[]): readonly number[] {
    if (!this.output && values.length === 1 && [1, 2, 3].includes(values[0].shape.length)) {
      return [...values[0].shape].reverse();
    }
    const output = this.output && [...this.output];
    if (!output) {
      throw new TypeError("the kernel has no output: call setOutput([x, y]), or give the setting `output`");
    }
    if (output.length < 1 || output.length > 3 || !output.every((cells) => Number.isInteger(cells) && cells > 0)) {
      const spelt = output.map((cells) => (typeof cells === "string" ? `"${cells}"` : cells));
      throw new RangeError(`the output is [${spelt.join(", ")}]; it must be one to three whole numbers above 0`);
    }
    return output;
  }

  /** @internal */
  inspectArgument(value: unknown, index: number): Value {
    return inspect(value, argumentName(index), this.argumentTypes?.[index]);
  }

  #inspect(given: unknown[]): Call {
    const values = given.map((value, index) => this.inspectArgument(value, index));
    return { output: this.outputFor(values), values, given };
  }

  /** Compiles for these arguments, so that the first call need not. */
  build(...given: KernelVariable[]): void {
    const { output, values } = this.#inspect(given);
    if (this.session.isReady) {
      const build = this.#currentBuild();
      build.runner.prepare(output, this.#withConstants(build, values));
    }
  }

  /** The code that these arguments would run, in the language of `target`: "ir", "glsl" or "wgsl". */
  emit(target: string, ...given: KernelVariable[]): string {
    const { output, values } = this.#inspect(given);
    const build = this.#currentBuild();
    const stages = build.runner.compile(target, output, this.#withConstants(build, values));
    return stages.map(({ text }) => text).join("\n");
  }

  // ---- Calling ----

  /** @internal Runs a call, and leaves its results on the back end. */
  launch({ output, values, threads = this.poolSize ?? undefined }: Call): Outcome {
    const build = this.#currentBuild();
    const seed = () =>
      this.randomSeed === null ? Math.floor(Math.random() * 2 ** 53) : this.randomSeed + this.draws++;
    const outcome = build.runner.run(output, this.#withConstants(build, values), seed, threads);
    this.#lastStage = outcome.stage;
    return outcome;
  }

  get #isAsync(): boolean {
    return (this.asyncMode || this.session.isAsync) && !this.borrower;
  }

  #call(given: unknown[]): KernelResult {
    const trace = activeTrace();
    if (trace) {
      return trace.record(this, given);
    }
    return this.#isAsync ? this.session.track(this.#callAsync(given)) : this.#complete(this.#inspect(given), false);
  }

  /** It runs at once if it can, so either way the arguments are read before it returns. */
  async #callAsync(given: unknown[]): Promise<KernelResult> {
    const call = this.#inspect(given);
    if (this.session.isReady) {
      return this.#complete(call, true);
    }
    const letGo = hold(call.values);
    return this.session.whenReady(() => this.#complete(call, true)).finally(letGo);
  }

  #complete(call: Call, isAsync: boolean): KernelResult {
    const { results, stage } = this.launch(call);
    try {
      if (this.graphical) {
        const drawn = this.#show(results[0], call.output);
        if (!this.pipeline) {
          return drawn;
        }
      }
      const given = results.map((result, i) => this.#deliver(result, i, call, isAsync));
      return isAsync ? Promise.all(given).then((all) => this.#gather(stage, all)) : this.#gather(stage, given);
    } finally {
      results.forEach((result) => result.release());
    }
  }

  #gather({ results }: Stage, all: unknown[]): unknown {
    if (results[0].name === null) {
      return all[0];
    }
    const named: Record<string, unknown> = {};
    all.forEach((one, i) => (named[this.subKernels?.[i - 1]?.property ?? (results[i].name as string)] = one));
    return named;
  }

  #deliver(result: Resident, index: number, call: Call, isAsync: boolean): unknown {
    const isTexture = this.borrower || (this.pipeline && this.gpu.hasTextures);
    if (this.pipeline && !this.immutable && !this.borrower) {
      const outputs = this.#outputs;
      return isTexture ? outputs.fillTexture(this, index, result, call) : outputs.fillArrays(index, result, call);
    }
    if (!isTexture) {
      return result.toArray(isAsync);
    }
    const texture = makeTexture(this, result.retain(), call.output);
    this.borrower?.push(texture);
    return texture;
  }

  #show(pixels: Resident, output: readonly number[]): void | Promise<void> {
    if (output.length !== 2) {
      throw new Error("Output must have 2 dimensions on graphical mode");
    }
    if (pixels.shape.length !== 3 || pixels.shape[2] !== 4) {
      throw new Error("a graphical kernel must call this.color");
    }
    this.#pixels?.release();
    this.#pixels = pixels.retain();
    return this.pipeline ? undefined : draw(pixels, this.canvas);
  }

  run(...given: KernelVariable[]): KernelResult {
    return this.#call(given);
  }

  async exec(...given: KernelVariable[]): Promise<KernelResult> {
    return this.#call(given);
  }

  /** The last picture as RGBA bytes, top row first, or with `flip` bottom row first. A promise if calls are. */
  getPixels(flip = false): KernelResult {
    const read = () => {
      if (!this.#pixels) {
        throw new Error("getPixels needs a graphical kernel that has been called");
      }
      return readPixels(this.#pixels, !flip, this.#isAsync);
    };
    return this.session.isReady ? read() : this.session.whenReady(read);
  }

  // ---- Ending ----

  #releaseAll(): void {
    this.#build?.runner.release();
    this.#uploaded.forEach(({ resident }) => resident.release());
    this.#uploaded.clear();
    this.#pixels?.release();
    this.#build = this.#pixels = undefined;
  }

  /** Frees its code, its constants, and the textures that it would have filled again. */
  destroy(_removeCanvasReferences?: boolean): void {
    this.#releaseAll();
    this.#outputs.release();
    this.#isDestroyed = true;
    this.gpu.forget(this);
  }

  toString(..._values: unknown[]): string {
    throw new Error(
      "toString is not supported: `ridge emit --target wasm` makes a module that runs without a compiler",
    );
  }

  toJSON(): never {
    throw new Error("toJSON is not supported: give createKernel the function's source, which is `kernel.source`");
  }
}

const kernelClasses = new WeakMap<Session, typeof Kernel>();

/** @internal gpu.js has a class of kernel for each back end, and its programs ask the class for the mode. */
export function kernelClassOf(session: Session): typeof Kernel {
  const mode = { get: () => session.choice?.backend.mode ?? null };
  const known = kernelClasses.get(session) ?? Object.defineProperty(class extends Kernel {}, "mode", mode);
  kernelClasses.set(session, known);
  return known;
}
