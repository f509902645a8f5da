// Sines, tangents and their inverses.

const HALF_PI = constant(Math.PI / 2, -4.371138828673793e-8, 6.123233995736766e-17);

// ---- An angle as a count of quarter turns, and a pair r from -pi/4 to pi/4 ----

// Takes off pi / 2 in parts (Cody and Waite). Without fma the parts are short, so that their multiples are exact.
function reduceModerate(x) {
  const { whole: k, count } = nearest(x, 2 / Math.PI);
  const head = fma(k, -Math.PI / 2, x);
  const second = narrow ? 4.371138828673793e-8 : -6.123233995736766e-17;
  const third = narrow ? 1.7151245100058819e-15 : 1.4973849048591698e-33;
  const rough = orderedSum(head, k * second);
  const fused = orderedSum(rough.high, rough.low + fma(k, third, productError(k, second)));

  const a = sum(x - k * 1.5707963267341256, k * -6.077100506303966e-11);
  const b = sum(a.high, k * -2.0222662487111665e-21);
  const plain = orderedSum(b.high, a.low + b.low - k * 8.4784276603689e-32);
  return { count, r: !fuses ? plain : compensates ? fused : pair(fma(k, third, fma(k, second, head))) };
}

const MODERATE_ANGLE = narrow ? 2 ** 16 : fuses ? 2 ** 30 : 2 ** 20;

// The digits of 2 / pi, enough for the largest float32 and the largest double.
const SHORT_DIGITS = [0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041];
const LONG_DIGITS = [
  0xa2f9836e4e44, 0x1529fc2757d1, 0xf534ddc0db62, 0x95993c439041, 0xfe5163abdebb, 0xc561b7246e3a, 0x424dd2e00649,
  0x2eea09d1921c, 0xfe1deb1cb129, 0xa73ee88235f5, 0x2ebb4484e99c, 0x7026b45f7e41, 0x3991d6398353, 0x39f49c845f8b,
  0xbdf9283b1ff8, 0x97ffde05980f, 0xef2f118b5a0a, 0x6d1f6d367ecf, 0x27cb09b74f46, 0x3f669e5fea2d, 0x7527bac7ebe5,
  0xf17b3d0739f7, 0x8a5292ea6bfb, 0x5fb11f8d5d08, 0x56033046fc7b,
];

// Multiplies by 2 / pi in exact pieces, and drops whole turns from each (Payne and Hanek).
function reduceLarge(x) {
  let scaled = x;
  let quarters = 0;
  let high = 0;
  let low = 0;
  function gather(whole) {
    const piece = whole - 4 * Math.trunc(whole * 0.25);
    const passed = nearest(high + piece, 1).whole;
    const rest = high + piece - passed;
    const lost = low + sumError(high, piece);
    quarters += passed;
    high = rest + lost;
    low = sumError(rest, lost);
  }
  for (let i = 0; i < (narrow ? SHORT_DIGITS.length : single ? 5 : LONG_DIGITS.length); i++) {
    const digits = narrow ? Math.fround(SHORT_DIGITS[i]) : LONG_DIGITS[i];
    scaled *= narrow ? 2 ** -24 : 2 ** -48;
    gather(scaled * digits);
    gather(productError(scaled, digits));
  }
  return { count: nearest(quarters, 1).count, r: multiply(pair(high, low), HALF_PI) };
}

function reduceAny(x) {
  const moderate = reduceModerate(x);
  let [count, high, low] = [moderate.count, moderate.r.high, moderate.r.low];
  if (Math.abs(x) > MODERATE_ANGLE) {
    const large = reduceLarge(x);
    [count, high, low] = [large.count, large.r.high, large.r.low];
  }
  return { count, r: pair(high, low) };
}

// The bits of 2 / pi again, after 26 zeros.
const WORDS = [0x28, 0xbe60db93, 0x91054a7f, 0x09d5f47d, 0x4d377036, 0xd8a5664f, 0x10e4107f];

// The 96 of them that start at an offset from 0 to 127. A table would be memory, which shaders are slow to index.
function wordsFrom(offset) {
  const fromPair = (i) => (offset & 64 ? WORDS[i + 2] | 0 : WORDS[i] | 0);
  const word = (i) => (offset & 32 ? fromPair(i + 1) : fromPair(i));
  const shifted = (i) => (word(i) << offset) | ((word(i + 1) >>> 1) >>> ~offset);
  return { first: shifted(0), second: shifted(1), third: shifted(2) };
}

// For a shader, which may run both sides of a branch: the magnitude of any float32, with no rare case. Products of
// integers wrap, and that drops the whole turns.
function reduceInIntegers(x) {
  const offset = ((bitsOf(x) >> 23) & 255) - 126;
  const significand = (bitsOf(x) & 0x7fffff) | 0x800000;
  const multiple = offset > 127 ? 2 * significand : significand;
  const { first, second, third } = wordsFrom(Math.min(offset, 127));
  // The multiple of a number with one word on each side of its point, to within 3.
  const times = (whole, fraction) =>
    (Math.imul(multiple, whole) + ((Math.fround(multiple) * Math.fround(fraction >>> 8) * 2 ** -24) | 0) + 1) | 0;
  // In 2^-30 and in 2^-58 quarter turns. The four bits that they share put the first one right.
  const coarse = times(first, second);
  const fine = times((first << 28) | (second >>> 4), (second << 28) | (third >>> 4));
  const units = ((coarse << 2) >> 2) + ((fine - (coarse << 28) + 2 ** 27) >> 28);
  const fraction = Math.fround(fine << 4) * 2 ** -32;
  // Twelve bits of the angle times twelve of pi / 2 are exact.
  const high = fromBits(bitsOf(Math.fround(units) + fraction) & -4096);
  const low = Math.fround(units & -64) - high + Math.fround(units & 63) + fraction;
  const r = orderedSum(high * (1.57080078125 * 2 ** -30), high * (-4.454455103442001e-06 * 2 ** -30) + low * (Math.PI * 2 ** -31));
  const isReduced = Math.abs(x) < Math.PI / 4;
  return {
    count: isReduced ? 0 : (coarse + 2 ** 29) >> 30,
    r: isReduced ? pair(Math.abs(x), 0) : pair(offset > 128 ? NaN : r.high, r.low),
  };
}

// ---- Sine, cosine and tangent ----

function sinNearZero(r) {
  const z = r.high * r.high;
  const first = cubic(z, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880);
  const last = cubic(z, -1 / 39916800, 1 / 6227020800, -1 / 1307674368000, 1 / 355687428096000);
  const series = single ? first : mad(z * z * (z * z), last, first);
  return orderedSum(r.high, mad(r.high * z, series, extra(mad(-0.5 * z, r.low, r.low))));
}

function cosNearZero(r) {
  const { high: z, low: lost } = product(r.high, r.high);
  const first = cubic(z, 1 / 24, -1 / 720, 1 / 40320, -1 / 3628800);
  const last = cubic(z, 1 / 479001600, -1 / 87178291200, 1 / 20922789888000, -1 / 6402373705728000);
  const series = single ? first : mad(z * z * (z * z), last, first);
  const head = orderedSum(1, -0.5 * z);
  return orderedSum(head.high, mad(z * z, series, extra(mad(-r.high, r.low, mad(-0.5, lost, head.low)))));
}

const isOddCount = (count) => count << 31 < 0;
const turned = (count, sine, cosine) => negatedIf(isOddCount(count) ? cosine : sine, count << 30);
const sineOf = ({ count, r }, quarters) => turned(count + quarters, sinNearZero(r).high, cosNearZero(r).high);

// For float32 with fma. The second part of pi / 2 has 14 bits, which leaves 10 for the count. The polynomials are
// minimax ones.
function quickSine(x, quarters) {
  const { whole: k, count } = nearest(x, 2 / Math.PI);
  const head = fma(k, -Math.PI / 2, x);
  const high = fma(k, 4.371031536720693e-8, head);
  const r = pair(high, fma(k, 1.074634630414406e-12, fma(k, 4.371031536720693e-8, head - high)));
  const z = r.high * r.high;
  const sine = r.high + fma(r.high * z, fma(z, fma(z, -0.00019507846, 0.008332106), -0.16666654), r.low);
  const series = fma(z, fma(z, 2.4432102e-5, -0.0013887308), 0.041666646);
  const cosine = 1 + fma(-0.5 * r.high, r.high, fma(z * z, series, -r.high * r.low));
  return turned(count + quarters, sine, cosine);
}

// The same for fast math. Taking off half turns leaves a wider angle, but only one polynomial.
function roughSine(x, quarters) {
  const { whole, count } = quarters === 0 ? nearest(x, 1 / Math.PI) : nearest(fma(x, 1 / Math.PI, 0.5), 1);
  const k = quarters === 0 ? whole : whole - 0.5;
  const r = fma(k, 3.4302490200117637e-15, fma(k, 8.742277657347586e-8, fma(k, -Math.PI, x)));
  const z = r * r;
  return negatedIf(fma(r * z, fma(z, fma(z, fma(z, 2.6051475e-6, -0.00019809442), 0.0083330665), -0.1666666), r), count << 31);
}

// For a shader, with quickSine's polynomials. It takes the magnitude of x.
function plainSine(x, quarters) {
  const { count, r } = reduceInIntegers(x);
  const z = r.high * r.high;
  const sine = r.high + mad(r.high * z, mad(z, mad(z, -0.00019507846, 0.008332106), -0.16666654), r.low);
  const series = mad(z, mad(z, 2.4432102e-5, -0.0013887308), 0.041666646);
  const head = orderedSum(1, -0.5 * z);
  return turned(count + quarters, sine, head.high + mad(z * z, series, extra(head.low - r.high * r.low)));
}

const QUICK_ANGLE = narrow && fuses && compensates ? 1600 : MODERATE_ANGLE;
const fusedSine = (x, quarters) => (compensates ? quickSine(x, quarters) : roughSine(x, quarters));
const usualSine = (x, quarters) => (narrow && fuses ? fusedSine(x, quarters) : sineOf(reduceModerate(x), quarters));

function sin(x) {
  let result = isPlain ? odd(x, plainSine(x, 0)) : x === 0 ? x : usualSine(x, 0);
  if (!isPlain && Math.abs(x) > QUICK_ANGLE) {
    result = Math.sin(x);
  }
  return result;
}

function cos(x) {
  let result = isPlain ? plainSine(x, 1) : usualSine(x, 1);
  if (!isPlain && Math.abs(x) > QUICK_ANGLE) {
    result = Math.cos(x);
  }
  return result;
}

function tangentOf({ count, r }) {
  const sine = sinNearZero(r);
  const cosine = cosNearZero(r);
  return rounded(divide(isOddCount(count) ? negated(cosine) : sine, isOddCount(count) ? sine : cosine));
}

function tan(x) {
  let result = isPlain ? odd(x, tangentOf(reduceInIntegers(x))) : x === 0 ? x : tangentOf(reduceModerate(x));
  if (!isPlain && Math.abs(x) > MODERATE_ANGLE) {
    result = Math.tan(x);
  }
  return result;
}

const sinRarely = (x) => (x === 0 ? x : sineOf(reduceAny(x), 0));
const cosRarely = (x) => sineOf(reduceAny(x), 1);
const tanRarely = (x) => (x === 0 ? x : tangentOf(reduceAny(x)));

// ---- Inverses ----

// The angle of a point, from two pairs without a sign. It is measured from the nearest axis: the angle of the
// nearest of the slopes 0, 1/2 and 1, and a series for the rest.
function angleOf(up, across, isLeft) {
  const isSteep = up.high > across.high;
  const small = isSteep ? across : up;
  const large = isSteep ? up : across;
  const isFlat = small.high < 0.236 * large.high;
  const isDiagonal = small.high > 0.72 * large.high;
  const slope = isFlat ? 0 : isDiagonal ? 1 : 0.5;
  const ofHalf = constant(0.4636476090008061, 5.01215868808913e-9, 2.2698777452961687e-17);
  const start = isFlat ? pair(0, 0) : isDiagonal ? exactlyTimes(HALF_PI, 0.5) : ofHalf;
  const u = divide(add(small, exactlyTimes(large, -slope)), add(large, exactlyTimes(small, slope)));
  const z = u.high * u.high;
  const rest = orderedSum(u.high, mad(u.high * z, mad(z, oddReciprocals(-z), -1 / 3), u.low));
  const fromAxis = add(start, rest);
  const axis = isSteep ? HALF_PI : isLeft ? exactlyTimes(HALF_PI, 2) : pair(0, 0);
  return rounded(add(axis, isSteep === isLeft ? fromAxis : negated(fromAxis)));
}

function atan2(y, x) {
  const [up, across] = [Math.abs(y), Math.abs(x)];
  const size = up > across ? up : across;
  const step = narrow ? 2 ** 60 : 2 ** 200;
  const [isSmall, isLarge] = [size < (narrow ? 2 ** 40 : step), size > (narrow ? 2 ** 100 : 2 ** 600)];
  const scale = isSmall ? step : size === Infinity ? 0 : isLarge ? 1 / step : 1;
  const scaled = (side) => pair(side === Infinity ? 1 : side * scale);
  return odd(y, angleOf(scaled(up), size === 0 ? pair(1) : scaled(across), hasSignBit(x)));
}

const otherLeg = (x) => squareRoot(multiply(sum(1, -x), sum(1, x)));

const atan = (x) => odd(x, angleOf(pair(atMost(Math.abs(x), 2 ** 60)), pair(1), false));
const asin = (x) => odd(x, angleOf(pair(Math.abs(x)), otherLeg(x), false));
const acos = (x) => angleOf(otherLeg(x), pair(Math.abs(x)), x < 0);
