#pragma once

#include "core/threads.h"

/* Whether the system has yet to supply the pages of a large block. */
bool is_untouched(uint8_t *block, int64_t bytes);

/* Has it supply them all now. Contents stay as they are. The only failures are the pool's. */
ridge_status prefault(thread_pool *pool, uint8_t *block, int64_t bytes);
