/* Putting a case's rows under their ceilings. The runner measures the rates, and the supervisor keeps them
 * from one of its processes to the next. */
#pragma once

#include "bench/record.h"

typedef struct {
    supervisor *runner;
    json_t *rates; /* These three fields are those of a rate_store. */
    int64_t launch;
    bool is_final;
} placing;

/* A row that is impossibly far past its ceiling becomes wrong. One whose ceiling cannot be measured says why.
 */
ridge_status place_rows(const placing *self, case_record *record);
