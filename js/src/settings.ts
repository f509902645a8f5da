// A kernel's settings: gpu.js's fields and chained setters, and the few that Ridge adds.
import type { Canvas } from "./backend.ts";
import type { Dtype } from "./elements.ts";
import { readSize, type Size } from "./input.ts";
import { functionName, type Helper, isName } from "./source.ts";
import type { Constants, FunctionSettings, GivenFunction, KernelSettings, Precision, Types } from "./types.ts";

export interface SubKernel extends Helper {
  /** Its key in the result. */
  property: string | number;
}

export function refuseNativeCode(name: string): never {
  throw new Error(
    `${name} is not supported: Ridge has no native GLSL functions. Write it in JavaScript, for addFunction`,
  );
}

export function sourceOf(given: unknown, what: string): string {
  if (typeof given !== "function" && typeof given !== "string") {
    throw new TypeError(`${what} must be a function, or the source of one`);
  }
  const source = given.toString();
  if (/\{\s*\[(native code|bytecode)\]\s*\}\s*$/.test(source)) {
    throw new TypeError(`${what} has no source here, as a bound or built-in function has none; give it as a string`);
  }
  return source;
}

export function toHelper(given: GivenFunction, settings: FunctionSettings = {}): Helper {
  if (typeof given === "object" && given !== null) {
    return toHelper(given.source, { name: given.name, ...given.settings });
  }
  const source = sourceOf(given, "an added function");
  const name = settings.name ?? functionName(source) ?? (typeof given === "function" ? given.name : "");
  if (!isName(name)) {
    throw new TypeError("an added function needs a name: its own, or the setting `name`");
  }
  return { name, source };
}

/** Its instances are functions. */
class Callable {
  constructor(call: (this: unknown, ...values: unknown[]) => unknown) {
    return Object.setPrototypeOf(call, new.target.prototype);
  }
}
Object.setPrototypeOf(Callable.prototype, Function.prototype);

/** Settings that gpu.js has deprecated, and still takes. */
const RENAMED: Record<string, string> = { outputImmutable: "immutable", floatTextures: "optimizeFloatMemory" };

export abstract class Settings extends Callable {
  /** The cells along x, y and z. */
  output: number[] | null = null;
  constants: Constants | null = null;
  functions: Helper[] = [];
  subKernels: SubKernel[] | null = null;
  pipeline = false;
  immutable = false;
  graphical = false;
  asyncMode = false;
  precision: Precision | null = null;
  loopMaxIterations = 0;
  randomSeed: number | null = null;
  /** On WebAssembly, the most threads for this kernel. */
  poolSize: number | null = null;
  argumentTypes: string[] | null = null;
  constantTypes: Types | null = null;

  // Ridge's own.
  dtype: Dtype | null = null;
  checked = false;
  fastMath = false;
  maxIterations: number | null = null;
  packed: boolean | null = null;

  // These steer gpu.js's compiler. Ridge infers types and takes any size, so they change nothing.
  debug = false;
  dynamicArguments = false;
  dynamicOutput = false;
  fixIntegerDivisionAccuracy: boolean | null = null;
  optimizeFloatMemory: boolean | null = null;
  returnType: string | null = null;
  strictIntegers = false;
  tactic: string | null = null;
  useLegacyEncoder = false;

  abstract get argumentNames(): string[];

  /** @internal */
  protected ownCanvas: Canvas | null = null;
  /** @internal Counts the calls since the seed was set. */
  protected draws = 0;

  /** As gpu.js does, it passes over settings that it does not know. */
  mergeSettings(settings: KernelSettings): void {
    for (const [key, value] of Object.entries(settings)) {
      const name = RENAMED[key] ?? key;
      const setter = Reflect.get(this, `set${name.charAt(0).toUpperCase()}${name.slice(1)}`);
      if (value !== undefined && value !== null && typeof setter === "function") {
        setter.call(this, value);
      }
    }
  }

  #set(change: Partial<Settings>): this {
    return Object.assign(this, change);
  }

  setOutput(output: Size): this {
    if (typeof output !== "object" || output === null) {
      throw new TypeError("the output must be [x], [x, y], [x, y, z] or { x, y, z }");
    }
    return this.#set({ output: readSize(output) });
  }

  setRandomSeed(randomSeed: number | null): this {
    if (randomSeed !== null && !Number.isSafeInteger(randomSeed)) {
      throw new TypeError(`randomSeed must be a whole number, not ${randomSeed}`);
    }
    this.draws = 0;
    return this.#set({ randomSeed });
  }

  setPoolSize(poolSize: number | null): this {
    if (poolSize !== null && !(Number.isInteger(poolSize) && poolSize > 0)) {
      throw new RangeError(`poolSize must be a whole number above 0, not ${poolSize}`);
    }
    return this.#set({ poolSize });
  }

  addFunction(source: GivenFunction, settings?: FunctionSettings): this {
    return this.#set({ functions: [...this.functions, toHelper(source, settings)] });
  }

  /** As in gpu.js, this adds to the functions that the kernel has. */
  setFunctions(functions: GivenFunction[] | Record<string, GivenFunction>): this {
    for (const [name, source] of Object.entries(functions)) {
      this.addFunction(source, Array.isArray(functions) ? {} : { name });
    }
    return this;
  }

  addSubKernel({ name, source, property }: SubKernel): this {
    return this.#set({ subKernels: [...(this.subKernels ?? []), { ...toHelper(source, { name }), property }] });
  }

  setSubKernels(subKernels: SubKernel[]): this {
    this.subKernels = null;
    subKernels.forEach((subKernel) => this.addSubKernel(subKernel));
    return this;
  }

  setCanvas(canvas: Canvas | null): this {
    this.ownCanvas = canvas;
    return this;
  }

  addNativeFunction(..._native: unknown[]): this {
    return refuseNativeCode("addNativeFunction");
  }

  setNativeFunctions(functions: object): this {
    return Object.keys(functions).length > 0 ? refuseNativeCode("nativeFunctions") : this;
  }

  setInjectedNative(_source: string): this {
    return refuseNativeCode("injectedNative");
  }

  setConstants<Given extends object = Constants>(constants: Given | null): this {
    return this.#set({ constants });
  }

  setPipeline(pipeline: boolean): this {
    return this.#set({ pipeline });
  }

  setImmutable(immutable: boolean): this {
    return this.#set({ immutable });
  }

  setGraphical(graphical: boolean): this {
    return this.#set({ graphical });
  }

  setAsyncMode(asyncMode: boolean): this {
    return this.#set({ asyncMode });
  }

  setPrecision(precision: Precision): this {
    return this.#set({ precision });
  }

  setLoopMaxIterations(loopMaxIterations: number): this {
    return this.#set({ loopMaxIterations });
  }

  /** A minifier renames parameters, so as in gpu.js the types are taken in order unless their names all match. */
  setArgumentTypes(types: Types): this {
    const names = Array.isArray(types) ? [] : this.argumentNames;
    const isNamed = names.length > 0 && Object.keys(types).every((name) => names.includes(name));
    return this.#set({ argumentTypes: isNamed ? names.map((name) => Reflect.get(types, name)) : Object.values(types) });
  }

  setConstantTypes(constantTypes: Types): this {
    return this.#set({ constantTypes });
  }

  setDtype(dtype: Dtype): this {
    return this.#set({ dtype });
  }

  setChecked(checked: boolean): this {
    return this.#set({ checked });
  }

  setFastMath(fastMath: boolean): this {
    return this.#set({ fastMath });
  }

  setMaxIterations(maxIterations: number): this {
    return this.#set({ maxIterations });
  }

  setPacked(packed: boolean): this {
    return this.#set({ packed });
  }

  setDebug(debug: boolean): this {
    return this.#set({ debug });
  }

  setDynamicArguments(dynamicArguments: boolean): this {
    return this.#set({ dynamicArguments });
  }

  setDynamicOutput(dynamicOutput: boolean): this {
    return this.#set({ dynamicOutput });
  }

  setFixIntegerDivisionAccuracy(fixIntegerDivisionAccuracy: boolean): this {
    return this.#set({ fixIntegerDivisionAccuracy });
  }

  setOptimizeFloatMemory(optimizeFloatMemory: boolean): this {
    return this.#set({ optimizeFloatMemory });
  }

  setReturnType(returnType: string): this {
    return this.#set({ returnType });
  }

  setStrictIntegers(strictIntegers: boolean): this {
    return this.#set({ strictIntegers });
  }

  setTactic(tactic: string): this {
    return this.#set({ tactic });
  }

  setUseLegacyEncoder(useLegacyEncoder: boolean): this {
    return this.#set({ useLegacyEncoder });
  }

  // Names that gpu.js has deprecated, and still takes.

  setDimensions(output: Size): this {
    return this.setOutput(output);
  }

  setOutputToTexture(pipeline: boolean): this {
    return this.setPipeline(pipeline);
  }

  setFloatOutput(isFloat: boolean): this {
    return this.setPrecision(isFloat ? "single" : "unsigned");
  }

  setHardcodeConstants(_flag: boolean): this {
    return this;
  }

  setWarnVarUsage(_flag: boolean): this {
    return this;
  }
}
