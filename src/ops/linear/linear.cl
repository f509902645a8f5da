/* A plain linear layer on the stored form (stored.h): a thread for each output of each row. The host defines
 * STORAGE, QUANTIZES_X, ACTIVATION, X_DTYPE, Y_DTYPE and THREADS. */

enum { FLOAT32, FLOAT16, BFLOAT16, INT8, INT4 };
enum { NONE, RELU, GELU, SILU, SIGMOID };

/* Inputs that are summed by themselves, which keeps long sums accurate, and exact for integers. */
#define RUN 32

FUNCTION float weight_code(const GLOBAL uchar *codes, long input) {
    if (STORAGE == INT8) {
        return (float)((codes[input] ^ 128) - 128);
    }
    if (STORAGE == INT4) {
        return (float)(((codes[input / 2] >> (input % 2 * 4) & 15) ^ 8) - 8);
    }
    return load_float(STORAGE == FLOAT32   ? DTYPE_FLOAT32
                      : STORAGE == FLOAT16 ? DTYPE_FLOAT16
                                           : DTYPE_BFLOAT16,
                      codes, input);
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

KERNEL(THREADS)
linear(BUFFER(const uchar, x), BUFFER(uchar, y), BUFFER(const uchar, codes), BUFFER(const uchar, scales),
       BUFFER(const float, bias), long m, long n, long k, long group, long x_stride, long y_stride,
       long code_row_bytes, long scales_in_row) {
    BIND(const uchar, x);
    BIND(uchar, y);
    BIND(const uchar, codes);
    BIND(const uchar, scales);
    BIND(const float, bias);
    for (long at = BLOCK_ID * (long)THREADS + THREAD_ID; at < m * n; at += BLOCK_COUNT * (long)THREADS) {
        long row = at / n, output = at % n;
        /* quantizer_for, in kernels.h. */
        uint largest_bits = 0;
        for (long input = 0; QUANTIZES_X && input < k; input++) {
            largest_bits =
                max(largest_bits, as_uint(load_float(X_DTYPE, x, row * x_stride + input)) & 0x7fffffffu);
        }
        float largest = as_float(largest_bits);
        float boost = largest < 0x1p-100f ? 0x1p64f : 1;
        float inverse = largest > 0 ? divide(127, largest * boost) : 0;

        float total = 0;
        for (long first = 0; first < k; first += RUN) {
            float sum = 0;
            for (long input = first; input < first + RUN && input < k; input++) {
                float value = load_float(X_DTYPE, x, row * x_stride + input);
                sum = fma(QUANTIZES_X ? rint(value * boost * inverse) : value,
                          weight_code(codes + output * code_row_bytes, input), sum);
            }
            if (STORAGE == INT4) {
                sum *= load_float(DTYPE_BFLOAT16, scales, output * scales_in_row + first / group);
            }
            total += sum;
        }
        total *= STORAGE == INT8 ? load_float(DTYPE_FLOAT32, scales, output) : 1;
        total *= QUANTIZES_X ? largest / 127 : 1;
        store_float(Y_DTYPE, y, row * y_stride + output, activate(total + bias[output]));
    }
}
