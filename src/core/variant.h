/* Choosing among an operator's variants. Each operator has one table of them, best first, whose rows
 * start with a `variant_header`. */
#pragma once

#include "core/cpu.h"

typedef enum {
    DEVICE_CPU = 1,
    DEVICE_REFERENCE = 2,
    DEVICE_CUDA = 4,
    DEVICE_OPENCL = 8,
    DEVICE_GLES = 16,
    DEVICE_WASM = 32,
    DEVICE_HOST = DEVICE_CPU | DEVICE_REFERENCE,
    DEVICE_GPU = DEVICE_CUDA | DEVICE_OPENCL,
    DEVICE_ANY = DEVICE_HOST | DEVICE_GPU | DEVICE_GLES | DEVICE_WASM
} device_kind;

typedef struct {
    const char *name;
    device_kind devices;
    cpu_feature requires;
} variant_header;

typedef struct {
    const char *operator_name;
    const void *rows;
    size_t count, row_size;
} variant_table;

#define VARIANT_TABLE(operator_name, rows)                                                                   \
    { operator_name, rows, COUNT_OF(rows), sizeof((rows)[0]) }

/* The `index`th variant that runs on this machine's `device`; NULL past the last. */
const void *variant_at(const variant_table *table, device_kind device, int64_t index);
const char *variant_name_at(const variant_table *table, device_kind device, int64_t index);

/* The variant called `name`, or the best for NULL. NULL, with the message set, if it cannot run. */
const void *variant_choose(const variant_table *table, device_kind device, const char *name);
