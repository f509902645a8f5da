// Running a kernel's fragment shader. src/compiler/glsl/web_shader.c says what it draws.
import type { DeviceBuffer, Program } from "../backend.ts";
import type { Stage } from "../compiler.ts";
import { countOf, type Dtype } from "../elements.ts";
import { bytesOf, explainFault, numberCount, quadsOf, type Seed, type ShaderLayout, writeNumbers } from "../shaders.ts";
import { type Context, fold, type Shader, type Texture } from "./context.ts";
import { FAULT_PARTS, FIND_FAULTS, gather } from "./passes.ts";

interface Layout extends ShaderLayout {
  /** The input on each texture unit. */
  textures: number[];
  isDirect: boolean;
  /** Of what the shader draws. Each row of cells takes `rowTexels` of its texels. */
  width: number;
  height: number;
  rowTexels: number;
  cellWords: number;
  resultStarts: number[];
}

/** An array's bytes, in a texture whose sides follow from their count. */
export class TextureBuffer implements DeviceBuffer {
  readonly dtype: Dtype;
  readonly length: number;
  readonly texture: Texture;
  readonly #context: Context;

  constructor(context: Context, dtype: Dtype, length: number) {
    this.dtype = dtype;
    this.length = length;
    this.texture = context.acquire(...fold(quadsOf(bytesOf(dtype, length))));
    this.#context = context;
  }

  release(): void {
    this.#context.release(this.texture);
  }
}

// A kernel that can fault is at first drawn in bands of rows, so that an endless loop is noticed before the
// browser gives up on the device. The bands grow while each takes less than this.
const BAND_MILLISECONDS = 50;
const BAND_GROWTH = 4;

export class ShaderProgram implements Program<TextureBuffer> {
  readonly #context: Context;
  readonly #stage: Stage;
  readonly #layout: Layout;
  readonly #shader: Shader;
  readonly #numbers: Uint32Array;
  readonly #gathers: string[];
  #bandRows = 2;

  constructor(context: Context, stage: Stage) {
    const layout = (this.#layout = stage.layout as Layout);
    context.checkAlive();
    if (layout.textures.length > context.textureUnits) {
      throw new RangeError(
        `the kernel reads ${layout.textures.length} arrays, and ${context.name} allows a shader ${context.textureUnits}`,
      );
    }
    context.checkSides("the kernel's output", layout.width, layout.height);
    for (const index of layout.textures) {
      const { dtype, shape } = stage.inputs[index];
      context.checkSides(
        `an array of shape (${shape.join(", ")})`,
        ...fold(quadsOf(bytesOf(dtype as Dtype, countOf(shape)))),
      );
    }
    this.#context = context;
    this.#stage = stage;
    this.#shader = context.link(
      stage.text,
      "numbers",
      layout.textures.map((index) => `input${index}`),
    );
    this.#numbers = new Uint32Array(2 * numberCount(layout));
    this.#gathers = layout.isDirect
      ? []
      : stage.results.map(({ length }, index) =>
          gather({
            sourceWidth: layout.width,
            width: fold(quadsOf(bytesOf(stage.dtype, length)))[0],
            rowCells: stage.size[0],
            rowTexels: layout.rowTexels,
            cellWords: layout.cellWords,
            firstWord: layout.resultStarts[index],
            resultWords: layout.resultStarts[index + 1] - layout.resultStarts[index],
            elementBits: Math.min(8 * bytesOf(stage.dtype, 1), 32),
          }),
        );
  }

  run(inputs: readonly (TextureBuffer | number)[], seed: Seed): TextureBuffer[] {
    const context = this.#context;
    const { isDirect, width, height } = this.#layout;
    const results: TextureBuffer[] = [];
    let cells: Texture | undefined;
    context.begin();
    try {
      for (const { length } of this.#stage.results) {
        results.push(new TextureBuffer(context, this.#stage.dtype, length));
      }
      if (countOf(this.#stage.size) > 0) {
        cells = isDirect ? undefined : context.acquire(width, height);
        this.#draw(cells ?? results[0].texture, inputs, seed);
        this.#gathers.forEach((source, index) => {
          if (results[index].length > 0) {
            context.usePass(source);
            context.transform(cells!.handle, results[index].texture);
          }
        });
      }
      return results;
    } catch (error) {
      results.forEach((result) => result.release());
      throw error;
    } finally {
      if (cells) {
        context.release(cells);
      }
    }
  }

  release(): void {
    this.#context.unlink(this.#shader);
  }

  #prepare(target: Texture, inputs: readonly (TextureBuffer | number)[]): void {
    const context = this.#context;
    context.gl.useProgram(this.#shader.handle);
    context.gl.uniform2uiv(this.#shader.uniform, this.#numbers);
    this.#layout.textures.forEach((index, unit) => context.bind(unit, (inputs[index] as TextureBuffer).texture.handle));
    context.drawTo(target);
  }

  #draw(target: Texture, inputs: readonly (TextureBuffer | number)[], seed: Seed): void {
    writeNumbers(new DataView(this.#numbers.buffer), 0, 8, this.#layout, inputs, seed);
    if (this.#layout.canFault) {
      this.#drawInBands(target, inputs);
    } else {
      this.#prepare(target, inputs);
      this.#context.drawRows(target.width, 0, target.height);
    }
  }

  #drawInBands(target: Texture, inputs: readonly (TextureBuffer | number)[]): void {
    const context = this.#context;
    const { gl } = context;
    const faults = context.acquire(target.width, target.height, true);
    const attach = (texture: Texture | null) => {
      gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT1, gl.TEXTURE_2D, texture && texture.handle, 0);
      gl.drawBuffers([gl.COLOR_ATTACHMENT0, texture ? gl.COLOR_ATTACHMENT1 : gl.NONE]);
    };
    try {
      for (let first = 0; first < target.height;) {
        const count = Math.min(this.#bandRows, target.height - first);
        const start = performance.now();
        this.#prepare(target, inputs);
        attach(faults);
        context.drawRows(target.width, first, count);
        attach(null);
        this.#checkRows(faults, first, count);
        if (count === this.#bandRows && performance.now() - start < BAND_MILLISECONDS) {
          this.#bandRows *= BAND_GROWTH;
        }
        first += count;
      }
    } finally {
      context.release(faults);
    }
  }

  #checkRows(faults: Texture, first: number, count: number): void {
    const context = this.#context;
    const summary = context.acquire(FAULT_PARTS, faults.height);
    try {
      context.beginTransfer();
      context.usePass(FIND_FAULTS);
      context.bind(0, faults.handle);
      context.drawTo(summary);
      context.drawRows(FAULT_PARTS, first, count);
      const words = context.readWords(summary);
      for (let part = FAULT_PARTS * first; part < FAULT_PARTS * (first + count); part++) {
        if (words[4 * part]) {
          const texel = Math.floor(part / FAULT_PARTS) * faults.width + words[4 * part + 1];
          throw explainFault(this.#stage, context.name, words[4 * part], this.#cellOf(texel));
        }
      }
    } finally {
      context.release(summary);
    }
  }

  /** A kernel with checks has one cell in a group. */
  #cellOf(texel: number): number[] {
    const { size } = this.#stage;
    const cell = Math.min(Math.floor((texel * 4) / this.#layout.cellWords), countOf(size) - 1);
    return [cell % size[0], Math.floor(cell / size[0]) % size[1], Math.floor(cell / size[0] / size[1])];
  }
}
