// The Math library, for every target. library.c puts this file, which has what the others share, before each of the
// other math_*.js files, and compiles the functions that a kernel needs like any other code.
//
// Each function is written once, over numbers that may be float32 or doubles. It gets its last bit right by
// working in pairs: a rounded number, and what the rounding lost.

const {
  single, // The arguments and the result are float32.
  narrow, // So is the arithmetic. Otherwise it is done in doubles.
  fuses, // The machine has a fused multiply-add.
  compensates, // Pairs have low parts. Without them a result is a few ULP off, unless it is single and not narrow.
} = this.constants;
const { fma, bitsOf, fromBits, highWord, lowWord, fromWords, below } = this;

// Float32 without fma. A shader has nothing else, and other machines without fma use it for exp and log.
const isPlain = narrow && !fuses;

const mad = (a, b, c) => (fuses ? fma(a, b, c) : a * b + c);
const cubic = (x, a, b, c, d) => mad(x * x, mad(x, d, c), mad(x, b, a));
const atLeast = (x, limit) => (x < limit ? limit : x);
const atMost = (x, limit) => (x > limit ? limit : x);

// ---- Bits ----

const SIGN_BIT = 1 << 31;
const FRACTION_BITS = narrow ? 23 : 20; // In the word that has the exponent.
const BIAS = narrow ? 127 : 1023;

const topWord = (x) => (narrow ? bitsOf(x) : highWord(x));
const withTopWord = (x, word) => (narrow ? fromBits(word) : fromWords(word, lowWord(x)));
const hasSignBit = (x) => topWord(x) < 0;
const negatedIf = (x, word) => (narrow ? fromBits(bitsOf(x) ^ (word & SIGN_BIT)) : (word | 0) < 0 ? -x : x);

// The value at x of an odd function, from its value at |x|.
const odd = (x, ofMagnitude) => negatedIf(ofMagnitude, topWord(x));

// The whole number nearest to x * factor, as a float and as the low bits of an integer. Adding a large number
// does the rounding.
function nearest(x, factor) {
  const shifter = narrow ? 3 * 2 ** 22 : 3 * 2 ** 51;
  const shifted = mad(x, factor, shifter);
  return { whole: shifted - shifter, count: narrow ? bitsOf(shifted) : lowWord(shifted) };
}

// Only the low bits of the count matter. It takes two steps, since 2^count alone may overflow.
function timesTwoTo(x, count) {
  const power = (biased) => withTopWord(0, biased << FRACTION_BITS);
  const twice = (count + 2 * BIAS) | 0;
  const half = twice >> 1;
  return single && !narrow ? x * power(count + BIAS) : x * power(half) * power(twice - half);
}

// ---- Pairs ----

// Adding -0 changes nothing, so the compiler drops it, and with it all the work on low parts.
const extra = (term) => (compensates ? term : -0);
const pair = (high, low = -0) => ({ high, low: extra(low) });
const constant = (high, lowOfSingle, lowOfDouble) => pair(high, narrow ? lowOfSingle : lowOfDouble);
const rounded = (a) => a.high + a.low;
const negated = (a) => pair(-a.high, -a.low);
const exactlyTimes = (a, powerOfTwo) => pair(a.high * powerOfTwo, a.low * powerOfTwo);

// What a sum and a product lose to rounding, exactly (Knuth; Dekker).
function sumError(a, b) {
  const fromB = a + b - a;
  return a - (a + b - fromB) + (b - fromB);
}

function highHalf(x) {
  const spread = x * (narrow ? 2 ** 12 + 1 : 2 ** 27 + 1);
  return spread - (spread - x);
}

function productError(a, b) {
  const [aHigh, bHigh] = [highHalf(a), highHalf(b)];
  const [aLow, bLow] = [a - aHigh, b - bHigh];
  return fuses ? fma(a, b, -(a * b)) : aHigh * bHigh - a * b + aHigh * bLow + aLow * bHigh + aLow * bLow;
}

// c - a * b, where the two nearly cancel.
const residual = (c, a, b) => (fuses ? fma(-a, b, c) : c - a * b - productError(a, b));

const sum = (a, b) => pair(a + b, sumError(a, b));
const orderedSum = (larger, smaller) => pair(larger + smaller, larger - (larger + smaller) + smaller);
const product = (a, b) => pair(a * b, productError(a, b));
const plusLow = (a, low) => pair(a.high, a.low + low);

const add = (a, b) => plusLow(sum(a.high, b.high), a.low + b.low);
const multiply = (a, b) => plusLow(product(a.high, b.high), mad(a.high, b.low, a.low * b.high));

function divide(a, b) {
  const high = a.high / b.high;
  return pair(high, mad(-high, b.low, residual(a.high, high, b.high) + a.low) / b.high);
}

function squareRoot(a) {
  const high = Math.sqrt(a.high);
  return pair(high, high > 0 ? (residual(a.high, high, high) + a.low) / (2 * high) : 0);
}

// 1/5 + z/7 + z^2/9 ..., for |z| up to 0.06. The series of both atan and atanh end with it.
function oddReciprocals(z) {
  const z4 = z * z * (z * z);
  const last = mad(z4, cubic(z, 1 / 21, 1 / 23, 1 / 25, 1 / 27), cubic(z, 1 / 13, 1 / 15, 1 / 17, 1 / 19));
  return mad(z4, single ? 1 / 13 : last, cubic(z, 1 / 5, 1 / 7, 1 / 9, 1 / 11));
}
