/* Where a product's matrices may lie, and what runs after its sums. */
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/matmul_trial.h"
#include "support/testing.h"

#include "core/random.h"
#include "ops/matmul/arrays.h"

#include <stddef.h>

enum { SIDE = 48 };

static void mark(bool *used, int64_t start, int64_t rows, int64_t columns, bool *clashes) {
    for (int64_t i = 0; i < rows * columns; i++) {
        bool *element = &used[start + i / columns * SIDE + i % columns];
        *(clashes ? clashes : element) |= !clashes || *element;
    }
}

static int64_t random_corner(uint64_t *seed, int64_t rows, int64_t columns) {
    int64_t row = random_below(seed, SIDE - rows + 1);
    return row * SIDE + random_below(seed, SIDE - columns + 1);
}

static void blocks_of_one_matrix_are_refused_only_if_they_share_an_element(void **state) {
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 1500; round++) {
        const int64_t limit = round % 2 ? 4 : 20;
        const int64_t m = 1 + random_below(&seed, limit), n = 1 + random_below(&seed, limit),
                      k = 1 + random_below(&seed, limit);
        const int64_t a = random_corner(&seed, m, k), b = random_corner(&seed, k, n),
                      c = random_corner(&seed, m, n);
        double all[SIDE * SIDE], expected[SIDE * SIDE];
        bool used[SIDE * SIDE] = {false}, clashes = false;
        mark(used, a, m, k, NULL);
        mark(used, b, k, n, NULL);
        mark(used, c, m, n, &clashes);
        for (int i = 0; i < SIDE * SIDE; i++) {
            all[i] = expected[i] = (double)random_below(&seed, 100) + 1;
        }
        for (int64_t i = 0; i < m * n && !clashes; i++) {
            double sum = 0;
            for (int64_t step = 0; step < k; step++) {
                sum += all[a + i / n * SIDE + step] * all[b + step * SIDE + i % n];
            }
            expected[c + i / n * SIDE + i % n] = sum;
        }
        ridge_status status =
            ridge_matmul_flat_f64(false, false, m, n, k, 1, all + a, SIDE, all + b, SIDE, 0, all + c, SIDE);
        assert_int_equal(status, clashes ? RIDGE_INVALID_ARGUMENT : RIDGE_OK);
        assert_memory_equal(all, expected, sizeof all);
        refused += clashes;
    }
    assert_in_range(refused, 100, 1000);
}

static void a_result_one_row_into_a_is_refused(void **state) {
    static float a[65 * 64], b[64 * 64];
    for (int64_t n = 2; n <= 64; n *= 2) {
        assert_fails(ridge_matmul_flat(false, false, n, n, n, 1, a, n, b, n, 0, a + n, n),
                     RIDGE_INVALID_ARGUMENT, "c overlaps a");
    }
}

static void float32_scalars_of_a_float64_problem_are_not_ignored(void **state) {
    double a = 2, b = 3, c = 100;
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = problem.n = problem.k = 1;
    problem.dtype = RIDGE_FLOAT64;
    problem.f64.a = &a;
    problem.f64.b = &b;
    problem.f64.c = &c;
    problem.alpha = 10;
    assert_fails(ridge_matmul(NULL, &problem), RIDGE_INVALID_ARGUMENT, "f64.alpha");
}

static void a_problem_of_the_first_release_is_float32(void **state) {
    uint64_t seed = 2;
    for (int64_t side = 3; side < 100; side *= 5) {
        trial self = start_trial(dense_problem(side, side, side, 0), true, &seed);
        self.problem.struct_size = offsetof(ridge_matmul_problem, dtype);
        void *old = allocate_beside_guard(&self.scope, (int64_t)self.problem.struct_size, true);
        assert_ok(ridge_matmul(NULL, memcpy(old, &self.problem, self.problem.struct_size)));
        expect_result(&self, "cpu", ", from the first release");
        end_trial(&self);
    }
}

static void add_column_number(const void *data, const finished_part *part) {
    const fenced c = {part->c, .dtype = *(const ridge_dtype *)data};
    for (int64_t i = 0; i < part->rows * part->columns; i++) {
        int64_t column = i % part->columns, at = i / part->columns * part->ldc + column;
        set_element(&c, at, element_at(&c, at) + (double)(1 + part->first_column + column));
    }
}

static void an_epilogue_sees_each_element_once(void **state) {
    ridge_context *context = test_context("cpu", 2);
    uint64_t seed = 3;
    for (int round = 0; round < 400; round++) {
        trial self = start_trial(random_problem(&seed, 300), true, &seed);
        const matmul_epilogue epilogue = {add_column_number, &self.problem.dtype};
        matmul_product product = product_of(&self.problem, self.problem.dtype);
        for (int64_t batch = 0; batch < product.batch_count && self.c.count; batch++) {
            uint8_t *c = (uint8_t *)self.expected.data + bytes_in(&product, batch * product.stride_c);
            add_column_number(epilogue.data, &(finished_part){c, product.m, product.n, product.ldc});
        }
        product.epilogue = &epilogue;
        product.variant = round % 8 ? NULL : "reference";
        assert_ok(matmul_multiply(context, &product));
        expect_result(&self, "cpu", ", with an epilogue");
        end_trial(&self);
    }
    ridge_context_destroy(context);
}

static void views_on_a_device_are_multiplied_where_they_are(void **state) {
    for (int index = 0; test_device_among(DEVICE_HOST | DEVICE_GPU, index); index++) {
        ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
        options.device = test_device_among(DEVICE_HOST | DEVICE_GPU, index);
        options.pointers = RIDGE_POINTERS_DEVICE;
        ridge_context *context = NULL;
        assert_ok(ridge_context_create(&options, &context));
        float values[] = {1, 2, 3, 4, 0, 0, 0, 0}, *memory = NULL;
        assert_ok(ridge_allocate(context, sizeof values, (void **)&memory));
        assert_ok(ridge_upload(context, memory, values, sizeof values));
        tensor a = {(uint8_t *)memory, .rank = 2, .shape = {2, 2}, .strides = {8, 4},
                    .place = context_place(context)};
        tensor_set_dtype(&a, RIDGE_FLOAT32);
        tensor turned = a, result = a;
        turned.strides[0] = 4;
        turned.strides[1] = 8;
        result.data = (uint8_t *)(memory + 4);
        const matmul_request request = {&a, &turned, .alpha = 1};
        assert_ok(matmul_arrays(context, &request, &result));
        assert_ok(ridge_download(context, values, memory, sizeof values));
        assert_memory_equal(values + 4, ((float[]){5, 11, 11, 25}), 4 * sizeof(float));
        a.place = a.place == PLACE_HOST ? PLACE_DEVICE : PLACE_HOST;
        assert_fails(matmul_arrays(context, &request, &result), RIDGE_INVALID_ARGUMENT, "takes arrays in");
        ridge_release(context, memory);
        ridge_context_destroy(context);
    }
}

static tensor random_view(const uint8_t *middle, uint64_t *seed) {
    tensor view = {middle + random_below(seed, 60), .element_size = 1 << random_below(seed, 3),
                   .rank = (int)random_below(seed, 4)};
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = random_below(seed, 5);
        view.strides[axis] = random_below(seed, 81) - 40;
    }
    return view;
}

/* Adds 1 for each element that a byte is in, and returns the largest count. */
static int count_bytes(const tensor *view, uint8_t *counts, const uint8_t *start) {
    int most = 0;
    for (int64_t element = 0; element < tensor_count(view); element++) {
        int64_t at = view->data - start, rest = element;
        for (int axis = 0; axis < view->rank; rest /= view->shape[axis++]) {
            at += rest % view->shape[axis] * view->strides[axis];
        }
        for (int64_t byte = 0; byte < view->element_size; byte++) {
            most = (int)max_i64(most, ++counts[at + byte]);
        }
    }
    return most;
}

static void overlap_of_any_views_agrees_with_counting_bytes(void **state) {
    static const uint8_t memory[1024];
    uint64_t seed = 4;
    for (int round = 0; round < 20000; round++) {
        const tensor a = random_view(memory + 480, &seed), b = random_view(memory + 480, &seed);
        uint8_t of_a[sizeof memory] = {0}, of_b[sizeof memory] = {0};
        assert_int_equal(tensor_overlaps_itself(&a), count_bytes(&a, of_a, memory) > 1);
        count_bytes(&b, of_b, memory);
        bool shared = false;
        for (size_t i = 0; i < sizeof memory; i++) {
            shared |= of_a[i] && of_b[i];
        }
        assert_int_equal(tensors_overlap(&a, &b), shared);
    }
}

/* Oclgrind: views_on* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_of_one_matrix_are_refused_only_if_they_share_an_element),
        cmocka_unit_test(a_result_one_row_into_a_is_refused),
        cmocka_unit_test(float32_scalars_of_a_float64_problem_are_not_ignored),
        cmocka_unit_test(a_problem_of_the_first_release_is_float32),
        cmocka_unit_test(an_epilogue_sees_each_element_once),
        cmocka_unit_test(views_on_a_device_are_multiplied_where_they_are),
        cmocka_unit_test(overlap_of_any_views_agrees_with_counting_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
