/* ---- Math ----
 *
 * GLSL's own functions may be wrong in the fourth digit, and are undefined for many operands. These are Taylor
 * series after a reduction. Where float32 is too short, a vec2 holds a number as the sum of its two parts. */

#define SMALLEST_NORMAL 1.17549435e-38
#define LN2_HIGH 0.693145751953125 /* Short enough that its product with any exponent is exact. */
#define LN2_LOW 1.42860682e-6
#define HALF_PI vec2(1.57079637, -4.37113883e-8)

float with_sign_of(float magnitude, float a) {
    return is_nan(a) ? a : has_sign(a) ? negate(magnitude) : magnitude;
}

vec2 exact_sum(float a, float b) {
    float sum = rounded(rounded(a) + rounded(b));
    float from_b = rounded(sum - a);
    return vec2(sum, rounded(a - rounded(sum - from_b)) + rounded(b - from_b));
}

vec2 pair_product(vec2 a, vec2 b) {
    vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a.x, b.x)) & 0xfffff000u);
    vec2 low = vec2(rounded(a.x - high.x), rounded(b.x - high.y));
    float product = rounded(a.x * b.x);
    float error = rounded(rounded(rounded(high.x * high.y - product) + high.x * low.y) + low.x * high.y);
    return exact_sum(product, error + (low.x * low.y + (a.x * b.y + a.y * b.x)));
}

/* Of a finite, positive number. With s = (m - 1) / (m + 1), log m = 2 atanh s. */
vec2 pair_log(float a) {
    int exponent = (floatBitsToInt(a) - floatBitsToInt(0.70710678)) >> 23;
    float m = intBitsToFloat(floatBitsToInt(a) - (exponent << 23));
    vec2 above = exact_sum(m, 1.0);
    float s = (m - 1.0) / above.x;
    vec2 back = pair_product(vec2(s, 0.0), above);
    float s_low = (rounded(rounded(m - 1.0) - back.x) - back.y) / above.x;
    float z = s * s;
    float tail = s * z * (2. / 3. + z * (2. / 5. + z * (2. / 7. + z * (2. / 9. + z * (2. / 11.)))));
    vec2 head = exact_sum(float(exponent) * LN2_HIGH, 2.0 * s);
    return exact_sum(head.x, head.y + (tail + (2.0 * s_low * (1.0 + z) + float(exponent) * LN2_LOW)));
}

float log_or_special(float a, float usual) {
    return abs(a) < SMALLEST_NORMAL ? -INFINITE : is_nan(a) || a < 0.0 ? NOT_A_NUMBER : a == INFINITE ? a : usual;
}

float math_log(float a) {
    return log_or_special(a, pair_log(a).x);
}

float math_log2(float a) {
    return log_or_special(a, pair_product(pair_log(a), vec2(1.44269502, 1.92596303e-8)).x);
}

float math_log10(float a) {
    return log_or_special(a, pair_product(pair_log(a), vec2(0.434294492, -1.01030500e-8)).x);
}

float math_log1p(float a) {
    vec2 sum = exact_sum(1.0, a);
    vec2 logarithm = pair_log(sum.x);
    return a == 0.0 ? a : log_or_special(sum.x, logarithm.x + rounded(logarithm.y + sum.y / sum.x));
}

/* exp r - 1 - r, for r within ln 2 / 2. */
float exp_tail(float r) {
    float rest = 1. / 120. + r * (1. / 720. + r * (1. / 5040. + r * (1. / 40320.)));
    return r * r * (0.5 + r * (1. / 6. + r * (1. / 24. + r * rest)));
}

/* 2^power exp a. */
float scaled_exp(vec2 a, int power) {
    a = abs(a.x) < 100.0 ? a : vec2(a.x < 0.0 ? -100.0 : 100.0, 0.0);
    float steps = floor(a.x * 1.44269502 + 0.5);
    vec2 r = exact_sum(a.x - steps * LN2_HIGH, a.y - steps * LN2_LOW);
    vec2 head = exact_sum(1.0, r.x);
    power += int(steps);
    vec2 scales = intBitsToFloat((ivec2(power >> 1, power - (power >> 1)) + 127) << 23);
    return rounded(rounded(head.x + rounded(head.y + (exp_tail(r.x) + r.y * head.x))) * scales.x) * scales.y;
}

float math_exp(float a) {
    return is_nan(a) ? a : scaled_exp(vec2(a, 0.0), 0);
}

float math_expm1(float a) {
    return a == 0.0 ? a : abs(a) < 0.35 ? a + exp_tail(a) : math_exp(a) - 1.0;
}

float math_pow(float a, float b) {
    float base = abs(a);
    float power = scaled_exp(pair_product(pair_log(base), vec2(clamp(b, -1e30, 1e30), 0.0)), 0);
    bool is_extreme = base < SMALLEST_NORMAL || base == INFINITE;
    bool is_whole = floor(b) == b;
    power = is_extreme ? ((base > 1.0) == (b > 0.0) ? INFINITE : 0.0) : power;
    power = is_whole && 2.0 * floor(0.5 * b) != b ? with_sign_of(power, a) : power;
    bool is_undefined = is_nan(a) || is_nan(b) || (a < 0.0 && !is_extreme && !is_whole);
    return b == 0.0 || a == 1.0 ? 1.0 : is_undefined ? NOT_A_NUMBER : power;
}

float math_cbrt(float a) {
    float root = scaled_exp(pair_product(pair_log(abs(a)), vec2(0.333333343, -9.93410776e-9)), 0);
    return abs(a) < SMALLEST_NORMAL || abs(a) == INFINITE ? a : with_sign_of(root, a);
}

float math_sinh(float a) {
    float t = math_expm1(abs(a));
    return with_sign_of(abs(a) < 9.0 ? 0.5 * (t + t / (t + 1.0)) : scaled_exp(vec2(abs(a), 0.0), -1), a);
}

float math_cosh(float a) {
    float half_exp = scaled_exp(vec2(abs(a), 0.0), -1);
    return is_nan(a) ? a : half_exp + 0.25 / half_exp;
}

float math_tanh(float a) {
    float t = math_expm1(2.0 * min(abs(a), 10.0));
    return with_sign_of(abs(a) < 10.0 ? t / (t + 2.0) : 1.0, a);
}

float math_asinh(float a) {
    float m = abs(a);
    bool is_large = m > 4096.0;
    float logarithm = math_log1p(is_large ? m - 1.0 : m + m * m / (1.0 + sqrt(1.0 + m * m)));
    return with_sign_of(is_large ? logarithm + 0.693147182 : logarithm, a);
}

float math_acosh(float a) {
    float t = rounded(a - 1.0);
    bool is_large = a > 4096.0;
    float logarithm = math_log1p(is_large ? t : t + sqrt(t * (t + 2.0)));
    return a < 1.0 ? NOT_A_NUMBER : is_large ? logarithm + 0.693147182 : logarithm;
}

float math_atanh(float a) {
    return abs(a) > 1.0 ? NOT_A_NUMBER : with_sign_of(0.5 * math_log1p(2.0 * abs(a) / (1.0 - abs(a))), a);
}

/* 32 bits of 2 / pi, of which the first has the weight 2^(31 - position). */
uint two_over_pi(int position) {
    const uint words[8] =
        uint[](0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    return words[position >> 5] << (position & 31) | words[(position >> 5) + 1] >> 1 >> (31 - (position & 31));
}

/* The sine and the cosine of |a|. Payne and Hanek's reduction finds |a| 2 / pi modulo 4, however large it is. */
vec2 sine_and_cosine(float a) {
    uint mantissa = floatBitsToUint(a) & 0x7fffffu | 0x800000u;
    int position = max(int(floatBitsToUint(a) >> 23 & 0xffu) - 120, 0);
    uvec2 middle = multiply_wide(mantissa, two_over_pi(position + 32));
    uint low = middle.x + multiply_wide(mantissa, two_over_pi(position + 64)).y;
    uint high = mantissa * two_over_pi(position) + middle.y + uint(low < middle.x);
    uint quadrant = abs(a) < 0.78 ? 0u : (high + 0x20000000u) >> 30;
    int fraction = int(high - (quadrant << 30));
    vec2 turn = exact_sum(float(fraction >> 8), float((high & 0xffu) << 16 | low >> 16) / 16777216.0);
    turn.y += float(low & 0xffffu) / 1099511627776.0;
    vec2 r = abs(a) < 0.78 ? vec2(abs(a), 0.0) : pair_product(turn / 4194304.0, HALF_PI);
    float z = r.x * r.x;
    float sine = r.x + rounded(r.y + r.x * z * (-1. / 6. + z * (1. / 120. + z * (-1. / 5040. + z * (1. / 362880.)))));
    float rest = 1. / 24. + z * (-1. / 720. + z * (1. / 40320. + z * (-1. / 3628800.)));
    float cosine = 1.0 + rounded(z * (-0.5 + z * rest) - r.x * r.y);
    vec2 both = (quadrant & 1u) == 0u ? vec2(sine, cosine) : vec2(cosine, -sine);
    return is_nan(a) || abs(a) == INFINITE ? vec2(NOT_A_NUMBER) : quadrant < 2u ? both : -both;
}

float math_sin(float a) {
    return with_sign_of(sine_and_cosine(a).x, a);
}

float math_cos(float a) {
    return sine_and_cosine(a).y;
}

float math_tan(float a) {
    vec2 both = sine_and_cosine(a);
    return with_sign_of(both.x / both.y, a);
}

float math_atan2(float y, float x) {
    float small = min(abs(x), abs(y));
    float large = max(abs(x), abs(y));
    float t = small == large ? float(large != 0.0) : small / large;
    bool is_steep = t > 0.41421356;
    float u = is_steep ? (t - 1.0) / (t + 1.0) : t;
    float z = u * u;
    float rest = -1. / 11. + z * (1. / 13. + z * (-1. / 15. + z * (1. / 17. + z * (-1. / 19.))));
    float angle = u + u * z * (-1. / 3. + z * (1. / 5. + z * (-1. / 7. + z * (1. / 9. + z * rest))));
    angle = is_steep ? 0.5 * HALF_PI.x + (angle + 0.5 * HALF_PI.y) : angle;
    angle = abs(y) > abs(x) ? HALF_PI.x - (angle - HALF_PI.y) : angle;
    angle = has_sign(x) ? 2.0 * HALF_PI.x - (angle - 2.0 * HALF_PI.y) : angle;
    return is_nan(x) ? x : with_sign_of(angle, y);
}

float math_atan(float a) {
    return math_atan2(a, 1.0);
}

float other_leg(float a) {
    return abs(a) > 1.0 ? NOT_A_NUMBER : sqrt((1.0 - a) * (1.0 + a));
}

float math_asin(float a) {
    return math_atan2(a, other_leg(a));
}

float math_acos(float a) {
    return math_atan2(other_leg(a), a);
}

float math_hypot(float a, float b) {
    float large = max(abs(a), abs(b));
    int power = large > 1e18 ? -70 : large < 1e-12 ? 90 : 0;
    vec2 legs = vec2(a, b) * intBitsToFloat((127 + power) << 23);
    float root = sqrt(legs.x * legs.x + legs.y * legs.y) * intBitsToFloat((127 - power) << 23);
    return abs(a) == INFINITE || abs(b) == INFINITE ? INFINITE : root;
}
