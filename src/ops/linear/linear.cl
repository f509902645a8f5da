/* A linear layer on the stored form (stored.h). `naive` has a thread for each result. `dots` reads the
 * weights once for every ROWS rows of x, in wide loads, which is the best there is for a few rows.
 *
 * The host defines STORAGE, QUANTIZES_X, ACTIVATION, X_DTYPE, Y_DTYPE and THREADS. For `dots` it adds ROWS,
 * LANES and OUTPUTS_EACH; and WIDE_X and WIDE_CODES, for an operand whose rows all start at aligned pieces.
 */

/* As in gpu.c. */
typedef struct {
    long m, n, k, group, x_stride, y_stride, code_row_bytes, scales_in_row, part_depth;
} layer_facts;

#define LAYER                                                                                                \
    BUFFER(const uchar, x), BUFFER(uchar, y), BUFFER(const uchar, codes), BUFFER(const uchar, scales),       \
        BUFFER(const float, bias), BUFFER(uchar, scratch), long x_scales_at, long sums_at,                   \
        const layer_facts facts
#define BIND_LAYER()                                                                                         \
    BIND(const uchar, x);                                                                                    \
    BIND(uchar, y);                                                                                          \
    BIND(const uchar, codes);                                                                                \
    BIND(const uchar, scales);                                                                               \
    BIND(const float, bias);                                                                                 \
    BIND(uchar, scratch)

enum { FLOAT32, FLOAT16, BFLOAT16, INT8, INT4 };
enum { NONE, RELU, GELU, SILU, SIGMOID };

/* Inputs that are summed by themselves, which keeps long sums accurate, and exact for integers. */
#define RUN 32
#define CODE_DTYPE (STORAGE == FLOAT32 ? DTYPE_FLOAT32 : STORAGE == FLOAT16 ? DTYPE_FLOAT16 : DTYPE_BFLOAT16)

FUNCTION float weight_code(const GLOBAL uchar *codes, long input) {
    if (STORAGE == INT8) {
        return (float)((codes[input] ^ 128) - 128);
    }
    if (STORAGE == INT4) {
        return (float)(((codes[input / 2] >> (input % 2 * 4) & 15) ^ 8) - 8);
    }
    return load_float(CODE_DTYPE, codes, input);
}

FUNCTION float activate(float x) {
    if (ACTIVATION == RELU) {
        return x < 0 ? 0 : x;
    }
    if (ACTIVATION == GELU) {
        return x * (0.5f * erfc(x * -0.70710678f));
    }
    if (ACTIVATION == SILU || ACTIVATION == SIGMOID) {
        return (ACTIVATION == SILU ? x : 1) / (1 + exp(-x));
    }
    return x;
}

/* OpenCL's own division need not be rounded correctly, and a code of x would then differ from the host's. */
FUNCTION float divide(float a, float b) {
    float rough = a / b;
    return fma(fma(-rough, b, a), 1 / b, rough);
}

/* quantizer_for, in kernels.h. A row's code is rint(value * boost * inverse). */
typedef struct {
    float boost, inverse, scale;
} quantizer;

FUNCTION uint magnitude_bits(const GLOBAL uchar *x, long position) {
    return as_uint(load_float(X_DTYPE, x, position)) & 0x7fffffffu;
}

FUNCTION quantizer quantizer_for(uint largest_bits) {
    const float largest = as_float(largest_bits), boost = largest < 0x1p-100f ? 0x1p64f : 1;
    const quantizer made = {boost, largest > 0 ? divide(127, largest * boost) : 0, largest / 127};
    return made;
}

FUNCTION float group_scale(const GLOBAL uchar *scales, layer_facts facts, long output, uint group) {
    return load_float(DTYPE_BFLOAT16, scales, output * facts.scales_in_row + group);
}

FUNCTION void finish(GLOBAL uchar *y, const GLOBAL uchar *scales, const GLOBAL float *bias, layer_facts facts,
                     long row, long output, float total, float x_scale) {
    total *= STORAGE == INT8 ? load_float(DTYPE_FLOAT32, scales, output) : 1;
    store_float(Y_DTYPE, y, row * facts.y_stride + output, activate(total * x_scale + bias[output]));
}

#ifndef ROWS

KERNEL(THREADS) naive(LAYER) {
    BIND_LAYER();
    const long at = BLOCK_ID * (long)THREADS + THREAD_ID, row = at / facts.n, output = at % facts.n;
    if (row >= facts.m) {
        return;
    }
    uint largest_bits = 0;
    for (long input = 0; QUANTIZES_X && input < facts.k; input++) {
        largest_bits = max(largest_bits, magnitude_bits(x, row * facts.x_stride + input));
    }
    const quantizer of_row = quantizer_for(largest_bits);
    float total = 0;
    for (long first = 0; first < facts.k; first += RUN) {
        float sum = 0;
        for (long input = first; input < first + RUN && input < facts.k; input++) {
            float value = load_float(X_DTYPE, x, row * facts.x_stride + input);
            sum = fma(QUANTIZES_X ? rint(value * of_row.boost * of_row.inverse) : value,
                      weight_code(codes + output * facts.code_row_bytes, input), sum);
        }
        total +=
            STORAGE == INT4 ? sum * group_scale(scales, facts, output, (uint)(first / facts.group)) : sum;
    }
    finish(y, scales, bias, facts, row, output, total, QUANTIZES_X ? of_row.scale : 1);
}

#else

/* ---- LANES threads share OUTPUTS_EACH outputs, and take turns at *pieces* of 8 inputs. Their sums are then
 * added in order. A layer with few outputs also has its inputs cut into *parts* of `part_depth`, one for each
 * BLOCK_ID_Y, which `add_parts` adds in order. None of this depends on the number of rows, so a row's bits
 * are the same in any batch. ---- */

#define PIECE 8
#define BLOCK_OUTPUTS (THREADS / LANES * OUTPUTS_EACH)

/* A block for each row. Its codes go to the start of `scratch` as float16, which holds them and NaN exactly,
 * in rows that are padded to whole pieces. */
KERNEL(THREADS) quantize_rows(LAYER) {
    SHARED uint largest_of[THREADS];
    BIND_LAYER();
    const long start = BLOCK_ID * facts.x_stride, padded = (facts.k + PIECE - 1) / PIECE * PIECE;
    uint largest_bits = 0;
    for (long input = THREAD_ID; input < facts.k; input += THREADS) {
        largest_bits = max(largest_bits, magnitude_bits(x, start + input));
    }
    largest_of[THREAD_ID] = largest_bits;
    BARRIER();
    for (int other = 0; other < THREADS; other++) {
        largest_bits = max(largest_bits, largest_of[other]);
    }
    const quantizer of_row = quantizer_for(largest_bits);
    for (long input = THREAD_ID; input < facts.k; input += THREADS) {
        store_float(DTYPE_FLOAT16, scratch, BLOCK_ID * padded + input,
                    rint(load_float(X_DTYPE, x, start + input) * of_row.boost * of_row.inverse));
    }
    if (THREAD_ID == 0) {
        ((GLOBAL float *)(scratch + x_scales_at))[BLOCK_ID] = of_row.scale;
    }
}

FUNCTION float x_scale_of(const GLOBAL uchar *x_scales, long row) {
    return QUANTIZES_X ? ((const GLOBAL float *)x_scales)[row] : 1;
}

FUNCTION void read_aligned_floats(int dtype, const GLOBAL uchar *elements, long first, float *values) {
    if (dtype == DTYPE_FLOAT32) {
        UNROLL
        for (int i = 0; i < PIECE; i += 4) {
            const float4 four = *(const GLOBAL float4 *)(elements + 4 * (first + i));
            values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z, values[i + 3] = four.w;
        }
        return;
    }
    const uint4 four = *(const GLOBAL uint4 *)(elements + 2 * first);
    const uint words[4] = {four.x, four.y, four.z, four.w};
    UNROLL
    for (int i = 0; i < PIECE; i++) {
        const ushort bits = (ushort)(words[i / 2] >> i % 2 * 16);
        values[i] = dtype == DTYPE_FLOAT16 ? float_from_half(bits) : as_float((uint)bits << 16);
    }
}

/* Only the first `count` inputs exist, and the others read as 0. */
FUNCTION void read_x(const GLOBAL uchar *x, long first, int count, float *values) {
    const int dtype = QUANTIZES_X ? DTYPE_FLOAT16 : X_DTYPE;
    if (WIDE_X && count == PIECE) {
        read_aligned_floats(dtype, x, first, values);
        return;
    }
    UNROLL
    for (int i = 0; i < PIECE; i++) {
        values[i] = i < count ? load_float(dtype, x, first + i) : 0;
    }
}

/* Under the exponent at which a code's lowest bit is worth 1, it needs no conversion, which GPUs do slowly.
 */
FUNCTION float signed_code(uint word, int position, int bits) {
    const uint sign = 1U << (bits - 1);
    return as_float((word >> position * bits & (2 * sign - 1)) ^ (0x4b000000U | sign)) - (0x1p23f + sign);
}

FUNCTION void read_codes(const GLOBAL uchar *codes, int first, int count, float *values) {
    if (!WIDE_CODES || count < PIECE) {
        UNROLL
        for (int i = 0; i < PIECE; i++) {
            values[i] = i < count ? weight_code(codes, first + i) : 0;
        }
    } else if (STORAGE == INT4) {
        const uint word = *(const GLOBAL uint *)(codes + first / 2);
        UNROLL
        for (int i = 0; i < PIECE; i++) {
            values[i] = signed_code(word, i, 4);
        }
    } else if (STORAGE == INT8) {
        const uint2 two = *(const GLOBAL uint2 *)(codes + first);
        UNROLL
        for (int i = 0; i < PIECE; i++) {
            values[i] = signed_code(i < 4 ? two.x : two.y, i % 4, 8);
        }
    } else {
        read_aligned_floats(CODE_DTYPE, codes, first, values);
    }
}

/* Outputs and rows past the last repeat it, and their sums are never stored. */
FUNCTION void add_piece(const GLOBAL uchar *x, const GLOBAL uchar *codes, const GLOBAL uchar *scales,
                        layer_facts facts, long first_row, long first_output, int first, int count,
                        float totals[ROWS][OUTPUTS_EACH]) {
    float weights[OUTPUTS_EACH][PIECE], factors[OUTPUTS_EACH];
    const uint group = STORAGE == INT4 ? (uint)first / (uint)facts.group : 0;
    UNROLL
    for (int i = 0; i < OUTPUTS_EACH; i++) {
        const long output = min(first_output + i, facts.n - 1);
        read_codes(codes + output * facts.code_row_bytes, first, count, weights[i]);
        factors[i] = STORAGE == INT4 ? group_scale(scales, facts, output, group) : 1;
    }
    UNROLL
    for (int row = 0; row < ROWS; row++) {
        float values[PIECE];
        read_x(x, min(first_row + row, facts.m - 1) * facts.x_stride + first, count, values);
        UNROLL
        for (int i = 0; i < OUTPUTS_EACH; i++) {
            float sum = values[0] * weights[i][0];
            UNROLL
            for (int input = 1; input < PIECE; input++) {
                sum = fma(values[input], weights[i][input], sum);
            }
            totals[row][i] = fma(sum, factors[i], totals[row][i]);
        }
    }
}

KERNEL_FOR_BLOCKS(THREADS, 2) dots(LAYER) {
    /* The extra float spreads the threads' loads over the banks. */
    SHARED float gathered[ROWS * BLOCK_OUTPUTS][LANES + 1];
    BIND_LAYER();
    /* Neighbouring blocks have the same weights, and so find them in the cache. */
    const uint row_blocks = (uint)((facts.m + ROWS - 1) / ROWS);
    const long first_row = (long)(BLOCK_ID % row_blocks) * ROWS;
    const long first_output = (long)(BLOCK_ID / row_blocks) * BLOCK_OUTPUTS;
    const uint lane = THREAD_ID % LANES, own_outputs = THREAD_ID / LANES * OUTPUTS_EACH;
    const int end = (int)min((BLOCK_ID_Y + 1) * facts.part_depth, facts.k);

    float totals[ROWS][OUTPUTS_EACH] = {{0}};
    int first = (int)(BLOCK_ID_Y * facts.part_depth) + lane * PIECE;
    for (; first + PIECE <= end; first += LANES * PIECE) {
        add_piece(x, codes, scales, facts, first_row, first_output + own_outputs, first, PIECE, totals);
    }
    if (first < end) {
        add_piece(x, codes, scales, facts, first_row, first_output + own_outputs, first, end - first, totals);
    }

    UNROLL
    for (int i = 0; i < ROWS * OUTPUTS_EACH; i++) {
        gathered[i / OUTPUTS_EACH * BLOCK_OUTPUTS + own_outputs + i % OUTPUTS_EACH][lane] =
            totals[i / OUTPUTS_EACH][i % OUTPUTS_EACH];
    }
    BARRIER();
    const long row = first_row + THREAD_ID / BLOCK_OUTPUTS, output = first_output + THREAD_ID % BLOCK_OUTPUTS;
    if (THREAD_ID >= ROWS * BLOCK_OUTPUTS || row >= facts.m || output >= facts.n) {
        return;
    }
    float total = 0;
    for (int other = 0; other < LANES; other++) {
        total += gathered[THREAD_ID][other];
    }
    if (BLOCK_COUNT_Y > 1) {
        ((GLOBAL float *)(scratch + sums_at))[(BLOCK_ID_Y * facts.m + row) * facts.n + output] = total;
    } else {
        finish(y, scales, bias, facts, row, output, total, x_scale_of(scratch + x_scales_at, row));
    }
}

KERNEL(THREADS) add_parts(LAYER) {
    BIND_LAYER();
    const long at = BLOCK_ID * (long)THREADS + THREAD_ID, row = at / facts.n;
    if (row >= facts.m) {
        return;
    }
    float total = 0;
    for (long part = 0; part * facts.part_depth < facts.k; part++) {
        total += ((const GLOBAL float *)(scratch + sums_at))[part * facts.m * facts.n + at];
    }
    finish(y, scales, bias, facts, row, at % facts.n, total, x_scale_of(scratch + x_scales_at, row));
}

#endif
