// Always 0, but the compiler cannot know.
var<private> opaque_zero: u32;

// A number that the compiler must not reason about: it may take 0 for -0, and assume that nothing is NaN.
fn from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits ^ opaque_zero);
}

// Has a result rounded just where it is written, and not fused or reordered.
fn rounded(a: f32) -> f32 {
    return from_bits(bitcast<u32>(a));
}

// ---- JavaScript's operations that WGSL lacks, or leaves open for some operands ----

const SIGN_BIT = 0x80000000u;

fn is_nan(a: f32) -> bool {
    return (bitcast<u32>(a) & ~SIGN_BIT) > 0x7f800000u;
}

fn has_sign(a: f32) -> bool {
    return bitcast<i32>(a) < 0;
}

fn negate(a: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(a) ^ SIGN_BIT);
}

// NaN wins, and -0 is less than 0.
fn minimum(a: f32, b: f32) -> f32 {
    return select(b, a, is_nan(a) | (a < b) | ((a == b) & has_sign(a)));
}

fn maximum(a: f32, b: f32) -> f32 {
    return select(b, a, is_nan(a) | (a > b) | ((a == b) & !has_sign(a)));
}

fn to_int32(a: f32) -> i32 {
    let shift = ((bitcast<i32>(a) >> 23) & 0xff) - 150;
    let mantissa = (bitcast<i32>(a) & 0x7fffff) | 0x800000;
    let shifted = select(mantissa >> u32(min(-shift, 31)), mantissa << u32(shift), shift >= 0);
    let magnitude = select(shifted, 0, shift > 31);
    return select(magnitude, -magnitude, has_sign(a));
}

fn to_index(a: f32) -> i32 {
    return select(-1, i32(a), (bitcast<u32>(a) & ~SIGN_BIT) < 0x4f000000u);
}
