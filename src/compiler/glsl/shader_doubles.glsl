/* ---- Doubles in integer arithmetic, for whole numbers that might not fit 32 bits ----
 *
 * A uvec2 is the low and the high word of a double, or of a 64-bit integer. Results are IEEE 754's, except
 * that a subnormal is 0. */

#define DOUBLE_NAN uvec2(0u, 0x7ff80000u)
#define DOUBLE_INFINITE uvec2(0u, 0x7ff00000u)
#define SPECIAL_EXPONENT 2047
#define WHOLE_EXPONENT 1075 /* At which the mantissa is the number itself. */

uvec2 add64(uvec2 a, uvec2 b) {
    return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x));
}

uvec2 subtract64(uvec2 a, uvec2 b) {
    return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x));
}

bool less64(uvec2 a, uvec2 b) {
    return a.y == b.y ? a.x < b.x : a.y < b.y;
}

/* Both by 0 to 63. */
uvec2 shift_left64(uvec2 a, int count) {
    int n = count & 31;
    return count < 32 ? uvec2(a.x << n, a.y << n | a.x >> 1 >> (31 - n)) : uvec2(0u, a.x << n);
}

uvec2 shift_right64(uvec2 a, int count) {
    int n = count & 31;
    return count < 32 ? uvec2(a.x >> n | a.y << 1 << (31 - n), a.y >> n) : uvec2(a.y >> n, 0u);
}

uint sign_of(uvec2 a) {
    return a.y & SIGN_BIT;
}

int exponent_of(uvec2 a) {
    return int(a.y >> 20 & 0x7ffu);
}

uvec2 mantissa_of(uvec2 a) {
    return exponent_of(a) == 0 ? uvec2(0u) : uvec2(a.x, a.y & 0xfffffu | 0x100000u);
}

uvec2 absolute(uvec2 a) {
    return uvec2(a.x, a.y & ~SIGN_BIT);
}

uvec2 negate(uvec2 a) {
    return uvec2(a.x, a.y ^ SIGN_BIT);
}

bool is_nan(uvec2 a) {
    return less64(DOUBLE_INFINITE, absolute(a));
}

/* The double nearest to integer * 2^(exponent - WHOLE_EXPONENT). An inexact integer has its last bit set. */
uvec2 make_double(uint sign, int exponent, uvec2 integer) {
    int zeros = leading_zeros(integer.y == 0u ? integer.x : integer.y) + (integer.y == 0u ? 32 : 0);
    uvec2 top = shift_left64(integer, zeros & 63);
    uvec2 kept = shift_right64(top, 11);
    bool rounds_up = (top.x & 0x7ffu) + (kept.x & 1u) > 0x400u;
    exponent += 11 - zeros;
    uvec2 bits = add64(kept, uvec2(rounds_up, (exponent - 1) << 20));
    bits = exponent >= SPECIAL_EXPONENT ? DOUBLE_INFINITE : bits;
    return (zeros == 64 || exponent <= 0 ? uvec2(0u) : bits) | uvec2(0u, sign);
}

uvec2 to_double(uint a) {
    int zeros = leading_zeros(a);
    uint top = a << (zeros & 31);
    return a == 0u ? uvec2(0u) : uvec2(top << 21, (top >> 11) + uint((1053 - zeros) << 20));
}

uvec2 to_double(int a) {
    return to_double(uint(abs(a))) | uvec2(0u, uint(a) & SIGN_BIT);
}

uvec2 to_double(float a) {
    uint bits = floatBitsToUint(a) & ~SIGN_BIT;
    uvec2 wide = uvec2(bits << 29, (bits >> 3) + (bits >= 0x7f800000u ? 0x70000000u : 0x38000000u));
    return (bits < 0x800000u ? uvec2(0u) : wide) | uvec2(0u, floatBitsToUint(a) & SIGN_BIT);
}

uvec2 from_uint64(uvec2 a) {
    return make_double(0u, WHOLE_EXPONENT, a);
}

uvec2 from_int64(uvec2 a) {
    return make_double(sign_of(a), WHOLE_EXPONENT, sign_of(a) == 0u ? a : subtract64(uvec2(0u), a));
}

float to_float(uvec2 a) {
    int exponent = exponent_of(a) - 896;
    uint bits = uint(exponent << 23) | (a.y & 0xfffffu) << 3 | a.x >> 29;
    bits += uint((a.x & 0x1fffffffu) + (bits & 1u) > 0x10000000u);
    bits = is_nan(a) ? 0x7fc00000u : exponent >= 255 ? 0x7f800000u : exponent <= 0 ? 0u : bits;
    return uintBitsToFloat(bits | sign_of(a));
}

int to_int32(uvec2 a) {
    int shift = exponent_of(a) - WHOLE_EXPONENT;
    uint low = shift > 31 ? 0u : shift >= 0 ? a.x << (shift & 31) : shift_right64(mantissa_of(a), min(-shift, 63)).x;
    return sign_of(a) == 0u ? int(low) : -int(low);
}

int to_index(uvec2 a) {
    return exponent_of(a) < 1023 + 31 ? to_int32(a) : -1;
}

/* An integer that is in the same order as the doubles are, with one zero. */
uvec2 order_of(uvec2 a) {
    return sign_of(a) == 0u ? a | uvec2(0u, SIGN_BIT) : subtract64(uvec2(0u), a);
}

bool is_less(uvec2 a, uvec2 b) {
    return !is_nan(a) && !is_nan(b) && less64(order_of(a), order_of(b));
}

bool is_less_or_equal(uvec2 a, uvec2 b) {
    return !is_nan(a) && !is_nan(b) && !less64(order_of(b), order_of(a));
}

bool is_equal(uvec2 a, uvec2 b) {
    return !is_nan(a) && order_of(a) == order_of(b);
}

uvec2 minimum(uvec2 a, uvec2 b) {
    return is_nan(a) || (sign_of(a) == 0u ? is_less(a, b) : is_less_or_equal(a, b)) ? a : b;
}

uvec2 maximum(uvec2 a, uvec2 b) {
    return negate(minimum(negate(a), negate(b)));
}

uvec2 round_to_whole(uvec2 a, bool away_from_zero) {
    int fraction_bits = WHOLE_EXPONENT - exponent_of(a);
    uvec2 whole_part = shift_left64(uvec2(~0u), clamp(fraction_bits, 0, 52));
    uvec2 below_one = uvec2(0u, sign_of(a) | (away_from_zero && exponent_of(a) > 0 ? 0x3ff00000u : 0u));
    return fraction_bits > 52 ? below_one : (away_from_zero ? add64(a, ~whole_part) : a) & whole_part;
}

uvec2 round_down(uvec2 a) {
    return round_to_whole(a, sign_of(a) != 0u);
}

uvec2 round_up(uvec2 a) {
    return round_to_whole(a, sign_of(a) == 0u);
}

uvec2 round_to_zero(uvec2 a) {
    return round_to_whole(a, false);
}

uvec2 add(uvec2 a, uvec2 b) {
    bool swaps = less64(absolute(a), absolute(b));
    uvec2 large = swaps ? b : a;
    uvec2 small = swaps ? a : b;
    int gap = min(exponent_of(large) - exponent_of(small), 63);
    uvec2 first = shift_left64(mantissa_of(large), 10);
    uvec2 unaligned = shift_left64(mantissa_of(small), 10);
    uvec2 second = shift_right64(unaligned, gap);
    second.x |= uint(shift_left64(second, gap) != unaligned);
    bool cancels = a == negate(b);
    uvec2 integer = sign_of(a) == sign_of(b) ? add64(first, second) : subtract64(first, second);
    uvec2 sum = make_double(cancels ? 0u : sign_of(large), exponent_of(large) - 10, integer);
    return exponent_of(large) < SPECIAL_EXPONENT ? sum : cancels ? DOUBLE_NAN : large;
}

uvec2 subtract(uvec2 a, uvec2 b) {
    return add(a, negate(b));
}

uvec2 multiply(uvec2 a, uvec2 b) {
    uvec2 p = mantissa_of(a);
    uvec2 q = mantissa_of(b);
    uvec2 low = multiply_wide(p.x, q.x);
    uvec2 middle = add64(add64(multiply_wide(p.x, q.y), multiply_wide(p.y, q.x)), uvec2(low.y, 0u));
    uvec2 high = add64(multiply_wide(p.y, q.y), uvec2(middle.y, 0u));
    uvec2 top = shift_left64(high, 16) | uvec2(middle.x >> 16 | uint((middle.x << 16 | low.x) != 0u), 0u);
    uint sign = sign_of(a ^ b);
    uvec2 product = make_double(sign, exponent_of(a) + exponent_of(b) - WHOLE_EXPONENT + 48, top);
    bool is_undefined = is_nan(a) || is_nan(b) || min(exponent_of(a), exponent_of(b)) == 0;
    uvec2 special = is_undefined ? DOUBLE_NAN : DOUBLE_INFINITE | uvec2(0u, sign);
    return max(exponent_of(a), exponent_of(b)) < SPECIAL_EXPONENT ? product : special;
}

/* Floats find a digit of this many bits to within a half. */
#define DIGIT_BITS 18

/* One step of long division. The digit errs on the low side, so `rest` stays below twice the divisor. */
uint next_digit(inout uvec2 rest, uvec2 divisor, int bits) {
    const vec2 weights = vec2(1.0, 4294967296.0);
    float ratio = dot(vec2(rest), weights) * (1.0 / dot(vec2(divisor), weights));
    uint digit = uint(max(ratio * float(1 << bits) - 0.5, 0.0));
    rest = subtract64(shift_left64(rest, bits), multiply_wide(digit, divisor.x) + uvec2(0u, digit * divisor.y));
    return digit;
}

uvec2 divide(uvec2 a, uvec2 b) {
    uvec2 rest = mantissa_of(a);
    uvec2 divisor = mantissa_of(b);
    uvec2 digits = uvec2(next_digit(rest, divisor, DIGIT_BITS), 0u);
    digits = add64(shift_left64(digits, DIGIT_BITS), uvec2(next_digit(rest, divisor, DIGIT_BITS), 0u));
    digits = add64(shift_left64(digits, DIGIT_BITS), uvec2(next_digit(rest, divisor, DIGIT_BITS), 0u));
    uint last = (less64(rest, divisor) ? 0u : 2u) + uint(rest != divisor && rest != uvec2(0u));
    int exponent = exponent_of(a) - exponent_of(b) + WHOLE_EXPONENT - 3 * DIGIT_BITS - 1;
    uvec2 quotient = make_double(0u, exponent, add64(shift_left64(digits, 1), uvec2(last, 0u)));
    bool is_infinite = exponent_of(a) == SPECIAL_EXPONENT || exponent_of(b) == 0;
    bool is_zero = exponent_of(a) == 0 || exponent_of(b) == SPECIAL_EXPONENT;
    quotient = (is_infinite ? DOUBLE_INFINITE : is_zero ? uvec2(0u) : quotient) | uvec2(0u, sign_of(a ^ b));
    return is_nan(a) || is_nan(b) || (is_infinite && is_zero) ? DOUBLE_NAN : quotient;
}

uvec2 remainder(uvec2 a, uvec2 b) {
    bool is_undefined = exponent_of(a) == SPECIAL_EXPONENT || is_nan(b) || exponent_of(b) == 0;
    uvec2 rest = mantissa_of(a);
    uvec2 divisor = mantissa_of(b);
    int gap = is_undefined ? 0 : max(exponent_of(a) - exponent_of(b), 0);
    do {
        next_digit(rest, divisor, min(gap, DIGIT_BITS));
        gap -= DIGIT_BITS;
    } while (gap > 0);
    rest = less64(rest, divisor) ? rest : subtract64(rest, divisor);
    uvec2 reduced = make_double(sign_of(a), exponent_of(b), rest);
    return is_undefined ? DOUBLE_NAN : exponent_of(a) < exponent_of(b) ? a : reduced;
}

float remainder(float a, float b) {
    return to_float(remainder(to_double(a), to_double(b)));
}
