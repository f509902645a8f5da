/* Probes on every device and variant. Besides a probe's own check, the memory is read back and compared with
 * what the documentation promises, and faults are planted to see that the check finds them. */
#include "support/testing.h"

#include "core/random.h"
#include "ops/memory/probe.h"
#include "support/devices.h"

enum { MOST_CHUNKS = 4, THREADS = 3 };

static const ridge_probe_test moving_tests[] = {RIDGE_PROBE_READ, RIDGE_PROBE_WRITE, RIDGE_PROBE_COPY};

static ridge_probe_options options_for(ridge_probe_test test, const ridge_probe_chunk *chunks,
                                       int64_t count) {
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.test = test;
    options.chunks = chunks;
    options.chunk_count = count;
    return options;
}

static ridge_probe *started_probe(ridge_context *context, const ridge_probe_options *options, uint64_t seed) {
    ridge_probe *probe = NULL;
    assert_ok(ridge_probe_create(context, options, &probe));
    assert_ok(ridge_probe_reset(probe, seed));
    return probe;
}

static uint8_t *download_chunk(const ridge_probe *probe, int64_t chunk) {
    uint8_t *bytes = malloc((size_t)probe->chunks[chunk].range.bytes);
    assert_ok(ridge_download(probe->context, bytes, probe->chunks[chunk].address,
                             probe->chunks[chunk].range.bytes));
    return bytes;
}

static void run_and_expect(ridge_probe *probe, const char *variant, int64_t launches, int64_t faulty_chunk) {
    double seconds[1 + MOST_CHUNKS] = {0};
    int64_t faults[MOST_CHUNKS];
    assert_ok(ridge_probe_run(probe, variant, launches, seconds));
    assert_ok(ridge_probe_check(probe, faults));
    const ridge_probe_options *options = &probe->options;
    for (int64_t i = 0; i < options->chunk_count; i++) {
        if ((faults[i] != 0) != (i == faulty_chunk)) {
            print_error("%s %s: test %d, mode %d, random %d, element %d, %d workers: chunk %" PRId64
                        " of %" PRId64 " bytes has %" PRId64 " faults\n",
                        ridge_context_device(probe->context), variant ? variant : "auto", options->test,
                        options->mode, options->random, options->element_bytes, options->workers, i,
                        probe->chunks[i].range.bytes, faults[i]);
            fail();
        }
        assert_true(options->mode == RIDGE_PROBE_DISTRIBUTED ? seconds[1 + i] == 0
                                                             : seconds[1 + i] <= seconds[0] * 1.001);
    }
    assert_true(seconds[0] > 0);
}

/* Needs nothing of the probe's patterns or positions: only what changed, and to what. */
static void expect_changes(const ridge_probe *probe, int64_t chunk, const uint8_t *before,
                           const uint8_t *after) {
    const ridge_probe_options *options = &probe->options;
    int64_t bytes = probe->chunks[chunk].range.bytes;
    bool copies = options->test == RIDGE_PROBE_COPY;
    uint8_t poisoned_line[CACHE_LINE];
    memset(poisoned_line, (uint8_t)~probe_value(probe), CACHE_LINE);
    /* Each run of poisoned lines is a target, and the lines before it are its source. */
    int64_t changed = 0, targets = 0;
    for (int64_t line = 0, source_bytes = 0, target_bytes = 0; line < bytes; line += CACHE_LINE) {
        if (memcmp(before + line, poisoned_line, CACHE_LINE) != 0) {
            assert_memory_equal(before + line, after + line, CACHE_LINE);
            source_bytes = (target_bytes ? 0 : source_bytes) + CACHE_LINE;
            target_bytes = 0;
            continue;
        }
        for (int64_t at = line; at < line + CACHE_LINE; at++) {
            uint8_t right = copies ? before[at - source_bytes] : (uint8_t)~before[at];
            assert_true(after[at] == right || (options->random && after[at] == before[at]));
            changed += after[at] != before[at];
        }
        target_bytes += CACHE_LINE;
        targets += CACHE_LINE;
    }
    assert_int_equal(targets, options->test == RIDGE_PROBE_READ ? 0 : copies ? bytes / 2 : bytes);
    int64_t written = ridge_probe_amount(probe, chunk) / (copies ? 2 : 1);
    assert_true(changed <= written);
    /* Draws with replacement reach at least 63% as many different places. */
    if (options->test != RIDGE_PROBE_READ && written >= 40 * (int64_t)options->element_bytes) {
        assert_true(changed > written * 4 / 10);
    }
}

static void try_every_variant(ridge_context *context, const ridge_probe_options *options, uint64_t *state) {
    ridge_probe *probe = started_probe(context, options, 0);
    for (int64_t i = 0; ridge_probe_variant_name(probe, i); i++) {
        int64_t chunk = random_below(state, options->chunk_count);
        assert_ok(ridge_probe_reset(probe, random_next(state)));
        uint8_t *before = download_chunk(probe, chunk);
        run_and_expect(probe, ridge_probe_variant_name(probe, i), 1 + random_below(state, 3), -1);
        uint8_t *after = download_chunk(probe, chunk);
        expect_changes(probe, chunk, before, after);
        run_and_expect(probe, NULL, 1, -1);
        free(before);
        free(after);
    }
    ridge_probe_destroy(probe);
}

static void try_random_layout(ridge_context *context, ridge_probe_options options, uint64_t *state) {
    ridge_probe_chunk chunks[MOST_CHUNKS];
    options.chunks = chunks;
    options.chunk_count = 1 + random_below(state, MOST_CHUNKS);
    options.workers = (int32_t)random_below(state, THREADS + 1);
    int64_t least = max_i64(options.workers * INT64_C(8192), 2 * (int64_t)options.element_bytes + 128) / 128;
    int64_t spread = device_is_host(context->device) ? 700 : 150;
    for (int64_t i = 0, end = 0; i < options.chunk_count; i++) {
        chunks[i] = (ridge_probe_chunk){end + 128 * random_below(state, 3),
                                        128 * (least + random_below(state, spread))};
        end = chunks[i].offset + chunks[i].bytes;
    }
    options.block_threads = !device_is_host(context->device) && random_below(state, 2) ? 96 : 0;
    try_every_variant(context, &options, state);
}

static void every_test_mode_and_element_moves_the_right_bytes(void **unused) {
    static const struct {
        bool random;
        int32_t bytes;
    } elements[] = {{false, 0}, {false, 0},  {false, 0}, {false, 1}, {true, 260}, {true, 1},   {false, 4},
                    {false, 8}, {false, 16}, {true, 0},  {true, 4},  {true, 8},   {true, 16},  {true, 20},
                    {true, 24}, {true, 12},  {true, 36}, {true, 68}, {true, 128}, {true, 4096}};
    uint64_t state = 1;
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), THREADS);
        /* A GPU builds a program for each element. */
        size_t count = device_is_host(context->device) || testing_all() ? COUNT_OF(elements) : 6;
        for (size_t element = 0; element < count; element++) {
            for (size_t test = 0; test < COUNT_OF(moving_tests); test++) {
                ridge_probe_options options = options_for(moving_tests[test], NULL, 0);
                options.mode = (ridge_probe_mode)((element + test) % 3);
                options.random = elements[element].random;
                options.element_bytes = elements[element].bytes;
                try_random_layout(context, options, &state);
            }
        }
        ridge_context_destroy(context);
    }
}

static void flip_bits(const ridge_probe *probe, int64_t chunk, int64_t at, int64_t count) {
    uint8_t *bytes = download_chunk(probe, chunk);
    uint64_t state = 2;
    for (int64_t i = at; i < at + count; i++) {
        bytes[i] ^= (uint8_t)(1 << random_below(&state, 8));
    }
    assert_ok(ridge_upload(probe->context, probe->chunks[chunk].address + at, bytes + at, count));
    free(bytes);
}

static void a_fault_is_found_in_its_chunk(void **unused) {
    const ridge_probe_chunk chunks[] = {{0, 8192}, {8192, 16384 + 128}, {32768, 8192}};
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), THREADS);
        for (int form = 0; form < 6; form++) {
            ridge_probe_options options = options_for(moving_tests[form % 3], chunks, COUNT_OF(chunks));
            options.random = form >= 3;
            options.element_bytes = options.random ? 260 : 0;
            ridge_probe *probe = started_probe(context, &options, 7);
            run_and_expect(probe, NULL, 2, -1);
            /* One bit; or, since a random test does not go everywhere, one of every byte. */
            int64_t span = probe->chunks[1].span;
            int64_t at = options.test == RIDGE_PROBE_COPY ? CACHE_LINE - 1 : span - 1;
            flip_bits(probe, 1, options.random ? 0 : at, options.random ? span : 1);
            if (options.test == RIDGE_PROBE_WRITE) {
                int64_t faults[COUNT_OF(chunks)];
                assert_ok(ridge_probe_check(probe, faults));
                assert_true(faults[0] == 0 && faults[2] == 0 &&
                            (options.random ? faults[1] > 1 : faults[1] == 1));
            } else {
                run_and_expect(probe, NULL, 2, 1);
            }
            assert_ok(ridge_probe_reset(probe, 8));
            run_and_expect(probe, NULL, 1, -1);
            ridge_probe_destroy(probe);
        }
        ridge_context_destroy(context);
    }
}

static void a_chase_is_one_cycle_through_every_line(void **unused) {
    static const int64_t sizes[] = {128, 384, 4096, 4096 + 128, 70016};
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), 1);
        int64_t line_words = device_is_host(context->device) ? 16 : 32;
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            ridge_probe_chunk chunk = {128, sizes[size]};
            ridge_probe_options options = options_for(RIDGE_PROBE_CHASE, &chunk, 1);
            ridge_probe *probe = started_probe(context, &options, size);
            uint32_t *words = (uint32_t *)download_chunk(probe, 0);
            int64_t steps = 1;
            for (uint32_t at = words[0]; at != 0 && steps <= chunk.bytes; at = words[at], steps++) {
                assert_true(at % line_words == 0 && at < chunk.bytes / 4);
            }
            assert_int_equal(steps, chunk.bytes / 4 / line_words);
            run_and_expect(probe, NULL, 1, -1);
            run_and_expect(probe, NULL, 1, -1);
            if (size == COUNT_OF(sizes) - 1) {
                /* The chase skips a node each time round. */
                words[0] = words[words[0]];
                assert_ok(ridge_upload(context, probe->chunks[0].address, words, sizeof *words));
                run_and_expect(probe, NULL, 1, 0);
            }
            free(words);
            ridge_probe_destroy(probe);
        }
        ridge_context_destroy(context);
    }
}

static void multiply_adds_are_all_done(void **unused) {
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), THREADS);
        ridge_probe_options options = options_for(RIDGE_PROBE_FMA, NULL, 0);
        options.workers = 2;
        options.block_threads = device_is_host(context->device) ? 0 : 4;
        ridge_probe *probe = started_probe(context, &options, 0);
        for (int64_t i = 0; ridge_probe_variant_name(probe, i); i++) {
            run_and_expect(probe, ridge_probe_variant_name(probe, i), 2, -1);
        }
        /* A launch that is claimed and not made shows. */
        probe->launches++;
        run_and_expect(probe, NULL, 1, 0);
        ridge_probe_destroy(probe);
        ridge_context_destroy(context);
    }
}

static void transfers_arrive_whole(void **unused) {
    const ridge_probe_chunk chunks[] = {{0, 4096 + 128}, {8192, 20480}};
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), 1);
        for (ridge_probe_test test = RIDGE_PROBE_UPLOAD; test <= RIDGE_PROBE_DOWNLOAD; test++) {
            ridge_probe_options options = options_for(test, chunks, COUNT_OF(chunks));
            ridge_probe *probe = NULL;
            if (device_is_host(context->device)) {
                assert_fails(ridge_probe_create(context, &options, &probe), RIDGE_UNAVAILABLE, "only a GPU");
                continue;
            }
            probe = started_probe(context, &options, 0);
            for (int64_t i = 0; i < 2; i++) {
                assert_string_equal(ridge_probe_variant_name(probe, i), i ? "pageable" : "pinned");
                assert_ok(ridge_probe_reset(probe, (uint64_t)i));
                run_and_expect(probe, ridge_probe_variant_name(probe, i), 2, -1);
            }
            flip_bits(probe, 1, 20479, 1);
            if (test == RIDGE_PROBE_DOWNLOAD) {
                run_and_expect(probe, NULL, 1, 1);
            } else {
                int64_t faults[COUNT_OF(chunks)];
                assert_ok(ridge_probe_check(probe, faults));
                assert_true(faults[0] == 0 && faults[1] == 1);
            }
            ridge_probe_destroy(probe);
        }
        ridge_context_destroy(context);
    }
}

static void chunks_are_spread_over_allocations_that_the_device_allows(void **unused) {
    const ridge_probe_chunk chunks[] = {{0, 8192}, {8192, 8192}, {16384, 16384}, {98304, 4096}};
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), THREADS);
        context->device->info.largest_allocation = 20000;
        for (int mode = RIDGE_PROBE_SEQUENTIAL; mode <= RIDGE_PROBE_DISTRIBUTED; mode++) {
            ridge_probe_options options = options_for(RIDGE_PROBE_COPY, chunks, COUNT_OF(chunks));
            options.mode = (ridge_probe_mode)mode;
            ridge_probe *probe = started_probe(context, &options, 0);
            assert_true(mode == RIDGE_PROBE_CONCURRENT ||
                        probe->chunks[0].allocation == probe->chunks[1].allocation);
            assert_ptr_not_equal(probe->chunks[1].allocation, probe->chunks[2].allocation);
            assert_true(probe->chunks[3].address + 4096 - probe->chunks[3].allocation <= 20000);
            run_and_expect(probe, NULL, 2, -1);
            ridge_probe_destroy(probe);
        }
        ridge_probe *probe = NULL;
        ridge_probe_options options = options_for(RIDGE_PROBE_READ, &(ridge_probe_chunk){0, 20480}, 1);
        assert_ok(ridge_probe_create(context, &options, &probe));
        assert_fails(ridge_probe_reset(probe, 0), RIDGE_OUT_OF_MEMORY, "at most 20");
        ridge_probe_destroy(probe);
        ridge_context_destroy(context);
    }
}

static void expect_refusal(ridge_probe_options options, const char *text) {
    ridge_probe *probe = NULL;
    assert_fails(ridge_probe_create(NULL, &options, &probe), RIDGE_INVALID_ARGUMENT, text);
    assert_null(probe);
}

static void bad_options_are_refused(void **unused) {
    const ridge_probe_chunk chunks[] = {
        {0, 256}, {128, 128}, {0, 100}, {INT64_MAX - 127, 256}, {0, INT64_C(1) << 50}};
    expect_refusal(options_for(RIDGE_PROBE_READ, chunks, 0), "there are 0 chunks");
    expect_refusal(options_for(RIDGE_PROBE_READ, NULL, 1), "chunks is NULL");
    expect_refusal(options_for((ridge_probe_test)9, chunks, 1), "test is 9");
    expect_refusal(options_for(RIDGE_PROBE_READ, chunks, 2), "chunk 1: it starts at 128");
    expect_refusal(options_for(RIDGE_PROBE_READ, chunks + 2, 1), "100 bytes at 0");
    expect_refusal(options_for(RIDGE_PROBE_READ, chunks + 3, 1), "under 2^63");
    expect_refusal(options_for(RIDGE_PROBE_CHASE, chunks + 4, 1), "2^32");
    ridge_probe_options options = options_for(RIDGE_PROBE_READ, chunks, 1);
    options.workers = 2;
    expect_refusal(options, "2 threads for each chunk");
    options.element_bytes = 260;
    expect_refusal(options, "must be 1, 4, 8 or 16");
    options.random = true;
    expect_refusal(options, "room for 0 elements");

    ridge_probe *probe = NULL;
    double seconds[2];
    options = options_for(RIDGE_PROBE_READ, chunks + 4, 1);
    assert_ok(ridge_probe_create(NULL, &options, &probe));
    assert_fails(ridge_probe_reset(probe, 0), RIDGE_OUT_OF_MEMORY, "the chunks need");
    assert_fails(ridge_probe_run(probe, NULL, 1, seconds), RIDGE_INVALID_ARGUMENT, "must be reset");
    assert_fails(ridge_probe_run(probe, NULL, 0, seconds), RIDGE_INVALID_ARGUMENT, "launches is 0");
    assert_fails(ridge_probe_run(probe, "libc", 1, seconds), RIDGE_UNAVAILABLE, "portable, reference");
    assert_fails(ridge_probe_check(probe, (int64_t[1]){0}), RIDGE_INVALID_ARGUMENT, "no finished run");
    ridge_probe_destroy(probe);
}

static void a_cancelled_run_is_not_mistaken_for_a_fault(void **unused) {
    for (int index = 0; test_device(index); index++) {
        ridge_context *context = test_context(test_device(index), 2);
        ridge_probe_options options = options_for(RIDGE_PROBE_READ, &(ridge_probe_chunk){0, 8192}, 1);
        ridge_probe *probe = started_probe(context, &options, 0);
        ridge_cancel(context);
        assert_fails(ridge_probe_run(probe, NULL, 1, (double[2]){0}), RIDGE_CANCELLED, "cancelled");
        assert_fails(ridge_probe_check(probe, (int64_t[1]){0}), RIDGE_INVALID_ARGUMENT, "no finished run");
        assert_ok(ridge_probe_reset(probe, 0));
        run_and_expect(probe, NULL, 1, -1);
        ridge_probe_destroy(probe);
        ridge_context_destroy(context);
    }
}

/* Oclgrind: every_test* a_chase* multiply_adds* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_test_mode_and_element_moves_the_right_bytes),
        cmocka_unit_test(a_fault_is_found_in_its_chunk),
        cmocka_unit_test(a_chase_is_one_cycle_through_every_line),
        cmocka_unit_test(multiply_adds_are_all_done),
        cmocka_unit_test(transfers_arrive_whole),
        cmocka_unit_test(chunks_are_spread_over_allocations_that_the_device_allows),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(a_cancelled_run_is_not_mistaken_for_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
