/* Matrix multiply in fragment shaders, as deeplearn.js did it. STAGE chooses one of four.
 *
 * An unpacked texture has an element in each texel. A packed one has a 2x2 block, in reading order, with
 * zeros past an odd edge. A texel's x is its column. */
precision highp float;
precision highp int;
precision highp sampler2D;

#define UNPACKED_PRODUCT 0
#define PACK 1
#define PACKED_PRODUCT 2
#define UNPACK 3

uniform sampler2D texture0, texture1, texture2;
uniform uvec2 numbers[2];
#define DEPTH int(numbers[0].x)
#define ALPHA uintBitsToFloat(numbers[1].x)
#define BETA uintBitsToFloat(numbers[1].y)

out vec4 result;

vec4 texel(sampler2D matrix, int row, int column, bool transposed) {
    return texelFetch(matrix, transposed ? ivec2(row, column) : ivec2(column, row), 0);
}

vec4 block(sampler2D matrix, int row, int column, bool transposed) {
    vec4 stored = texel(matrix, row, column, transposed);
    return transposed ? stored.xzyw : stored;
}

float element_or_zero(sampler2D matrix, ivec2 at) {
    ivec2 inside = min(at, textureSize(matrix, 0) - 1);
    return at == inside ? texelFetch(matrix, inside, 0).x : 0.0;
}

/* texture2 is C as it was. */
vec4 scaled(float sum, ivec2 at) {
    return vec4(BETA == 0.0 ? ALPHA * sum : ALPHA * sum + BETA * texelFetch(texture2, at, 0).x);
}

void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
#if STAGE == UNPACKED_PRODUCT
    float sum = 0.0;
    for (int i = 0; i < DEPTH; i++) {
        sum += texel(texture0, at.y, i, bool(TRANSPOSE_A)).x * texel(texture1, i, at.x, bool(TRANSPOSE_B)).x;
    }
    result = scaled(sum, at);
#elif STAGE == PACK
    result = vec4(element_or_zero(texture0, 2 * at), element_or_zero(texture0, 2 * at + ivec2(1, 0)),
                  element_or_zero(texture0, 2 * at + ivec2(0, 1)), element_or_zero(texture0, 2 * at + 1));
#elif STAGE == PACKED_PRODUCT
    /* Two fetches feed eight products, where unpacked they feed one. */
    vec4 sums = vec4(0.0);
    for (int i = 0; i < (DEPTH + 1) >> 1; i++) {
        vec4 a = block(texture0, at.y, i, bool(TRANSPOSE_A));
        vec4 b = block(texture1, i, at.x, bool(TRANSPOSE_B));
        sums += a.xxzz * b.xyxy + a.yyww * b.zwzw;
    }
    result = sums;
#elif STAGE == UNPACK
    vec4 sums = texelFetch(texture0, at >> 1, 0);
    vec2 row = (at.y & 1) == 0 ? sums.xy : sums.zw;
    result = scaled((at.x & 1) == 0 ? row.x : row.y, at);
#endif
}
