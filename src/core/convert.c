/* Reading the elements of a view, whatever their type, byte order and alignment. */
#include "core/tensor.h"

#include "core/half.h"
#include "core/status.h"
#include "core/widen.h"

#include <math.h>

static ALWAYS_INLINE uint64_t load_bits(const uint8_t *element, int64_t size, bool big_endian) {
    uint64_t bits = 0;
    memcpy(&bits, element, (size_t)size);
    return big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static ALWAYS_INLINE int64_t integer_from_bits(ridge_dtype dtype, uint64_t bits) {
    switch (dtype) {
    case RIDGE_INT8:
        return (int8_t)bits;
    case RIDGE_INT16:
        return (int16_t)bits;
    case RIDGE_INT32:
        return (int32_t)bits;
    default:
        return (int64_t)bits;
    }
}

/* The table's sizes, in a form that folds where the dtype is a constant. */
static ALWAYS_INLINE int64_t size_known_of(ridge_dtype dtype) {
    return dtype == RIDGE_FLOAT64 || dtype == RIDGE_INT64 ? 8
           : dtype == RIDGE_FLOAT32                       ? 4
           : dtype == RIDGE_BFLOAT16                      ? 2
                                                          : dtype_size(dtype);
}

/* E5M2 is the upper half of a float16. The others spend no codes on infinities, and FNUZ none on -0. */
static double number_from_float8(ridge_dtype dtype, uint8_t bits) {
    const bool is_fnuz = dtype == DTYPE_FLOAT8_E4M3_FNUZ || dtype == DTYPE_FLOAT8_E5M2_FNUZ;
    if (dtype == DTYPE_FLOAT8_E5M2) {
        return float_from_half((uint16_t)(bits << 8));
    }
    if (is_fnuz ? bits == 0x80 : (bits & 0x7f) == 0x7f) {
        return NAN;
    }
    const int fraction_bits = traits_of(dtype)->digits - 1, bias = (1 << (6 - fraction_bits)) - !is_fnuz;
    const int exponent = (bits & 0x7f) >> fraction_bits;
    const int significand = (bits & ((1 << fraction_bits) - 1)) | (exponent > 0) << fraction_bits;
    const double magnitude =
        (double)((int64_t)significand << (exponent > 0 ? exponent : 1)) / (1 << (bias + fraction_bits));
    return bits & 0x80 ? -magnitude : magnitude;
}

static ALWAYS_INLINE double number_from_bits(ridge_dtype dtype, uint64_t bits) {
    double wide = 0;
    switch (dtype) {
    case RIDGE_FLOAT16:
        return float_from_half((uint16_t)bits);
    case RIDGE_BFLOAT16:
        return float_from_bfloat16((uint16_t)bits);
    case RIDGE_FLOAT32:
        return float_from_bits((uint32_t)bits);
    case RIDGE_FLOAT64:
        memcpy(&wide, &bits, sizeof wide);
        return wide;
    case RIDGE_UINT64:
        return (double)bits;
    default:
        return dtype > RIDGE_FLOAT64 ? number_from_float8(dtype, (uint8_t)bits)
                                     : (double)integer_from_bits(dtype, bits);
    }
}

double dtype_load(ridge_dtype dtype, const void *element) {
    return number_from_bits(dtype, load_bits(element, dtype_size(dtype), false));
}

/* Elements that are `stride` bytes apart; `position` is the first one's in the whole array. */
typedef struct {
    const uint8_t *start;
    int64_t stride, count, position;
} element_run;

static ALWAYS_INLINE void floats_from(const tensor *array, element_run run, ridge_dtype dtype,
                                      float *restrict out) {
    for (int64_t i = 0; i < run.count; i++) {
        uint64_t bits = load_bits(run.start + i * run.stride, size_known_of(dtype), array->big_endian);
        out[i] = (float)number_from_bits(dtype, bits);
    }
}

/* The same for elements that are dense and little-endian, in blocks that compilers vectorise. */
static ALWAYS_INLINE void floats_from_dense(const uint8_t *restrict start, int64_t count, ridge_dtype dtype,
                                            float *restrict out) {
    enum { BLOCK = 8 };
    int64_t i = 0;
    for (; i + BLOCK <= count; i += BLOCK) {
        uint16_t upper_halves[BLOCK];
        double doubles[BLOCK];
        memcpy(dtype == RIDGE_BFLOAT16 ? (void *)upper_halves : (void *)doubles,
               start + i * size_known_of(dtype), BLOCK * (size_t)size_known_of(dtype));
        for (int lane = 0; lane < BLOCK; lane++) {
            out[i + lane] =
                dtype == RIDGE_BFLOAT16 ? float_from_bfloat16(upper_halves[lane]) : (float)doubles[lane];
        }
    }
    for (; i < count; i++) {
        out[i] = (float)dtype_load(dtype, start + i * size_known_of(dtype));
    }
}

static bool convert_dense_floats(ridge_dtype dtype, element_run run, float *out) {
    switch (dtype) {
    case RIDGE_FLOAT16:
        widen_halves(run.start, run.count, out);
        return true;
    case RIDGE_BFLOAT16:
        floats_from_dense(run.start, run.count, RIDGE_BFLOAT16, out);
        return true;
    case RIDGE_FLOAT32:
        memcpy(out, run.start, (size_t)run.count * sizeof *out);
        return true;
    case RIDGE_FLOAT64:
        floats_from_dense(run.start, run.count, RIDGE_FLOAT64, out);
        return true;
    default:
        return false;
    }
}

/* The types that checkpoints use get loops of their own, since they come by the gigabyte. */
static void convert_to_floats(const tensor *array, element_run run, float *out) {
    if (run.stride == array->element_size && !array->big_endian &&
        convert_dense_floats(array->dtype, run, out)) {
        return;
    }
    switch (array->dtype) {
    case RIDGE_FLOAT32:
        floats_from(array, run, RIDGE_FLOAT32, out);
        break;
    case RIDGE_FLOAT64:
        floats_from(array, run, RIDGE_FLOAT64, out);
        break;
    default:
        floats_from(array, run, array->dtype, out);
    }
}

static ALWAYS_INLINE void doubles_from(const tensor *array, element_run run, ridge_dtype dtype,
                                       double *restrict out) {
    for (int64_t i = 0; i < run.count; i++) {
        out[i] = number_from_bits(
            dtype, load_bits(run.start + i * run.stride, size_known_of(dtype), array->big_endian));
    }
}

static void convert_to_doubles(const tensor *array, element_run run, double *out) {
    switch (array->dtype) {
    case RIDGE_FLOAT32:
        doubles_from(array, run, RIDGE_FLOAT32, out);
        break;
    case RIDGE_FLOAT64:
        doubles_from(array, run, RIDGE_FLOAT64, out);
        break;
    case RIDGE_INT64:
        doubles_from(array, run, RIDGE_INT64, out);
        break;
    default:
        doubles_from(array, run, array->dtype, out);
    }
}

static ridge_status convert_to_mask(const tensor *array, element_run run, uint8_t *out) {
    for (int64_t i = 0; i < run.count; i++) {
        uint64_t bits = load_bits(run.start + i * run.stride, array->element_size, array->big_endian);
        double value = number_from_bits(array->dtype, bits);
        if (value != 0 && value != 1) {
            return fail(RIDGE_INVALID_ARGUMENT, "position %" PRId64 " holds %g; a mask holds only 0 and 1",
                        run.position + i, value);
        }
        out[i] = value == 1;
    }
    return RIDGE_OK;
}

static ridge_status convert_to_integers(const tensor *array, element_run run, ridge_dtype dtype, void *out) {
    for (int64_t i = 0; i < run.count; i++) {
        uint64_t bits = load_bits(run.start + i * run.stride, array->element_size, array->big_endian);
        int64_t value = integer_from_bits(array->dtype, bits);
        if ((array->dtype == RIDGE_UINT64 && value < 0) ||
            (dtype == RIDGE_INT32 && value != (int32_t)value)) {
            return fail(RIDGE_INVALID_ARGUMENT, "position %" PRId64 " holds %.0f, which does not fit %s",
                        run.position + i, number_from_bits(array->dtype, bits), dtype_name(dtype));
        }
        if (dtype == RIDGE_INT32) {
            ((int32_t *)out)[i] = (int32_t)value;
        } else {
            ((int64_t *)out)[i] = value;
        }
    }
    return RIDGE_OK;
}

/* The elements from `position` on for as long as they are evenly spaced, or `limit` of them. */
static element_run run_at(const tensor *array, int64_t position, int64_t limit) {
    if (tensor_is_row_major(array)) {
        return (element_run){array->data + position * array->element_size, array->element_size, limit,
                             position};
    }
    element_run run = {.start = array->data, .count = 1, .position = position};
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        int64_t coordinate = position % array->shape[axis];
        position /= array->shape[axis];
        run.start += coordinate * array->strides[axis];
        if (axis == array->rank - 1) {
            run.stride = array->strides[axis];
            run.count = min_i64(array->shape[axis] - coordinate, limit);
        }
    }
    return run;
}

ridge_status tensor_convert(const tensor *array, int64_t first, int64_t count, ridge_dtype dtype, void *out) {
    /* An empty array has no values to be wrong, and numpy makes `np.array([])` float64. */
    bool wants_integers = dtype_is_integer(dtype);
    if (count > 0 && (array->dtype == DTYPE_OPAQUE || (wants_integers && !dtype_is_integer(array->dtype)))) {
        return fail(RIDGE_INVALID_ARGUMENT, "it holds %s, where %s are needed", array->type_name,
                    wants_integers ? "integers" : "real numbers");
    }
    for (int64_t done = 0; done < count;) {
        element_run run = run_at(array, first + done, count - done);
        void *target = (uint8_t *)out + done * dtype_size(dtype);
        if (dtype == RIDGE_FLOAT32) {
            convert_to_floats(array, run, target);
        } else if (dtype == RIDGE_FLOAT64) {
            convert_to_doubles(array, run, target);
        } else if (dtype == RIDGE_BOOL) {
            TRY(convert_to_mask(array, run, target));
        } else {
            TRY(convert_to_integers(array, run, dtype, target));
        }
        done += run.count;
    }
    return RIDGE_OK;
}

ridge_status tensor_as(const tensor *array, ridge_dtype dtype, arena *scope, const void **elements) {
    if (tensor_is_plain(array, dtype)) {
        *elements = array->data;
        return RIDGE_OK;
    }
    void *copy = arena_allocate(scope, tensor_count(array), dtype_size(dtype));
    TRY(allocated(copy));
    *elements = copy;
    return tensor_convert(array, 0, tensor_count(array), dtype, copy);
}
