/* Two sets of results, case by case (docs/comparing.md). */
#pragma once

#include "bench/results.h"
#include "report/grid.h"

typedef struct {
    double threshold; /* Such as 0.05. */
    double drift;     /* By which two saved runs are taken to differ for no reason; NaN for the usual. */
    bool allow_missing;
    const char *old_name, *new_name;
} comparison_options;

#define USUAL_COMPARISON ((comparison_options){.threshold = 0.05, .drift = NAN})

/* {passed, threshold, problems, warnings, cases}. */
ridge_status comparison_make(const json_t *old, const json_t *new, const comparison_options *options,
                             arena *scope, json_t **comparison);

/* Such as "Failed at a 5% threshold: 1 slower, 3 same". */
void comparison_summarize(const json_t *comparison, char summary[MESSAGE_SIZE]);

ridge_status comparison_write(const json_t *comparison, page to);
