#include "core/tensor.h"

#include "core/half.h"
#include "core/status.h"
#include "core/widen.h"

#include <stdio.h>

static const struct {
    const char *name;
    int64_t size;
} dtypes[] = {
    [DTYPE_OPAQUE] = {"unknown", 0},  [RIDGE_BOOL] = {"bool", 1},       [RIDGE_INT8] = {"int8", 1},
    [RIDGE_INT16] = {"int16", 2},     [RIDGE_INT32] = {"int32", 4},     [RIDGE_INT64] = {"int64", 8},
    [RIDGE_UINT8] = {"uint8", 1},     [RIDGE_UINT16] = {"uint16", 2},   [RIDGE_UINT32] = {"uint32", 4},
    [RIDGE_UINT64] = {"uint64", 8},   [RIDGE_FLOAT16] = {"float16", 2}, [RIDGE_BFLOAT16] = {"bfloat16", 2},
    [RIDGE_FLOAT32] = {"float32", 4}, [RIDGE_FLOAT64] = {"float64", 8},
};

int64_t dtype_size(ridge_dtype dtype) {
    return (size_t)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

const char *dtype_name(ridge_dtype dtype) {
    return dtypes[dtype_size(dtype) ? dtype : DTYPE_OPAQUE].name;
}

bool dtype_is_float(ridge_dtype dtype) {
    return dtype >= RIDGE_FLOAT16 && dtype <= RIDGE_FLOAT64;
}

bool dtype_is_integer(ridge_dtype dtype) {
    return dtype >= RIDGE_INT8 && dtype <= RIDGE_UINT64;
}

void tensor_set_dtype(tensor *array, ridge_dtype dtype) {
    array->dtype = dtype;
    array->element_size = dtype_size(dtype);
    snprintf(array->type_name, sizeof array->type_name, "%s", dtype_name(dtype));
}

ridge_status tensor_lay_out(tensor *array, bool column_major, int64_t *bytes) {
    int64_t stride = array->element_size;
    for (int step = 0; step < array->rank; step++) {
        int axis = column_major ? step : array->rank - 1 - step;
        array->strides[axis] = stride;
        /* Empty axes count as one here, so that no product of the other extents can overflow later. */
        if (array->shape[axis] < 0 || !checked_multiply(stride, max_i64(array->shape[axis], 1), &stride)) {
            return fail(RIDGE_INVALID_ARGUMENT, "no array of %s can have the shape %s", array->type_name,
                        format_shape(array).text);
        }
    }
    *bytes = tensor_count(array) * array->element_size;
    return RIDGE_OK;
}

int64_t tensor_count(const tensor *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        count *= array->shape[axis];
    }
    return count;
}

shape_text format_shape(const tensor *array) {
    shape_text result = {"("};
    size_t used = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 axis ? ", " : "", array->shape[axis]);
    }
    snprintf(result.text + used, sizeof result.text - used, array->rank == 1 ? ",)" : ")");
    return result;
}

static bool is_row_major(const tensor *array) {
    int64_t stride = array->element_size;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->shape[axis] > 1 && array->strides[axis] != stride) {
            return false;
        }
        stride *= array->shape[axis];
    }
    return true;
}

bool tensor_is_plain(const tensor *array, ridge_dtype dtype) {
    return array->dtype == dtype && !array->big_endian &&
           (uintptr_t)array->data % (uintptr_t)array->element_size == 0 && is_row_major(array);
}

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
        return (double)integer_from_bits(dtype, bits);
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
        uint64_t bits = load_bits(run.start + i * run.stride, dtypes[dtype].size, array->big_endian);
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
               start + i * dtypes[dtype].size, BLOCK * (size_t)dtypes[dtype].size);
        for (int lane = 0; lane < BLOCK; lane++) {
            out[i + lane] =
                dtype == RIDGE_BFLOAT16 ? float_from_bfloat16(upper_halves[lane]) : (float)doubles[lane];
        }
    }
    for (; i < count; i++) {
        out[i] = (float)dtype_load(dtype, start + i * dtypes[dtype].size);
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
    if (is_row_major(array)) {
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
