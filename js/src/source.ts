// Joins a kernel and the functions that were added to it into the one file that the compiler takes, and points the
// compiler's messages back into the user's own functions.
import { parameterNames } from "./compiler.ts";

export interface Helper {
  name: string;
  source: string;
}

/** A piece of the file. One that the user wrote has a label for messages, and starts a line so that columns hold. */
type Piece = string | { label: string; text: string };

const NAME = String.raw`[\p{ID_Start}$_][\p{ID_Continue}$]*`;
const GAP = String.raw`(?:\s|/\*[^]*?\*/)*`;
const FUNCTION_NAME = new RegExp(`^(${GAP}function\\b${GAP})(${NAME})`, "u");
const METHOD_NAME = new RegExp(`^${GAP}(?!(?:function|async)\\b)(${NAME})${GAP}\\(`, "u");
const LINE_BREAK = /\r\n?|\n/;

export const wordsOf = (text: string): string[] => text.match(new RegExp(NAME, "gu")) ?? [];
export const isName = (text: string): boolean => wordsOf(text)[0] === text;
export const functionName = (text: string): string | undefined =>
  FUNCTION_NAME.exec(text)?.[2] ?? METHOD_NAME.exec(text)?.[1];

export class Source {
  readonly text: string;
  readonly #places: { label: string; firstLine: number; lines: number }[] = [];

  constructor(...pieces: Piece[]) {
    let line = 1;
    const texts = pieces.map((piece) => {
      const text = typeof piece === "string" ? piece : piece.text;
      const lines = text.split(LINE_BREAK).length;
      if (typeof piece !== "string") {
        this.#places.push({ label: piece.label, firstLine: line, lines });
      }
      line += lines;
      return text;
    });
    this.text = texts.join("\n");
    if (this.text.includes("\0")) {
      throw new TypeError("a kernel's source cannot hold the character \\0");
    }
  }

  /** Turns a place in the whole file, at the start of a message, into a place in one function. */
  relocate(message: string): string {
    const [start, line, column] = /^kernel:(\d+):(\d+)/.exec(message) ?? [];
    const place = this.#places.find(({ firstLine, lines }) => +line >= firstLine && +line < firstLine + lines);
    if (!start || !place) {
      return start ? `kernel${message.slice(start.length).split("\n")[0]}` : message;
    }
    return `${place.label}:${+line - place.firstLine + 1}:${column}${message.slice(start.length)}`;
  }
}

/** A kernel's own name means nothing to gpu.js, and must not hide a helper of that name. */
export const withoutName = (text: string): string =>
  text.replace(FUNCTION_NAME, (_, before: string, name: string) => before + " ".repeat(name.length));

/** An arrow function has no place for a name, and stays as it is. */
export const renamed = (text: string, name: string): string =>
  withoutName(text).replace(/^\s*function\b\s*/, () => `function ${name}`);

function define(name: string, label: string, text: string): Piece[] {
  return [`const ${name} = ${METHOD_NAME.test(text) ? "function" : ""}`, { label, text }, ";"];
}

/** Only the helpers that `texts` lead to, since gpu.js never looks at the others. The last of a name counts. */
function defineHelpers(helpers: readonly Helper[], texts: string[]): Piece[] {
  const unused = new Map(helpers.map((helper) => [helper.name, helper]));
  const pieces: Piece[] = [];
  for (let i = 0; i < texts.length; i++) {
    for (const name of wordsOf(texts[i])) {
      const source = unused.get(name)?.source;
      if (source !== undefined) {
        unused.delete(name);
        texts.push(source);
        pieces.push(...define(name, name, withoutName(source)));
      }
    }
  }
  return pieces;
}

export function kernelSource(kernel: string, helpers: readonly Helper[]): Source {
  return new Source(...defineHelpers(helpers, [kernel]), { label: "kernel", text: kernel });
}

const parametersOf = (label: string, text: string): string =>
  parameterNames(new Source({ label, text }))
    .map((_, index) => `$${index}`)
    .join();

/**
 * A kernel map returns `result`, and as `$0`, `$1`... what each mapped function last returned. Where a cell never
 * calls one, that is 0, but a variable that starts as 0 cannot take an array. So `start` is "= 0" or "".
 */
export function mapSource(kernel: string, helpers: readonly Helper[], mapped: readonly Helper[], start: string) {
  const others = helpers.filter((helper) => !mapped.some(({ name }) => name === helper.name));
  const pieces = defineHelpers(others, [kernel, ...mapped.map(({ source }) => source)]);
  mapped.forEach(({ name, source }, i) => {
    const parameters = parametersOf(name, source);
    pieces.push(
      ...define(`$mapped${i}`, name, withoutName(source)),
      `let $last${i} ${start};`,
      `function ${name}(${parameters}) { const $value = $mapped${i}(${parameters}); $last${i} = $value; return $value; }`,
    );
  });
  const parameters = parametersOf("kernel", kernel);
  const results = mapped.map((_, i) => `$${i}: $last${i}`).join();
  return new Source(
    ...pieces,
    ...define("$kernel", "kernel", kernel),
    `export default function (${parameters}) { return { result: $kernel(${parameters}), ${results} }; }`,
  );
}
