/* Contexts, operators, probes and kernels, when memory runs out. */
#include "exhaustion/scenario.h"

#include "core/plugin.h"
#include "exhaustion/allocator.h"
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/linear_trial.h"

#include <ridge/ridge.h>

/* Three threads, so that starting them can fail after one has started. */
static ridge_context *open_context(const char *device) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = device;
    options.threads = 3;
    ridge_context *context = NULL;
    STEP(ridge_context_create(&options, &context));
    return context;
}

static void use_memory(void *device) {
    ridge_context *context = open_context(device);
    for (int64_t bytes = 8; bytes < 1 << 22; bytes <<= 17) {
        void *address = NULL;
        int64_t copy = 0;
        STEP(ridge_allocate(context, bytes, &address));
        STEP(ridge_upload(context, address, &bytes, sizeof bytes));
        STEP(ridge_download(context, &copy, address, sizeof copy));
        assert_int_equal(copy, bytes);
        ridge_release(context, address);
    }
    STEP(ridge_context_set_stream(context, ridge_context_stream(context)));
    STEP(ridge_context_set_stream(context, NULL));
    STEP(ridge_synchronize(context));
    ridge_context_destroy(context);
}

/* Row r is r + 0, ..., r + 15 over and over, which four bits hold exactly. */
static void quantize_and_prune(void *device) {
    enum { ROWS = 2000, DIM = 128, BITS = 4 };
    static float weights[ROWS][DIM], restored[ROWS][DIM];
    static uint8_t rows[ROWS * DIM], keep[ROWS];
    static int32_t mapping[ROWS];
    for (int i = 0; i < ROWS * DIM; i++) {
        weights[i / DIM][i % DIM] = (float)(i / DIM + i % 16); // NOLINT(bugprone-integer-division)
    }
    memset(rows, 0, sizeof rows);
    memset(keep, 0, sizeof keep);
    int64_t kept = 0;
    ridge_context *context = open_context(device);
    STEP(ridge_embedding_keep_by_norm(context, DIM, ROWS, weights[0], 0.25, keep));
    ridge_context_destroy(context);
    context = open_context(device);
    STEP(ridge_embedding_quantize(context, BITS, DIM, ROWS, weights[0], rows));
    STEP(ridge_embedding_prune(context, BITS, DIM, ROWS, keep, rows, mapping, &kept));
    STEP(ridge_embedding_dequantize(context, BITS, DIM, kept, rows, restored[0]));
    ridge_context_destroy(context);
    assert_int_equal(kept, ROWS * 3 / 4);
    assert_memory_equal(restored, weights[ROWS / 4], (size_t)kept * sizeof weights[0]);
}

static void look_up(void *device) {
    enum { TABLES = 3 };
    bag_trial trial = trial_start(1);
    trial_add_table(&trial, 4, 16, 500, PRUNED_IN_ORDER);
    trial_add_table(&trial, 8, 8, 500, PRUNED_AND_SHUFFLED);
    trial_add_table(&trial, 2, 8, 500, NOT_PRUNED);
    trial.layouts[2].is_writable = true;
    trial.layouts[2].unknown = RIDGE_UNKNOWN_SKIP;
    trial.problem.bag_form = RIDGE_BAG_LENGTHS;
    trial_add_bags(&trial, 300, 0, 60, INDEX_WEIGHTS);
    ridge_context *context = open_context(device);
    ridge_embedding_table *tables[TABLES];
    for (int i = 0; i < TABLES; i++) {
        STEP(ridge_embedding_table_create(context, &trial.layouts[i], &tables[i]));
    }
    STEP(ridge_embedding_lookup(context, tables, TABLES, &trial.problem));
    assert_true(trial_is_right(&trial));
    STEP(ridge_embedding_table_update(context, tables[2], (const int64_t[]){7}, 1, (const float[8]){1, 2}));
    for (int i = 0; i < TABLES; i++) {
        ridge_embedding_table_destroy(tables[i]);
    }
    ridge_context_destroy(context);
    arena_release(&trial.scope);
}

static void apply_layer(void *device) {
    linear_trial trial;
    linear_trial_make(&trial, LINEAR_KINDS - 1, 9, 300, 300, 1);
    ridge_context *context = open_context(device), *other = open_context(device);
    ridge_linear_layer *layer = NULL;
    float *weight = arena_allocate(&trial.scope, trial.options.n * trial.options.k, sizeof *weight);
    STEP(ridge_linear_create(context, &trial.options, &layer));
    STEP(ridge_linear_dequantize(layer, weight));
    STEP(ridge_linear(strcmp(device, "cpu") == 0 ? other : context, layer, &trial.problem));
    linear_trial_check_y(&trial, layer);
    ridge_linear_destroy(layer);
    ridge_context_destroy(other);
    ridge_context_destroy(context);
    arena_release(&trial.scope);
}

/* Every request is refused, so a call that made one would fail. */
static void a_layers_calls_allocate_nothing(void **state) {
    for (int i = 0; i < 2 * LINEAR_KINDS; i++) {
        linear_trial trial;
        linear_trial_make(&trial, i % LINEAR_KINDS, 300, 70, 1100, 1);
        ridge_context *context = i < LINEAR_KINDS ? NULL : test_context("cpu", 2);
        const ridge_linear_layer *layer = linear_trial_layer(&trial, context, NULL);
        shortage_plan((shortage){0, true});
        shortage_watch(true);
        const ridge_status status = ridge_linear(context, layer, &trial.problem);
        shortage_watch(false);
        assert_ok(status);
        assert_int_equal(shortage_refusals(), 0);
        arena_release(&trial.scope);
        ridge_context_destroy(context);
    }
}

enum { SIDE = 160 };
static float left[SIDE * SIDE], right[SIDE * SIDE], product[SIDE * SIDE];

/* With both transposed, so that both are copied. Element (i, j) of the product is SIDE * i * j. */
static ridge_matmul_problem set_up_product(void) {
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            left[row * SIDE + column] = (float)column;
            right[row * SIDE + column] = (float)row;
        }
    }
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = problem.n = problem.k = SIDE;
    problem.a = left;
    problem.b = right;
    problem.c = product;
    problem.transpose_a = problem.transpose_b = true;
    return problem;
}

static void check_and_clear_product(void) {
    int wrong = 0;
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            wrong += product[row * SIDE + column] != (float)(SIDE * row * column);
        }
    }
    assert_int_equal(wrong, 0);
    memset(product, 0, sizeof product);
}

static void multiply(void *device) {
    ridge_matmul_problem problem = set_up_product();
    ridge_matmul_packed *packed = NULL;
    ridge_context *context = open_context(device);
    STEP(ridge_matmul(context, &problem));
    check_and_clear_product();
    STEP(ridge_matmul_pack(context, &problem, &packed));
    problem.packed_b = packed;
    STEP(ridge_matmul(context, &problem));
    check_and_clear_product();
    ridge_matmul_packed_destroy(packed);
    ridge_context_destroy(context);
}

/* From every other element of the source. */
static void repeat(void *device) {
    enum { COUNT = 1 << 17, INNER = 3, OUTER = 2 };
    static int32_t source[2 * COUNT], output[COUNT * INNER * OUTER];
    for (int32_t i = 0; i < 2 * COUNT; i++) {
        source[i] = i;
    }
    memset(output, 0, sizeof output);
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.source = source;
    problem.output = output;
    problem.element_size = sizeof *source;
    problem.rank = problem.inner_rank = problem.outer_rank = 1;
    problem.shape = &(int64_t){COUNT};
    problem.strides = &(int64_t){2 * sizeof *source};
    problem.inner = &(int64_t){INNER};
    problem.outer = &(int64_t){OUTER};
    ridge_context *context = open_context(device);
    STEP(ridge_repeat(context, &problem));
    ridge_context_destroy(context);
    int wrong = 0;
    for (int32_t i = 0; i < COUNT * INNER * OUTER; i++) {
        wrong += output[i] != i / INNER % COUNT * 2;
    }
    assert_int_equal(wrong, 0);
}

static void call_flat_forms(void *unused) {
    set_up_product();
    STEP(ridge_matmul_flat(true, true, SIDE, SIDE, SIDE, 1, left, 0, right, 0, 0, product, 0));
    check_and_clear_product();
    float pooled = 0, repeated[4] = {0};
    STEP(ridge_embedding_lookup_flat(32, 1, left, 8, (const int32_t[]){5, -1, 7}, 3,
                                     (const int64_t[]){0, 1, 2}, 3, &(int64_t){0}, 1, NULL, RIDGE_POOLING_SUM,
                                     &pooled));
    assert_true(pooled == 12);
    STEP(ridge_repeat_flat(sizeof(float), 1, &(int64_t){2}, &(int64_t){2}, NULL, left + 1, repeated));
    assert_memory_equal(repeated, ((float[]){1, 1, 2, 2}), sizeof repeated);
}

/* A run that fails needs a new reset, so the three are one step. */
static ridge_status reset_run_and_check(ridge_probe *probe, int64_t *faults) {
    double seconds[3];
    TRY(ridge_probe_reset(probe, 1));
    TRY(ridge_probe_run(probe, NULL, 2, seconds));
    return ridge_probe_check(probe, faults);
}

static void probe_memory(void *device) {
    ridge_context *context = open_context(device);
    ridge_memory_info info = RIDGE_MEMORY_INFO_INIT;
    STEP(ridge_memory_describe(context, &info));
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.test = RIDGE_PROBE_COPY;
    options.mode = RIDGE_PROBE_CONCURRENT;
    options.chunks = (const ridge_probe_chunk[]){{0, 1 << 14}, {1 << 14, 1 << 14}};
    options.chunk_count = 2;
    ridge_probe *probe = NULL;
    int64_t faults[] = {-1, -1};
    STEP(ridge_probe_create(context, &options, &probe));
    STEP(reset_run_and_check(probe, faults));
    assert_true(faults[0] == 0 && faults[1] == 0);
    ridge_probe_destroy(probe);
    ridge_context_destroy(context);
}

static const char kernel_source[] = "function kernel(a, times) {\n"
                                    "  let sum = 0;\n"
                                    "  for (let i = 0; i < times; i++) sum += a[i + 1];\n"
                                    "  return {sum: sum + this.thread.x};\n"
                                    "}\n";

enum { CELLS = 512 };

static ridge_kernel_call call_of_kernel(void) {
    static const float addends[] = {1, 2, 3, 4};
    static const ridge_kernel_value arguments[] = {
        {.dtype = RIDGE_FLOAT32, .rank = 1, .shape = {COUNT_OF(addends)}, .data = addends},
        {.dtype = RIDGE_INT32, .number = 3}};
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = CELLS;
    call.arguments = arguments;
    call.argument_count = COUNT_OF(arguments);
    return call;
}

static void run_kernel(void *device) {
    ridge_kernel_call call = call_of_kernel();
    ridge_context *context = open_context(device);
    ridge_kernel *kernel = NULL;
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    int64_t count = 0;
    float cells[CELLS] = {0};
    STEP(ridge_kernel_create(kernel_source, NULL, &kernel));
    STEP(ridge_kernel_results(kernel, &call, results, &count));
    assert_string_equal(results[0].name, "sum");
    STEP(ridge_kernel_run(context, kernel, &call, (void *[]){cells}, count));
    for (int x = 0; x < CELLS; x++) {
        assert_true(cells[x] == (float)(9 + x));
    }
    ridge_kernel_destroy(kernel);
    ridge_context_destroy(context);
}

typedef struct {
    const char *target;
    char *code; /* From the first time, when nothing is refused. */
    int64_t size;
} emitted;

static void emit_kernel(void *data) {
    emitted *first = data, now = *first;
    ridge_kernel_call call = call_of_kernel();
    ridge_kernel *kernel = NULL;
    assert_ok(ridge_kernel_create(kernel_source, NULL, &kernel));
    STEP(ridge_kernel_emit(kernel, &call, now.target, &now.code, &now.size));
    ridge_kernel_destroy(kernel);
    if (!first->code) {
        *first = now;
        return;
    }
    assert_int_equal(now.size, first->size);
    assert_memory_equal(now.code, first->code, (size_t)now.size);
    free(now.code);
}

static void exhaust_emitter(const char *target, refusable which) {
    emitted first = {target};
    exhaust(emit_kernel, &first, which);
    free(first.code);
}

static void kernels_are_emitted(void **state) {
    const char *const targets[] = {"ir", "vector-ir", "cuda", "hip", "glsl", "wasm-types"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        exhaust_emitter(targets[i], EVERY_REQUEST);
    }
    if (testing_all()) {
        exhaust_emitter("wasm", EVERY_REQUEST);
    }
}

static void kernels_go_through_llvm(void **state) {
    const void *plugin = NULL;
    if (plugin_load("llvm", "", &plugin) != RIDGE_OK) {
        skip();
    }
    if (testing_all()) {
        exhaust_emitter("llvm", RIDGES_REQUESTS);
    }
    exhaust(run_kernel, "cpu", RIDGES_REQUESTS);
}

static void (*const operators[])(void *device) = {use_memory, look_up, apply_layer,
                                                  multiply,   repeat,  probe_memory};

static void operators_run_on_the_host(void **state) {
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        exhaust(operators[i], "cpu", EVERY_REQUEST);
    }
    exhaust(quantize_and_prune, "cpu", EVERY_REQUEST);
    exhaust(call_flat_forms, NULL, EVERY_REQUEST);
    exhaust(look_up, "reference", EVERY_REQUEST);
    exhaust(run_kernel, "reference", EVERY_REQUEST);
}

/* Each context builds its programs again, which takes too long for every day. */
static void operators_run_on_other_devices(void **state) {
    const char *device = NULL;
    need_device_among(DEVICE_GPU);
    for (int index = 0; (device = test_device_among(DEVICE_GPU, index)); index++) {
        for (size_t i = 0; i < (testing_all() ? COUNT_OF(operators) : 1); i++) {
            exhaust(operators[i], (void *)device, RIDGES_REQUESTS);
        }
    }
    for (int index = 0; testing_all() && (device = test_device_among(~DEVICE_HOST, index)); index++) {
        exhaust(run_kernel, (void *)device, RIDGES_REQUESTS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        exhaustion_test(operators_run_on_the_host),
        cmocka_unit_test(a_layers_calls_allocate_nothing),
        exhaustion_test(kernels_are_emitted),
        exhaustion_test(kernels_go_through_llvm),
        exhaustion_test(operators_run_on_other_devices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
