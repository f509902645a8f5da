#pragma once

#include "arrays.h"

#define TABLE_CAPSULE "ridge.table"

/* What such a capsule holds. */
typedef struct {
    ridge_embedding_table *table;
    ridge_embedding_layout layout;
    PyObject *arrays; /* Keeps the rows and the mapping alive. */
    PyObject *device;
} table_handle;
