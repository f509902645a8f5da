/* The array that a command computes, and the file that it goes to. */
#pragma once

#include "core/tensor.h"
#include "io/output.h"

/* Gives an array that has its type and shape a row-major layout. Refuses one that memory cannot hold, since
 * the system would promise more than it has, and end the process once that is touched. */
ridge_status lay_out_in_memory(tensor *array, int64_t *bytes);

/* The same, and then its elements, which last as long as `scope`. */
ridge_status allocate_array(tensor *array, arena *scope, void **elements);

/* Refuses an output that is the file `input`, for inputs that the output could not stand in for. Either may
 * be NULL. */
ridge_status check_spares(const char *output, const char *input);

/* For write_array. */
ridge_status open_for_array(const char *path, const tensor *array, arena *scope, output_file **file);

/* For a command that also prints. If the file is standard output, what it prints goes to standard error. */
ridge_status open_beside_printing(const char *path, const char *extensions, arena *scope, output_file **file);

/* Replaces the old file, unless Ctrl-C came first or an input has changed. */
ridge_status commit_result(output_file *file);
