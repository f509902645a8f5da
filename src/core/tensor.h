/* A read-only view of an array as a file holds it: any strides, alignment and byte order. */
#pragma once

#include "core/memory.h"

enum { MAX_RANK = 8 };

/* Elements that Ridge can move but not read as numbers, such as complex or 8-bit floats. */
#define DTYPE_OPAQUE ((ridge_dtype)0)

typedef struct {
    const uint8_t *data;
    ridge_dtype dtype;
    char type_name[24]; /* For messages; an opaque type keeps its file's spelling. */
    int64_t element_size;
    bool big_endian;
    int rank;
    int64_t shape[MAX_RANK];
    int64_t strides[MAX_RANK]; /* In bytes. */
} tensor;

/* 0 for a value that is no dtype. */
int64_t dtype_size(ridge_dtype dtype);
const char *dtype_name(ridge_dtype dtype);
bool dtype_is_float(ridge_dtype dtype);
bool dtype_is_integer(ridge_dtype dtype);

/* One little-endian element, aligned or not. */
double dtype_load(ridge_dtype dtype, const void *element);

/* Sets the dtype, its name and its size. */
void tensor_set_dtype(tensor *array, ridge_dtype dtype);

/* Sets dense strides from the shape and gives the size in bytes, or fails if that overflows. */
ridge_status tensor_lay_out(tensor *array, bool column_major, int64_t *bytes);

int64_t tensor_count(const tensor *array);

typedef struct {
    char text[MAX_RANK * 22 + 4];
} shape_text;

shape_text format_shape(const tensor *array); /* As Python writes it: "(3, 4)", "(3,)", "()". */

/* Whether `data` already is a row-major C array of `dtype`. */
bool tensor_is_plain(const tensor *array, ridge_dtype dtype);

/* Converts `count` elements, from the `first` in row-major order, to float32, int64, int32 or bool.
 * An integer that does not fit, or a mask value other than 0 and 1, is an error naming its position. */
ridge_status tensor_convert(const tensor *array, int64_t first, int64_t count, ridge_dtype dtype, void *out);

/* The whole array as `dtype`: its own memory where that is plain, otherwise a copy in `scope`. */
ridge_status tensor_as(const tensor *array, ridge_dtype dtype, arena *scope, const void **elements);
