#pragma once

#include "bench/case.h"

/* Retires the variant if it remembers answers for a time that is shorter than `seconds`. */
void expiry_try(ridge_case *self, case_variant *variant, double seconds);
