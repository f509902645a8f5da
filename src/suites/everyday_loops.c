/* The kernels of suites/kernels as a C programmer would write them. */
#include "suites/kernel_loops.h"
#include "suites/loop_pragmas.h"

#include <math.h>

static float dot(const float *a, const float *b, long length) {
    float sum = 0;
    PRAGMA(omp simd reduction(+ : sum))
    for (long i = 0; i < length; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

static float largest(const float *row, long length) {
    float most = -INFINITY;
    PRAGMA(omp simd reduction(max : most))
    for (long i = 0; i < length; i++) {
        most = row[i] > most ? row[i] : most;
    }
    return most;
}

static void matvec(const loop_call *call, long size, const float *restrict m, float *restrict out) {
    EACH_ROW
    for (long x = 0; x < size; x++) {
        out[x] = dot(m + x * size, call->arrays[1], size);
    }
}

static void matmul_transposed(const loop_call *call, long size, const float *restrict a,
                              float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        for (long x = 0; x < size; x++) {
            out[y * size + x] = dot(a + y * size, call->arrays[1] + x * size, size);
        }
    }
}

static void row_max(const loop_call *call, long size, const float *restrict m, float *restrict out) {
    EACH_ROW
    for (long x = 0; x < size; x++) {
        out[x] = largest(m + x * size, size);
    }
}

static void nearest(const loop_call *call, long size, const float *restrict points, float *restrict out) {
    EACH_ROW
    for (long x = 0; x < size; x++) {
        float least = INFINITY;
        for (long centre = 0; centre < CENTRES; centre++) {
            float square = 0;
            PRAGMA(omp simd reduction(+ : square))
            for (long i = 0; i < DIMENSIONS; i++) {
                float difference = points[x * DIMENSIONS + i] - call->arrays[1][centre * DIMENSIONS + i];
                square += difference * difference;
            }
            least = square < least ? square : least;
        }
        out[x] = least;
    }
}

static void transpose(const loop_call *call, long size, const float *restrict m, float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        for (long x = 0; x < size; x++) {
            out[y * size + x] = m[x * size + y];
        }
    }
}

static void softmax(const loop_call *call, long size, const float *restrict m, float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        float most = largest(m + y * size, size);
        float total = 0;
        for (long i = y * size; i < (y + 1) * size; i++) {
            out[i] = expf(m[i] - most);
            total += out[i];
        }
        for (long i = y * size; i < (y + 1) * size; i++) {
            out[i] /= total;
        }
    }
}

static void convolution(const loop_call *call, long size, const float *restrict picture,
                        float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        for (long x = 0; x < size; x++) {
            out[y * size + x] = 0;
        }
        for (long tap = 0; tap < (long)FILTER_SIDE * FILTER_SIDE; tap++) {
            long down = tap / FILTER_SIDE - FILTER_SIDE / 2;
            long right = tap % FILTER_SIDE - FILTER_SIDE / 2;
            long end = y + down < 0 || y + down >= size ? 0 : right > 0 ? size - right : size;
            EACH_COLUMN
            for (long x = right < 0 ? -right : 0; x < end; x++) {
                out[y * size + x] += picture[(y + down) * size + x + right] * call->arrays[1][tap];
            }
        }
    }
}

static void heat(const loop_call *call, long size, const float *restrict t, float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        long end = y == 0 || y == size - 1 ? 0 : (y + 1) * size - 1;
        for (long i = y * size; i < (y + 1) * size; i++) {
            out[i] = t[i];
        }
        EACH_COLUMN
        for (long i = y * size + 1; i < end; i++) {
            out[i] = t[i] + 0.2F * (t[i - size] + t[i + size] + t[i - 1] + t[i + 1] - 4 * t[i]);
        }
    }
}

static void tone_curve(const loop_call *call, long size, const float *restrict values, float *restrict out) {
    const float *table = call->arrays[1];
    EACH_CELL
    for (long x = 0; x < size; x++) {
        float place = values[x] * (CURVE_ENTRIES - 2);
        int below = (int)place;
        out[x] = table[below] + (place - (float)below) * (table[below + 1] - table[below]);
    }
}

static void search(const loop_call *call, long size, const float *restrict values, float *restrict out) {
    EACH_ROW
    for (long x = 0; x < size; x++) {
        int low = 0;
        for (int high = SORTED_ENTRIES; low < high;) {
            int middle = (low + high) >> 1;
            bool is_below = call->arrays[1][middle] < values[x];
            low = is_below ? middle + 1 : low;
            high = is_below ? high : middle;
        }
        out[x] = (float)low;
    }
}

static void collatz(const loop_call *call, long size, const float *restrict starts, float *restrict out) {
    EACH_ROW
    for (long x = 0; x < size; x++) {
        int steps = 0;
        for (long n = (long)starts[x]; n != 1; steps++) {
            n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        }
        out[x] = (float)steps;
    }
}

static void silu(const loop_call *call, long size, const float *restrict v, float *restrict out) {
    EACH_CELL
    for (long x = 0; x < size; x++) {
        out[x] = v[x] / (1 + expf(-v[x]));
    }
}

static void cross_entropy(const loop_call *call, long size, const float *restrict guesses,
                          float *restrict out) {
    EACH_CELL
    for (long x = 0; x < size; x++) {
        float p = 0.01F + 0.98F * guesses[x];
        float t = call->arrays[1][x];
        out[x] = -(t * logf(p) + (1 - t) * logf(1 - p));
    }
}

static void haversine(const loop_call *call, long size, const float *restrict latitudes,
                      float *restrict out) {
    float cosine = cosf(call->numbers[0]);
    EACH_CELL
    for (long x = 0; x < size; x++) {
        float north = sinf((latitudes[x] - call->numbers[0]) / 2);
        float east = sinf((call->arrays[1][x] - call->numbers[1]) / 2);
        out[x] = north * north + cosine * cosf(latitudes[x]) * east * east;
    }
}

workload_loop *const everyday_loops[WORKLOAD_COUNT] = {[WORKLOAD_MATVEC] = matvec,
                                                       [WORKLOAD_MATMUL_TRANSPOSED] = matmul_transposed,
                                                       [WORKLOAD_ROW_MAX] = row_max,
                                                       [WORKLOAD_NEAREST] = nearest,
                                                       [WORKLOAD_TRANSPOSE] = transpose,
                                                       [WORKLOAD_SOFTMAX] = softmax,
                                                       [WORKLOAD_CONVOLUTION] = convolution,
                                                       [WORKLOAD_HEAT] = heat,
                                                       [WORKLOAD_TONE_CURVE] = tone_curve,
                                                       [WORKLOAD_SEARCH] = search,
                                                       [WORKLOAD_COLLATZ] = collatz,
                                                       [WORKLOAD_SILU] = silu,
                                                       [WORKLOAD_CROSS_ENTROPY] = cross_entropy,
                                                       [WORKLOAD_HAVERSINE] = haversine};
