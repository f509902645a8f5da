// Exponentials, logarithms and what follows from them. Series are Taylor's unless they say otherwise.

// The first has few bits, so its products with exponents are exact.
const LN2_HIGH = narrow ? 0.693145751953125 : 0.6931471806019545;
const LN2_LOW = narrow ? 1.428606765330187e-6 : -4.2009150726810846e-11;

// Past this, e^x is infinite or e^-x is 0.
const EXP_LIMIT = single ? 105 : 750;

// ---- Exponentials ----

// The pair x as count * ln(2) + high + low.
function reduceByLn2(x) {
  const clamped = atMost(atLeast(x.high, -EXP_LIMIT), EXP_LIMIT);
  const { whole, count } = nearest(clamped, Math.LOG2E);
  return { count, high: mad(whole, -LN2_HIGH, clamped), low: mad(whole, -LN2_LOW, x.low) };
}

// (e^r - 1 - r - r^2 / 2) / r^3, for |r| up to ln(2) / 2.
function expSeries(r) {
  const r4 = r * r * (r * r);
  const last = cubic(r, 1 / 39916800, 1 / 479001600, 1 / 6227020800, 1 / 87178291200);
  const middle = mad(r4, last, cubic(r, 1 / 5040, 1 / 40320, 1 / 362880, 1 / 3628800));
  return mad(r4, single ? mad(r, 1 / 40320, 1 / 5040) : middle, cubic(r, 1 / 6, 1 / 24, 1 / 120, 1 / 720));
}

function exp(x) {
  const { count, high, low } = reduceByLn2(pair(x));
  const r = high + low;
  const minimax = mad(r, mad(r, mad(r, mad(r, 0.0013820912, 0.00836867), 0.041668262), 0.16666521), 0.49999994);
  const series = single ? minimax : mad(r, expSeries(r), 0.5);
  return timesTwoTo(1 + (compensates ? high + mad(r * r, series, low) : mad(r * r, series, r)), count);
}

// e to the pair x is 2^count * (1 + excess).
function expParts(x) {
  const { count, high, low } = reduceByLn2(x);
  const r = sum(high, low);
  const square = product(r.high, r.high);
  const head = orderedSum(r.high, 0.5 * square.high);
  const lost = head.low + mad(0.5, square.low, mad(r.low, r.high, r.low));
  return { count, excess: orderedSum(head.high, mad(square.high * r.high, expSeries(r.high), extra(lost))) };
}

const onePlus = (excess) => plusLow(orderedSum(1, excess.high), excess.low);

function expOfPair(x) {
  const { count, excess } = expParts(x);
  return timesTwoTo(rounded(onePlus(excess)), count);
}

// e^x, e^x - 1 and 1, each divided by 2^count so that none overflows.
function scaledExp(x) {
  const { count, excess } = expParts(pair(x));
  const one = timesTwoTo(1, -count);
  return { count, power: onePlus(excess), lessOne: add(sum(1, -one), excess), one };
}

function expm1(x) {
  const { count, lessOne } = scaledExp(atLeast(x, -40));
  return x === 0 ? x : timesTwoTo(rounded(lessOne), count);
}

function sinh(x) {
  const { count, power, lessOne, one } = scaledExp(Math.abs(x));
  return odd(x, timesTwoTo(rounded(add(lessOne, exactlyTimes(divide(lessOne, power), one))), count - 1));
}

function cosh(x) {
  const { count, power, one } = scaledExp(Math.abs(x));
  return timesTwoTo(rounded(add(power, divide(pair(one * one), power))), count - 1);
}

function tanh(x) {
  const { lessOne, one } = scaledExp(2 * atMost(Math.abs(x), 20));
  return odd(x, rounded(divide(lessOne, add(lessOne, pair(2 * one)))));
}

// ---- Logarithms ----

// A positive x is 2^exponent * (1 + fraction), where that sum is within a factor of sqrt(2) of 1.
function splitExponent(x) {
  const isSubnormal = (narrow || !single) && x < (narrow ? 2 ** -126 : 2 ** -1022);
  const normal = isSubnormal ? x * 2 ** 54 : x;
  const exponent = (topWord(normal) - topWord(Math.SQRT1_2)) >> FRACTION_BITS;
  const fraction = withTopWord(normal, topWord(normal) - (exponent << FRACTION_BITS)) - 1;
  return { exponent: isSubnormal ? exponent - 54 : exponent, fraction };
}

// ln(1 + f) is 2 atanh(f / (2 + f)). A power magnifies the error by up to EXP_LIMIT, so it needs one more term
// in pairs.
function logNearOne(f, isForPower = false) {
  const s = divide(exactlyTimes(f, 2), plusLow(orderedSum(2, f.high), f.low));
  const z = multiply(s, s);
  const rest = z.high * (oddReciprocals(0.25 * z.high) / 16);
  const twelfth = constant(1 / 12, -2.483526939656144e-9, 4.625929269271485e-18);
  const careful = multiply(multiply(s, z), plusLow(orderedSum(twelfth.high, rest), twelfth.low));
  const plain = pair(s.high * z.high * (1 / 12 + rest), 0.25 * z.high * s.low);
  const tail = isForPower ? careful : plain;
  return plusLow(orderedSum(s.high, tail.high), s.low + tail.low);
}

function plusLogOfTwoTo(exponent, logarithm) {
  const head = orderedSum(exponent * LN2_HIGH, logarithm.high);
  return orderedSum(head.high, mad(exponent, LN2_LOW, head.low + logarithm.low));
}

function logAsPair(x, isForPower = false) {
  const { exponent, fraction } = splitExponent(x);
  return plusLogOfTwoTo(exponent, logNearOne(pair(fraction), isForPower));
}

const orSpecialLog = (x, usual) => (x === 0 ? -Infinity : x < 0 ? NaN : x < Infinity ? usual : x);
const logRarely = (x) => orSpecialLog(x, logAsPair(x).high);

// Without a division, for normal positive float32. The polynomial is a minimax one, from 2/3 to 4/3.
function quickLog(x) {
  const offset = (bitsOf(x) - bitsOf(2 / 3)) & (-1 << 23);
  const f = fromBits(bitsOf(x) - offset) - 1;
  const evens = mad(f * f, mad(f * f, mad(f * f, -0.12882249, -0.121868856), -0.16680248), -0.24999805);
  const odds = mad(f * f, mad(f * f, 0.13984945, 0.14005668), 0.2001043);
  const series = mad(f, mad(f, mad(f, odds, evens), 0.33333215), -0.5);
  return mad(offset, Math.LN2 / 2 ** 23, mad(f * f, series, f));
}

// Without pairs. ln(1 + f) is f - f^2 / 2 and a rest so small that its roundings hardly count.
function plainLog(x) {
  const { exponent, fraction: f } = splitExponent(x);
  const s = f / (2 + f);
  const halfSquare = 0.5 * f * f;
  const rest = s * mad(s * s, cubic(s * s, 2 / 3, 2 / 5, 2 / 7, 2 / 9), halfSquare);
  return orSpecialLog(x, mad(exponent, LN2_HIGH, mad(exponent, LN2_LOW, rest) - halfSquare + f));
}

function log(x) {
  const isQuick = narrow && fuses;
  let result = isQuick ? quickLog(x) : isPlain ? plainLog(x) : logRarely(x);
  if (isQuick && !below(bitsOf(x) - (1 << 23), 254 << 23)) {
    result = Math.log(x);
  }
  return result;
}

function log2(x) {
  const { exponent, fraction } = splitExponent(x);
  const part = multiply(logNearOne(pair(fraction)), constant(Math.LOG2E, 1.925963033500011e-8, 2.0355273740931033e-17));
  return orSpecialLog(x, rounded(plusLow(orderedSum(exponent, part.high), part.low)));
}

function log10(x) {
  const factor = constant(Math.LOG10E, -1.0103049952192578e-8, 1.098319650216765e-17);
  return orSpecialLog(x, rounded(multiply(logAsPair(x), factor)));
}

// ln(2^doublings * (1 + a)), for a pair a.
function logOfOnePlus(a, doublings = 0) {
  const { exponent, fraction } = splitExponent(1 + a.high);
  const f = sum(fraction, timesTwoTo(sumError(1, a.high) + a.low, -exponent));
  const usual = plusLogOfTwoTo(exponent + doublings, logNearOne(f)).high;
  return Math.abs(a.high) < 2 ** -60 ? a.high : orSpecialLog(1 + a.high, usual);
}

const log1p = (x) => logOfOnePlus(pair(x));

// From here on, asinh and acosh are ln(2x), and x * x might overflow.
const isHuge = (x) => x > 2 ** 30;

function asinh(x) {
  const a = Math.abs(x);
  const square = product(a, a);
  const excess = add(pair(a), divide(square, add(pair(1), squareRoot(add(pair(1), square)))));
  return odd(x, logOfOnePlus(isHuge(a) ? sum(a, -1) : excess, isHuge(a) ? 1 : 0));
}

function acosh(x) {
  const excess = add(sum(x, -1), squareRoot(multiply(sum(x, -1), sum(x, 1))));
  return x < 1 ? NaN : logOfOnePlus(isHuge(x) ? sum(x, -1) : excess, isHuge(x) ? 1 : 0);
}

function atanh(x) {
  const a = Math.abs(x);
  return odd(x, a > 1 ? NaN : 0.5 * logOfOnePlus(divide(pair(2 * a), sum(1, -a))));
}

// ---- Powers ----

function bySquaring(x, exponent) {
  let result = 1;
  let square = x;
  for (let bits = Math.abs(exponent) & 63; bits > 0; bits >>= 1) {
    result = bits & 1 ? result * square : result;
    square *= square;
  }
  return result;
}

function pow(x, y) {
  const a = Math.abs(x);
  const logarithm = logAsPair(a, true);
  const high = y * orSpecialLog(a, logarithm.high);
  const hasLow = Math.abs(high) < EXP_LIMIT && Math.abs(y) < 2 ** 70;
  const power = expOfPair(pair(high, hasLow ? mad(y, logarithm.low, productError(y, logarithm.high)) : 0));
  // Doubles without low parts would miss results that are exact, such as 9 ** 0.5 and 3 ** 20.
  const isRough = !single && !compensates;
  const magnitude = isRough && Math.abs(highHalf(power) - power) < power * 2 ** -42 ? highHalf(power) : power;
  const isWhole = Math.floor(y) === y;
  const isOdd = isWhole && Math.floor(y * 0.5) * 2 !== y;
  let result = y === 0 ? 1 : x < 0 && a < Infinity && !isWhole ? NaN : isOdd ? odd(x, magnitude) : magnitude;
  if (isRough && isWhole && y > 0 && y < 64) {
    result = bySquaring(x, y);
  }
  return result;
}

function cbrt(x) {
  const a = Math.abs(x);
  const root = expOfPair(multiply(logAsPair(a), constant(1 / 3, -9.934107758624577e-9, 1.850371707708594e-17)));
  const polished = compensates ? root : root - (root - a / (root * root)) * (1 / 3);
  return a > 0 && a < Infinity ? odd(x, polished) : x;
}

function hypot(x, y) {
  const size = Math.abs(x) + Math.abs(y);
  const up = narrow ? 2 ** 90 : 2 ** 700;
  const down = narrow ? 2 ** -70 : 2 ** -600;
  const isSmall = size < (narrow ? 2 ** -30 : 2 ** -400);
  const isLarge = size > (narrow ? 2 ** 50 : 2 ** 400);
  const scale = isSmall ? up : isLarge ? down : 1;
  const length = rounded(squareRoot(add(product(x * scale, x * scale), product(y * scale, y * scale))));
  const isInfinite = Math.abs(x) === Infinity || Math.abs(y) === Infinity;
  return isInfinite ? Infinity : length * (isSmall ? 1 / up : isLarge ? 1 / down : 1);
}
