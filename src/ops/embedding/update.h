/* How lookups and updates keep out of each other's way on the host, at no cost to lookups that meet none.
 *
 * An update counts a change of its table before it writes the rows, and another after. A lookup that finds
 * the counts even, and the same at its end, read no row meanwhile. Any other runs again, with updates held
 * off. What it read the first time does no harm, since no address comes from a row. */
#pragma once

#include "ops/embedding/table.h"

typedef struct {
    uint64_t sum, any_odd;
} change_mark;

static inline change_mark mark_changes(ridge_embedding_table *const *tables, int64_t count) {
    change_mark mark = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const uint64_t changes = atomic_load_explicit(&tables[i]->changes, memory_order_acquire);
        mark = (change_mark){mark.sum + changes, mark.any_odd | changes % 2};
    }
    return mark;
}

static inline bool is_unchanged(ridge_embedding_table *const *tables, int64_t count, change_mark before) {
    atomic_thread_fence(memory_order_acquire);
    return !before.any_odd && mark_changes(tables, count).sum == before.sum;
}

/* Any number of lookups may hold them at once. */
void hold_updates(void);
void release_updates(void);
