/* Long work inside LLVM, which cannot be interrupted. It runs on a thread that the caller can walk away from.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Runs `work` on `job`, and returns true once that is done. If `*cancelled` is set first it returns false,
 * and the job then belongs to the thread, which ends by calling `discard`. */
bool run_unless_cancelled(void (*work)(void *job), void (*discard)(void *job), void *job,
                          const atomic_bool *cancelled);
