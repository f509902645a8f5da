#pragma once

#include "core.h"

#define TABLE_CAPSULE "ridge.table"

/* What such a capsule holds. */
typedef struct {
    ridge_embedding_table *table;
    int64_t dim;
    PyObject *layout; /* Keeps the rows and the mapping alive. */
    PyObject *device;
} table_handle;
