// The WebGL2 back end. It needs no extension: arrays are textures of unsigned words, whatever their type.
import type { Backend, BackendOptions, Canvas, Picture } from "../backend.ts";
import type { Stage } from "../compiler.ts";
import { arrayOf, type Dtype, type Elements } from "../elements.ts";
import { bytesOf, isSoftwareName, packingOptions, Scratch } from "../shaders.ts";
import { Context } from "./context.ts";
import { READ_PICTURE, SHOW } from "./passes.ts";
import { ShaderProgram, TextureBuffer } from "./program.ts";

/** The start of `memory`, in a buffer of just its own size. */
function elementsOf({ dtype, length }: TextureBuffer, memory: ArrayBuffer): Elements {
  const bytes = bytesOf(dtype, length);
  return new (arrayOf(dtype))(memory.byteLength === bytes ? memory : memory.slice(0, bytes));
}

class WebGL2Backend implements Backend<TextureBuffer> {
  readonly mode = "webgl2";
  readonly target = "glsl";
  readonly device: string;
  readonly isSoftware: boolean;
  readonly canvas: Canvas;
  readonly context: WebGL2RenderingContext;
  readonly #machine: Context;
  readonly #scratch = new Scratch();

  constructor(options: BackendOptions) {
    this.#machine = new Context(options);
    this.device = this.#machine.name;
    this.isSoftware = isSoftwareName(this.device);
    this.canvas = this.#machine.canvas;
    this.context = this.#machine.gl;
  }

  targetOptions({ packed }: { packed?: boolean }): number[] {
    return packingOptions(packed, this.isSoftware);
  }

  load(stage: Stage): ShaderProgram {
    return new ShaderProgram(this.#machine, stage);
  }

  /** Releases the new buffer if `write` throws. */
  #create(dtype: Dtype, length: number, write: (buffer: TextureBuffer) => void): TextureBuffer {
    this.#machine.checkAlive();
    const buffer = new TextureBuffer(this.#machine, dtype, length);
    try {
      write(buffer);
    } catch (error) {
      buffer.release();
      throw error;
    }
    return buffer;
  }

  upload(dtype: Dtype, length: number, fill: (target: Elements) => void): TextureBuffer {
    const gl = this.context;
    return this.#create(dtype, length, ({ texture }) => {
      const memory = this.#scratch.reserve(texture.bytes);
      fill(new (arrayOf(dtype))(memory, 0, length));
      this.#machine.beginTransfer();
      this.#machine.bind(0, texture.handle);
      const words = new Uint32Array(memory, 0, texture.bytes / 4);
      gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, texture.width, texture.height, gl.RGBA_INTEGER, gl.UNSIGNED_INT, words);
    });
  }

  uploadPicture(picture: Picture, width: number, height: number): TextureBuffer {
    const gl = this.context;
    this.#machine.checkSides("the picture", width, height);
    return this.#create("float32", width * height * 4, ({ texture }) => {
      this.#machine.beginTransfer();
      const pixels = this.#machine.createHandle();
      try {
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, picture);
        gl.uniform3i(this.#machine.usePass(READ_PICTURE).uniform, width, height, texture.width);
        this.#machine.transform(pixels, texture);
      } finally {
        gl.deleteTexture(pixels);
      }
    });
  }

  read(buffer: TextureBuffer): Elements {
    this.#machine.beginTransfer();
    return elementsOf(buffer, this.#machine.readWords(buffer.texture).buffer);
  }

  async readAsync(buffer: TextureBuffer): Promise<Elements> {
    const gl = this.context;
    const { texture } = buffer;
    this.#machine.beginTransfer();
    const copy = gl.createBuffer();
    try {
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, copy);
      gl.bufferData(gl.PIXEL_PACK_BUFFER, texture.bytes, gl.STREAM_READ);
      this.#machine.drawTo(texture);
      gl.readPixels(0, 0, texture.width, texture.height, gl.RGBA_INTEGER, gl.UNSIGNED_INT, 0);
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
      await this.#machine.finish();
      const elements = new (arrayOf(buffer.dtype))(buffer.length);
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, copy);
      gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, elements);
      this.#machine.checkAlive();
      return elements;
    } finally {
      gl.deleteBuffer(copy);
    }
  }

  finish(): Promise<void> {
    return this.#machine.finish();
  }

  draw({ texture }: TextureBuffer, width: number, height: number): void {
    const gl = this.context;
    this.#machine.begin();
    if (gl.drawingBufferWidth < width || gl.drawingBufferHeight < height) {
      throw new RangeError(`${this.device} cannot draw a canvas of ${width} x ${height}`);
    }
    gl.uniform3i(this.#machine.usePass(SHOW).uniform, width, Math.log2(texture.width), texture.width);
    this.#machine.bind(0, texture.handle);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    this.#machine.drawRows(width, 0, height);
  }

  destroy(): void {
    this.#machine.destroy();
  }
}

/** Throws, saying why, if there is no WebGL2. */
export const openWebGL2 = (options: BackendOptions): Backend => new WebGL2Backend(options);
