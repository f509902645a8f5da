// The kernel as a JavaScript function: it checks a call, copies the arguments in and the results out.
// package.c puts the text of wasm_engine.mjs before this file's, and hands its Engine to loadKernel.

/**
 * @typedef {import("../../device/wasm/wasm_engine.mjs").Engine} Engine
 * @typedef {typeof import("../../device/wasm/wasm_engine.mjs").Engine} EngineClass
 * @typedef {Float32Array} Elements Or any other typed array.
 * @typedef {Elements & {shape: number[]}} Shaped
 * @typedef {{name: string, kind: string, type: string, rank: number, data?: string}} Parameter
 * @typedef {import("../../device/wasm/wasm_engine.mjs").Build & {binary: string}} Build
 * @typedef {{address: number, shape: number[], number: number}} Argument
 *
 * @typedef {object} Description What package.c writes.
 * @property {number} outputRank
 * @property {number} argumentCount
 * @property {Parameter[]} inputs The arguments, then the constants.
 * @property {{name: string | null, shape: number[]}[]} results
 * @property {string} type
 * @property {number} maxIterations
 * @property {Record<number, string>} places
 * @property {Build} simd
 * @property {Build} scalar
 */

const MODES = ["simd-threads", "simd", "scalar"];
const FAULT_OUTSIDE = 1;
const FAULT_RAGGED = 3;

/** @param {string} type @returns {Float32ArrayConstructor} */
const arrayClass = (type) => Reflect.get(globalThis, type);

/** @param {string} text */
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** @param {readonly number[]} shape */
const countOf = (shape) => shape.reduce((count, extent) => count * extent, 1);

/** @param {unknown} value @returns {value is any[]} */
const isList = (value) => Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);

/** @param {any} value */
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

/** @param {Engine} engine @param {string} type @param {number} address @param {number[]} shape */
function viewOf(engine, type, address, shape) {
  return new (arrayClass(type))(engine.buffer, address, countOf(shape));
}

/** @type {FinalizationRegistry<() => void>} */
const forgotten = new FinalizationRegistry((release) => release());

class Kept {
  #engine;
  #type;
  #address;
  #shape;

  /** @param {Engine} engine @param {string} type @param {number} address @param {number[]} shape */
  constructor(engine, type, address, shape) {
    this.#engine = engine;
    this.#type = type;
    this.#address = address;
    this.#shape = shape;
    forgotten.register(this, engine.release.bind(engine, address), this);
  }

  get shape() {
    return [...this.#shape];
  }

  /** 0 if it is not in that memory with that type. @param {Engine} engine @param {string} type */
  addressIn(engine, type) {
    if (!this.#address) {
      throw new Error("this result has been released");
    }
    return engine === this.#engine && type === this.#type ? this.#address : 0;
  }

  read() {
    const view = viewOf(this.#engine, this.#type, this.addressIn(this.#engine, this.#type), this.#shape);
    return Object.assign(new (arrayClass(this.#type))(view), { shape: this.shape });
  }

  release() {
    forgotten.unregister(this);
    this.#engine.release(this.#address);
    this.#address = 0;
  }
}

// ---- Arguments ----

/**
 * Nothing is cut off in silence: an array of integers refuses a value that it cannot hold.
 * @param {Elements} target @param {any[]} row @param {number} start @param {Parameter} parameter
 */
function copyRow(target, row, start, { name, type }) {
  if (
    row instanceof arrayClass(type) ||
    (type.startsWith("Float") && !Array.isArray(row) && typeof row[0] === "number")
  ) {
    target.set(row, start);
    return;
  }
  const [isBig, isFloat] = [type.startsWith("Big"), type.startsWith("Float")];
  for (let i = 0; i < row.length; i++) {
    const element = row[i];
    const isNumeric = typeof element === "number" || typeof element === "boolean" || typeof element === "bigint";
    const number = isNumeric ? Number(element) : NaN;
    if (isFloat || Number.isInteger(number)) {
      target[start + i] = /** @type {number} */ (isBig ? BigInt(element) : number);
    }
    if (!isNumeric || (!isFloat && Number(target[start + i]) !== number)) {
      throw new TypeError(
        `${name} holds ${isList(element) ? "an array" : element} where the kernel reads elements of a ${type}`,
      );
    }
  }
}

/** @param {Elements} target @param {unknown} rows @param {number[]} shape @param {number} start @param {Parameter} parameter */
function copyNested(target, rows, [length, ...inner], start, parameter) {
  if (!isList(rows) || rows.length !== length) {
    throw new TypeError(`the rows of ${parameter.name} differ in length`);
  }
  if (inner.length === 0) {
    copyRow(target, rows, start, parameter);
  }
  for (let i = 0; inner.length > 0 && i < length; i++) {
    copyNested(target, rows[i], inner, start + i * countOf(inner), parameter);
  }
}

/** @param {Elements} target @param {ImageData} image @param {number} scale */
function copyImage(target, { data, width, height }, scale) {
  const pitch = 4 * width;
  for (let y = 0; y < height; y++) {
    for (let i = 0, from = (height - 1 - y) * pitch, to = y * pitch; i < pitch; i++) {
      target[to + i] = data[from + i] / scale;
    }
  }
}

/**
 * An array argument's shape, and how to write it into memory.
 * @param {any} value @param {Parameter} parameter
 * @returns {[number[], (target: Elements) => void]}
 */
function inspectArray(value, parameter) {
  const { name, rank, type } = parameter;
  if (typeof value?.read === "function") {
    return inspectArray(value.read(), parameter);
  }
  if (isList(value?.data) && !value.shape && isCount(value.width) && isCount(value.height)) {
    if (rank !== 3 || value.data.length !== 4 * value.width * value.height) {
      throw new TypeError(`${name} is an image of 4 channels, where the kernel reads an array of rank ${rank}`);
    }
    return [[value.height, value.width, 4], (target) => copyImage(target, value, type.startsWith("Float") ? 255 : 1)];
  }
  const flat = value?.data ?? value;
  if (isList(flat) && isList(value.shape)) {
    const shape = Array.from(value.shape);
    if (shape.length !== rank || !shape.every(isCount) || countOf(shape) !== flat.length) {
      throw new TypeError(
        `${name} has ${flat.length} elements and the shape [${shape}]; the kernel reads an array of rank ${rank}`,
      );
    }
    return [shape, (target) => copyRow(target, flat, 0, parameter)];
  }
  /** @type {number[]} */
  const shape = [];
  for (let rows = value; shape.length < rank; rows = rows.length > 0 ? rows[0] : rows) {
    if (!isList(rows)) {
      const forms = rank === 1 ? "a typed array or an array" : "nested arrays, or flat elements as { data, shape }";
      throw new TypeError(`${name} must be an array of rank ${rank}: ${forms}`);
    }
    shape.push(rows.length);
  }
  return [shape, (target) => copyNested(target, value, shape, 0, parameter)];
}

/** @param {unknown} value @param {Parameter} parameter */
function readNumber(value, { name, kind }) {
  if (typeof value !== (kind === "boolean" ? kind : "number")) {
    throw new TypeError(`${name} must be a ${kind === "boolean" ? kind : "number"}, not ${typeof value}`);
  }
  if (kind === "whole" && !Number.isInteger(value)) {
    throw new TypeError(
      `${name} is ${value}, but the kernel was compiled for a whole number; emit it with a number such as 1.0`,
    );
  }
  return kind === "whole" ? Number(value) + 0 : Number(value);
}

// ---- Calls ----

/** @param {EngineClass} Engine @param {Description} kernel @param {Build} build @param {number[]} size @param {Argument[]} inputs */
function chooseVersion(Engine, kernel, { versions }, size, inputs) {
  const chosen = Engine.findVersion(versions, size, inputs);
  if (chosen) {
    return chosen;
  }
  const widest = versions[versions.length - 1];
  const index = Engine.findOutside(widest, inputs);
  if (index < 0) {
    throw new RangeError(`an output has at most ${widest.largestSize} cells along an axis`);
  }
  const { name, rank } = kernel.inputs[index];
  const allowed = widest.bounds[index]
    .map(([least, most]) => (least === most ? least : `${least} to ${most}`))
    .join(", ");
  throw new RangeError(
    rank
      ? `${name} has the shape [${inputs[index].shape.join(", ")}]; the kernel takes [${allowed}]`
      : `${name} must be from ${allowed}`,
  );
}

/** @param {Description} kernel @param {number[]} fault */
function faultError({ places, maxIterations }, [kind, position, x, y, z]) {
  const what =
    kind === FAULT_OUTSIDE
      ? `this index is outside its array, in the cell x = ${x}, y = ${y}, z = ${z}`
      : kind === FAULT_RAGGED
        ? "this array is copied or returned, so it must always have grown to the same length; use new Array(N)"
        : `this loop ran more than ${maxIterations} times, counting the loops inside it; ` +
          "if it does end, raise the maximum of iterations";
  return new RangeError(`${places[position]}: ${what}`);
}

/** @param {Elements} values @param {number[]} shape @param {number} scale */
function toImage(values, [height, width], scale) {
  const data = new Uint8ClampedArray(values.length);
  const pitch = 4 * width;
  for (let y = 0; y < height; y++) {
    for (let i = 0, from = (height - 1 - y) * pitch, to = y * pitch; i < pitch; i++) {
      data[to + i] = values[from + i] * scale;
    }
  }
  return globalThis.ImageData ? new ImageData(data, width, height) : { data, width, height };
}

/** @param {Description} kernel @param {any[]} call @param {number} nextSeed */
function readOptions(kernel, call, nextSeed) {
  const { argumentCount, outputRank } = kernel;
  const { output, seed = nextSeed, result = "array", out, ...unknown } = Object(call[argumentCount]);
  const size = typeof output === "number" ? [output] : isList(output) ? Array.from(output) : [];
  if (call.length !== argumentCount + 1 || size.length !== outputRank || !size.every(isCount)) {
    const names = kernel.inputs.slice(0, argumentCount).map(({ name }) => `${name}, `);
    throw new TypeError(
      `call the kernel as kernel(${names.join("")}{ output: [${["x", "y", "z"].slice(0, outputRank).join(", ")}] })`,
    );
  }
  const shapes = kernel.results.map(({ shape }) => [...[...size].reverse(), ...shape]);
  const outs = kernel.results.map(({ name }) => (name === null ? out : out?.[name]));
  /** @type {[boolean, string][]} */
  const mistakes = [
    [
      Object.keys(unknown).length > 0,
      `there is no option '${Object.keys(unknown)[0]}'; there are output, seed, result and out`,
    ],
    [!isCount(seed), "seed must be a whole number from 0 up"],
    [!["array", "kept", "image"].includes(result), "result must be 'array', 'kept' or 'image'"],
    [
      result === "image" && shapes.some((shape) => outputRank !== 2 || `${shape.slice(2)}` !== "4"),
      "an image needs an output of [x, y] and four values in each cell",
    ],
    [
      out &&
        (result !== "array" ||
          outs.some((array, i) => !(array instanceof arrayClass(kernel.type)) || array.length !== countOf(shapes[i]))),
      `out must be a ${kernel.type} of the result's length, or for named results an object of them`,
    ],
  ];
  const mistake = mistakes.find(([isMade]) => isMade);
  if (mistake) {
    throw new TypeError(mistake[1]);
  }
  return { size: [...size, 1, 1].slice(0, 3), seed, result, shapes, outs };
}

/**
 * @param {EngineClass} Engine @param {Description} kernel @param {Engine} engine @param {Build} build
 * @param {number} threads @param {number[]} owned Gets the addresses that last as long as the kernel.
 * @returns {(call: any[]) => unknown}
 */
function bindKernel(Engine, kernel, engine, build, threads, owned) {
  const program = engine.load(fromBase64(build.binary), build);
  owned.push(program.address);
  const constants = kernel.inputs.slice(kernel.argumentCount).map(({ data = "" }) => {
    const bytes = fromBase64(data);
    const address = engine.allocate(bytes.length);
    owned.push(address);
    new Uint8Array(engine.buffer).set(bytes, address);
    return { address, shape: [], number: 0 };
  });
  let nextSeed = 0;
  /** What the call in progress has allocated. @type {Set<number>} */
  const temporaries = new Set();

  /** @param {string} type @param {number[]} shape */
  function allocate(type, shape) {
    const address = engine.allocate(countOf(shape) * arrayClass(type).BYTES_PER_ELEMENT);
    temporaries.add(address);
    return address;
  }

  /** @param {any} value @param {Parameter} parameter @returns {Argument} */
  function place(value, parameter) {
    if (parameter.kind !== "array") {
      return { address: 0, shape: [], number: readNumber(value, parameter) };
    }
    // Each module has a Kept class of its own.
    if (value?.addressIn?.(engine, parameter.type) && value.shape.length === parameter.rank) {
      return { address: value.addressIn(engine, parameter.type), shape: value.shape, number: 0 };
    }
    const [shape, write] = inspectArray(value, parameter);
    const address = allocate(parameter.type, shape);
    write(viewOf(engine, parameter.type, address, shape));
    return { address, shape, number: 0 };
  }

  /** @param {number} address @param {number[]} shape @param {string} form @param {Elements} [out] */
  function deliver(address, shape, form, out) {
    const view = viewOf(engine, kernel.type, address, shape);
    if (form === "kept") {
      temporaries.delete(address);
      return new Kept(engine, kernel.type, address, shape);
    }
    if (form === "image") {
      return toImage(view, shape, kernel.type.startsWith("Float") ? 255 : 1);
    }
    out?.set(view);
    // Unlike slice, the constructor does not clear the new array first.
    return Object.assign(out ?? new (arrayClass(kernel.type))(view), { shape });
  }

  return (call) => {
    const { size, seed, result, shapes, outs } = readOptions(kernel, call, nextSeed);
    try {
      const inputs = [...call.slice(0, -1).map((value, i) => place(value, kernel.inputs[i])), ...constants];
      const version = countOf(size) > 0 && chooseVersion(Engine, kernel, build, size, inputs);
      const results = shapes.map((shape) => allocate(kernel.type, shape));
      nextSeed += call[call.length - 1].seed === undefined ? 1 : 0;
      const fault =
        version && engine.run(program, version, { size, seed: Engine.mixSeed(seed), inputs, results, threads });
      if (fault) {
        throw faultError(kernel, fault);
      }
      const arrays = results.map((address, i) => deliver(address, shapes[i], result, outs[i]));
      return kernel.results[0].name === null
        ? arrays[0]
        : Object.fromEntries(kernel.results.map(({ name }, i) => [name, arrays[i]]));
    } finally {
      temporaries.forEach((address) => engine.release(address));
      temporaries.clear();
    }
  };
}

// ---- Loading ----

/**
 * Throws, saying why, if the mode cannot be had here.
 * @param {EngineClass} Engine @param {Description} kernel @param {string} mode @param {number} threads
 */
async function startMode(Engine, kernel, mode, threads) {
  const isShared = mode === "simd-threads";
  const build = mode === "scalar" ? kernel.scalar : kernel.simd;
  if (mode !== "scalar" && !WebAssembly.validate(fromBase64(build.binary))) {
    throw new Error("this engine has no WebAssembly SIMD");
  }
  if (isShared && Engine.whyNoThreads()) {
    throw new Error(Engine.whyNoThreads());
  }
  const engine = Engine.join(isShared);
  /** @type {number[]} */
  const owned = [];
  const release = () => {
    owned.forEach((address) => engine.release(address));
    engine.leave();
  };
  try {
    const run = bindKernel(Engine, kernel, engine, build, threads, owned);
    await engine.awaitThreads(threads);
    return { run, release };
  } catch (error) {
    release();
    throw error;
  }
}

/** @param {EngineClass} Engine @param {Description} kernel @param {{mode?: string, threads?: number}} options */
export async function loadKernel(Engine, kernel, { mode: wanted, threads: wantedThreads } = {}) {
  if (wanted !== undefined && !MODES.includes(wanted)) {
    throw new TypeError(`there is no mode called '${wanted}'; there are ${MODES.join(", ")}`);
  }
  const most = wantedThreads ?? (await Engine.findDefaultThreads());
  if (!Number.isInteger(most) || most < 1 || most > 1024) {
    throw new RangeError("threads must be a whole number from 1 to 1024");
  }
  const modes = wanted ? [wanted] : MODES.slice(most > 1 ? 0 : 1);
  let reason = modes[0] === MODES[0] ? "" : wanted ? "another mode was asked for" : "there is only one thread";
  for (const mode of modes) {
    const threads = mode === "simd-threads" ? most : 1;
    try {
      const { run, release } = await startMode(Engine, kernel, mode, threads);
      let isClosed = false;
      /** @param {unknown[]} call */
      const callable = (...call) => {
        if (isClosed) {
          throw new Error("this kernel has been closed");
        }
        return run(call);
      };
      const close = () => {
        if (forgotten.unregister(callable)) {
          release();
        }
        isClosed = true;
      };
      forgotten.register(callable, release, callable);
      return Object.assign(callable, { mode, threads, reason, close });
    } catch (error) {
      reason = error instanceof Error ? error.message : String(error);
    }
  }
  throw new Error(`the kernel cannot run${wanted ? ` in the mode ${wanted}` : ""}: ${reason}`);
}
