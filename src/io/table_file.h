/* Writing a table file piece by piece, for tables that do not fit in memory. */
#pragma once

#include "io/file.h"

#include <ridge/table_file.h>

typedef struct {
    const char *name;
    ridge_embedding_layout layout; /* Its pointers are not read. */
    bool pruned;
} table_entry;

/* The caller then writes the mappings of the pruned tables, and after them the rows of all tables, both in
 * the order of `tables`. Mappings go first so that they are aligned. */
ridge_status table_file_write_header(output_file *file, const table_entry *tables, int64_t count);
