/* Two sets of results, case by case (docs/comparing.md). */
#pragma once

#include "bench/results.h"
#include "report/grid.h"

typedef struct {
    double threshold; /* Such as 0.05. */
    double drift;     /* The least by which two separate runs are taken to differ for no reason. */
    bool allow_missing;
    const char *old_name, *new_name;
} comparison_options;

/* {passed, threshold, problems, warnings, cases}. */
ridge_status comparison_make(const json_t *old, const json_t *new, const comparison_options *options,
                             arena *scope, json_t **comparison);

ridge_status comparison_write(const json_t *comparison, page to);
