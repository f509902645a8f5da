/* PNG images as kernels see them: (height, width, 4) floats from 0 to 1, with row 0 at the bottom. */
#pragma once

#include "core/tensor.h"
#include "io/file.h"
#include "io/output.h"

bool png_has_magic(mapped_file file);

/* Any colour type and depth. Samples are taken as they are stored, with no gamma or colour profile applied.
 */
ridge_status png_parse(mapped_file file, arena *scope, tensor *image);

/* Whether an array of this shape is an image: (height, width), or that with 1 to 4 channels. */
ridge_status png_check_shape(const tensor *image);

/* Writes a plain row-major array with 8 bits a channel. Values are clamped, and NaN is 0. */
ridge_status png_write(output_file *file, const tensor *image, arena *scope);
