/* What the stand-in driver reads from a compiled program, which is an ELF file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_PARAMETERS = 64 };

typedef struct {
    uint32_t max_threads;
    int parameter_count;
    uint16_t parameter_sizes[MAX_PARAMETERS];
} cubin_kernel;

size_t cubin_size(const void *image);
bool cubin_find_kernel(const void *image, const char *name, cubin_kernel *kernel);
