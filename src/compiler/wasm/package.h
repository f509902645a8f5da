/* A kernel as an ES module that needs nothing of Ridge. */
#pragma once

#include "compiler/targets/example.h"

/* JavaScript's typed array for a dtype. */
const char *typed_array_name(ridge_dtype dtype);
