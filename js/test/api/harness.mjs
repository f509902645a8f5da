// A test runner small enough for Node, a page and a worker alike. Each test gets a GPU of its own.
// Tests await their calls, so that the same ones run on WebGPU.

const tests = [];

/** `body` gets the package's names, `gpu`, and `open` for further GPUs with the same settings. */
export function test(name, body, suits = () => true) {
  tests.push({ name, body, suits });
}

export const isSynchronous = ({ mode }) => mode !== "webgpu" && mode !== "async";
export const isWebAssembly = ({ mode }) => mode === "webasm";
export const hasDocument = () => typeof document !== "undefined";

/** Gives a name for each test that suits these settings, and a `failure` for those that fail. */
export async function runTests(ridge, settings) {
  const outcomes = [];
  for (const { name, body } of tests.filter(({ suits }) => suits(settings))) {
    const opened = [];
    const open = (more) => opened[opened.push(new ridge.GPU({ ...settings, ...more })) - 1];
    try {
      await body({ ...ridge, gpu: open(), open, settings });
      outcomes.push({ name });
    } catch (error) {
      outcomes.push({ name, failure: `${error}\n${error.stack}` });
    }
    await Promise.all(opened.map((gpu) => gpu.destroy()));
  }
  return outcomes;
}

/** Typed arrays count as lists. */
function spell(value) {
  if (typeof value !== "object" || value === null) {
    return Object.is(value, -0) ? "-0" : typeof value === "string" ? `"${value}"` : `${value}`;
  }
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value, spell).join(", ")}]`;
  }
  const keys = Object.keys(value).sort();
  return `{ ${keys.map((key) => `${key}: ${spell(value[key])}`).join(", ")} }`;
}

export function same(actual, expected) {
  const [got, wanted] = [spell(actual), spell(expected)];
  if (got !== wanted) {
    throw new Error(`got ${got.slice(0, 500)}, and expected ${wanted.slice(0, 500)}`);
  }
}

export function holds(condition, claim) {
  if (!condition) {
    throw new Error(`it is not so that ${claim}`);
  }
}

/** Whether `action` throws or rejects. */
export async function fails(action, pattern) {
  try {
    await action();
  } catch (error) {
    return holds(pattern.test(error.message), `"${error.message}" matches ${pattern}`);
  }
  throw new Error(`there was no error that matches ${pattern}`);
}

/** Nested arrays of this output, x first. */
export function grid([width, height, depth], cell) {
  const list = (length, make) => Array.from({ length }, (_, i) => make(i));
  const row = (y, z) => list(width, (x) => cell(x, y, z));
  const plane = (z) => list(height, (y) => row(y, z));
  return depth ? list(depth, plane) : height ? plane(0) : row(0, 0);
}
