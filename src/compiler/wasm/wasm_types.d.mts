export type Mode = "simd-threads" | "simd" | "scalar";

/** A typed array or an array. Another element type than the kernel's is converted. */
export type Row = ArrayLike<number> | ArrayLike<bigint> | ArrayLike<boolean>;
/** Flat row-major elements with their shape, slowest axis first; or a result of an earlier call. */
export type WithShape = { data: Row; shape: readonly number[] } | (Row & { shape: readonly number[] }) | Kept;
/** An ImageData. The kernel sees (height, width, 4) values from 0 to 1, with row 0 at the bottom. */
export type Pixels = { data: Uint8ClampedArray; width: number; height: number };

/** Flat and row-major. An output of [x, y] cells has the shape [y, x], followed by a cell's own. */
export type Result = Elements & { shape: number[] };

/** A result that stays in the kernel's memory, where another call can read it without a copy. */
export interface Kept {
  readonly shape: number[];
  read(): Result;
  release(): void;
}

export interface CallOptions {
  /** The cells along each axis. */
  output: Output;
  /** For Math.random. Without it the calls take 0, 1, 2 and so on. */
  seed?: number;
}

export interface Kernel {
  (...call: [...Arguments, options: CallOptions & { result: "kept" }]): Results<Kept>;
  /** For a kernel that gives each pixel four channels. Where there is an ImageData class, this is one. */
  (...call: [...Arguments, options: CallOptions & { result: "image" }]): Results<Pixels & ImageDataIfAny>;
  (...call: [...Arguments, options: CallOptions & { result?: "array"; out?: Results<Elements> }]): Results<Result>;
  readonly mode: Mode;
  readonly threads: number;
  /** Why the mode is not "simd-threads"; otherwise empty. */
  readonly reason: string;
  /** Frees its code, and ends the workers if no other kernel uses them. Later calls throw. */
  close(): void;
}

type ImageDataIfAny = typeof globalThis extends { ImageData: { prototype: infer Image } } ? Image : unknown;

/** Takes the best mode that is allowed here. With `mode` it takes that one, or rejects. */
export default function load(options?: { mode?: Mode; threads?: number }): Promise<Kernel>;
