/* Which of a variant's chunks are slow. Other programs can only slow a round down, so a chunk is judged by
 * its fastest round, against the median chunk's fastest. */
#pragma once

#include "bench/case.h"

/* The median chunk's best rate, in each half of the rounds. */
typedef struct {
    double rates[2];
} chunk_standard;

chunk_standard standard_for_chunks(const ridge_case *self, const case_variant *variant);

/* Whether it was well below the standard in both halves. */
bool chunk_is_slow(const ridge_case *self, const case_variant *variant, chunk_standard standard,
                   int64_t chunk);

/* Whether some variant has a chunk that a report might yet call slow. */
bool has_doubtful_chunk(const ridge_case *self);
