/* Host memory: zeroed, aligned to a cache line, and on huge pages when large. */
#pragma once

#include "core/base.h"

enum { HUGE_PAGE = 2 << 20 };

/* NULL, with the message set, on failure. Pages of large blocks are left for their user to touch first. */
void *memory_allocate(int64_t bytes);
void memory_release(void *block);

/* Everything that one job acquired, released together, last first. Start from `arena scope = {0};`. */
typedef struct arena {
    struct arena_entry *last;
} arena;

/* These two return NULL, with the message set, on failure. */
void *arena_allocate(arena *scope, int64_t count, int64_t size);
char *arena_format(arena *scope, const char *format, ...) PRINTF_LIKE(2);

/* Has `release(resource)` called with the rest. If that cannot be arranged, it is called at once. */
ridge_status arena_defer(arena *scope, void (*release)(void *), void *resource);
void arena_release(arena *scope);

/* For results of the functions above: `TRY(allocated(block));` */
static inline ridge_status allocated(const void *block) {
    return block ? RIDGE_OK : RIDGE_OUT_OF_MEMORY;
}
