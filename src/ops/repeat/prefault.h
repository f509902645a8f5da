#pragma once

#include "core/threads.h"

/* If a large block has never been touched, has the system supply all of its pages now. Contents stay as they
 * are. The only failures are the pool's. */
ridge_status prefault_if_untouched(thread_pool *pool, uint8_t *block, int64_t bytes);
