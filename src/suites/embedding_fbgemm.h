#pragma once

#include "suites/embedding_inputs.h"

/* Adds FBGEMM as peers: first with its default settings, then with each of those that may suit it better. */
void add_fbgemm_variants(ridge_case *bench_case, const embedding_inputs *shape);
