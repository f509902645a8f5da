precision highp float;
precision highp int;
precision highp usampler2D;

uniform uvec2 numbers[NUMBER_COUNT];
#define PROBE_TRIPS OPAQUE_NUMBERS.x

/* A uniform, because Mesa takes a constant 0 for -0, and its product with NaN for 0, `precise` or not. */
#define ZERO uintBitsToFloat(OPAQUE_NUMBERS.y)

/* Has a result rounded just where it is written. Without `precise`, that takes hiding it from the compiler. */
float rounded(float a) {
#if __VERSION__ < 320
    return uintBitsToFloat(floatBitsToUint(a) ^ OPAQUE_NUMBERS.y);
#else
    precise float kept = a;
    return kept;
#endif
}

/* ---- JavaScript's operations that GLSL lacks, or leaves undefined for some operands ---- */

#define SIGN_BIT 0x80000000u

/* By the bits, since a compiler may take isnan to be always false. */
bool is_nan(float a) {
    return (floatBitsToUint(a) & ~SIGN_BIT) > 0x7f800000u;
}

bool has_sign(float a) {
    return floatBitsToInt(a) < 0;
}

float negate(float a) {
    return uintBitsToFloat(floatBitsToUint(a) ^ SIGN_BIT);
}

/* NaN wins, and -0 is less than 0. */
float minimum(float a, float b) {
    return is_nan(a) || a < b || (a == b && has_sign(a)) ? a : b;
}

float maximum(float a, float b) {
    return is_nan(a) || a > b || (a == b && !has_sign(a)) ? a : b;
}

/* Towards zero, for a positive divisor. */
int divide(int a, int b) {
    int magnitude = int(uint(abs(a)) / uint(b));
    return a < 0 ? -magnitude : magnitude;
}

int remainder(int a, int b) {
    return a - divide(a, b) * b;
}

/* With its second bit clear, a number cannot round up to the next power of two. */
int leading_zeros(uint a) {
    return a == 0u ? 32 : 158 - (floatBitsToInt(float(a & ~(a >> 1))) >> 23);
}

int to_int32(float a) {
    int shift = int(floatBitsToUint(a) >> 23 & 0xffu) - 150;
    int mantissa = floatBitsToInt(a) & 0x7fffff | 0x800000;
    int magnitude = shift > 31 ? 0 : shift >= 0 ? mantissa << (shift & 31) : mantissa >> min(-shift, 31);
    return has_sign(a) ? -magnitude : magnitude;
}

int to_index(float a) {
    return (floatBitsToUint(a) & ~SIGN_BIT) < 0x4f000000u ? int(a) : -1;
}
