/* Rows of the results file (docs/results.md). */
#pragma once

#include "bench/case.h"
#include "bench/ceiling.h"

/* With its status and its error, and no times. */
json_t *variant_row(const ridge_case *self, const json_t *job, const case_variant *variant);

/* Appends a row for each variant and each of its parts, and measures the rates that their ceilings need. */
ridge_status append_case_rows(ridge_case *self, const json_t *job, rate_store *rates, json_t *rows);
