/* The classic timing of shaders: 40 launches and one download, divided by 40. */
#pragma once

#include "suites/matmul_check.h"

/* Adds each of the device's variants, timed that way, and names the one to compare with. */
ridge_status add_classically_timed(ridge_case *bench_case, ridge_matmul_problem shape, const char **baseline);
