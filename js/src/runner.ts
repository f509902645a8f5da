// One source on one back end: compiles it for each signature (types, shapes and constant numbers), keeps that code,
// and runs it.
import { Engine } from "../../src/device/wasm/wasm_engine.mjs";
import type { Backend, Program } from "./backend.ts";
import { compile, type Operand, type Options, type Request, type Stage } from "./compiler.ts";
import { countOf, isSameList } from "./elements.ts";
import { Resident } from "./resident.ts";
import type { Source } from "./source.ts";
import type { Value } from "./values.ts";

/** Without a `dtype`, results are doubles if an array is, and otherwise float32. */
export type RunnerOptions = Partial<Options> & { packed?: boolean };

interface Code {
  stages: Stage[];
  programs: Program[];
  /** It takes any size, and the same call again gets code of its own. */
  isStopgap?: boolean;
}

interface LastCall {
  output: readonly number[];
  inputs: Operand[];
  code: Code;
  /** Whether the code is only for some whole numbers. */
  hasRanges: boolean;
  /** Of the results. */
  shapes: number[][];
}

export interface Outcome {
  /** The caller releases them. */
  results: Resident[];
  /** The last stage, which names them. */
  stage: Stage;
}

export const DEFAULT_MAX_ITERATIONS = 2 ** 24;
/** As in src/compiler/limits.h. */
const MAX_INPUTS = 64;
const KEPT_SIGNATURES = 64;
/** After this many signatures, a new size is compiled for only when it comes a second time. */
const EAGER_SIGNATURES = 8;
const NO_SEED = [0, 0] as const;

function signatureOf(output: readonly number[], inputs: readonly Value[], constants: number, hasSizes: boolean) {
  let key = hasSizes ? output.join() : `any ${output.length}`;
  inputs.forEach(({ dtype, shape, number, isFlat }, index) => {
    const isConstant = index >= inputs.length - constants;
    key += `;${dtype}${isFlat ? " flat" : ""} ${hasSizes || isConstant ? shape.join() : shape.length}`;
    if (isConstant) {
      key += Object.is(number, -0) ? "=-0" : `=${number}`;
    }
  });
  return key;
}

/** Whether a call has the last one's signature. This is far quicker than spelling that out. */
function isRepeat(last: LastCall, output: readonly number[], inputs: readonly Value[], constants: number): boolean {
  const isSame = (old: Operand, i: number) =>
    old.dtype === inputs[i].dtype &&
    !old.isFlat === !inputs[i].isFlat &&
    isSameList(old.shape, inputs[i].shape) &&
    (i < inputs.length - constants || Object.is(old.number, inputs[i].number));
  return isSameList(last.output, output) && last.inputs.length === inputs.length && last.inputs.every(isSame);
}

function suitsNumbers({ stages }: Code, inputs: readonly Value[]): boolean {
  return stages.every((stage) =>
    inputs.every(({ number = 0 }, index) => {
      const range = stage.inputs[index].range;
      return !range || (number >= range[0] && number <= range[1]);
    }),
  );
}

export class Runner {
  readonly #backend: Backend;
  readonly #sources: readonly Source[];
  readonly #options: RunnerOptions;
  readonly #constantNames: readonly string[];
  readonly #unusedNames: readonly string[];
  readonly #drawsNumbers: boolean;
  /** By signature, least recently used first. Null marks one that has come once, and has no code of its own. */
  readonly #code = new Map<string, Code | null>();
  #last: LastCall | undefined;

  /** The first of `sources` that compiles is the kernel. `unusedNames` are constants that it never mentions. */
  constructor(
    backend: Backend,
    sources: Source[],
    options: RunnerOptions,
    constantNames: readonly string[] = [],
    unusedNames: readonly string[] = [],
  ) {
    this.#unusedNames = unusedNames;
    this.#backend = backend;
    this.#sources = sources;
    this.#options = options;
    this.#constantNames = constantNames;
    this.#drawsNumbers = sources[0].text.includes("random");
  }

  /** Compiles without keeping or loading anything. */
  compile(target: string, output: readonly number[], inputs: readonly Value[], expectsNumbers = false): Stage[] {
    const { packed, ...given } = this.#options;
    const hasDoubles = inputs.some(({ dtype, shape }) => dtype === "float64" && shape.length > 0);
    const request: Omit<Request, "source"> = {
      options: {
        dtype: given.dtype ?? (hasDoubles ? "float64" : "float32"),
        precision: given.precision ?? "auto",
        fastMath: given.fastMath ?? false,
        checked: given.checked ?? false,
        maxIterations: given.maxIterations ?? DEFAULT_MAX_ITERATIONS,
      },
      output,
      inputs,
      constantNames: this.#constantNames,
      target,
      targetOptions: this.#backend.targetOptions?.({ packed }),
      expectsNumbers,
    };
    let firstError;
    for (const source of this.#sources) {
      try {
        return compile({ ...request, source });
      } catch (error) {
        firstError ??= error;
      }
    }
    // Fails again, now able to suggest the constant that a misspelt name may have meant.
    const unused = this.#unusedNames.slice(0, Math.max(MAX_INPUTS - inputs.length, 0));
    if (unused.length > 0) {
      compile({
        ...request,
        source: this.#sources[0],
        inputs: [...inputs, ...unused.map(() => ({ dtype: "int32", shape: [] }) as const)],
        constantNames: [...this.#constantNames, ...unused],
      });
    }
    throw firstError;
  }

  #load(stages: Stage[]): Code {
    const programs: Program[] = [];
    try {
      stages.forEach((stage) => programs.push(this.#backend.load(stage)));
    } catch (error) {
      programs.forEach((program) => program.release());
      throw error;
    }
    return { stages, programs };
  }

  #remember<T extends Code | null>(key: string, code: T): T {
    this.#code.delete(key);
    this.#code.set(key, code);
    if (this.#code.size > KEPT_SIGNATURES) {
      const [[oldest, evicted]] = this.#code;
      this.#code.delete(oldest);
      evicted?.programs.forEach((program) => program.release());
    }
    return code;
  }

  #keep(key: string, make: () => Stage[]): Code {
    return this.#remember(key, this.#code.get(key) ?? this.#load(make()));
  }

  #forAnySize(target: string, output: readonly number[], inputs: readonly Value[]): Code | undefined {
    const key = signatureOf(output, inputs, this.#constantNames.length, false);
    let code;
    try {
      code = this.#keep(key, () => this.compile(target, output, inputs));
    } catch {
      return undefined; // Some kernels need their sizes. Compiling for these reports any real mistake.
    }
    const program = code.programs[0].resize?.([...output, 1, 1].slice(0, 3), inputs);
    return program && { stages: code.stages, programs: [program], isStopgap: true };
  }

  #findCode(output: readonly number[], inputs: readonly Value[]): Code {
    const { target, targetForAnySize } = this.#backend;
    const key = signatureOf(output, inputs, this.#constantNames.length, true);
    if (targetForAnySize && this.#code.size >= EAGER_SIGNATURES && !this.#code.has(key)) {
      this.#remember(key, null);
      const general = this.#forAnySize(targetForAnySize, output, inputs);
      if (general) {
        return general;
      }
    }
    const code = this.#keep(key, () => this.compile(target, output, inputs, true));
    return suitsNumbers(code, inputs)
      ? code
      : this.#keep(`${key} with any numbers`, () => this.compile(target, output, inputs));
  }

  /** The code for a call, which is compiled and loaded if need be. */
  prepare(output: readonly number[], inputs: readonly Value[]): LastCall {
    const last = this.#last;
    if (
      last &&
      !last.code.isStopgap &&
      isRepeat(last, output, inputs, this.#constantNames.length) &&
      (!last.hasRanges || suitsNumbers(last.code, inputs))
    ) {
      return last;
    }
    this.#last = undefined; // Its code may be evicted.
    const code = this.#findCode(output, inputs);
    const cells = [...output].reverse();
    const { results } = code.stages[code.stages.length - 1];
    return (this.#last = {
      output: [...output],
      inputs: inputs.map(({ dtype, shape, number, isFlat }) => ({ dtype, shape, number, isFlat })),
      code,
      hasRanges: code.stages.some((stage) => stage.inputs.some(({ range }) => range)),
      // gpu.js has no arrays of one element: its kernels return such a thing as a number.
      shapes: results.map(({ shape }) => (countOf(shape) === 1 ? cells : [...cells, ...shape])),
    });
  }

  /** `inputs` are the arguments and then the constants. */
  run(output: readonly number[], inputs: readonly Value[], nextSeed = () => 0, mostThreads?: number): Outcome {
    const backend = this.#backend;
    const { code, shapes } = this.prepare(output, inputs);
    const mixed = this.#drawsNumbers ? Engine.mixSeed(nextSeed()) : NO_SEED;
    const temporaries: { release(): void }[] = [];
    try {
      const operands = inputs.map((value) => {
        if (!value.placeOn) {
          return value.number as number;
        }
        const resident = value.placeOn(backend);
        temporaries.push(resident);
        return resident.buffer;
      });
      const last = code.programs.length - 1;
      for (let i = 0; i < last; i++) {
        const buffers = code.programs[i].run(operands, mixed, mostThreads);
        temporaries.push(...buffers);
        operands.push(...buffers);
      }
      const buffers = code.programs[last].run(operands, mixed, mostThreads);
      return {
        results: buffers.map((buffer, i) => new Resident(backend, buffer, shapes[i])),
        stage: code.stages[last],
      };
    } finally {
      temporaries.forEach((temporary) => temporary.release());
    }
  }

  release(): void {
    this.#code.forEach((code) => code?.programs.forEach((program) => program.release()));
    this.#code.clear();
    this.#last = undefined;
  }
}
