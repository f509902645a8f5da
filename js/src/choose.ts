// Which back end a mode means on this machine, and why.
import type { Backend, BackendOptions } from "./backend.ts";
import { openWebAssembly } from "./webasm.ts";
import { openWebGL2 } from "./webgl2/index.ts";
import { openWebGPU } from "./webgpu/index.ts";

export const MODES = ["webasm", "webgl2", "webgpu", "async", "gpu", "cpu", "dev", "webgl", "headlessgl"] as const;
export type ModeName = (typeof MODES)[number];

export interface Choice {
  backend: Backend;
  reason: string;
}

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

let webgl2Probe: { isPresent: boolean; objection: string } | undefined;

/** On a canvas of its own, since a canvas keeps the first kind of context that it is asked for. */
export function probeWebGL2() {
  if (!webgl2Probe) {
    try {
      const backend = openWebGL2({});
      const objection = backend.isSoftware ? `WebGL2 is emulated on the processor here (${backend.device})` : "";
      backend.destroy();
      webgl2Probe = { isPresent: true, objection };
    } catch (error) {
      webgl2Probe = { isPresent: false, objection: messageOf(error) };
    }
  }
  return webgl2Probe;
}

export async function isWebGPUAvailable(options: BackendOptions = {}): Promise<boolean> {
  try {
    (await openWebGPU(options)).destroy();
    return true;
  } catch {
    return false;
  }
}

export const is2dContext = (context: unknown): boolean => "putImageData" in Object(context);

function bestSynchronous(options: BackendOptions, takesSoftware: boolean): Choice {
  if (options.context) {
    return is2dContext(options.context)
      ? { backend: openWebAssembly(options), reason: "a 2D context was given" }
      : { backend: openWebGL2(options), reason: "a WebGL2 context was given" };
  }
  const probe = probeWebGL2();
  let objection = takesSoftware && probe.isPresent ? "" : probe.objection;
  if (!objection) {
    try {
      return { backend: openWebGL2(options), reason: "WebGL2 is the best synchronous back end here" };
    } catch (error) {
      objection = messageOf(error);
    }
  }
  return { backend: openWebAssembly(options), reason: objection };
}

async function bestOfAll(options: BackendOptions): Promise<Choice> {
  let objection = "a context was given";
  try {
    const backend = options.context ? undefined : await openWebGPU(options);
    if (backend && !backend.isSoftware) {
      return { backend, reason: "WebGPU is the best back end here" };
    }
    objection = backend ? `WebGPU is emulated on the processor here (${backend.device})` : objection;
    backend?.destroy();
  } catch (error) {
    objection = messageOf(error);
  }
  const { backend, reason } = bestSynchronous(options, false);
  return { backend, reason: `${objection}; ${reason}` };
}

/** A promise for the modes that may use WebGPU, whose adapter has to be waited for. */
export function choose(mode: ModeName, options: BackendOptions): Choice | Promise<Choice> {
  const reason = `the mode ${mode} was asked for`;
  switch (mode) {
    case "webasm":
      return { backend: openWebAssembly(options), reason };
    case "webgl2":
      return { backend: openWebGL2(options), reason };
    case "webgpu":
      return openWebGPU(options).then((backend) => ({ backend, reason }));
    case "async":
      return bestOfAll(options);
    case "cpu":
    case "dev":
      return { backend: openWebAssembly(options), reason: `WebAssembly is the nearest to the mode ${mode}` };
    case "gpu":
    case "webgl":
    case "headlessgl":
      return bestSynchronous(options, mode !== "gpu");
    default:
      throw new TypeError(`there is no mode called '${mode}'; there are ${MODES.join(", ")}`);
  }
}
