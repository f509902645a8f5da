/* Choosing among an operator's variants. Each operator has one table of them, best first, whose rows
 * start with a `variant_header`. */
#pragma once

#include "core/cpu.h"
#include "core/dtype.h"

typedef enum {
    DEVICE_CPU = 1,
    DEVICE_REFERENCE = 2,
    DEVICE_CUDA = 4,
    DEVICE_OPENCL = 8,
    DEVICE_GLES = 16,
    DEVICE_WASM = 32,
    DEVICE_HIP = 64,
    DEVICE_HOST = DEVICE_CPU | DEVICE_REFERENCE,
    DEVICE_GPU = DEVICE_CUDA | DEVICE_HIP | DEVICE_OPENCL,
    DEVICE_ANY = DEVICE_HOST | DEVICE_GPU | DEVICE_GLES | DEVICE_WASM
} device_kind;

/* What a device can do. Code outside the backends asks for these, and never for a device's kind. */
typedef enum {
    CAN_SHARE_HOST_MEMORY = 1, /* Its addresses are the host's. */
    CAN_LAUNCH = 2,            /* It runs programs written for prelude.cl. */
    CAN_USE_WARPS = 4,         /* In those, the threads of a wave can vote. */
    CAN_USE_DOUBLES = 8,
    CAN_REACH_ACROSS_BUFFERS = 16, /* A kernel can reach one buffer by an offset from another. */
    CAN_REACH_PINNED_MEMORY = 32,  /* A running kernel sees what the host writes there. */
    CAN_ALLOCATE_IN_ORDER = 64     /* Allocating and releasing can be queued on a stream. */
} device_ability;

#define DTYPE_BIT(dtype) (UINT32_C(1) << (dtype))

typedef struct {
    const char *name;
    device_kind devices; /* The backends that it is written for. */
    cpu_feature requires;
    uint32_t dtypes; /* The DTYPE_BIT of each type that it computes in, for an operator that has a choice. */
} variant_header;

/* What a variant is wanted for. */
typedef struct {
    device_kind device;
    device_ability abilities;
    ridge_dtype dtype; /* 0 for any. */
    const char *name;  /* NULL for the best. */
} variant_need;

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

/* NULL, with the message set, if no variant meets the need. */
const void *variant_for(const variant_table *table, variant_need need);

/* For an operator with one type: the variant called `name`, or the best for NULL. NULL, with the message set,
 * if it cannot run. */
const void *variant_choose(const variant_table *table, device_kind device, const char *name);
