// The WebGPU back end. Its results can be read only asynchronously.
import type { Backend, BackendOptions, Canvas, Picture } from "../backend.ts";
import type { Stage } from "../compiler.ts";
import { arrayOf, type Dtype, type Elements } from "../elements.ts";
import { bytesOf, isSoftwareName, packingOptions, Scratch } from "../shaders.ts";
import { Pictures } from "./pictures.ts";
import { ComputeProgram, StorageBuffer } from "./program.ts";
import { Queue } from "./queue.ts";

class WebGPUBackend implements Backend<StorageBuffer> {
  readonly mode = "webgpu";
  readonly target = "wgsl";
  readonly device: string;
  readonly isSoftware: boolean;
  readonly context: GPUDevice;
  readonly #queue: Queue;
  readonly #pictures: Pictures;
  readonly #scratch = new Scratch();

  constructor(gpu: GPU, { info }: GPUAdapter, device: GPUDevice) {
    this.device = info.description || `${info.vendor} ${info.architecture}`.trim() || "the WebGPU device";
    this.isSoftware = info.isFallbackAdapter || isSoftwareName(this.device);
    this.context = device;
    this.#queue = new Queue(device, this.device);
    this.#pictures = new Pictures(this.#queue, gpu);
  }

  targetOptions({ packed }: { packed?: boolean }): number[] {
    return packingOptions(packed, this.isSoftware);
  }

  load(stage: Stage): ComputeProgram {
    return new ComputeProgram(this.#queue, stage);
  }

  /** Releases the new buffer if `write` throws. */
  #create(dtype: Dtype, length: number, write: (buffer: StorageBuffer) => void): StorageBuffer {
    const buffer = new StorageBuffer(this.#queue, dtype, length);
    try {
      write(buffer);
    } catch (error) {
      buffer.release();
      throw error;
    }
    return buffer;
  }

  upload(dtype: Dtype, length: number, fill: (target: Elements) => void): StorageBuffer {
    return this.#create(dtype, length, ({ memory }) => {
      const bytes = this.#scratch.reserve(memory.bytes);
      fill(new (arrayOf(dtype))(bytes, 0, length));
      // A write overtakes commands that are still gathering, and those may use what this memory held before.
      this.#queue.submit();
      this.context.queue.writeBuffer(memory.handle, 0, bytes, 0, memory.bytes);
    });
  }

  uploadPicture(picture: Picture, width: number, height: number): StorageBuffer {
    this.#pictures.checkSides(width, height);
    return this.#create("float32", width * height * 4, ({ memory }) =>
      this.#pictures.read(picture, width, height, memory),
    );
  }

  async readAsync({ dtype, length, memory }: StorageBuffer): Promise<Elements> {
    this.#queue.checkAlive();
    return new (arrayOf(dtype))(await this.#queue.settle(this.#queue.copyOut(memory, bytesOf(dtype, length))));
  }

  async finish(): Promise<void> {
    await this.#queue.settle(() => this.context.queue.onSubmittedWorkDone());
  }

  draw({ memory }: StorageBuffer, width: number, height: number, canvas: Canvas): Promise<void> {
    this.#queue.checkAlive();
    this.#pictures.checkSides(width, height);
    this.#pictures.show(memory, width, height, canvas);
    return this.#queue.settle(async () => {}); // A picture may never be read, and its faults must not be lost.
  }

  destroy(): void {
    this.#queue.destroy();
  }
}

/** Rejects, saying why, if there is no WebGPU. */
export async function openWebGPU(options: BackendOptions): Promise<Backend> {
  const gpu = (options.webgpu ?? globalThis.navigator?.gpu) as GPU | undefined;
  if (!gpu) {
    throw new Error(
      globalThis.isSecureContext === false ? "WebGPU needs a page from https or localhost" : "there is no WebGPU here",
    );
  }
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) {
    throw new Error("WebGPU has no adapter here");
  }
  const { maxBufferSize, maxStorageBufferBindingSize, maxTextureDimension2D } = adapter.limits;
  const requiredLimits = { maxBufferSize, maxStorageBufferBindingSize, maxTextureDimension2D };
  return new WebGPUBackend(gpu, adapter, await adapter.requestDevice({ requiredLimits }));
}
