// A WebGL2 context, as a machine that draws whole textures of unsigned words with fragment shaders.
import type { BackendOptions, Canvas } from "../backend.ts";
import { Pool } from "../pool.ts";
import { QUAD_BYTES } from "../shaders.ts";
import { COVER } from "./passes.ts";

/** RGBA32UI, unless it is for faults, which take one word. */
export interface Texture {
  readonly key: string;
  readonly bytes: number;
  readonly width: number;
  readonly height: number;
  readonly handle: WebGLTexture;
  framebuffer?: WebGLFramebuffer;
}

export interface Shader {
  readonly handle: WebGLProgram;
  /** Its one uniform that is no texture. */
  readonly uniform: WebGLUniformLocation | null;
}

const MOST_PASSES = 64;

function contextFor({ context, canvas }: BackendOptions): WebGL2RenderingContext {
  if (typeof WebGL2RenderingContext === "undefined") {
    throw new Error("there is no WebGL2 here");
  }
  if (context) {
    if (!(context instanceof WebGL2RenderingContext)) {
      throw new TypeError("the context is not a WebGL2RenderingContext");
    }
    return context;
  }
  const surface =
    canvas ?? (typeof document === "undefined" ? new OffscreenCanvas(1, 1) : document.createElement("canvas"));
  const attributes = { alpha: false, depth: false, antialias: false, preserveDrawingBuffer: true };
  const made = (surface as HTMLCanvasElement).getContext("webgl2", attributes) as WebGL2RenderingContext | null;
  if (!made) {
    throw new Error(
      canvas
        ? "the canvas gives no WebGL2 context; it may have another kind already"
        : "the browser gives no WebGL2 context",
    );
  }
  return made;
}

/** The sides of a texture that holds a list of texels. It agrees with the compiler's fold_list. */
export function fold(texels: number): [width: number, height: number] {
  let width = 1;
  while (width * width < texels) {
    width *= 2;
  }
  return [width, Math.ceil(texels / width)];
}

export class Context {
  readonly gl: WebGL2RenderingContext;
  readonly name: string;
  readonly largestSide: number;
  readonly textureUnits: number;
  readonly #ownsCanvas: boolean;
  readonly #textures = new Set<Texture>();
  readonly #shaders = new Set<Shader>();
  readonly #passes = new Map<string, Shader>();
  readonly #pool = new Pool<Texture>((texture) => this.#deleteTexture(texture));
  readonly #cover: WebGLShader | null;
  readonly #noVertices: WebGLVertexArrayObject;
  #isLost = false;
  #isDestroyed = false;
  // A context that is restored has none of its textures, so a loss is remembered.
  readonly #noteLoss = () => (this.#isLost = true);

  constructor(options: BackendOptions) {
    const gl = (this.gl = contextFor(options));
    this.#ownsCanvas = !options.context && !options.canvas;
    this.checkAlive();
    gl.canvas.addEventListener("webglcontextlost", this.#noteLoss);
    const plainName: string = gl.getParameter(gl.RENDERER);
    const details = plainName.startsWith("WebKit") ? gl.getExtension("WEBGL_debug_renderer_info") : null;
    this.name = details ? gl.getParameter(details.UNMASKED_RENDERER_WEBGL) : plainName;
    this.largestSide = Math.min(gl.getParameter(gl.MAX_TEXTURE_SIZE), ...gl.getParameter(gl.MAX_VIEWPORT_DIMS));
    this.textureUnits = gl.getParameter(gl.MAX_TEXTURE_IMAGE_UNITS);
    this.#cover = this.#compile(gl.VERTEX_SHADER, COVER);
    this.#noVertices = gl.createVertexArray();
  }

  get canvas(): Canvas {
    return this.gl.canvas;
  }

  checkAlive(): void {
    if (this.#isDestroyed) {
      throw new Error("this GPU has been destroyed");
    }
    if ((this.#isLost ||= this.gl.isContextLost())) {
      throw new Error("the WebGL2 context was lost, and its textures with it; make a new GPU to go on");
    }
  }

  /** Starts a piece of work. Others can reach the context, and may have changed any of its state since the last. */
  begin(): void {
    const { gl } = this;
    this.checkAlive();
    gl.bindVertexArray(this.#noVertices);
    for (const feature of [
      gl.BLEND,
      gl.CULL_FACE,
      gl.DEPTH_TEST,
      gl.STENCIL_TEST,
      gl.SCISSOR_TEST,
      gl.RASTERIZER_DISCARD,
    ]) {
      gl.disable(feature);
    }
    gl.colorMask(true, true, true, true);
  }

  /** The same for work that moves pixels to or from the host. */
  beginTransfer(): void {
    const { gl } = this;
    this.begin();
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
    gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, null);
    for (const setting of [
      gl.UNPACK_FLIP_Y_WEBGL,
      gl.UNPACK_PREMULTIPLY_ALPHA_WEBGL,
      gl.UNPACK_ROW_LENGTH,
      gl.UNPACK_SKIP_PIXELS,
      gl.UNPACK_SKIP_ROWS,
      gl.PACK_ROW_LENGTH,
      gl.PACK_SKIP_PIXELS,
      gl.PACK_SKIP_ROWS,
    ]) {
      gl.pixelStorei(setting, 0);
    }
  }

  // ---- Shaders ----

  #compile(kind: GLenum, source: string): WebGLShader | null {
    const shader = this.gl.createShader(kind);
    if (shader) {
      this.gl.shaderSource(shader, source);
      this.gl.compileShader(shader);
    }
    return shader;
  }

  /** `samplers` get the texture units in order. */
  link(source: string, uniform: string, samplers: readonly string[] = []): Shader {
    const { gl } = this;
    const fragment = this.#compile(gl.FRAGMENT_SHADER, source);
    const handle = gl.createProgram();
    this.checkAlive();
    gl.attachShader(handle, this.#cover!);
    gl.attachShader(handle, fragment!);
    gl.linkProgram(handle);
    const isLinked = gl.getProgramParameter(handle, gl.LINK_STATUS);
    const log = isLinked ? "" : gl.getShaderInfoLog(fragment!) || gl.getProgramInfoLog(handle);
    gl.deleteShader(fragment);
    if (!isLinked) {
      gl.deleteProgram(handle);
      this.checkAlive();
      throw new RangeError(`${this.name} could not build the kernel's shader: ${log}`);
    }
    gl.useProgram(handle);
    samplers.forEach((name, unit) => gl.uniform1i(gl.getUniformLocation(handle, name), unit));
    const shader = { handle, uniform: gl.getUniformLocation(handle, uniform) };
    this.#shaders.add(shader);
    return shader;
  }

  unlink(shader: Shader): void {
    if (this.#shaders.delete(shader)) {
      this.gl.deleteProgram(shader.handle);
    }
  }

  /** Makes one of passes.ts the current shader. */
  usePass(source: string): Shader {
    const shader = this.#passes.get(source) ?? this.link(source, "sizes");
    this.#passes.delete(source);
    this.#passes.set(source, shader);
    if (this.#passes.size > MOST_PASSES) {
      const [[oldestSource, oldest]] = this.#passes;
      this.#passes.delete(oldestSource);
      this.unlink(oldest);
    }
    this.gl.useProgram(shader.handle);
    return shader;
  }

  // ---- Textures ----

  /** `what` is the subject of the error. */
  checkSides(what: string, width: number, height: number): void {
    const side = this.largestSide;
    if (width > side || height > side) {
      throw new RangeError(
        `${what} needs a texture of ${width} x ${height}, and those of ${this.name} have at most ${side} x ${side}`,
      );
    }
  }

  /** A texture with no storage yet, which is left on unit 0. */
  createHandle(): WebGLTexture {
    const { gl } = this;
    const handle = gl.createTexture();
    this.bind(0, handle);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    return handle;
  }

  /** It holds anything. This may change what is on unit 0. */
  acquire(width: number, height: number, isForFaults = false): Texture {
    const { gl } = this;
    const key = `${width} ${height} ${isForFaults}`;
    const idle = this.#pool.take(key);
    if (idle) {
      return idle;
    }
    this.checkSides("an array", width, height);
    const texture = {
      key,
      bytes: width * height * (isForFaults ? 4 : QUAD_BYTES),
      width,
      height,
      handle: this.createHandle(),
    };
    this.#textures.add(texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, isForFaults ? gl.R32UI : gl.RGBA32UI, width, height);
    // A texture that has no storage takes draws and reads without complaint, and gives zeros.
    this.drawTo(texture);
    if (gl.checkFramebufferStatus(gl.FRAMEBUFFER) !== gl.FRAMEBUFFER_COMPLETE || gl.getError() === gl.OUT_OF_MEMORY) {
      this.#deleteTexture(texture);
      this.checkAlive();
      throw new RangeError(`${this.name} has no memory for a texture of ${texture.bytes} bytes`);
    }
    return texture;
  }

  release(texture: Texture): void {
    if (this.#textures.has(texture)) {
      this.#pool.give(texture);
    }
  }

  #deleteTexture(texture: Texture): void {
    this.#textures.delete(texture);
    this.gl.deleteFramebuffer(texture.framebuffer ?? null);
    this.gl.deleteTexture(texture.handle);
  }

  // ---- Drawing ----

  bind(unit: number, handle: WebGLTexture): void {
    this.gl.activeTexture(this.gl.TEXTURE0 + unit);
    this.gl.bindTexture(this.gl.TEXTURE_2D, handle);
    this.gl.bindSampler(unit, null);
  }

  /** Also makes it the texture that pixels are read from. */
  drawTo(texture: Texture): void {
    const { gl } = this;
    const isNew = !texture.framebuffer;
    gl.bindFramebuffer(gl.FRAMEBUFFER, (texture.framebuffer ??= gl.createFramebuffer()));
    if (isNew) {
      gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture.handle, 0);
    }
  }

  drawRows(width: number, first: number, count: number): void {
    this.gl.viewport(0, first, width, count);
    this.gl.drawArrays(this.gl.TRIANGLES, 0, 3);
  }

  /** Draws all of `target` with the current shader, from `source`. */
  transform(source: WebGLTexture, target: Texture): void {
    this.bind(0, source);
    this.drawTo(target);
    this.drawRows(target.width, 0, target.height);
  }

  /** Waits for the device. */
  readWords(texture: Texture): Uint32Array<ArrayBuffer> {
    const { gl } = this;
    const words = new Uint32Array(texture.bytes / 4);
    this.drawTo(texture);
    gl.readPixels(0, 0, texture.width, texture.height, gl.RGBA_INTEGER, gl.UNSIGNED_INT, words);
    this.checkAlive();
    return words;
  }

  /** Settles once the device has done all that it has been given. */
  async finish(): Promise<void> {
    const { gl } = this;
    this.checkAlive();
    const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    try {
      while (fence && gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED) {
        await new Promise((resolve) => setTimeout(resolve));
      }
    } finally {
      gl.deleteSync(fence);
    }
    this.checkAlive();
  }

  destroy(): void {
    const { gl } = this;
    this.#isDestroyed = true;
    this.#textures.forEach((texture) => this.#deleteTexture(texture));
    this.#shaders.forEach((shader) => this.unlink(shader));
    gl.deleteShader(this.#cover);
    gl.deleteVertexArray(this.#noVertices);
    gl.canvas.removeEventListener("webglcontextlost", this.#noteLoss);
    // A page may have only about 16 contexts. Losing one blanks its canvas, so one that is on show is kept.
    if (this.#ownsCanvas && !(gl.canvas as HTMLCanvasElement).isConnected && !gl.isContextLost()) {
      gl.getExtension("WEBGL_lose_context")?.loseContext();
    }
  }
}
