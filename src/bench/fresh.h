/* Fresh inputs, which catch a variant that remembers its answers. */
#pragma once

#include "bench/case.h"

/* Comes last in a case, since it replaces the last set of inputs. */
void fresh_try(ridge_case *self);
