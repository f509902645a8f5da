/* Timing a variant's calls by a GPU's own clock. */
#pragma once

#include "bench/case.h"

typedef ridge_status calls_function(ridge_case *self, const case_variant *variant, int64_t calls);

/* Leaves the seconds that the calls took on the variant's stream in its figures[0]. */
ridge_status device_timer_run(ridge_case *self, case_variant *variant, calls_function *queue, int64_t calls);

/* After the last timing: retires the variants whose work the timer did not see, and warns where the host's
 * share matters. */
void device_timer_finish(ridge_case *self);
