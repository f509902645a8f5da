/* The one view of an operand, whether it came from a file, from Python or from a C struct: a type, a shape,
 * strides of any sign, and where the memory is. It owns nothing. */
#pragma once

#include "core/dtype.h"
#include "core/memory.h"

#include <string.h>

enum { MAX_RANK = 8 };

typedef enum { PLACE_HOST, PLACE_DEVICE } memory_place;

typedef struct {
    const uint8_t *data; /* The element at position 0 of every axis. It need not be aligned. */
    ridge_dtype dtype;
    char type_name[DTYPE_NAME_SIZE]; /* For messages; an opaque type keeps its file's spelling. */
    int64_t element_size;
    bool big_endian;
    int rank;
    int64_t shape[MAX_RANK];
    int64_t strides[MAX_RANK]; /* In bytes. */
    memory_place place;
} tensor;

/* ---- tensor.c ---- */

/* Sets the dtype, its name and its size. */
static inline void tensor_set_dtype(tensor *array, ridge_dtype dtype) {
    array->dtype = dtype;
    array->element_size = dtype_size(dtype);
    memcpy(array->type_name, dtype_name(dtype), sizeof array->type_name);
}

/* Sets dense strides from the shape and gives the size in bytes, or fails if that overflows. */
ridge_status tensor_lay_out(tensor *array, bool column_major, int64_t *bytes);

static inline int64_t tensor_count(const tensor *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        count *= array->shape[axis];
    }
    return count;
}

/* A run of bytes, as a view. */
tensor tensor_of_bytes(const void *data, int64_t bytes);

/* Gives an array that has its type and shape a row-major layout, and zeroed elements that last as long as
 * `scope`. */
ridge_status tensor_allocate(tensor *array, arena *scope);

typedef struct {
    char text[MAX_RANK * 22 + 4];
} shape_text;

shape_text format_shape(const tensor *array); /* As Python writes it: "(3, 4)", "(3,)", "()". */
bool tensors_have_one_shape(const tensor *a, const tensor *b);

bool tensor_is_row_major(const tensor *array);
/* Whether C can read its elements as `dtype` through a pointer, whatever its strides. */
bool tensor_is_native(const tensor *array, ridge_dtype dtype);
/* Whether `data` already is a row-major C array of `dtype`. */
bool tensor_is_plain(const tensor *array, ridge_dtype dtype);

/* Between views on the host with one shape and element size, which do not overlap. */
void tensor_copy(const tensor *to, const tensor *from);

/* ---- overlap.c ---- */

/* Whether the memory from the first byte to the last of one reaches into that of the other. */
bool spans_overlap(const tensor *a, const tensor *b);
/* Whether some byte is in an element of each. Interleaved views, such as blocks of one matrix, are apart.
 * Strides so tangled that the answer would take long count as overlapping. */
bool tensors_overlap(const tensor *a, const tensor *b);
/* Whether two elements of one view share a byte. */
bool tensor_overlaps_itself(const tensor *array);

/* ---- convert.c ---- */

/* Converts `count` elements, from the `first` in row-major order, to float32, float64, int64, int32 or bool.
 * An integer that does not fit, or a mask value other than 0 and 1, is an error naming its position. */
ridge_status tensor_convert(const tensor *array, int64_t first, int64_t count, ridge_dtype dtype, void *out);

/* The whole array as `dtype`: its own memory where that is plain, otherwise a copy in `scope`. */
ridge_status tensor_as(const tensor *array, ridge_dtype dtype, arena *scope, const void **elements);
