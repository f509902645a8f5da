/* Cases that cannot tell a right variant from one that does nothing. */
#pragma once

#include "bench/case.h"

/* Warns of each kept answer that has no numbers, or that a trivial answer would pass for on every set. */
void weakness_note(ridge_case *self);
