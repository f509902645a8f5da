// Ridge's C compiler, built as WebAssembly. js/compiler/bridge.c is the other side of this file.
import binary from "#compiler.wasm";
import { countOf, type Dtype } from "./elements.ts";
import type { Source } from "./source.ts";

/** What the compiler needs to know of an argument or a constant. */
export interface Operand {
  dtype: Dtype | "int64";
  /** Slowest axis first, and empty for a number. */
  shape: readonly number[];
  number?: number;
  /** It is indexed as gpu.js indexes an `input()`. */
  isFlat?: boolean;
}

export interface Options {
  dtype: Dtype;
  precision: "auto" | "float32" | "float64";
  fastMath: boolean;
  checked: boolean;
  maxIterations: number;
}

export interface Request {
  source: Source;
  options: Options;
  output: readonly number[];
  /** The arguments, and then one constant for each of `constantNames`. */
  inputs: readonly Operand[];
  constantNames: readonly string[];
  target: string;
  targetOptions?: readonly number[];
  /** The code may be only for whole numbers near these arguments'. See `range`. */
  expectsNumbers?: boolean;
}

/** The code for one launch. Most kernels are one stage; an earlier stage's result is one more input of later ones. */
export interface Stage {
  code: Uint8Array<ArrayBuffer>;
  readonly text: string;
  /** What the target's writer says of the code. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  layout: any;
  size: [number, number, number];
  inputs: { dtype: Dtype | "int64"; shape: number[]; isConstant: boolean; range?: [number, number] }[];
  dtype: Dtype;
  /** `shape` is a cell's, and `length` the whole buffer's. */
  results: { name: string | null; shape: number[]; length: number }[];
  /** The error for a kernel_fault: its kind, its position in the source, and the cell. */
  explain(fault: ArrayLike<number>): Error;
}

type Call = (...numbers: number[]) => number;
type Exports = Record<"begin" | "text" | "answer" | "parse" | "compile" | "explain" | "add_input", Call> &
  Record<"set_options" | "set_output" | "set_target_option", Call> & {
    memory: WebAssembly.Memory;
    __stack_pointer: WebAssembly.Global;
    __indirect_function_table: WebAssembly.Table;
  };

const INVALID_ARGUMENT = 1;
const UNWINDING = Symbol("the compiler is leaving a stage");
/** A compiler whose memory has grown past this is dropped after its request, since memory never shrinks. */
const KEPT_BYTES = 64 << 20;

let module: WebAssembly.Module | undefined;
let instance: Exports | undefined;

function instantiate(): Exports {
  const host = {
    attempt(stage: number, space: number, job: number) {
      const stack = exports.__stack_pointer.value;
      try {
        exports.__indirect_function_table.get(stage)(space, job);
      } catch (thrown) {
        if (thrown !== UNWINDING) {
          throw thrown;
        }
        exports.__stack_pointer.value = stack;
      }
    },
    unwind() {
      throw UNWINDING;
    },
  };
  // The C library reaches these only to report a failed assertion.
  const abort = () => {
    throw new Error("a fault in Ridge's compiler: an assertion failed");
  };
  const imports = { host, wasi_snapshot_preview1: { fd_close: abort, fd_seek: abort, fd_write: abort } };
  module ??= new WebAssembly.Module(binary);
  const exports = new WebAssembly.Instance(module, imports).exports as Exports;
  return exports;
}

/** A GPU does this when it is made, so that its first kernel need not. */
export function loadCompiler(): Exports {
  return (instance ??= instantiate());
}

/** Copies a string into the compiler's memory. */
function put(compiler: Exports, text: string): number {
  const bytes = new TextEncoder().encode(text);
  const address = compiler.text(bytes.length);
  if (!address) {
    throw new RangeError("the compiler is out of memory");
  }
  new Uint8Array(compiler.memory.buffer).set(bytes, address);
  return address;
}

/** Makes one request, and gives its answer with the memory that the answer points into. */
function ask(source: Source, request: (compiler: Exports, text: number) => number) {
  const compiler = loadCompiler();
  let status;
  try {
    compiler.begin();
    status = request(compiler, put(compiler, source.text));
  } catch (cause) {
    instance = undefined; // It stopped at an unknown place.
    const isOverflow = cause instanceof Error && /stack|recursion/.test(cause.message);
    throw isOverflow ? new RangeError("the kernel is nested too deeply for this engine's stack", { cause }) : cause;
  }
  const memory = new Uint8Array(compiler.memory.buffer);
  const start = compiler.answer();
  const answer = new TextDecoder().decode(memory.subarray(start, memory.indexOf(0, start)));
  instance = memory.length > KEPT_BYTES ? undefined : compiler;
  return { status, answer, memory };
}

function askForJson(source: Source, request: (compiler: Exports, text: number) => number) {
  const { status, answer, memory } = ask(source, request);
  if (status !== 0) {
    throw new (status === INVALID_ARGUMENT ? Error : RangeError)(source.relocate(answer));
  }
  return { json: JSON.parse(answer), memory };
}

function setOptions(compiler: Exports, { dtype, precision, fastMath, checked, maxIterations }: Options): void {
  compiler.set_options(put(compiler, dtype), put(compiler, precision), +fastMath, +checked, maxIterations);
}

function explain({ source, options }: Pick<Request, "source" | "options">, fault: ArrayLike<number>): Error {
  const { answer } = ask(source, (compiler, text) => {
    setOptions(compiler, options);
    return compiler.explain(text, ...Array.from(fault));
  });
  return new RangeError(source.relocate(answer));
}

export function parameterNames(source: Source): string[] {
  return askForJson(source, (compiler, text) => compiler.parse(text)).json;
}

export function compile(request: Request): Stage[] {
  const { source, options, inputs, constantNames } = request;
  const { json, memory } = askForJson(source, (compiler, text) => {
    setOptions(compiler, options);
    request.output.forEach((cells, axis) => compiler.set_output(axis, cells));
    request.targetOptions?.forEach((value, index) => compiler.set_target_option(index, value));
    inputs.forEach(({ dtype, shape, number = 0, isFlat = false }, index) => {
      const name = constantNames[index - (inputs.length - constantNames.length)];
      const named = name === undefined ? 0 : put(compiler, name);
      compiler.add_input(named, put(compiler, dtype), number, +isFlat, shape.length, ...shape, 0, 0, 0, 0);
    });
    return compiler.compile(text, put(compiler, request.target), Number(request.expectsNumbers ?? false));
  });
  const explainFault = explain.bind(null, { source, options });
  return (json as (Stage & { codeAt: number; codeBytes: number })[]).map(({ codeAt, codeBytes, ...stage }) => ({
    ...stage,
    code: memory.slice(codeAt, codeAt + codeBytes),
    get text() {
      return new TextDecoder().decode(this.code);
    },
    results: stage.results.map((result) => ({ ...result, length: countOf(stage.size) * countOf(result.shape) })),
    explain: explainFault,
  }));
}
