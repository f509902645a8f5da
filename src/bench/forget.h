/* Undoing what earlier calls left in the machine. */
#pragma once

#include "bench/case.h"

/* A pool's workers spin for a while after a call, on cores that whatever is timed next needs. */
void let_other_threads_sleep(void);

/* Caches, the TLB and the branch predictor all learn from a call, and make the next one on the same inputs
 * faster. Once they have forgotten, only a variant's own memory can. */
ridge_status forget_earlier_calls(ridge_case *self, int64_t set);
