/* numpy's .npy files, versions 1 to 3. */
#pragma once

#include "core/tensor.h"
#include "io/file.h"
#include "io/output.h"

bool npy_has_magic(mapped_file file);

/* `array` points into the file. */
ridge_status npy_parse(mapped_file file, tensor *array);

/* Writes the header for a row-major array with `array`'s type, byte order and shape. */
ridge_status npy_write_header(output_file *file, const tensor *array);
