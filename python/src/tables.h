#pragma once

#include "arrays.h"

#define TABLE_CAPSULE "ridge.table"

/* What such a capsule holds. */
typedef struct {
    ridge_embedding_table *table;
    ridge_embedding_layout layout;
    int64_t row_bytes; /* Of all its rows. */
    PyObject *arrays;  /* Keeps the rows and the mapping alive. */
    PyObject *device;
} table_handle;

/* How Python's layouts spell ridge_unknown. Any other value is an index. */
enum { UNKNOWN_IS_ERROR = -1, UNKNOWN_IS_SKIPPED = -2 };

/* (bits, dim, rows, mapping, padding_index, is_tbe, unknown) */
bool read_layout(holder *held, PyObject *tuple, ridge_embedding_layout *layout);

/* In linear.c. The first gives a new capsule, and the second NULL for anything but one. */
PyObject *create_layer(const ridge_linear_options *options, PyObject *device_name);
const ridge_linear_layer *layer_in(PyObject *capsule);
