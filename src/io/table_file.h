/* What reading table files (table_file.c) and writing them (table_writer.c) share, and writing one piece by
 * piece, for tables that do not fit in memory. */
#pragma once

#include "io/output.h"

#include <ridge/table_file.h>

enum { TABLE_FILE_VERSION = 1 };
#define TABLE_FILE_VERSION_KEY "format_version"

/* A table, or a layer. */
typedef struct {
    const char *name;
    ridge_embedding_layout layout; /* Its pointers are not read. */
    bool pruned;
    const ridge_linear_layer *layer; /* To write. */

    /* As read from a file. */
    ridge_linear_options options;
    int64_t position;
} table_entry;

/* By its header alone. */
ridge_status table_file_recognise(const char *path, bool *is_table_file);

/* The caller then writes the mappings of the pruned tables, and after them the rows of all tables, both in
 * the order of `tables`. Mappings go first so that they are aligned. */
ridge_status table_file_write_header(output_file *file, const table_entry *tables, int64_t count);
