/* What the repeat operator's entry point asks of a variant. */
#pragma once

#include "device/context.h"
#include "ops/repeat/nest.h"
#include "ops/repeat/spread.h"

typedef enum {
    REPEAT_AUTO,
    REPEAT_BY_SOURCE,   /* Reads the source once, and writes each piece to all of its places. */
    REPEAT_BY_OUTPUT,   /* Writes the output in order, and reads each piece as often as it appears. */
    REPEAT_BY_BROADCAST /* A general strided copy, to which a stride of zero is nothing special. */
} repeat_strategy;

typedef struct repeat_variant repeat_variant;

struct repeat_variant {
    variant_header header;
    /* The output is not empty. */
    ridge_status (*run)(ridge_context *context, const repeat_variant *variant, const repeat_layout *layout);
    repeat_strategy strategy;
    spread_kernel spread; /* On the CPU; NULL for that of its best instruction set. */
};

extern const variant_table repeat_variants;

spread_kernel best_spread_kernel(void);

ridge_status repeat_on_cpu(ridge_context *context, const repeat_variant *variant,
                           const repeat_layout *layout);
ridge_status repeat_on_gpu(ridge_context *context, const repeat_variant *variant,
                           const repeat_layout *layout);
ridge_status repeat_reference(ridge_context *context, const repeat_variant *variant,
                              const repeat_layout *layout);
