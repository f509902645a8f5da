// Between pictures and arrays of float32 pixels, whose row 0 is the bottom.
import type { Canvas, Picture } from "../backend.ts";
import type { Memory, Queue } from "./queue.ts";

const READ_PICTURE = `
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var<storage, read_write> pixels: array<vec4f>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let size = textureDimensions(picture);
  if (all(id.xy < size)) {
    let level = vec4u(round(255.0 * textureLoad(picture, id.xy, 0)));
    // A driver's division may be inexact. In binary, level / 255 is the level's eight bits over and over.
    let shift = 4u * vec4u(level < vec4u(16));
    let scaled = vec4f(((level * 0x01010101u) << shift) | min(level, vec4u(1)));
    pixels[(size.y - 1 - id.y) * size.x + id.x] = scaled * bitcast<vec4f>((95u - shift) << vec4u(23));
  }
}`;

const SHOW = `
@group(0) @binding(0) var<uniform> size: vec2u;
@group(0) @binding(1) var<storage, read> pixels: array<vec4f>;

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
  return vec4f(select(vec2f(-1), vec2f(3), vec2u(corner) == vec2u(1, 2)), 0, 1);
}

@fragment
fn show(@builtin(position) place: vec4f) -> @location(0) vec4f {
  let color = saturate(pixels[(size.y - 1 - u32(place.y)) * size.x + u32(place.x)]);
  return vec4f(color.rgb * color.a, color.a);
}`;

// COPY_DST, TEXTURE_BINDING and RENDER_ATTACHMENT, which a copy from a picture needs.
const PICTURE_USAGE = 2 | 4 | 16;
const WORKGROUP_SIDE = 8;

export class Pictures {
  readonly #queue: Queue;
  readonly #gpu: GPU;
  #reader?: GPUComputePipeline;
  #shower?: GPURenderPipeline;

  constructor(queue: Queue, gpu: GPU) {
    this.#queue = queue;
    this.#gpu = gpu;
  }

  checkSides(width: number, height: number): void {
    const side = this.#queue.device.limits.maxTextureDimension2D;
    if (width > side || height > side) {
      throw new RangeError(
        `the picture is ${width} x ${height}, and those of ${this.#queue.name} are at most ${side} x ${side}`,
      );
    }
  }

  #bind(pipeline: GPUPipelineBase, first: GPUBindingResource, pixels: Memory): GPUBindGroup {
    const entries = [first, { buffer: pixels.handle }].map((resource, binding) => ({ binding, resource }));
    return this.#queue.device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  }

  read(source: Picture, width: number, height: number, pixels: Memory): void {
    const queue = this.#queue;
    const { device } = queue;
    queue.guard("read the picture", () => {
      this.#reader ??= device.createComputePipeline({
        layout: "auto",
        compute: { module: device.createShaderModule({ code: READ_PICTURE }) },
      });
      const texture = device.createTexture({ size: [width, height], format: "rgba8unorm", usage: PICTURE_USAGE });
      try {
        device.queue.copyExternalImageToTexture({ source }, { texture }, [width, height]);
        const pass = queue.pass();
        pass.setPipeline(this.#reader);
        pass.setBindGroup(0, this.#bind(this.#reader, texture.createView(), pixels));
        pass.dispatchWorkgroups(Math.ceil(width / WORKGROUP_SIDE), Math.ceil(height / WORKGROUP_SIDE));
      } finally {
        queue.afterSubmit(() => texture.destroy());
      }
    });
  }

  show(pixels: Memory, width: number, height: number, canvas: Canvas): void {
    const queue = this.#queue;
    const { device } = queue;
    const context = canvas.getContext("webgpu") as GPUCanvasContext;
    const format = this.#gpu.getPreferredCanvasFormat();
    if (context.getConfiguration()?.device !== device) {
      context.configure({ device, format, alphaMode: "premultiplied" });
    }
    if (!this.#shower) {
      const module = device.createShaderModule({ code: SHOW });
      this.#shower = device.createRenderPipeline({
        layout: "auto",
        vertex: { module },
        fragment: { module, targets: [{ format }] },
      });
    }
    const offset = queue.reserveNumbers(8);
    queue.numbers.setUint32(offset, width, true);
    queue.numbers.setUint32(offset + 4, height, true);
    const view = context.getCurrentTexture().createView();
    const pass = queue.encoder().beginRenderPass({ colorAttachments: [{ view, loadOp: "clear", storeOp: "store" }] });
    pass.setPipeline(this.#shower);
    pass.setBindGroup(0, this.#bind(this.#shower, { buffer: queue.numbersBuffer, offset, size: 8 }, pixels));
    pass.draw(3);
    pass.end();
    queue.submit();
  }
}
