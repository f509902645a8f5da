#include "bench/chunks.h"

#include "bench/sampling.h"

/* Shares of the median chunk's rate. A chunk is doubtful a little before a report would call it slow. */
static const double slow_share = 0.85, doubtful_share = 0.92;

static double best_rate(const case_variant *variant, int64_t chunk, int first_round, int end) {
    double best = 0;
    for (int round = first_round; round < end; round++) {
        best = fmax(best, variant->spec.chunk_bytes[chunk] / samples_of(variant, chunk + 1)[round]);
    }
    return best;
}

/* Between timings the variant's `figures` are free, and there is one for each chunk. */
static double median_best_rate(const case_variant *variant, int first_round, int end) {
    for (int64_t chunk = 0; chunk < variant->spec.chunk_count; chunk++) {
        variant->figures[chunk] = best_rate(variant, chunk, first_round, end);
    }
    return estimate_median(variant->figures, (int)variant->spec.chunk_count).median;
}

chunk_standard standard_for_chunks(const ridge_case *self, const case_variant *variant) {
    const int half = self->rounds / 2;
    return (chunk_standard){
        {median_best_rate(variant, 0, half), median_best_rate(variant, half, self->rounds)}};
}

bool chunk_is_slow(const ridge_case *self, const case_variant *variant, chunk_standard standard,
                   int64_t chunk) {
    const int half = self->rounds / 2;
    return best_rate(variant, chunk, 0, half) < slow_share * standard.rates[0] &&
           best_rate(variant, chunk, half, self->rounds) < slow_share * standard.rates[1];
}

bool has_doubtful_chunk(const ridge_case *self) {
    bool found = false;
    for (const case_variant *variant = self->variants; variant < self->variants + self->variant_count;
         variant++) {
        const int64_t chunks = variant->status == ROW_OK ? variant->spec.chunk_count : 0;
        const double least = chunks ? doubtful_share * median_best_rate(variant, 0, self->rounds) : 0;
        for (int64_t chunk = 0; chunk < chunks && !found; chunk++) {
            found = best_rate(variant, chunk, 0, self->rounds) < least;
        }
    }
    return found;
}
