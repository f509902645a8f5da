/* Every variant on every device, against a plain loop. */
#include "support/devices.h"
#include "support/matmul_trial.h"
#include "support/testing.h"

#include "core/random.h"
#include "ops/matmul/plan.h"
#include "suites/matmul_check.h"

#include <math.h>
#include <sys/mman.h>

static const char *matmul_device(int index) {
    return test_device_among(DEVICE_HOST | DEVICE_GPU | DEVICE_GLES, index);
}

/* Float32 for an even number, and float64 for an odd one. */
static ridge_matmul_problem typed(ridge_matmul_problem problem, int64_t number) {
    problem.dtype = number % 2 ? RIDGE_FLOAT64 : RIDGE_FLOAT32;
    return problem;
}

static void random_problems_are_exact(void **state) {
    for (int index = 0; matmul_device(index); index++) {
        ridge_context *context = test_context(matmul_device(index), 2);
        int count = (context_kind(context) == DEVICE_CPU ? 1000 : 100) * (testing_all() ? 10 : 1);
        int64_t limit = context_kind(context) == DEVICE_CPU || testing_all() ? 200 : 70;
        uint64_t seed = 1;
        for (int i = 0; i < count; i++) {
            trial self = start_trial(random_problem(&seed, limit), true, &seed);
            try_every_variant(context, &self);
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

static void every_size_of_tile_is_exact(void **state) {
    uint64_t seed = 2;
    for (int64_t m = 1; m <= 17; m++) {
        for (int64_t n = 1; n <= 68; n++) {
            for (int form = 0; form < (n % 3 ? 2 : 4); form++) {
                trial self = start_trial(typed(dense_problem(m, n, 9, form & 2), form), true, &seed);
                try_every_variant(NULL, &self);
                end_trial(&self);
            }
        }
    }
}

/* The planner cuts only large problems, and by this machine's caches. Here small ones get every kind of cut.
 */
static void any_blocks_and_tasks_are_exact(void **state) {
    ridge_context *context = test_context("cpu", 2);
    uint64_t seed = 3;
    for (int i = 0; i < (testing_all() ? 6000 : 1000); i++) {
        trial self = start_trial(random_problem(&seed, 200), true, &seed);
        const matmul_variant *variant = NULL;
        bool has_work = self.a.count > 0 && self.c.count > 0 && self.problem.alpha != 0;
        for (int v = 0; has_work && (variant = variant_at(&matmul_variants, DEVICE_CPU, v))->kernels[0];
             v++) {
            matmul_plan plan;
            const matmul_product product = product_of(&self.problem, self.problem.dtype);
            const matmul_kernels *kernels = kernels_of(variant, product.dtype);
            int64_t width = kernels->panel_width;
            self.problem.variant = variant->header.name;
            matmul_plan_for(&context->pool, kernels, &product, &plan);
            plan.block_depth = 1 + random_below(&seed, plan.product.k);
            plan.block_columns = width * (1 + random_below(&seed, 3));
            plan.transposed_tiles =
                random_below(&seed, 2) && plan.product.transpose_a && plan.method == BY_TILES;
            plan.copy_a = random_below(&seed, 2) && !plan.product.transpose_a;
            plan.copy_b = random_below(&seed, 2) && !plan.transposed_tiles;
            plan.prefetch_b = random_below(&seed, 2) && !plan.product.transpose_b;
            plan.prefetch_a_and_c = random_below(&seed, 2);
            plan.row_parts = 1 + random_below(&seed, divide_up(plan.product.m, TILE_ROWS));
            plan.column_parts = 1 + random_below(&seed, divide_up(plan.product.n, width));
            plan.batch_parts = 1 + random_below(&seed, plan.product.batch_count);
            plan.threads = 1 + (int32_t)random_below(&seed, 3);
            assert_ok(matmul_run_plan(context, &plan));
            expect_result(&self, "cpu", ", with random cuts");
        }
        end_trial(&self);
    }
    ridge_context_destroy(context);
}

static const int64_t large_shapes[][3] = {{140, 270, 300}, {1, 7001, 130}, {2100, 1, 500}, {17, 1030, 530},
                                          {2101, 13, 330}, {3, 5, 70001},  {50, 2100, 90}, {14, 1024, 400}};

/* Each shape has four layouts in each of two types. A quick run takes every third. */
static size_t layout_step(void) {
    return testing_all() ? 1 : 3;
}

enum { LARGE_PROBLEMS = 2 * 4 * COUNT_OF(large_shapes) };

static ridge_matmul_problem large_problem(size_t number) {
    const int64_t *sides = large_shapes[number / 8];
    return typed(dense_problem(sides[0], sides[1], sides[2], (int)(number % 4)), (int64_t)number / 4);
}

static void large_problems_are_exact(void **state) {
    for (int index = 0; matmul_device(index); index++) {
        ridge_context *context = test_context(matmul_device(index), 2);
        uint64_t seed = 4;
        bool wanted =
            context_kind(context) == DEVICE_CPU || (testing_all() && !device_is_host(context->device));
        for (size_t i = 0; i < LARGE_PROBLEMS && wanted; i += layout_step()) {
            ridge_matmul_problem problem = large_problem(i);
            problem.beta = (float)(i % 3);
            trial self = start_trial(problem, true, &seed);
            try_every_variant(context, &self);
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

/* Only AVX-512 has a plan of its own for these, and they are slow to check on an emulator. */
static void a_problem_with_three_long_sides_is_exact(void **state) {
    if (!cpu_has(CPU_AVX512)) {
        skip();
    }
    ridge_context *context = test_context("cpu", 2);
    uint64_t seed = 4;
    trial self = start_trial(dense_problem(769, 775, 771, 0), true, &seed);
    assert_ok(ridge_matmul(context, &self.problem));
    expect_result(&self, "cpu", "");
    end_trial(&self);
    ridge_context_destroy(context);
}

static void threads_do_not_change_a_bit(void **state) {
    ridge_context *contexts[] = {test_context("cpu", 2), test_context("cpu", 6)};
    uint64_t seed = 5;
    for (size_t i = 0; i < LARGE_PROBLEMS; i += layout_step()) {
        ridge_matmul_problem problem = large_problem(i);
        problem.alpha = 0.3F;
        problem.beta = 0.7F;
        trial self = start_trial(problem, false, &seed);
        for (int v = 0; ridge_matmul_variant_name(NULL, v + 1); v++) {
            self.problem.variant = ridge_matmul_variant_name(NULL, v);
            assert_ok(ridge_matmul(NULL, &self.problem));
            memcpy(self.expected.data, self.c.data, (size_t)self.c.bytes);
            reset_result(&self);
            for (size_t j = 0; j < COUNT_OF(contexts); j++) {
                assert_ok(ridge_matmul(contexts[j], &self.problem));
                expect_result(&self, "cpu", ", with more threads");
            }
        }
        end_trial(&self);
    }
    ridge_context_destroy(contexts[0]);
    ridge_context_destroy(contexts[1]);
}

static void nan_and_infinity_reach_only_their_rows_and_columns(void **state) {
    for (int index = 0; matmul_device(index); index++) {
        ridge_context *context = test_context(matmul_device(index), 1);
        uint64_t seed = 6;
        for (int i = 0; i < (device_is_host(context->device) ? 40 : 8); i++) {
            int64_t m = 1 + random_below(&seed, i % 2 ? 3 : 70), n = 1 + random_below(&seed, 70);
            trial self = start_trial(typed(dense_problem(m, n, 1 + random_below(&seed, 99), i / 2), i / 3),
                                     true, &seed);
            set_element(&self.a, random_below(&seed, self.a.count), i % 3 ? INFINITY : NAN);
            set_element(&self.b, random_below(&seed, self.b.count), -INFINITY);
            multiply_plainly(&self);
            try_every_variant(context, &self);
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

/* A device that says it is a GPU with one or very many multiprocessors gets the large or the small tiles. */
static void every_gpu_tiling_is_exact(void **state) {
    need_device_among(DEVICE_GPU);
    for (int index = 0; matmul_device(index); index++) {
        ridge_context *context = test_context(matmul_device(index), 1);
        uint64_t seed = 9;
        for (int i = 0; i < 8 && context_kind(context) & DEVICE_GPU; i++) {
            context->device->info.is_processor = false;
            context->device->info.processors = i & 1 ? 1 : INT32_MAX;
            int64_t odd = i & 4 ? 3 : 0;
            trial self =
                start_trial(dense_problem(132 + odd, 136 + odd, 36 + odd, i & 2 ? 3 : 0), true, &seed);
            self.problem.variant = "tiled";
            assert_ok(ridge_matmul(context, &self.problem));
            expect_result(&self, matmul_device(index), i & 1 ? ", large" : ", small");
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

/* On one multiprocessor, each of these shapes is best served by another pipeline. */
static void every_cuda_pipeline_is_exact(void **state) {
    static const int64_t sides[][2] = {{252, 252}, {252, 124}, {132, 60}};
    need_device_among(DEVICE_CUDA);
    for (int index = 0; test_device_among(DEVICE_CUDA, index); index++) {
        ridge_context *context = test_context(test_device_among(DEVICE_CUDA, index), 1);
        context->device->info.processors = 1;
        uint64_t seed = 12;
        /* Every third has each layout, and each pipeline with and without wide moves. */
        for (int i = 0; i < 8 * (int)COUNT_OF(sides); i += testing_all() ? 1 : 3) {
            int64_t odd = i & 4 ? 3 : 0;
            ridge_matmul_problem problem =
                dense_problem(sides[i / 8][0] - odd, sides[i / 8][1] - odd, 84 + odd, i % 4);
            problem.beta = (float)(i / 3 % 3);
            problem.variant = "pipelined";
            trial self = start_trial(problem, true, &seed);
            assert_ok(ridge_matmul(context, &self.problem));
            expect_result(&self, ridge_context_device(context), ", on one multiprocessor");
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

static void try_thin_or_split(ridge_context *context, const int64_t shape[4], const char *variant,
                              uint64_t seed) {
    ridge_matmul_problem problem = dense_problem(shape[0], shape[1], shape[2], (int)shape[3]);
    problem.alpha = 2;
    problem.beta = (float)(seed % 2);
    problem.variant = variant;
    problem.batch_count = 1 + (int64_t)seed % 2;
    problem.stride_a = shape[0] * shape[2];
    problem.stride_b = shape[1] * shape[2];
    problem.stride_c = shape[0] * (shape[1] + 3);
    problem.ldc = shape[1] + 3;
    trial self = start_trial(problem, true, &seed);
    assert_ok(ridge_matmul(context, &self.problem));
    expect_result(&self, ridge_context_device(context), ", thin or split");
    end_trial(&self);
}

static void thin_and_split_products_are_exact(void **state) {
    /* m, n, k and the transposes: few rows, few columns, and tiles, with aligned rows and without. */
    static const int64_t shapes[][4] = {{1, 132, 1028, 0}, {7, 68, 520, 1}, {70, 3, 516, 0},
                                        {72, 5, 777, 3},   {1, 67, 700, 0}, {7, 18, 515, 1},
                                        {68, 20, 900, 0},  {12, 65, 515, 3}};
    need_device_among(DEVICE_GPU);
    for (int index = 0; test_device_among(DEVICE_GPU, index); index++) {
        ridge_context *context = test_context(test_device_among(DEVICE_GPU, index), 1);
        context->device->info.is_processor = false;
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            try_thin_or_split(context, shapes[i], "tiled", i);
            if (context_kind(context) == DEVICE_CUDA) {
                try_thin_or_split(context, shapes[i], "pipelined", i);
            }
        }
        ridge_context_destroy(context);
    }
}

/* The sums are not exact here, so their order shows. */
static void gpus_of_any_size_give_the_same_bits(void **state) {
    need_device_among(DEVICE_GPU);
    for (int i = 0; test_device_among(DEVICE_GPU, i / 2); i++) {
        ridge_context *context = test_context(test_device_among(DEVICE_GPU, i / 2), 1);
        uint64_t seed = 13;
        trial self = start_trial(dense_problem(i % 2 ? 1 : 68, 72, 1100, 0), false, &seed);
        context->device->info.is_processor = false;
        context->device->info.processors = 1;
        assert_ok(ridge_matmul(context, &self.problem));
        memcpy(self.expected.data, self.c.data, (size_t)self.c.bytes);
        context->device->info.processors = 132;
        assert_ok(ridge_matmul(context, &self.problem));
        assert_memory_equal(self.c.data, self.expected.data, (size_t)self.c.bytes);
        end_trial(&self);
        ridge_context_destroy(context);
    }
}

static float *upload(ridge_context *context, const fenced *array) {
    void *address = NULL;
    int64_t bytes = array->count * (int64_t)sizeof(float);
    assert_ok(ridge_allocate(context, bytes + (int64_t)sizeof(float), &address));
    float *unaligned = (float *)address + 1;
    assert_ok(ridge_upload(context, unaligned, array->data, bytes));
    return unaligned;
}

static void device_pointers_need_no_alignment(void **state) {
    for (int index = 0; matmul_device(index); index++) {
        ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
        options.device = matmul_device(index);
        options.pointers = RIDGE_POINTERS_DEVICE;
        ridge_context *context = NULL;
        assert_ok(ridge_context_create(&options, &context));
        uint64_t seed = 10;
        trial self = start_trial(dense_problem(128, 128, 32, 0), true, &seed);
        float *arrays[] = {upload(context, &self.a), upload(context, &self.b), upload(context, &self.c)};
        ridge_matmul_problem problem = self.problem;
        problem.a = arrays[0];
        problem.b = arrays[1];
        problem.c = arrays[2];
        ridge_matmul_packed *packed = NULL;
        assert_ok(ridge_matmul_pack(context, &problem, &packed));
        self.problem.variant = ridge_matmul_variant_name(context, 0);
        for (int pass = 0; pass < 2; pass++) {
            problem.packed_b = pass ? packed : NULL;
            assert_ok(ridge_upload(context, problem.c, self.before.data, self.c.bytes));
            assert_ok(ridge_matmul(context, &problem));
            assert_ok(ridge_download(context, self.c.data, problem.c, self.c.bytes));
            expect_result(&self, options.device, ", with device pointers");
        }
        if (!device_is_host(context->device)) {
            assert_fails(ridge_matmul(NULL, &problem), RIDGE_INVALID_ARGUMENT, "cannot reach it");
        }
        ridge_matmul_packed_destroy(packed);
        for (size_t i = 0; i < COUNT_OF(arrays); i++) {
            ridge_release(context, arrays[i] - 1);
        }
        end_trial(&self);
        ridge_context_destroy(context);
    }
}

static void a_batch_may_be_longer_than_a_grid(void **state) {
    for (int index = 0; matmul_device(index); index++) {
        ridge_context *context = test_context(matmul_device(index), 2);
        uint64_t seed = 11;
        ridge_matmul_problem problem = dense_problem(1, 2, 3, 0);
        problem.batch_count = 65537;
        problem.stride_a = 3;
        problem.stride_b = 6;
        problem.stride_c = 2;
        if (device_is_host(context->device) || (testing_all() && context_kind(context) != DEVICE_GLES)) {
            trial self = start_trial(problem, true, &seed);
            try_every_variant(context, &self);
            end_trial(&self);
        }
        ridge_context_destroy(context);
    }
}

static void offsets_pass_32_bits(void **state) {
    const int64_t far = (INT64_C(1) << 32) + 8;
    const size_t bytes = (size_t)(far + 8) * sizeof(float);
    float *rows =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(rows != MAP_FAILED);
    memcpy(rows, (float[]){1, 2, 5, 6}, 4 * sizeof(float));
    memcpy(rows + far, (float[]){3, 4, 7, 8}, 4 * sizeof(float));
    assert_ok(ridge_matmul_flat(false, false, 2, 2, 2, 1, rows, far, rows + 2, far, 0, rows + 4, far));
    assert_ok(ridge_matmul_flat(true, true, 2, 2, 2, 1, rows, far, rows + 2, far, 0, rows + 6, far));
    assert_memory_equal(rows + 4, ((float[]){19, 22, 23, 31}), 4 * sizeof(float));
    assert_memory_equal(rows + far + 4, ((float[]){43, 50, 34, 46}), 4 * sizeof(float));
    munmap(rows, bytes);
}

/* Two rows, as far apart as the largest buffer allows, up to 2^32 floats. */
static void gpu_offsets_pass_32_bits(void **state) {
    for (int index = 0; test_device(index) && testing_all(); index++) {
        ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
        options.device = test_device(index);
        options.pointers = RIDGE_POINTERS_DEVICE;
        ridge_context *context = NULL;
        assert_ok(ridge_context_create(&options, &context));
        const device_info *info = &context->device->info;
        const int64_t room = min_i64(info->largest_allocation, info->memory_bytes / 2), size = sizeof(float);
        const int64_t far = min_i64((INT64_C(1) << 32) + 8, room / size - 8);
        float *rows = NULL;
        if (context_kind(context) & DEVICE_GPU) {
            assert_ok(ridge_allocate(context, (far + 8) * size, (void **)&rows));
        }
        ridge_matmul_problem problem = dense_problem(2, 2, 2, 0);
        problem.lda = problem.ldb = problem.ldc = far;
        for (int i = 0; rows && (problem.variant = ridge_matmul_variant_name(context, i)); i++) {
            float first[] = {1, 2, 5, 6, 0, 0}, second[] = {3, 4, 7, 8, 0, 0};
            assert_ok(ridge_upload(context, rows, first, sizeof first));
            assert_ok(ridge_upload(context, rows + far, second, sizeof second));
            problem.a = rows;
            problem.b = rows + 2;
            problem.c = rows + 4;
            assert_ok(ridge_matmul(context, &problem));
            assert_ok(ridge_download(context, first, rows, sizeof first));
            assert_ok(ridge_download(context, second, rows + far, sizeof second));
            assert_true(first[4] == 19 && first[5] == 22 && second[4] == 43 && second[5] == 50);
        }
        ridge_release(context, rows);
        ridge_context_destroy(context);
    }
}

#define assert_refused(field, value, status, text)                                                           \
    do {                                                                                                     \
        ridge_matmul_problem changed = problem;                                                              \
        changed.field = (value);                                                                             \
        assert_fails(ridge_matmul(NULL, &changed), status, text);                                            \
    } while (0)

static void bad_problems_are_refused(void **state) {
    float a[8] = {0}, b[12] = {0}, c[6] = {7};
    ridge_matmul_problem problem = dense_problem(2, 3, 4, 0);
    problem.a = a;
    problem.b = b;
    problem.c = c;
    assert_fails(ridge_matmul(NULL, NULL), RIDGE_INVALID_ARGUMENT, "problem is NULL");
    assert_refused(struct_size, 0, RIDGE_INVALID_ARGUMENT, "struct_size");
    assert_refused(m, -1, RIDGE_INVALID_ARGUMENT, "m is -1");
    assert_refused(n, -2, RIDGE_INVALID_ARGUMENT, "n is -2");
    assert_refused(k, -3, RIDGE_INVALID_ARGUMENT, "k is -3");
    assert_refused(batch_count, -4, RIDGE_INVALID_ARGUMENT, "batch_count is -4");
    assert_refused(lda, 3, RIDGE_INVALID_ARGUMENT, "lda is 3, less than the 4");
    assert_refused(transpose_b, true, RIDGE_INVALID_ARGUMENT, "ldb is 3, less than the 4");
    assert_refused(ldc, -3, RIDGE_INVALID_ARGUMENT, "ldc is -3");
    assert_refused(stride_b, -1, RIDGE_INVALID_ARGUMENT, "stride_b is -1");
    assert_refused(batch_count, 2, RIDGE_INVALID_ARGUMENT, "would overlap");
    assert_refused(m, INT64_MAX, RIDGE_INVALID_ARGUMENT, "a is too large");
    assert_refused(ldb, INT64_MAX / 4, RIDGE_INVALID_ARGUMENT, "b is too large");
    assert_refused(a, NULL, RIDGE_INVALID_ARGUMENT, "a is NULL");
    assert_refused(c, b, RIDGE_INVALID_ARGUMENT, "same array as b");
    assert_refused(dtype, RIDGE_INT32, RIDGE_INVALID_ARGUMENT, "dtype is int32");
    assert_refused(dtype, RIDGE_FLOAT64, RIDGE_INVALID_ARGUMENT, "b is NULL");
    assert_refused(variant, "fast", RIDGE_UNAVAILABLE, "no variant 'fast'");

    ridge_matmul_packed *packed = NULL;
    assert_ok(ridge_matmul_pack(NULL, &problem, &packed));
    problem.packed_b = packed;
    assert_refused(k, 2, RIDGE_INVALID_ARGUMENT, "packed_b is 4 x 3, but k is 2");
    assert_refused(dtype, RIDGE_FLOAT64, RIDGE_INVALID_ARGUMENT, "packed_b holds float32");
    assert_refused(variant, "reference", RIDGE_INVALID_ARGUMENT, "not 'reference'");
    ridge_matmul_packed_destroy(packed);
    problem.b = NULL;
    assert_fails(ridge_matmul_pack(NULL, &problem, &packed), RIDGE_INVALID_ARGUMENT, "b is NULL");
    assert_null(packed);
    assert_true(c[0] == 7);
    assert_ok(ridge_matmul_flat(false, false, 2, 3, 0, 1, NULL, 0, NULL, 0, 2, c, 0));
    assert_true(c[0] == 14);
}

static void a_cancel_stops_one_call(void **state) {
    ridge_context *context = test_context("cpu", 2);
    uint64_t seed = 7;
    for (int64_t side = 10; side <= 100; side *= 10) {
        trial self = start_trial(dense_problem(side, side, side, 0), true, &seed);
        ridge_cancel(context);
        assert_fails(ridge_matmul(context, &self.problem), RIDGE_CANCELLED, "cancelled");
        try_every_variant(context, &self);
        end_trial(&self);
    }
    ridge_context_destroy(context);
}

static void the_suites_projection_finds_one_wrong_element(void **state) {
    uint64_t seed = 8;
    for (int form = 0; form < 8; form++) {
        trial self = start_trial(typed(dense_problem(70, 130, 2000, form / 2), form), false, &seed);
        ridge_method method = matmul_method_for(&self.problem, false);
        double error = 0;
        const ridge_call call = {.data = method.data,
                                 .inputs = (void *[]){self.a.data, self.b.data},
                                 .outputs = (void *[]){self.c.data},
                                 .figures = &error};
        assert_ok(ridge_matmul(NULL, &self.problem));
        assert_ok(method.check(&call));
        assert_true(error > 0 && error < method.absolute_tolerance / 4);
        int64_t element = random_below(&seed, self.c.count);
        set_element(&self.c, element, element_at(&self.c, element) + (form % 2 ? 1e-10 : 0.002));
        assert_ok(method.check(&call));
        assert_true(error > method.absolute_tolerance);
        set_element(&self.c, element, NAN);
        assert_ok(method.check(&call));
        assert_true(isnan(error));
        end_trial(&self);
    }
}

/* Oclgrind: every_gpu_tiling* thin_and* nan_and* device_pointers* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_problems_are_exact),
        cmocka_unit_test(every_size_of_tile_is_exact),
        cmocka_unit_test(any_blocks_and_tasks_are_exact),
        cmocka_unit_test(large_problems_are_exact),
        cmocka_unit_test(a_problem_with_three_long_sides_is_exact),
        cmocka_unit_test(threads_do_not_change_a_bit),
        cmocka_unit_test(nan_and_infinity_reach_only_their_rows_and_columns),
        cmocka_unit_test(every_gpu_tiling_is_exact),
        cmocka_unit_test(every_cuda_pipeline_is_exact),
        cmocka_unit_test(thin_and_split_products_are_exact),
        cmocka_unit_test(gpus_of_any_size_give_the_same_bits),
        cmocka_unit_test(device_pointers_need_no_alignment),
        cmocka_unit_test(a_batch_may_be_longer_than_a_grid),
        cmocka_unit_test(offsets_pass_32_bits),
        cmocka_unit_test(gpu_offsets_pass_32_bits),
        cmocka_unit_test(bad_problems_are_refused),
        cmocka_unit_test(a_cancel_stops_one_call),
        cmocka_unit_test(the_suites_projection_finds_one_wrong_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
