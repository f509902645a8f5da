/* Finding the name that a misspelt one was meant to be. */
#pragma once

#include "compiler/workspace.h"

/* Start from `suggestion nearest = {misspelt};`. */
typedef struct {
    const char *misspelt;
    const char *best;
    int distance;
} suggestion;

void suggest(suggestion *nearest, const char *candidate);

/* "; did you mean 'name'?", or "" if nothing was near. */
const char *suggestion_text(workspace *space, const suggestion *nearest);
