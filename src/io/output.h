/* Files are written aside, to replace the real one at the end. */
#pragma once

#include "core/memory.h"

typedef struct output_file output_file;

/* Unless output_commit succeeds first, releasing `scope` leaves `path` as it was. So does the death of the
 * process. A path that is a pipe, a device or standard output is written directly. A read-only file is
 * refused, and any other keeps its permissions, and its owner where the system allows. */
ridge_status output_open(const char *path, arena *scope, output_file **file);
const char *output_path(const output_file *file);
bool output_is_stdout(const output_file *file);
ridge_status output_write(output_file *file, const void *data, int64_t bytes);
ridge_status output_commit(output_file *file);

/* In either case. `extension` has its dot. */
bool has_extension(const char *path, const char *extension);

/* Refuses a name that promises another format than those of `extensions`, such as ".npy or .safetensors". A
 * name that promises none, such as /dev/stdout or result.tmp, passes. */
ridge_status output_check_name(const char *path, const char *extensions);
