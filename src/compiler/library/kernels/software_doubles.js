// Doubles in 32-bit integer arithmetic, for devices that have none. Results are IEEE 754's, except that a
// subnormal is 0. Every sum here ends in a bit operator, which is what keeps it an integer operation.

const { bitsOf, fromBits, highWord, lowWord, fromWords, below } = this;

// ---- Integers of 64 bits ----

const wide = (high, low) => ({ high: high | 0, low: low | 0 });
const ZERO = wide(0, 0);

const add64 = (a, b) => wide(a.high + b.high + below(a.low + b.low, a.low), a.low + b.low);
const subtract64 = (a, b) => wide(a.high - b.high - below(a.low, b.low), a.low - b.low);
const less64 = (a, b) => (a.high === b.high ? below(a.low, b.low) : below(a.high, b.high));
const same64 = (a, b) => a.high === b.high && a.low === b.low;
const orLow = (a, bits) => wide(a.high, a.low | bits);

// Both by 0 to 63.
const shiftLeft = (a, n) => (n < 32 ? wide((a.high << n) | ((a.low >>> 1) >>> (31 - n)), a.low << n) : wide(a.low << n, 0));
const shiftRight = (a, n) => (n < 32 ? wide(a.high >>> n, (a.low >>> n) | ((a.high << 1) << (31 - n))) : wide(0, a.high >>> n));

// Of two words without a sign.
function fullProduct(a, b) {
  const middle = (Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16)) | 0;
  const other = (Math.imul(a & 0xffff, b >>> 16) + (middle & 0xffff)) | 0;
  return wide(Math.imul(a >>> 16, b >>> 16) + (middle >>> 16) + (other >>> 16), Math.imul(a, b));
}

const multiply64 = (a, b) => add64(fullProduct(a.low, b.low), wide(Math.imul(a.high, b.low) + Math.imul(a.low, b.high), 0));
const signed = (word) => wide(word >> 31, word);
const roughly = (a) => Math.fround(a.high) * 2 ** 32 + Math.fround(a.low >>> 1) * 2;

// ---- The parts of a double ----

const SIGN_BIT = 1 << 31;
const SPECIAL = 2047; // The exponent of infinities and NaN,
const WHOLE = 1075; // and the one at which the mantissa is the number itself.
const INFINITE = wide(SPECIAL << 20, 0);
const NOT_A_NUMBER = wide(0x7ff80000, 0);

const wordsOf = (x) => wide(highWord(x), lowWord(x));
const withSign = (bits, sign) => fromWords(bits.high | sign, bits.low);
const signOf = (x) => highWord(x) & SIGN_BIT;
const exponentOf = (x) => (highWord(x) >> 20) & SPECIAL;
const magnitudeOf = (x) => wide(highWord(x) & ~SIGN_BIT, lowWord(x));
const mantissaOf = (x) => (exponentOf(x) === 0 ? ZERO : wide((highWord(x) & 0xfffff) | 0x100000, lowWord(x)));
const isNotANumber = (x) => less64(INFINITE, magnitudeOf(x));

// The bits of the double nearest to integer * 2^(exponent - WHOLE). An inexact integer has its last bit set.
function nearestTo(integer, exponent) {
  const zeros = integer.high === 0 ? 32 + Math.clz32(integer.low) : Math.clz32(integer.high);
  const top = shiftLeft(integer, zeros & 63);
  const kept = shiftRight(top, 11);
  const biased = exponent + 11 - zeros;
  const bits = add64(kept, wide((biased - 1) << 20, (top.low & 0x7ff) + (kept.low & 1) > 0x400));
  return zeros === 64 || biased <= 0 ? ZERO : biased >= SPECIAL ? INFINITE : bits;
}

const negate = (x) => fromWords(highWord(x) ^ SIGN_BIT, lowWord(x));
const abs = (x) => withSign(magnitudeOf(x), 0);

// ---- Conversions ----

function fromUnsigned(word) {
  const zeros = Math.clz32(word);
  const top = word << zeros;
  return fromWords(word === 0 ? 0 : ((top >>> 11) + ((1053 - zeros) << 20)) | 0, top << 21);
}

const fromInteger = (word) => withSign(wordsOf(fromUnsigned(word < 0 ? -word | 0 : word)), word & SIGN_BIT);

function fromSingle(x) {
  const bits = bitsOf(x) & ~SIGN_BIT;
  const normal = wide((bits >> 3) + (bits >= 0x7f800000 ? 0x70000000 : 0x38000000), bits << 29);
  return withSign(bits < 0x800000 ? ZERO : normal, bitsOf(x) & SIGN_BIT);
}

// These two are given an integer's bits.
const fromUint64 = (x) => withSign(nearestTo(wordsOf(x), WHOLE), 0);
const fromInt64 = (x) => withSign(nearestTo(highWord(x) < 0 ? subtract64(ZERO, wordsOf(x)) : wordsOf(x), WHOLE), signOf(x));

function toSingle(x) {
  const exponent = exponentOf(x) - 896;
  const cut = (exponent << 23) | ((highWord(x) & 0xfffff) << 3) | (lowWord(x) >>> 29);
  const bits = (cut + ((lowWord(x) & 0x1fffffff) + (cut & 1) > 0x10000000)) | 0;
  return fromBits((isNotANumber(x) ? 0x7fc00000 : exponent >= 255 ? 0x7f800000 : exponent <= 0 ? 0 : bits) | signOf(x));
}

function toInt32(x) {
  const shift = exponentOf(x) - WHOLE;
  const low = shift > 31 ? 0 : shift >= 0 ? lowWord(x) << shift : shiftRight(mantissaOf(x), Math.min(-shift, 63)).low;
  return highWord(x) < 0 ? -low | 0 : low;
}

const toIndex = (x) => (exponentOf(x) < 1023 + 31 ? toInt32(x) : -1);

// ---- Comparisons and rounding ----

// An integer that is in the same order as the doubles are, with one zero.
const rankOf = (x) => (highWord(x) < 0 ? subtract64(ZERO, wordsOf(x)) : wide(highWord(x) | SIGN_BIT, lowWord(x)));
const areOrdered = (a, b) => !isNotANumber(a) && !isNotANumber(b);

const isLess = (a, b) => areOrdered(a, b) && less64(rankOf(a), rankOf(b));
const isLessOrEqual = (a, b) => areOrdered(a, b) && !less64(rankOf(b), rankOf(a));
const isEqual = (a, b) => !isNotANumber(a) && same64(rankOf(a), rankOf(b));
const isUnequal = (a, b) => !isEqual(a, b);

const min = (a, b) => (isNotANumber(a) || (highWord(a) < 0 ? isLessOrEqual(a, b) : isLess(a, b)) ? a : b);
const max = (a, b) => negate(min(negate(a), negate(b)));

function toWhole(x, isAwayFromZero) {
  const fractionBits = WHOLE - exponentOf(x);
  const kept = shiftLeft(signed(-1), Math.min(Math.max(fractionBits, 0), 52));
  const raised = isAwayFromZero ? add64(wordsOf(x), wide(~kept.high, ~kept.low)) : wordsOf(x);
  const belowOne = wide(isAwayFromZero && exponentOf(x) > 0 ? 0x3ff00000 : 0, 0);
  return withSign(fractionBits > 52 ? belowOne : wide(raised.high & kept.high, raised.low & kept.low), signOf(x));
}

const floor = (x) => toWhole(x, highWord(x) < 0);
const ceil = (x) => toWhole(x, highWord(x) >= 0);
const trunc = (x) => toWhole(x, false);

// ---- Arithmetic ----

function add(a, b) {
  const swaps = less64(magnitudeOf(a), magnitudeOf(b));
  const large = swaps ? b : a;
  const small = swaps ? a : b;
  const gap = Math.min(exponentOf(large) - exponentOf(small), 63);
  const first = shiftLeft(mantissaOf(large), 10);
  const unaligned = shiftLeft(mantissaOf(small), 10);
  const aligned = shiftRight(unaligned, gap);
  const second = orLow(aligned, !same64(shiftLeft(aligned, gap), unaligned));
  const cancels = same64(wordsOf(a), wordsOf(negate(b)));
  const total = nearestTo(signOf(a) === signOf(b) ? add64(first, second) : subtract64(first, second), exponentOf(large) - 10);
  const special = cancels ? NOT_A_NUMBER : magnitudeOf(large);
  return withSign(exponentOf(large) < SPECIAL ? total : special, cancels ? 0 : signOf(large));
}

const subtract = (a, b) => add(a, negate(b));

function multiply(a, b) {
  const p = mantissaOf(a);
  const q = mantissaOf(b);
  const bottom = fullProduct(p.low, q.low);
  const middle = add64(add64(fullProduct(p.low, q.high), fullProduct(p.high, q.low)), wide(0, bottom.high));
  const top = add64(fullProduct(p.high, q.high), wide(0, middle.high));
  const integer = orLow(shiftLeft(top, 16), (middle.low >>> 16) | (((middle.low << 16) | bottom.low) !== 0));
  const usual = nearestTo(integer, exponentOf(a) + exponentOf(b) - WHOLE + 48);
  const isUndefined = !areOrdered(a, b) || Math.min(exponentOf(a), exponentOf(b)) === 0;
  const isUsual = Math.max(exponentOf(a), exponentOf(b)) < SPECIAL;
  return withSign(isUsual ? usual : isUndefined ? NOT_A_NUMBER : INFINITE, signOf(a) ^ signOf(b));
}

// For a whole number, an infinity or NaN.
function twoTo(x) {
  const biased = exponentOf(x) < 1023 + 11 ? (toInt32(x) + 1023) | 0 : highWord(x) < 0 ? 0 : SPECIAL;
  return isNotANumber(x) ? x : fromWords(Math.min(Math.max(biased, 0), SPECIAL) << 20, 0);
}

// Float32 finds a digit of this many bits to within a half.
const DIGIT_BITS = 18;

// One step of long division. The digit errs on the low side, so the rest stays below twice the divisor.
function nextDigit({ digits, rest }, divisor, bits) {
  const digit = (roughly(rest) * (1 / roughly(divisor)) * (1 << bits) - 0.5) | 0;
  return {
    digits: add64(shiftLeft(digits, bits), wide(0, digit)),
    rest: subtract64(shiftLeft(rest, bits), multiply64(wide(0, digit), divisor)),
  };
}

function divide(a, b) {
  const divisor = mantissaOf(b);
  const step = (state) => nextDigit(state, divisor, DIGIT_BITS);
  const { digits, rest } = step(step(step({ digits: ZERO, rest: mantissaOf(a) })));
  const last = (less64(rest, divisor) ? 0 : 2) + !(same64(rest, divisor) || same64(rest, ZERO));
  const exponent = exponentOf(a) - exponentOf(b) + WHOLE - 3 * DIGIT_BITS - 1;
  const usual = nearestTo(add64(shiftLeft(digits, 1), wide(0, last)), exponent);
  const isInfinite = exponentOf(a) === SPECIAL || exponentOf(b) === 0;
  const isZero = exponentOf(a) === 0 || exponentOf(b) === SPECIAL;
  const isUndefined = !areOrdered(a, b) || (isInfinite && isZero);
  return withSign(isUndefined ? NOT_A_NUMBER : isInfinite ? INFINITE : isZero ? ZERO : usual, signOf(a) ^ signOf(b));
}

function remainder(a, b) {
  const isUndefined = exponentOf(a) === SPECIAL || isNotANumber(b) || exponentOf(b) === 0;
  const divisor = mantissaOf(b);
  let { high, low } = mantissaOf(a);
  let gap = isUndefined ? 0 : Math.max(exponentOf(a) - exponentOf(b), 0);
  do {
    ({ high, low } = nextDigit({ digits: ZERO, rest: wide(high, low) }, divisor, Math.min(gap, DIGIT_BITS)).rest);
    gap = (gap - DIGIT_BITS) | 0;
  } while (gap > 0);
  const rest = wide(high, low);
  const reduced = nearestTo(less64(rest, divisor) ? rest : subtract64(rest, divisor), exponentOf(b));
  return withSign(isUndefined ? NOT_A_NUMBER : exponentOf(a) < exponentOf(b) ? magnitudeOf(a) : reduced, signOf(a));
}

// The same for float32, whose rests fit in one word. It is here because shaders lack it too.
function remainderOfSingles(a, b) {
  const [dividendBits, divisorBits] = [bitsOf(a) & ~SIGN_BIT, bitsOf(b) & ~SIGN_BIT];
  const isUndefined = dividendBits >= 0x7f800000 || divisorBits > 0x7f800000 || divisorBits < 0x800000;
  const divisor = (divisorBits & 0x7fffff) | 0x800000;
  let rest = (dividendBits & 0x7fffff) | 0x800000;
  let gap = isUndefined ? 0 : Math.max((dividendBits >> 23) - (divisorBits >> 23), 0);
  do {
    const scale = fromBits((127 + Math.min(gap, DIGIT_BITS)) << 23);
    const digit = ((Math.fround(rest) / Math.fround(divisor)) * scale - 0.5) | 0;
    rest = ((rest << Math.min(gap, DIGIT_BITS)) - Math.imul(digit, divisor)) | 0;
    gap = (gap - DIGIT_BITS) | 0;
  } while (gap > 0);
  const reduced = Math.fround(rest < divisor ? rest : rest - divisor) * 2 ** -23 * fromBits(divisorBits & 0x7f800000);
  const magnitude = isUndefined ? 0x7fc00000 : dividendBits < divisorBits ? dividendBits : bitsOf(reduced);
  return fromBits(magnitude | (bitsOf(a) & SIGN_BIT));
}

// Three digits of the root of mantissa * 2^56. Each is the nearest one, so the rest has a sign, and is so small that
// its low 64 bits are all of it.
function sqrt(x) {
  const exponent = exponentOf(x) - WHOLE;
  const mantissa = shiftLeft(mantissaOf(x), exponent & 1);
  const restAfter = (root, shift) => subtract64(shiftLeft(mantissa, shift), multiply64(root, root));
  const digitOf = (fraction) => signed(Math.floor(fraction + 0.5) | 0);
  const first = shiftLeft(digitOf(Math.sqrt(roughly(mantissa)) / 256), DIGIT_BITS);
  const second = add64(first, digitOf(roughly(restAfter(first, 20)) / (2 * roughly(first))));
  const correction = digitOf((roughly(restAfter(second, 20)) * 2 ** DIGIT_BITS) / (2 * roughly(second)));
  const root = add64(shiftLeft(second, DIGIT_BITS), correction);
  const rest = restAfter(root, 56);
  const integer = add64(shiftLeft(root, 1), signed(rest.high < 0 ? -1 : same64(rest, ZERO) ? 0 : 1));
  const usual = nearestTo(integer, (exponent >> 1) + WHOLE - 29);
  const special = exponentOf(x) === 0 ? ZERO : highWord(x) < 0 ? NOT_A_NUMBER : wordsOf(x);
  return withSign(highWord(x) > 0xfffff && exponentOf(x) < SPECIAL ? usual : special, signOf(x));
}
