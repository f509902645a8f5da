/* Files are read by mapping, and written aside, to replace the real one at the end. */
#pragma once

#include "core/memory.h"

typedef struct {
    const uint8_t *data;
    int64_t size;
} mapped_file;

/* The mapping lasts as long as `scope`. */
ridge_status file_map(const char *path, arena *scope, mapped_file *file);

/* For a check that is shared with arguments, when what it checked came from a file. */
static inline ridge_status blame_file(ridge_status status) {
    return status == RIDGE_INVALID_ARGUMENT ? RIDGE_BAD_FILE : status;
}

/* Gives back the memory behind a part of a mapping that will not be needed soon. It stays readable. */
void file_forget(const void *start, int64_t bytes);

typedef struct output_file output_file;

/* Unless output_commit succeeds first, releasing `scope` leaves `path` as it was.
 * So does the death of the process. A path that is a pipe, a device or standard output is written directly.
 */
ridge_status output_open(const char *path, arena *scope, output_file **file);
bool output_is_stdout(const output_file *file);
ridge_status output_write(output_file *file, const void *data, int64_t bytes);
ridge_status output_commit(output_file *file);
