/* The contents of a file, mapped or read. Either lasts as long as `scope`. Messages name the file. */
#pragma once

#include "core/memory.h"

#include <sys/stat.h>

typedef struct {
    const uint8_t *data;
    int64_t size;
} mapped_file;

/* Costs nothing until it is used, but follows the file: reading past a new, shorter end raises SIGBUS. */
ridge_status file_map(const char *path, arena *scope, mapped_file *file);

/* A copy of the first `limit` bytes at most, which nothing that happens to the file can change. */
ridge_status file_read(const char *path, int64_t limit, arena *scope, mapped_file *file);

/* Unless it is NULL, this is told of each mapping. Only a program may set it, before it starts threads. */
extern ridge_status (*file_mapping_observer)(const char *path, const struct stat *status, mapped_file file);

ridge_status file_check_unchanged(const char *path, const struct stat *before, const struct stat *now);

/* For a check that is shared with arguments, when what it checked came from a file. */
static inline ridge_status blame_file(ridge_status status) {
    return status == RIDGE_INVALID_ARGUMENT ? RIDGE_BAD_FILE : status;
}

/* Gives back the memory behind a part of a mapping that will not be needed soon. It stays readable. */
void file_forget(const void *start, int64_t bytes);

/* Stops the system from reading ahead in a part of a mapping of which little will be needed. */
void file_expect_few_reads(const void *start, int64_t bytes);
