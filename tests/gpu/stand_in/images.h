/* Compiled programs, as a driver gets them: a cubin or AMD's code object, which are ELF files; PTX; or the
 * path of a library from the stand-in compiler. */
#pragma once

#include "kernel.h"

#include <stddef.h>

size_t image_size(const void *image);
bool image_find_kernel(const void *image, const char *name, kernel_facts *kernel);
