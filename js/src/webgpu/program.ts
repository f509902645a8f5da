// Running a kernel's compute shader. src/compiler/wgsl/module.c says how it is bound.
import type { DeviceBuffer, Program } from "../backend.ts";
import type { Stage } from "../compiler.ts";
import { countOf, type Dtype } from "../elements.ts";
import {
  bytesOf,
  explainFault,
  numberCount,
  QUAD_BYTES,
  quadsOf,
  type Seed,
  type ShaderLayout,
  writeNumbers,
} from "../shaders.ts";
import type { Check, Memory, Queue } from "./queue.ts";

/** One storage buffer. It has several arrays only if the kernel has more than a device is sure to allow. */
interface Binding {
  isResult: boolean;
  bytes: number;
  arrays: { index: number; start: number }[];
}

interface Layout extends ShaderLayout {
  dispatch: [number, number, number];
  buffers: Binding[];
}

const COMPUTE_STAGE = 4;
const REPORT_BYTES = 32;

export class StorageBuffer implements DeviceBuffer {
  readonly dtype: Dtype;
  readonly length: number;
  readonly memory: Memory;
  readonly #queue: Queue;

  constructor(queue: Queue, dtype: Dtype, length: number) {
    queue.checkAlive();
    this.dtype = dtype;
    this.length = length;
    this.memory = queue.acquire(quadsOf(bytesOf(dtype, length)) * QUAD_BYTES);
    this.#queue = queue;
  }

  release(): void {
    this.#queue.release(this.memory);
  }
}

export class ComputeProgram implements Program<StorageBuffer> {
  readonly #queue: Queue;
  readonly #stage: Stage;
  readonly #layout: Layout;
  readonly #bindings: GPUBindGroupLayout;
  readonly #pipeline: GPUComputePipeline;
  /** Until the shader is known to have built. */
  #building?: Check;

  constructor(queue: Queue, stage: Stage) {
    const { device } = queue;
    const layout = (this.#layout = stage.layout as Layout);
    queue.checkAlive();
    for (const { isResult, bytes } of layout.buffers) {
      queue.checkSize(isResult ? "the kernel's output" : "an array", bytes);
    }
    this.#queue = queue;
    this.#stage = stage;
    const buffers: GPUBufferBindingLayout[] = [
      { type: "uniform" },
      ...layout.buffers.map(({ isResult }) => ({ type: isResult ? "storage" : "read-only-storage" }) as const),
      ...(layout.canFault ? [{ type: "storage" } as const] : []),
    ];
    this.#bindings = device.createBindGroupLayout({
      entries: buffers.map((buffer, binding) => ({ binding, buffer, visibility: COMPUTE_STAGE })),
    });
    [this.#pipeline, this.#building] = queue.attempt("build the kernel's shader", () =>
      device.createComputePipeline({
        layout: device.createPipelineLayout({ bindGroupLayouts: [this.#bindings] }),
        compute: { module: device.createShaderModule({ code: stage.text }) },
      }),
    );
    void this.#building.then((error) => error ?? (this.#building = undefined));
  }

  run(inputs: readonly (StorageBuffer | number)[], seed: Seed): StorageBuffer[] {
    const { dtype, size, results } = this.#stage;
    const made = results.map(({ length }) => new StorageBuffer(this.#queue, dtype, length));
    if (this.#building) {
      this.#queue.addCheck(this.#building);
    }
    if (countOf(size) > 0) {
      this.#dispatch(inputs, made, seed);
    }
    return made;
  }

  /** WebGPU's pipelines are collected as garbage. */
  release(): void {}

  #dispatch(inputs: readonly (StorageBuffer | number)[], results: StorageBuffer[], seed: Seed): void {
    const queue = this.#queue;
    const layout = this.#layout;
    const size = numberCount(layout) * QUAD_BYTES;
    const offset = queue.reserveNumbers(size);
    writeNumbers(queue.numbers, offset, QUAD_BYTES, layout, inputs, seed);

    const memoryOf = ({ isResult }: Binding, index: number) =>
      ((isResult ? results : inputs)[index] as StorageBuffer).memory;
    const isShared = (binding: Binding) => binding.arrays.length > 1;
    const bound = layout.buffers.map((binding) =>
      isShared(binding) ? queue.acquire(binding.bytes) : memoryOf(binding, binding.arrays[0].index),
    );
    const copyShared = (ofResults: boolean) =>
      layout.buffers.forEach((binding, place) => {
        for (const { index, start } of isShared(binding) && binding.isResult === ofResults ? binding.arrays : []) {
          const { handle, bytes } = memoryOf(binding, index);
          if (ofResults) {
            queue.encoder().copyBufferToBuffer(bound[place].handle, start, handle, 0, bytes);
          } else {
            queue.encoder().copyBufferToBuffer(handle, 0, bound[place].handle, start, bytes);
          }
        }
      });

    copyShared(false);
    const report = layout.canFault ? queue.acquire(REPORT_BYTES) : undefined;
    if (report) {
      queue.encoder().clearBuffer(report.handle);
    }
    const resources = [
      { buffer: queue.numbersBuffer, offset, size },
      ...(report ? [...bound, report] : bound).map(({ handle }) => ({ buffer: handle })),
    ];
    const pass = queue.pass();
    pass.setPipeline(this.#pipeline);
    pass.setBindGroup(
      0,
      queue.device.createBindGroup({
        layout: this.#bindings,
        entries: resources.map((resource, binding) => ({ binding, resource })),
      }),
    );
    pass.dispatchWorkgroups(...layout.dispatch);
    copyShared(true);
    layout.buffers.forEach((binding, place) => isShared(binding) && queue.release(bound[place]));
    if (report) {
      this.#checkReport(report);
    }
  }

  #checkReport(report: Memory): void {
    const queue = this.#queue;
    const fetch = queue.copyOut(report, REPORT_BYTES);
    queue.release(report);
    const explain = (contents: ArrayBuffer) => {
      const words = new Uint32Array(contents);
      return words[0] ? explainFault(this.#stage, queue.name, words[1], words.subarray(4)) : null;
    };
    const submitted = new Promise<void>((resolve) => queue.afterSubmit(resolve));
    queue.addCheck(submitted.then(fetch).then(explain, (error: Error) => error));
  }
}
