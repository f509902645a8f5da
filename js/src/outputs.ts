// What a kernel with `pipeline` and without `immutable` returns. As in gpu.js, each of its results has one home that
// every call fills again, so that a loop needs no deleting.
import type { Elements } from "./elements.ts";
import type { Call, Kernel } from "./kernel.ts";
import { type Nested, nest, type Resident } from "./resident.ts";
import { makeTexture, type Texture } from "./texture.ts";

const EXPIRED =
  "this texture is gone: a kernel that is given its own texture keeps only the last two. " +
  "To keep more, set `immutable` or call clone()";

export class Outputs {
  /** By result. */
  readonly textures: Texture[] = [];
  /** By result, the texture before that one, if it was given back to the kernel as an argument. */
  readonly #fedBack: Texture[] = [];
  readonly #arrays: { key: string; elements: Elements; nested: Nested }[] = [];

  /** A texture that is one of the call's arguments is not filled, since the caller may compare old with new. */
  fillTexture(kernel: Kernel, index: number, result: Resident, { output, given }: Call): Texture {
    const own = this.textures[index];
    if (own && !given?.includes(own)) {
      own.replace(result.retain(), output);
      return own;
    }
    this.#fedBack[index]?.expire(EXPIRED);
    this.#fedBack[index] = own;
    return (this.textures[index] = makeTexture(kernel, result.retain(), output));
  }

  /** For gpu.js's modes without a GPU, where the home is plain arrays. */
  fillArrays(index: number, result: Resident, { given }: Call): Nested {
    const own = this.#arrays[index];
    if (own && given?.includes(own.nested)) {
      throw new Error("Source and destination arrays are the same.  Use immutable = true");
    }
    const key = `${result.dtype} ${result.shape}`;
    const elements = result.read(false, (read) => read) as Elements;
    if (own?.key === key) {
      own.elements.set(elements);
    } else {
      this.#arrays[index] = { key, elements, nested: nest(elements, result.shape) };
    }
    return this.#arrays[index].nested;
  }

  release(): void {
    [...this.textures, ...this.#fedBack].forEach((texture) => texture?.delete());
    this.#arrays.length = 0;
  }
}
