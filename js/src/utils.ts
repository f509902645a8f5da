// The helpers that gpu.js's manual gives to users.
import { sourceOf } from "./settings.ts";
import { isName, renamed, wordsOf } from "./source.ts";

/** The same function under another name, for `addFunction` and kernel maps. */
export function alias<T>(name: string, source: T): T {
  if (!isName(name)) {
    throw new TypeError(`'${name}' cannot be a function's name`);
  }
  const text = renamed(sourceOf(source, "an alias"), name);
  const call = function (this: unknown, ...values: unknown[]) {
    return Reflect.apply(source as () => unknown, this, values);
  };
  return Object.defineProperties(call, { name: { value: name }, toString: { value: () => text } }) as T;
}

export const utils = {
  /** The name that a minifier has given `x`, from `() => x`. */
  getMinifySafeName(reference: () => unknown): string {
    const [name, ...others] = wordsOf(String(reference).replace(/^[^]*?(=>|\breturn\b)(\s*\{\s*return\b)?/, ""));
    if (!name || others.length > 0) {
      throw new TypeError("getMinifySafeName takes `() => name` or `function () { return name; }`");
    }
    return name;
  },
};
