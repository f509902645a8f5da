/* Each follows its kernel in examples/kernels operation for operation. The stencils keep their edges out of
 * the vectorised loop, as a careful programmer would. */
#include "suites/kernel_loops.h"

#include "core/base.h"
#include "suites/loop_pragmas.h"

#include <math.h>

static void matmul(const loop_call *call, long size, const float *restrict a, float *restrict out) {
    const float *restrict b = call->arrays[1];
    EACH_ROW
    for (long y = 0; y < size; y++) {
        float *restrict sums = out + y * size;
        for (long x = 0; x < size; x++) {
            sums[x] = 0;
        }
        for (long i = 0; i < size; i++) {
            EACH_COLUMN
            for (long x = 0; x < size; x++) {
                sums[x] += a[y * size + i] * b[i * size + x];
            }
        }
    }
}

static void map(const loop_call *call, long size, const float *restrict v, float *restrict out) {
    EACH_CELL
    for (long x = 0; x < size; x++) {
        float t = v[x];
        out[x] = t * t * 0.5F + sqrtf(fabsf(t)) - t * 0.25F;
    }
}

/* Compilers do not vectorise an inner loop whose length differs by lane, so it runs 7 times under a test. */
static void divergent(const loop_call *call, long size, const float *restrict v, float *restrict out) {
    EACH_CELL
    for (int x = 0; x < (int)size; x++) {
        float t = v[x];
        float result = t > 0.5F ? 3 * t * t : t > 0 ? 2 * sqrtf(t) : -t;
        UNROLL
        for (int i = 0; i < 7; i++) {
            result = i < x % 7 + 1 ? result + 0.125F : result;
        }
        out[x] = result;
    }
}

static void mandelbrot(const loop_call *call, long size, const float *restrict unused, float *restrict out) {
    EACH_UNEVEN_ROW
    for (long row = 0; row < size; row++) {
        float y = call->numbers[1] + ((float)row / (float)size - 0.5F) * call->numbers[2];
        EACH_COLUMN
        for (int column = 0; column < (int)size; column++) {
            float x = call->numbers[0] + ((float)column / (float)size - 0.5F) * call->numbers[2];
            float real = 0;
            float imaginary = 0;
            int steps = 0;
            for (; steps < 256 && real * real + imaginary * imaginary <= 4; steps++) {
                float next = real * real - imaginary * imaginary + x;
                imaginary = 2 * real * imaginary + y;
                real = next;
            }
            out[row * size + column] = (float)steps / 256;
        }
    }
}

/* `at` counts floats, not pixels. */
static ALWAYS_INLINE float blur_channel(const float *const rows[5], long size, long at, bool is_edge) {
    float sum = 0;
    UNROLL
    for (int tap = 0; tap < 25; tap++) {
        long dx = tap % 5 - 2;
        sum += rows[tap / 5][is_edge ? 4 * min_i64(max_i64(at / 4 + dx, 0), size - 1) + at % 4 : at + 4 * dx];
    }
    return sum / 25;
}

static void blur(const loop_call *call, long size, const float *restrict image, float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        const float *rows[5];
        for (int i = 0; i < 5; i++) {
            rows[i] = image + 4 * size * min_i64(max_i64(y + i - 2, 0), size - 1);
        }
        EACH_COLUMN
        for (long at = 8; at < 4 * size - 8; at++) {
            out[4 * size * y + at] = blur_channel(rows, size, at, false);
        }
        for (long at = 0; at < min_i64(8, 4 * size); at++) {
            out[4 * size * y + at] = blur_channel(rows, size, at, true);
            out[4 * size * (y + 1) - 1 - at] = blur_channel(rows, size, 4 * size - 1 - at, true);
        }
    }
}

static ALWAYS_INLINE float life_cell(const float *const rows[3], long left, long x, long right) {
    int count = 0;
    UNROLL
    for (int i = 0; i < 3; i++) {
        count += (rows[i][left] > 0.5F) + (rows[i][x] > 0.5F) + (rows[i][right] > 0.5F);
    }
    return (float)((count == 3) | ((rows[1][x] > 0.5F) & (count == 4)));
}

static void life(const loop_call *call, long size, const float *restrict board, float *restrict out) {
    EACH_ROW
    for (long y = 0; y < size; y++) {
        const float *rows[3] = {board + (y + size - 1) % size * size, board + y * size,
                                board + (y + 1) % size * size};
        EACH_COLUMN
        for (long x = 1; x < size - 1; x++) {
            out[y * size + x] = life_cell(rows, x - 1, x, x + 1);
        }
        out[y * size] = life_cell(rows, size - 1, 0, 1 % size);
        out[y * size + size - 1] = life_cell(rows, (2 * size - 2) % size, size - 1, 0);
    }
}

/* A block of bodies goes through the loop together, which is the form that gcc vectorises. */
static void nbody(const loop_call *call, long size, const float *restrict bodies, float *restrict out) {
    enum { BLOCK = 64 };
    EACH_ROW
    for (long first = 0; first < size; first += BLOCK) {
        float place[3][BLOCK] = {{0}};
        float pull[3][BLOCK] = {{0}};
        long count = min_i64(BLOCK, size - first);
        for (long i = 0; i < 3 * count; i++) {
            place[i % 3][i / 3] = bodies[4 * (first + i / 3) + i % 3];
        }
        for (const float *other = bodies; other < bodies + 4 * size; other += 4) {
            EACH_COLUMN
            for (int i = 0; i < BLOCK; i++) {
                float dx = other[0] - place[0][i];
                float dy = other[1] - place[1][i];
                float dz = other[2] - place[2][i];
                float square = dx * dx + dy * dy + dz * dz + 0.01F;
                float strength = other[3] / (square * sqrtf(square));
                pull[0][i] += dx * strength;
                pull[1][i] += dy * strength;
                pull[2][i] += dz * strength;
            }
        }
        for (long i = 0; i < 3 * count; i++) {
            out[3 * first + i] = pull[i % 3][i / 3];
        }
    }
}

static ALWAYS_INLINE float normal(float d) {
    float k = 1 / (1 + 0.2316419F * fabsf(d));
    float series =
        k * (0.31938153F + k * (-0.356563782F + k * (1.781477937F + k * (-1.821255978F + k * 1.330274429F))));
    float tail = 0.39894228F * expf(-0.5F * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

static void black_scholes(const loop_call *call, long size, const float *restrict spots,
                          float *restrict out) {
    const float *restrict strikes = call->arrays[1];
    const float *restrict years = call->arrays[2];
    float rate = call->numbers[0];
    float volatility = call->numbers[1];
    EACH_CELL
    for (long x = 0; x < size; x++) {
        float spread = volatility * sqrtf(years[x]);
        float d = (logf(spots[x] / strikes[x]) + (rate + 0.5F * volatility * volatility) * years[x]) / spread;
        out[x] = spots[x] * normal(d) - strikes[x] * expf(-rate * years[x]) * normal(d - spread);
    }
}

static ALWAYS_INLINE uint32_t mix(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6b;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35;
    return bits ^ bits >> 16;
}

/* The same generator as Math.random's, with a fixed seed. */
static ALWAYS_INLINE float draw(uint32_t cell, uint32_t number) {
    uint32_t bits = mix(cell) + number * 0x9e3779b9;
    return (float)(int32_t)(mix((bits ^ bits >> 16) * 0x7feb352d ^ cell) >> 8) * 0x1p-24F;
}

static void pi(const loop_call *call, long size, const float *restrict unused, float *restrict out) {
    EACH_ROW
    for (long cell = 0; cell < size; cell++) {
        int hits = 0;
        PRAGMA(omp simd reduction(+ : hits))
        for (uint32_t i = 0; i < PI_POINTS; i++) {
            float x = draw((uint32_t)cell, 2 * i + 1);
            float y = draw((uint32_t)cell, 2 * i + 2);
            hits += x * x + y * y < 1;
        }
        out[cell] = (float)(4 * hits) / PI_POINTS;
    }
}

void run_kernel_loop(workload_id workload, const loop_call *call) {
    static workload_loop *const loops[WORKLOAD_COUNT] = {matmul, map,   divergent,     mandelbrot, blur,
                                                         life,   nbody, black_scholes, pi};
    (loops[workload] ? loops : everyday_loops)[workload](call, call->size, call->arrays[0], call->output);
}
