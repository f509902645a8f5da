/* A kernel as an ES module that needs nothing of Ridge. */
#pragma once

#include "compiler/targets/example.h"

/* As the source calls it, where that is a plain name. */
const char *argument_name(workspace *space, const syntax_tree *tree, int index);

/* JavaScript's typed array for a dtype. */
const char *typed_array_name(ridge_dtype dtype);
