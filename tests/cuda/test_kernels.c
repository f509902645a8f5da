/* Every hand-written kernel, and the compiler's output, compiles for sm_80 and sm_90 without spilling
 * registers, and is launched within its bounds. The operators run on the stand-in driver's two GPUs, and the
 * linker routes their builds through here. */
#include "stand_in.h"

#include "bench/digest.h"
#include "core/json.h"
#include "core/status.h"
#include "device/context.h"
#include "device/cuda/nvrtc.h"
#include "support/devices.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <ridge/ridge.h>
#include <stdio.h>

enum { BUFFER_BYTES = 64 << 20 };

static int builds;
static bool may_use_stack; /* A compiled kernel's arrays live there. */

ridge_status real_compile(const char *source, const char *defines, int architecture, int driver_version,
                          arena *scope, cuda_binary *binary) __asm__("__real_nvrtc_compile");
ridge_status checked_compile(const char *source, const char *defines, int architecture, int driver_version,
                             arena *scope, cuda_binary *binary) __asm__("__wrap_nvrtc_compile");

ridge_status checked_compile(const char *source, const char *defines, int architecture, int driver_version,
                             arena *scope, cuda_binary *binary) {
    const char *clean =
        may_use_stack ? "frame, 0 bytes spill stores" : " 0 bytes stack frame, 0 bytes spill stores";
    TRY(real_compile(source, defines, architecture, driver_version, scope, binary));
    const char *found = strstr(binary->log, " bytes spill stores");
    assert_non_null(found);
    for (; found; found = strstr(found + 1, " bytes spill stores")) {
        if (strncmp(found + strlen(" bytes spill stores") - strlen(clean), clean, strlen(clean)) != 0) {
            set_message("sm_%d %s:\n%s", architecture, defines, binary->log);
            return RIDGE_DEVICE_ERROR;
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
        bench.context->pointers = RIDGE_POINTERS_DEVICE;
        /* The output comes first, since one table claims far more rows than there is room for. */
        assert_ok(ridge_allocate(bench.context, 2 * (int64_t)BUFFER_BYTES, (void **)&bench.out));
        bench.in = bench.out + BUFFER_BYTES;
        builds = 0;
        launch_all(&bench);
        assert_in_range(builds, least_builds, 1000);
        assert_ok(ridge_synchronize(bench.context));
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
            layout.row_count <<= bits == 2 && i == 0 ? 32 : 0; /* Row numbers of 64 bits. */
            layout.is_trusted = true;
            ridge_embedding_table *table = NULL;
            assert_ok(ridge_embedding_table_create(bench->context, &layout, &table));
            ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
            problem.batch_size = 5000;
            problem.bags = bench->in;
            problem.bag_form = RIDGE_BAG_LENGTHS;
            problem.output = (float *)bench->out;
            assert_ok(ridge_embedding_lookup(bench->context, &table, 1, &problem));
            ridge_embedding_table_destroy(table);
        }
    }
}

static void launch_other_poolings(const workbench *bench) {
    for (int i = 0; i < 4; i++) {
        const ridge_embedding_layout layout = {sizeof layout,
                                               4 << i % 2,
                                               256,
                                               bench->in,
                                               100,
                                               .padding_index = -1,
                                               RIDGE_ROWS_TBE,
                                               .unknown = RIDGE_UNKNOWN_SKIP,
                                               .is_trusted = true};
        ridge_embedding_table *table = NULL;
        assert_ok(ridge_embedding_table_create(bench->context, &layout, &table));
        ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
        problem.batch_size = 10;
        problem.bags = bench->in;
        problem.pooling = i < 2 ? RIDGE_POOLING_MAX : RIDGE_POOLING_NONE;
        problem.output = (float *)bench->out;
        problem.output_dtype = i % 3 ? RIDGE_FLOAT16 : RIDGE_BFLOAT16;
        assert_ok(ridge_embedding_lookup(bench->context, &table, 1, &problem));
        ridge_embedding_table_destroy(table);
    }
}

static void embedding_kernels(void **state) {
    on_both_gpus(launch_lookups, 10);
    on_both_gpus(launch_other_poolings, 4);
}

static void launch_layers(const workbench *bench) {
    static const float weight[64];
    for (int i = 0; i <= RIDGE_STORAGE_INT4; i++) {
        const ridge_linear_options options = {sizeof options,
                                              2,
                                              32,
                                              weight,
                                              NULL,
                                              (ridge_storage)i,
                                              i >= RIDGE_STORAGE_INT8 ? RIDGE_INT8 : RIDGE_FLOAT32,
                                              (ridge_activation)i};
        const ridge_linear_problem problem = {
            sizeof problem, 3, bench->in, bench->out, RIDGE_FLOAT16 + i % 3, RIDGE_FLOAT32 - i % 3};
        ridge_linear_layer *layer = NULL;
        assert_ok(ridge_linear_create(bench->context, &options, &layer));
        assert_ok(ridge_linear(bench->context, layer, &problem));
        assert_ok(ridge_synchronize(bench->context));
        ridge_linear_destroy(layer);
    }
}

static void linear_kernels(void **state) {
    on_both_gpus(launch_layers, 5);
}

static void launch_products(const workbench *bench) {
    static const int64_t sides[] = {1024, 256, 64, 1023};
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.a = problem.b = (const float *)bench->in;
    problem.c = (float *)bench->out;
    for (int64_t variant = 0; (problem.variant = ridge_matmul_variant_name(bench->context, variant));
         variant++) {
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
    assert_true(ridge_matmul_supports(bench->context, NULL, RIDGE_FLOAT64));
    problem.dtype = RIDGE_FLOAT64;
    problem.f64.a = problem.f64.b = (const double *)bench->in;
    problem.f64.c = (double *)bench->out;
    assert_ok(ridge_matmul(bench->context, &problem));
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
    for (int64_t variant = 0; (problem.variant = ridge_repeat_variant_name(bench->context, variant));
         variant++) {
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
    for (int64_t i = 0; ridge_probe_variant_name(probe, i); i++) {
        assert_ok(ridge_probe_reset(probe, 1));
        assert_ok(ridge_probe_run(probe, ridge_probe_variant_name(probe, i), 2, seconds));
        assert_ok(ridge_probe_check(probe, faults));
    }
    ridge_probe_destroy(probe);
}

static void launch_probes(const workbench *bench) {
    static const ridge_probe_chunk chunks[] = {{0, 1 << 16}, {1 << 16, 1 << 16}};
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

static void run_described(const workbench *bench, const json_t *description, ridge_dtype precision) {
    kernel_trial trial;
    kernel_values ignored;
    kernel_trial_start(&trial, description);
    trial.options.precision = precision;
    if (kernel_trial_run(&trial, &(kernel_mode){bench->context}, &ignored) != RIDGE_OK) {
        fail_msg("%s: %s", json_text_at(description, "name"), ridge_last_error());
    }
    arena_release(&trial.scope);
}

static void launch_cases(const workbench *bench) {
    json_t *cases = json_load_file(RIDGE_SOURCE_DIR "/tests/kernel/cases.json", 0, NULL);
    bench->context->pointers = RIDGE_POINTERS_HOST;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *description = json_array_get(cases, i);
        bool is_double = strcmp(json_text_at(description, "precision"), "float64") == 0;
        run_described(bench, description, is_double ? RIDGE_FLOAT64 : RIDGE_PRECISION_AUTO);
    }
    json_decref(cases);
}

static void launch_random_kernels(const workbench *bench) {
    int count = testing_all() ? 60 : 4;
    char command[1024];
    snprintf(command, sizeof command, "node '%s/tests/kernel/random_kernels.mjs' 0 %d", RIDGE_SOURCE_DIR,
             count);
    FILE *kernels = popen(command, "r"); // NOLINT(cert-env33-c)
    assert_non_null(kernels);
    bench->context->pointers = RIDGE_POINTERS_HOST;
    for (int seed = 0; seed < count; seed++) {
        json_t *description = json_loadf(kernels, JSON_DISABLE_EOF_CHECK, NULL);
        assert_non_null(description);
        run_described(bench, description,
                      seed % 4 == 3 ? RIDGE_FLOAT64
                      : seed % 2    ? RIDGE_FLOAT32
                                    : RIDGE_PRECISION_AUTO);
        json_decref(description);
    }
    assert_int_equal(pclose(kernels), 0);
}

static void compiled_kernels(void **state) {
    may_use_stack = true;
    on_both_gpus(launch_cases, 50);
    on_both_gpus(launch_random_kernels, 4);
    may_use_stack = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embedding_kernels), cmocka_unit_test(linear_kernels),
        cmocka_unit_test(matmul_kernels),    cmocka_unit_test(repeat_kernels),
        cmocka_unit_test(memory_kernels),    cmocka_unit_test(compiled_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
