/* Every hand-written kernel compiles for sm_80 and sm_90 without spilling registers, and is launched within
 * its bounds. The operators run on the stand-in driver's two GPUs, and the linker routes their builds through
 * here. */
#include "stand_in.h"

#include "bench/digest.h"
#include "device/context.h"
#include "device/cuda/nvrtc.h"
#include "support/devices.h"
#include "support/testing.h"

#include <ridge/ridge.h>

enum { BUFFER_BYTES = 64 << 20 };

static int builds;

ridge_status real_compile(const char *source, const char *defines, int architecture, int driver_version,
                          arena *scope, cuda_binary *binary) __asm__("__real_nvrtc_compile");
ridge_status checked_compile(const char *source, const char *defines, int architecture, int driver_version,
                             arena *scope, cuda_binary *binary) __asm__("__wrap_nvrtc_compile");

ridge_status checked_compile(const char *source, const char *defines, int architecture, int driver_version,
                             arena *scope, cuda_binary *binary) {
    static const char clean[] = ", 0 bytes spill stores";
    TRY(real_compile(source, defines, architecture, driver_version, scope, binary));
    const char *found = strstr(binary->log, " bytes spill stores");
    assert_non_null(found);
    for (; found; found = strstr(found + 1, " bytes spill stores")) {
        if (strncmp(found - strlen(", 0"), clean, strlen(clean)) != 0) {
            fail_msg("sm_%d %s:\n%s", architecture, defines, binary->log);
        }
    }
    builds++;
    return RIDGE_OK;
}

typedef struct {
    ridge_context *context;
    uint8_t *in, *out;
} workbench;

static void on_both_gpus(void (*launch_all)(const workbench *), int least_builds) {
    static const char *const names[] = {"cuda:0", "cuda:1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        workbench bench = {test_context(names[i], 0)};
        bench.context->pointers = RIDGE_DEVICE_POINTERS;
        assert_ok(ridge_allocate(bench.context, BUFFER_BYTES, (void **)&bench.in));
        assert_ok(ridge_allocate(bench.context, BUFFER_BYTES, (void **)&bench.out));
        builds = 0;
        launch_all(&bench);
        assert_in_range(builds, least_builds, 1000);
        assert_ok(ridge_synchronize(bench.context));
        ridge_release(bench.context, bench.in);
        ridge_release(bench.context, bench.out);
        ridge_context_destroy(bench.context);
        assert_int_equal(stand_in_live_objects(), 0);
    }
}

static void launch_lookups(const workbench *bench) {
    static const int64_t dims[] = {256, 31, 32, 64, 128};
    for (int32_t bits = 2; bits <= 32; bits *= 2) {
        for (size_t i = 0; i < (testing_all() || bits == 4 ? COUNT_OF(dims) : 1); i++) {
            ridge_embedding_layout layout = {sizeof layout, bits, dims[i], bench->in + dims[i] % 2,
                                             100,           NULL, 0,       -1};
            ridge_embedding_table *table = NULL;
            assert_ok(ridge_embedding_table_create(bench->context, &layout, &table));
            ridge_embedding_query query = RIDGE_EMBEDDING_QUERY_INIT;
            query.batch_size = 5000;
            query.bags = bench->in;
            query.bag_form = RIDGE_BAG_LENGTHS;
            query.output = (float *)bench->out;
            assert_ok(ridge_embedding_lookup(bench->context, &table, 1, &query));
            ridge_embedding_table_destroy(table);
        }
    }
}

static void embedding_kernels(void **state) {
    on_both_gpus(launch_lookups, 10);
}

static void launch_products(const workbench *bench) {
    static const int64_t sides[] = {1024, 256, 64, 1023};
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.a = problem.b = (const float *)bench->in;
    problem.c = (float *)bench->out;
    for (int64_t variant = 0; (problem.variant = ridge_matmul_variant(bench->context, variant)); variant++) {
        for (size_t i = 0; i < COUNT_OF(sides); i++) {
            /* An operand's code does not depend on the other's layout, so nn and tt have all of it. */
            for (int layout = 0; layout < 4; layout += testing_all() ? 1 : 3) {
                problem.m = problem.n = problem.k = sides[i];
                problem.transpose_a = layout & 2;
                problem.transpose_b = layout & 1;
                assert_ok(ridge_matmul(bench->context, &problem));
            }
        }
    }
}

static void matmul_kernels(void **state) {
    on_both_gpus(launch_products, 4);
}

static void launch_repeats(const workbench *bench) {
    static const int64_t shape[] = {6, 10, 32}, counts[][3] = {{1, 1, 64}, {1, 1, 3}, {8, 1, 1}};
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.source = bench->in;
    problem.output = bench->out;
    problem.rank = problem.inner_rank = problem.outer_rank = COUNT_OF(shape);
    problem.shape = shape;
    problem.outer = counts[2];
    for (int64_t variant = 0; (problem.variant = ridge_repeat_variant(bench->context, variant)); variant++) {
        for (problem.element_size = 1; problem.element_size <= 16;
             problem.element_size *= testing_all() ? 2 : 4) {
            for (size_t i = 0; i < COUNT_OF(counts); i++) {
                problem.inner = counts[i];
                assert_ok(ridge_repeat(bench->context, &problem));
            }
        }
    }
}

static void repeat_kernels(void **state) {
    on_both_gpus(launch_repeats, 3);
}

static void run_probe(ridge_context *context, const ridge_probe_options *options) {
    ridge_probe *probe = NULL;
    double seconds[3];
    int64_t faults[2];
    assert_ok(ridge_probe_create(context, options, &probe));
    for (int64_t i = 0; ridge_probe_variant(probe, i); i++) {
        assert_ok(ridge_probe_reset(probe, 1));
        assert_ok(ridge_probe_run(probe, ridge_probe_variant(probe, i), 2, seconds));
        assert_ok(ridge_probe_check(probe, faults));
    }
    ridge_probe_destroy(probe);
}

static void launch_probes(const workbench *bench) {
    static const ridge_range chunks[] = {{0, 1 << 16}, {1 << 16, 1 << 16}};
    static const int32_t sizes[] = {0, 1, 4, 8};
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.chunks = chunks;
    options.chunk_count = COUNT_OF(chunks);
    for (options.test = RIDGE_PROBE_READ; options.test <= RIDGE_PROBE_DOWNLOAD; options.test++) {
        size_t forms = options.test <= RIDGE_PROBE_COPY ? 2 * COUNT_OF(sizes) : 1;
        for (size_t form = 0; form < forms; form++) {
            options.element_bytes = sizes[form / 2];
            options.random = form % 2;
            options.mode = (ridge_probe_mode)(form % 3);
            run_probe(bench->context, &options);
        }
    }
    uint64_t digest = 0;
    assert_ok(digest_on_device(bench->context, NULL, bench->in, 1000, &digest));
}

static void memory_kernels(void **state) {
    on_both_gpus(launch_probes, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embedding_kernels),
        cmocka_unit_test(matmul_kernels),
        cmocka_unit_test(repeat_kernels),
        cmocka_unit_test(memory_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
