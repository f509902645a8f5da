/* What one launch of a case measured, as rows. Figures that follow from the samples are left to record.h. */
#pragma once

#include "bench/case.h"
#include "bench/ceiling.h"

/* A row for each variant, each followed by those of its chunks. */
json_t *case_rows(const ridge_case *self, const json_t *job);

ceiling_demand case_demand(const ridge_case *self);
