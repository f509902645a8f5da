// createPipeline. The user's function runs once, with handles in place of arrays, and the kernel calls that it makes
// are recorded as a plan. Each call of the pipeline then runs those steps with every result kept on the back end.
//
// A *slot* numbers a value of the plan: the pipeline's arguments come first, then each step's result.
import type { Mode } from "./backend.ts";
import type { GPU } from "./gpu.ts";
import { hold, type Kernel } from "./kernel.ts";
import type { Resident } from "./resident.ts";
import type { Session } from "./session.ts";
import type { Constants, KernelResult, KernelVariable } from "./types.ts";
import { argumentName, inspect, type Value } from "./values.ts";

export type PipelineFunction = (this: { constants: Constants }, ...handles: KernelResult[]) => unknown;

export interface PipelineSettings {
  constants?: Constants;
  /** On WebAssembly, false keeps every step on the calling thread. */
  threads?: boolean;
}

export interface Pipeline {
  (...values: KernelVariable[]): Promise<KernelResult>;
  /** The back end; null until it has opened. */
  readonly backend: Mode | null;
  readonly executorKind: "generic";
  readonly fallbackReason: null;
  /** Null until the first call. */
  readonly plan: object | null;
  readonly pipeline: Pipeline;
  readonly constants: Constants;
  readonly destroyed: boolean;
  setConstants(constants: Constants): Pipeline;
  destroy(): Promise<void>;
}

/** A slot, or a value that was not a handle and so is part of the plan. */
type Binding = number | Value;

interface Step {
  kernel: Kernel;
  output: readonly number[];
  bindings: Binding[];
  /** The slots that no later step reads. */
  frees: number[];
}

/** The slot of each handle, and the trace that it belongs to. */
const handles = new WeakMap<object, { trace: Trace; slot: number }>();
let active: Trace | undefined;

export const activeTrace = (): Trace | undefined => active;

function refuseReading(): never {
  throw new TypeError("pipeline intermediate results cannot be read during orchestration");
}

function refuseArithmetic(): never {
  throw new TypeError("pipeline intermediate results cannot be used in arithmetic or conditions during orchestration");
}

const HANDLE_TRAPS: ProxyHandler<object> = {
  get: (_, key) => (key === Symbol.toPrimitive ? refuseArithmetic : refuseReading()),
  set: refuseReading,
  has: refuseReading,
  ownKeys: refuseReading,
};

class Trace {
  readonly steps: Step[] = [];
  /** The arrays that the plan holds on the back end. */
  readonly frozen = new Map<unknown, Resident>();
  /** What the function returned, with its keys; or null for a lone handle. */
  keys: string[] | number[] | null = null;
  results: number[] = [];
  readonly #session: Session;
  readonly #argumentCount: number;
  /** By slot, the last step that reads it. */
  readonly #lastReads: number[] = [];

  constructor(session: Session, argumentCount: number) {
    this.#session = session;
    this.#argumentCount = argumentCount;
  }

  #handle(slot: number): object {
    const handle = new Proxy({}, HANDLE_TRAPS);
    handles.set(handle, { trace: this, slot });
    return handle;
  }

  #slotOf(value: unknown): number | undefined {
    const known = handles.get(value as object);
    if (known && known.trace !== this) {
      throw new TypeError(
        "this handle belongs to a different trace; handles do not survive re-trace or cross pipelines",
      );
    }
    return known?.slot;
  }

  #freeze(kernel: Kernel, given: unknown, index: number): Value {
    const value = this.frozen.get(given) ?? kernel.inspectArgument(given, index);
    if (!value.placeOn || this.frozen.has(given)) {
      return value;
    }
    const resident = place(value, this.#session);
    this.frozen.set(given, resident);
    return resident;
  }

  record(kernel: Kernel, given: unknown[]): object {
    const mistakes: [unknown, string][] = [
      [kernel.session !== this.#session, "pipelines can only call kernels created by the same GPU instance"],
      [kernel.graphical, "graphical kernels are not supported inside pipelines"],
      [kernel.subKernels?.length, "kernel maps are not supported inside pipelines"],
      [!kernel.output, "kernels called inside a pipeline must have a fixed output size"],
    ];
    const mistake = mistakes.find(([isMade]) => isMade);
    if (mistake) {
      throw new TypeError(mistake[1]);
    }
    const bindings = given.map((value, index) => this.#slotOf(value) ?? this.#freeze(kernel, value, index));
    const slot = this.#argumentCount + this.steps.length;
    for (const read of [slot, ...bindings.filter((binding) => typeof binding === "number")]) {
      this.#lastReads[read] = this.steps.length;
    }
    this.steps.push({ kernel, output: kernel.outputFor([]), bindings, frees: [] });
    return this.#handle(slot);
  }

  /** Runs the user's function. A number that it drew would be the same in every call, so it may draw none. */
  follow(orchestrate: PipelineFunction, constants: Constants): void {
    const [outer, random] = [active, Math.random];
    const given = Array.from({ length: this.#argumentCount }, (_, slot) => this.#handle(slot));
    try {
      // eslint-disable-next-line @typescript-eslint/no-this-alias
      active = this;
      Math.random = () => {
        throw new Error("Math.random() is not allowed during pipeline orchestration; call it inside a kernel");
      };
      this.#finish(orchestrate.apply({ constants: { ...constants } }, given));
    } finally {
      [active, Math.random] = [outer, random];
    }
  }

  #finish(returned: unknown): void {
    const isLone = this.#slotOf(returned) !== undefined;
    if (!isLone && returned instanceof Promise) {
      returned.catch(() => {}); // The error below is the one to report.
      throw new TypeError("the orchestration function must be synchronous");
    }
    const slots = (isLone ? [returned] : Object.values(Object(returned))).map((value) => this.#slotOf(value));
    if (slots.length === 0 || !slots.every((slot) => slot !== undefined)) {
      throw new TypeError("a pipeline must return a handle, or an Array or plain object of handles");
    }
    this.keys = isLone ? null : Array.isArray(returned) ? [...returned.keys()] : Object.keys(returned as object);
    this.results = slots;
    slots.forEach((slot) => (this.#lastReads[slot] = Infinity));
    this.#lastReads.forEach((step, slot) => this.steps[step]?.frees.push(slot));
  }

  /** Everything is started before this returns. Only reading the results is left to the promise. */
  run(values: Value[], threads?: number): Promise<KernelResult> {
    const slots: (Value | undefined)[] = [];
    const free = (slot: number) => {
      (slots[slot] as Partial<Resident> | undefined)?.release?.();
      slots[slot] = undefined;
    };
    try {
      values.forEach((value) => slots.push(value.placeOn ? place(value, this.#session) : value));
      this.steps.forEach(({ kernel, output, bindings, frees }) => {
        const inputs = bindings.map((binding) => (typeof binding === "number" ? (slots[binding] as Value) : binding));
        const { results } = kernel.launch({ output, values: inputs, threads });
        slots.push(results[0]);
        if (results.length > 1) {
          results.slice(1).forEach((other) => other.release());
          throw new TypeError("a kernel inside a pipeline must have one result");
        }
        frees.forEach(free);
      });
      const reads = this.results.map((slot) => slots[slot]?.number ?? (slots[slot] as Resident).toArray(true));
      return Promise.all(reads).then((arrays) => this.#gather(arrays));
    } finally {
      slots.forEach((_, slot) => free(slot));
    }
  }

  #gather(arrays: unknown[]): unknown {
    if (typeof this.keys?.[0] === "string") {
      return Object.fromEntries(this.keys.map((key, i) => [key, arrays[i]]));
    }
    return this.keys ? arrays : arrays[0];
  }

  release(): void {
    this.frozen.forEach((resident) => resident.release());
    this.frozen.clear();
  }
}

export type { Trace };

function place(value: Value, session: Session): Resident {
  return (value.placeOn as Resident["placeOn"]).call(value, session.backend);
}

export function createPipeline(gpu: GPU, session: Session, orchestrate: PipelineFunction, settings: PipelineSettings) {
  let constants = { ...settings.constants };
  let plan: { trace: Trace; constants: Constants; argumentCount: number } | undefined;
  let isDestroyed = false;

  function forgetPlan(): void {
    plan?.trace.release();
    plan = undefined;
  }

  function start(values: Value[], wanted: Constants): Promise<KernelResult> {
    if (isDestroyed) {
      throw new Error("pipeline has been destroyed");
    }
    if (plan?.constants !== wanted || plan.argumentCount !== values.length) {
      forgetPlan();
      const trace = new Trace(session, values.length);
      try {
        trace.follow(orchestrate, wanted);
      } catch (error) {
        trace.release();
        throw error;
      }
      plan = { trace, constants: wanted, argumentCount: values.length };
    }
    return plan.trace.run(values, settings.threads === false ? 1 : undefined);
  }

  async function run(given: KernelVariable[]): Promise<KernelResult> {
    if (given.length < orchestrate.length) {
      throw new TypeError(`the pipeline takes ${orchestrate.length} arguments, and was given ${given.length}`);
    }
    const values = given.map((value, index) => inspect(value, argumentName(index)));
    const wanted = constants;
    if (session.isReady) {
      return start(values, wanted);
    }
    const letGo = hold(values);
    return session.whenReady(() => start(values, wanted)).finally(letGo);
  }

  const call = (...given: KernelVariable[]) => session.track(run(given));
  const members: Omit<Pipeline, never> = {
    executorKind: "generic",
    fallbackReason: null,
    get backend() {
      return session.choice?.backend.mode ?? null;
    },
    get plan() {
      return plan?.trace ?? null;
    },
    get pipeline() {
      return pipeline;
    },
    get constants() {
      return constants;
    },
    get destroyed() {
      return isDestroyed;
    },
    setConstants(given) {
      constants = { ...given };
      return pipeline;
    },
    async destroy() {
      isDestroyed = true;
      forgetPlan();
      gpu.forget(pipeline);
    },
  };
  const pipeline = Object.defineProperties(call, Object.getOwnPropertyDescriptors(members)) as Pipeline;
  return pipeline;
}
