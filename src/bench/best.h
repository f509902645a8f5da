/* `--best AXIS`: which of an axis's values is the fastest. Cases that differ only in that axis are rivals,
 * and are timed in the same rounds. */
#pragma once

#include "bench/record.h"

/* Orders `jobs` so that rivals are neighbours. Refuses an axis that none of them has. */
ridge_status best_gather_rivals(json_t *jobs, const char *axis, arena *scope);

bool best_are_rivals(const json_t *job, const json_t *other, const char *axis);

/* Appends to `winners` an entry for each variant that the rivals have times for (docs/results.md). */
void best_append_winners(const case_record *rivals, int64_t count, const char *axis, json_t *winners);
