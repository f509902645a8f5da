/* Every hand-written kernel, and the compiler's output, is compiled by MAKER's real compiler without spilling
 * registers, and is launched within its bounds. The operators run on the stand-in driver's two GPUs, and the
 * linker routes their builds through here. */
#include "stand_in/stand_in.h"

#include "bench/digest.h"
#include "bench/hold.h"
#include "core/json.h"
#include "core/status.h"
#include "device/context.h"
#include "device/cuda/compiler.h"
#include "support/devices.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <ridge/ridge.h>
#include <stdio.h>

enum { BUFFER_BYTES = 64 << 20 };

static int builds;
static bool may_use_stack; /* A compiled kernel's arrays live there. */

static const bool is_cuda = MAKER[0] == 'c';
static char last_code[1 << 20];

typedef ridge_status compile_function(const compiler_library *library, const char *source,
                                      const char *options, arena *scope, gpu_binary *binary);
compile_function real_compile __asm__("__real_compile_with"), checked_compile __asm__("__wrap_compile_with");

/* ptxas says so in its log, for each function. */
static bool nvidia_spills(const gpu_binary *binary) {
    static const char ending[] = " bytes spill stores";
    const char *clean =
        may_use_stack ? "frame, 0 bytes spill stores" : " 0 bytes stack frame, 0 bytes spill stores";
    const char *found = strstr(binary->log, ending);
    bool spills = !found;
    for (; found; found = strstr(found + 1, ending)) {
        spills |= strncmp(found + strlen(ending) - strlen(clean), clean, strlen(clean)) != 0;
    }
    return spills;
}

/* AMD's code object has a MessagePack map for each kernel, in which a key is followed by its value. */
static bool is_zero_for_all(const gpu_binary *binary, const char *key) {
    const char *end = (const char *)binary->code + binary->size;
    const char *found = memmem(binary->code, binary->size, key, strlen(key));
    bool is_zero = found;
    for (; found; found = memmem(found + 1, (size_t)(end - found - 1), key, strlen(key))) {
        is_zero &= found[strlen(key)] == 0;
    }
    return is_zero;
}

static bool amd_spills(const gpu_binary *binary) {
    return !is_zero_for_all(binary, ".vgpr_spill_count") ||
           (!may_use_stack && !is_zero_for_all(binary, ".private_segment_fixed_size"));
}

ridge_status checked_compile(const compiler_library *library, const char *source, const char *options,
                             arena *scope, gpu_binary *binary) {
    TRY(real_compile(library, source, options, scope, binary));
    builds++;
    snprintf(last_code, sizeof last_code, "%s", (const char *)binary->code);
    if (!strstr(options, "=compute_") && (is_cuda ? nvidia_spills : amd_spills)(binary)) {
        set_message("it spills with %s:\n%s", options, binary->log);
        return RIDGE_DEVICE_ERROR;
    }
    return RIDGE_OK;
}

typedef struct {
    ridge_context *context;
    uint8_t *in, *out;
} workbench;

static void on_both_gpus(void (*launch_all)(const workbench *), int least_builds) {
    static const char *const names[] = {MAKER ":0", MAKER ":1"};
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
        for (size_t i = 0; i < (testing_all() || (bits == 4 && is_cuda) ? COUNT_OF(dims) : 1); i++) {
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
    on_both_gpus(launch_lookups, 6);
    on_both_gpus(launch_other_poolings, 4);
}

static void launch_layers(const workbench *bench) {
    static const float weight[2 * 2051];
    static const int64_t rows[] = {8, 1, 3};
    for (int i = 0; i < (testing_all() ? 30 : RIDGE_STORAGE_INT4 + 2); i++) {
        const ridge_storage storage = (ridge_storage)(i % (RIDGE_STORAGE_INT4 + 1));
        ridge_linear_options options = {sizeof options,
                                        2,
                                        i % 4 == 1 ? 2051 : 2048,
                                        weight,
                                        NULL,
                                        storage,
                                        storage >= RIDGE_STORAGE_INT8 ? RIDGE_INT8 : RIDGE_FLOAT32,
                                        (ridge_activation)storage};
        options.variant = i == RIDGE_STORAGE_INT4 + 1 ? "naive" : "dots";
        const ridge_linear_problem problem = {
            sizeof problem, rows[i / 2 % 3 * (i % 2)], bench->in,
            bench->out,     RIDGE_FLOAT16 + i % 3,     RIDGE_FLOAT32 - i % 3};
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
    problem.k = 1024;
    for (int form = 0; form < (testing_all() ? 24 : 2); form++) {
        const int64_t few = 8 >> form / 8 * 3 / 2;
        problem.m = form & 4 ? 1024 : few;
        problem.n = form & 4 ? few : 1024;
        problem.transpose_a = form & 2;
        problem.transpose_b = form & 1;
        assert_ok(ridge_matmul(bench->context, &problem));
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
    stream_hold hold = {0};
    assert_ok(hold_begin(&hold, bench->context->device, NULL));
    hold_end(&hold);
    hold_release(&hold, bench->context->device);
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
    /* AMD's compiler takes several times as long, and gets the same source. */
    for (size_t i = 0; i < json_array_size(cases); i += is_cuda || testing_all() ? 1 : 25) {
        const json_t *description = json_array_get(cases, i);
        bool is_double = strcmp(json_text_at(description, "precision"), "float64") == 0;
        run_described(bench, description, is_double ? RIDGE_FLOAT64 : RIDGE_PRECISION_AUTO);
    }
    json_decref(cases);
}

static void launch_random_kernels(const workbench *bench) {
    int count = testing_all() ? 60 : is_cuda ? 4 : 1;
    FILE *kernels = open_random_kernels(0, count);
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
    on_both_gpus(launch_cases, is_cuda ? 50 : 3);
    on_both_gpus(launch_random_kernels, 1);
    may_use_stack = false;
}

/* That PTX also shows how wide the loads are. */
static void a_gpu_newer_than_nvrtc_gets_ptx(void **state) {
    static const struct {
        int32_t bits;
        int64_t dim, offset;
        const char *load;
    } tables[] = {
        {32, 128, 0, "ld.global.nc.v4"}, {16, 256, 0, "ld.global.nc.v4"}, {32, 128, 8, "ld.global.nc.v2"}};
    setenv("STAND_IN_SM", "990", true);
    ridge_context *context = test_context("cuda:0", 0);
    unsetenv("STAND_IN_SM");
    uint8_t *memory = NULL;
    context->pointers = RIDGE_POINTERS_DEVICE;
    assert_ok(ridge_allocate(context, 1 << 16, (void **)&memory));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const ridge_embedding_layout layout = {
            sizeof layout,       tables[i].bits,    tables[i].dim, memory + tables[i].offset, 4,
            .padding_index = -1, .is_trusted = true};
        ridge_embedding_table *table = NULL;
        assert_ok(ridge_embedding_table_create(context, &layout, &table));
        ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
        problem.batch_size = 1;
        problem.bags = memory + 4096;
        problem.output = (float *)(memory + 8192);
        assert_ok(ridge_embedding_lookup(context, &table, 1, &problem));
        assert_non_null(strstr(last_code, ".entry pool_bags"));
        int loads = 0;
        for (const char *found = last_code; (found = strstr(found + 1, tables[i].load));) {
            loads++;
        }
        assert_true(loads >= 8); /* Four rows in flight, with weights and without. */
        ridge_embedding_table_destroy(table);
    }
    ridge_release(context, memory);
    ridge_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest of_cuda[] = {cmocka_unit_test(a_gpu_newer_than_nvrtc_gets_ptx)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embedding_kernels), cmocka_unit_test(linear_kernels),
        cmocka_unit_test(matmul_kernels),    cmocka_unit_test(repeat_kernels),
        cmocka_unit_test(memory_kernels),    cmocka_unit_test(compiled_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) +
           (is_cuda ? cmocka_run_group_tests(of_cuda, NULL, NULL) : 0);
}
