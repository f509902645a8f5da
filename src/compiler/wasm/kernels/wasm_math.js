// Math for WebAssembly, in the kernel language; library.c compiles it. Everything is computed in doubles.
// Where `single` is true the arguments and the result are float32, so series stop sooner and nothing here can
// overflow. The series are Taylor's, and special values are those of C.
/* global single */

// These two are a few instructions on a double's exponent field. They are for normal positive numbers only.
const twoTo = (k) => Math.pow(2, k);
const exponentOf = (x) => Math.floor(Math.log2(x));

const nearest = (x) => Math.floor(x + 0.5);
const clamp = (x, limit) => (x < -limit ? -limit : x > limit ? limit : x);
const hasSignBit = (x) => x < 0 || 1 / x < 0;
const odd = (x, ofMagnitude) => (x < 0 ? -ofMagnitude : x === 0 ? x : ofMagnitude);
const cubic = (x, a, b, c, d) => a + x * b + x * x * (c + x * d);

function timesTwoTo(x, k) {
  const half = Math.floor(k * 0.5);
  return single ? x * twoTo(k) : x * twoTo(half) * twoTo(k - half);
}

// ---- What a sum and a product lose to rounding, exactly (Knuth; Dekker) ----

function sumError(a, b) {
  const fromB = a + b - a;
  return a - (a + b - fromB) + (b - fromB);
}

function highBits(x) {
  const spread = x * 134217729;
  return spread - (spread - x);
}

function productError(a, b) {
  const aHigh = highBits(a);
  const bHigh = highBits(b);
  return aHigh * bHigh - a * b + aHigh * (b - bHigh) + (a - aHigh) * bHigh + (a - aHigh) * (b - bHigh);
}

// ---- Exponentials ----

// The first has 32 bits, so its multiples are exact.
const LN2_HIGH = 0.6931471803691238;
const LN2_LOW = 1.9082149292705877e-10;

// e^r - 1 - r, for |r| up to ln(2) / 2.
function expTail(r) {
  const r4 = r * r * (r * r);
  const middle = cubic(r, 1 / 720, 1 / 5040, 1 / 40320, 1 / 362880);
  const last = cubic(r, 1 / 3628800, 1 / 39916800, 1 / 479001600, 1 / 6227020800);
  return r * r * (cubic(r, 1 / 2, 1 / 6, 1 / 24, 1 / 120) + r4 * (single ? middle : middle + r4 * last));
}

// [k, e] such that e^(x + extra) is 2^k (1 + e).
function expParts(x, extra) {
  const k = nearest(x * Math.LOG2E);
  const high = single ? x - k * Math.LN2 : x - k * LN2_HIGH;
  const low = extra - k * LN2_LOW;
  return [k, single ? high + expTail(high) : high + (low + expTail(high + low))];
}

function expOfSum(x, extra) {
  const [k, e] = expParts(clamp(x, single ? 200 : 750), extra);
  return timesTwoTo(1 + e, k);
}

function exp(x) {
  return expOfSum(x, 0);
}

function expm1(x) {
  const [k, e] = expParts(clamp(x, single ? 200 : 750), 0);
  const power = twoTo(k);
  return x === 0 ? x : x > 40 ? timesTwoTo(1 + e, k) : x < -40 ? -1 : power - 1 + power * e;
}

// Takes e^a / 2 in two steps, since e^a overflows first.
function halfExp(a) {
  const root = exp(a * 0.5);
  return root * 0.5 * root;
}

function sinh(x) {
  const a = Math.abs(x);
  const e = expm1(a);
  return odd(x, a > 100 ? halfExp(a) : 0.5 * (e + e / (e + 1)));
}

function cosh(x) {
  const a = Math.abs(x);
  const e = exp(a);
  return a > 100 ? halfExp(a) : 0.5 * (e + 1 / e);
}

function tanh(x) {
  const e = expm1(2 * clamp(Math.abs(x), 20));
  return odd(x, e / (e + 2));
}

// ---- Logarithms ----

// z / 3 + z^2 / 5 + z^3 / 7 ..., for |z| up to 0.06.
function oddReciprocals(z) {
  const z4 = z * z * (z * z);
  const middle = cubic(z, 1 / 11, 1 / 13, 1 / 15, 1 / 17);
  const last = cubic(z, 1 / 19, 1 / 21, 1 / 23, 1 / 25);
  return z * (cubic(z, 1 / 3, 1 / 5, 1 / 7, 1 / 9) + z4 * (single ? middle : middle + z4 * last));
}

// The logarithm of a positive number as a sum of two doubles, by ln(1 + f) = 2 atanh(f / (2 + f)).
function logParts(x) {
  const isTiny = !single && x < 1e-300;
  const normal = isTiny ? x * 2 ** 60 : x;
  const exponent = exponentOf(normal * Math.SQRT2);
  const f = timesTwoTo(normal, -exponent) - 1;
  const s = f / (2 + f);
  const k = isTiny ? exponent - 60 : exponent;
  const tail = 2 * s * oddReciprocals(s * s);
  if (single) {
    return [k * Math.LN2 + (2 * s + tail), 0];
  }
  const sError = (f - 2 * s - s * f - productError(s, f)) / (2 + f);
  const high = k * LN2_HIGH + 2 * s;
  const low = sumError(k * LN2_HIGH, 2 * s) + (2 * sError * (1 + s * s) + k * LN2_LOW) + tail;
  return [high + low, high - (high + low) + low];
}

const orSpecialLog = (x, ordinary) => (x === 0 ? -Infinity : x < 0 ? NaN : x < Infinity ? ordinary : x);

function log(x) {
  return orSpecialLog(x, logParts(x)[0]);
}

function scaledLog(x, factor, factorError) {
  const [high, low] = logParts(x);
  const error = productError(high, factor) + high * factorError + low * factor;
  return orSpecialLog(x, single ? high * factor : high * factor + error);
}

function log2(x) {
  return scaledLog(x, Math.LOG2E, 2.0355273740931033e-17);
}

function log10(x) {
  return scaledLog(x, Math.LOG10E, 1.098319650216765e-17);
}

function log1p(x) {
  const sum = 1 + x;
  const [high, low] = logParts(sum);
  return sum === 1 ? x : orSpecialLog(sum, high + (low + sumError(1, x) / sum));
}

function asinh(x) {
  const a = Math.abs(x);
  const isLarge = a > 1e8;
  const logarithm = log1p(isLarge ? a - 1 : a + (a * a) / (1 + Math.sqrt(1 + a * a)));
  return odd(x, isLarge ? logarithm + Math.LN2 : logarithm);
}

function acosh(x) {
  const t = x - 1;
  const logarithm = log1p(x > 1e8 ? t : t + Math.sqrt(t * (t + 2)));
  return x < 1 ? NaN : x > 1e8 ? logarithm + Math.LN2 : logarithm;
}

function atanh(x) {
  const a = Math.abs(x);
  return odd(x, 0.5 * log1p((2 * a) / (1 - a)));
}

// ---- Powers ----

function pow(x, y) {
  const a = Math.abs(x);
  const [high, low] = logParts(a);
  const product = y * orSpecialLog(a, high);
  const error = !single && Math.abs(product) < 750 ? productError(y, high) + y * low : 0;
  const magnitude = y === 0 || a === 1 ? 1 : expOfSum(product, error);
  const isWhole = Math.floor(y) === y;
  if (x < 0 && a < Infinity && !isWhole) {
    return NaN;
  }
  return hasSignBit(x) && isWhole && Math.floor(y * 0.5) * 2 !== y ? -magnitude : magnitude;
}

function cbrt(x) {
  const a = Math.abs(x);
  const root = exp(logParts(a)[0] * (1 / 3));
  return odd(x, a < Infinity ? (single ? root : root - (root - a / (root * root)) / 3) : a);
}

function hypot(x, y) {
  const size = Math.abs(x) + Math.abs(y);
  const scale = single ? 1 : size > 1e150 ? 1 / twoTo(600) : size < 1e-150 ? twoTo(600) : 1;
  const [a, b] = [x * scale, y * scale];
  return Math.abs(x) === Infinity || Math.abs(y) === Infinity ? Infinity : Math.sqrt(a * a + b * b) / scale;
}

// ---- Angles ----

// 2 / pi, 48 bits at a time: enough for the largest double.
const TWO_OVER_PI = [
  0xa2f9836e4e44, 0x1529fc2757d1, 0xf534ddc0db62, 0x95993c439041, 0xfe5163abdebb, 0xc561b7246e3a, 0x424dd2e00649,
  0x2eea09d1921c, 0xfe1deb1cb129, 0xa73ee88235f5, 0x2ebb4484e99c, 0x7026b45f7e41, 0x3991d6398353, 0x39f49c845f8b,
  0xbdf9283b1ff8, 0x97ffde05980f, 0xef2f118b5a0a, 0x6d1f6d367ecf, 0x27cb09b74f46, 0x3f669e5fea2d, 0x7527bac7ebe5,
  0xf17b3d0739f7, 0x8a5292ea6bfb, 0x5fb11f8d5d08, 0x56033046fc7b,
];

// Multiplies by 2 / pi in exact pieces, and drops whole turns from each (Payne and Hanek).
function quarterTurnsOfLarge(x) {
  let scaled = x;
  let quarters = 0;
  let high = 0;
  let low = 0;
  for (let i = 0; i < (single ? 6 : TWO_OVER_PI.length); i++) {
    scaled *= 1 / 2 ** 48;
    const digits = TWO_OVER_PI[i];
    const pieces = [scaled * digits, productError(scaled, digits)];
    for (let k = 0; k < 2; k++) {
      const piece = pieces[k] - 4 * Math.trunc(pieces[k] * 0.25);
      low += sumError(high, piece);
      high += piece;
      quarters += nearest(high);
      high -= nearest(high);
    }
  }
  return [quarters, (high + low) * (Math.PI / 2)];
}

// [k, r] such that x is k pi / 2 + r, less whole turns. The first two parts of pi / 2 have 33 bits each.
function quarterTurns(x) {
  if (Math.abs(x) > 1e6) {
    return quarterTurnsOfLarge(x);
  }
  const k = nearest(x * (2 / Math.PI));
  return [k, x - k * 1.5707963267341256 - k * 6.077100506303966e-11 - k * 2.0222662487959506e-21];
}

function sinNearZero(r) {
  const z = r * r;
  const first = cubic(z, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880);
  const last = cubic(z, -1 / 39916800, 1 / 6227020800, -1 / 1307674368000, 1 / 355687428096000);
  return r + r * z * (single ? first : first + z * z * (z * z) * last);
}

function cosNearZero(r) {
  const z = r * r;
  const first = cubic(z, 1 / 24, -1 / 720, 1 / 40320, -1 / 3628800);
  const last = cubic(z, 1 / 479001600, -1 / 87178291200, 1 / 20922789888000, -1 / 6402373705728000);
  return 1 - (0.5 * z - z * z * (single ? first : first + z * z * (z * z) * last));
}

function sinAfterQuarters(k, r) {
  const quarter = k - 4 * Math.floor(k * 0.25);
  const [sine, cosine] = [sinNearZero(r), cosNearZero(r)];
  const value = Math.abs(quarter - 2) === 1 ? cosine : sine;
  return quarter >= 2 ? -value : value;
}

function sin(x) {
  const [k, r] = quarterTurns(x);
  const value = sinAfterQuarters(k, r);
  return x === 0 ? x : value;
}

function cos(x) {
  const [k, r] = quarterTurns(x);
  return sinAfterQuarters(k + 1, r);
}

function tan(x) {
  const [k, r] = quarterTurns(x);
  const [sine, cosine] = [sinNearZero(r), cosNearZero(r)];
  const isEven = Math.floor(k * 0.5) * 2 === k;
  return x === 0 ? x : (isEven ? sine : -cosine) / (isEven ? cosine : sine);
}

// For t from 0 to 1: the angle of the nearest of 0, 1/2 and 1, and a series for the rest.
function atanOfFraction(t) {
  const center = t < 0.236 ? 0 : t < 0.72 ? 0.5 : 1;
  const angle = t < 0.236 ? 0 : t < 0.72 ? 0.4636476090008061 : Math.PI / 4;
  const u = (t - center) / (1 + t * center);
  return angle + (u + u * oddReciprocals(-u * u));
}

function atan2(y, x) {
  const [up, across] = [Math.abs(y), Math.abs(x)];
  const isSteep = up > across;
  const slope = (isSteep ? across : up) / (isSteep ? up : across);
  const gentle = atanOfFraction(up !== across ? slope : up === 0 ? 0 : 1);
  const acute = isSteep ? Math.PI / 2 - gentle : gentle;
  const angle = hasSignBit(x) ? Math.PI - acute : acute;
  return hasSignBit(y) ? -angle : angle;
}

function atan(x) {
  return atan2(x, 1);
}

function asin(x) {
  return atan2(x, Math.sqrt((1 - x) * (1 + x)));
}

function acos(x) {
  return atan2(Math.sqrt((1 - x) * (1 + x)), x);
}

// ---- The % operator ----

// Long division in base 2, in which every step is exact.
function remainderOfLarge(dividend, divisor) {
  let rest = dividend;
  let multiple = divisor;
  while (multiple * 2 <= rest) {
    multiple *= 2;
  }
  for (; multiple >= divisor; multiple *= 0.5) {
    rest = rest >= multiple ? rest - multiple : rest;
  }
  return rest;
}

// A small quotient gives the exact remainder, or that less one divisor if it was rounded up to a whole number.
function remainder(x, y) {
  const [a, b] = [Math.abs(x), Math.abs(y)];
  const quotient = Math.floor(a / b);
  let rest = single ? a - quotient * b : a - quotient * b - productError(quotient, b);
  rest = rest < 0 ? rest + b : rest;
  const isEasy = single ? quotient < 2 ** 29 : quotient < 2 ** 52 && a < 1e280 && b > 1e-280;
  if (!isEasy && a >= b && a < Infinity && b > 0) {
    rest = remainderOfLarge(a, b);
  }
  return a < b ? x : x < 0 ? -rest : rest;
}
