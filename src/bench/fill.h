/* Writing the contents of a set of inputs, on the host. */
#pragma once

#include "bench/case.h"

typedef enum {
    FILL_WITH_NEW_SEED,
    /* For a `fill` that goes by the number of the set alone: asks it for a set that the case does not have.
     */
    FILL_BEYOND_SETS
} fill_source;

ridge_status fill_set(ridge_case *self, int64_t set, fill_source source);
