/* Rows of the results file (docs/formats.md). */
#pragma once

#include "bench/case.h"
#include "bench/ceiling.h"

/* `job` is a case as the plan describes it. This is the row of a variant that has no figures. */
json_t *row_without_figures(const json_t *job, const char *variant, row_status status, const char *reason);

/* Appends a row for each variant and for each of its parts, and measures the rates that their ceilings need.
 */
ridge_status append_case_rows(const ridge_case *self, const json_t *job, rate_store *rates, json_t *rows);

/* Whether the row is wrong or an error, either of which fails the run. */
bool row_has_failed(const json_t *row);
