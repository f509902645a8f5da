/* Each instruction set's kernel by itself, since whole calls stream only when they are very large. */
#include "support/testing.h"

#include "core/random.h"
#include "ops/repeat/variants.h"

enum { MOST_BYTES = 16 << 10, GUARD = 2 * CACHE_LINE };

static void check_spread(const repeat_variant *variant, spread job, int64_t offset) {
    _Alignas(CACHE_LINE) static uint8_t actual[MOST_BYTES + 3 * GUARD], expected[MOST_BYTES + 3 * GUARD];
    size_t total = (size_t)(job.units * job.unit_bytes * job.count + 3 * (int64_t)GUARD);
    uint8_t *to = (uint8_t *)memset(expected, 0, total) + GUARD + offset;
    for (int64_t copy = 0; copy < job.units * job.count; copy++) {
        to = mempcpy(to, job.source + copy / job.count * job.unit_bytes, (size_t)job.unit_bytes);
    }
    for (int streaming = 0; streaming < 2; streaming++) {
        memset(actual, 0, total);
        variant->spread(&job, actual + GUARD + offset, streaming);
        finish_streaming();
        if (memcmp(actual, expected, total) != 0) {
            fail_msg("%s, streaming %d: %" PRId64 " units of %" PRId64 " bytes, %" PRId64
                     " times, at offset %" PRId64,
                     variant->header.name, streaming, job.units, job.unit_bytes, job.count, offset);
        }
    }
}

/* The source has only the room that kernels are promised, so that a sanitizer sees any read beyond it. */
static void check_all_kernels(spread job, uint64_t *state) {
    int64_t room = job.count == 1 ? 0 : SPREAD_OVERREAD;
    int64_t bytes = job.units * job.unit_bytes + 2 * room;
    uint8_t *block = malloc((size_t)bytes);
    for (int64_t i = 0; i < bytes; i++) {
        block[i] = (uint8_t)(random_next(state) | 1);
    }
    job.source = block + room;
    const repeat_variant *variant = NULL;
    for (int64_t index = 0; (variant = variant_at(&repeat_variants, DEVICE_CPU, index)); index++) {
        if (variant->spread) {
            check_spread(variant, job, 0);
            check_spread(variant, job, 4 * random_below(state, CACHE_LINE / 4));
            check_spread(variant, job, random_below(state, CACHE_LINE));
        }
    }
    free(block);
}

static void every_unit_and_count_around_a_vector(void **unused) {
    uint64_t state = 1;
    for (int64_t unit_bytes = 1; unit_bytes <= 2 * CACHE_LINE + 2; unit_bytes++) {
        for (int64_t count = 1; count <= max_i64(5, 3 * (int64_t)CACHE_LINE / unit_bytes); count++) {
            int64_t most_units = MOST_BYTES / (unit_bytes * count);
            check_all_kernels((spread){NULL, 1 + random_below(&state, 3), unit_bytes, count}, &state);
            check_all_kernels((spread){NULL, most_units - random_below(&state, 9), unit_bytes, count},
                              &state);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_unit_and_count_around_a_vector)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
