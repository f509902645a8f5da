/* The CUDA backend's own code, against the stand-in driver. */
#include "stand_in.h"

#include "device/context.h"
#include "support/devices.h"
#include "support/testing.h"

#include <ridge/ridge.h>

enum { LAUNCH_FAILED = 719, OUT_OF_MEMORY = 2, DIM = 8, ROWS = 4, TABLES = 70 };

static const uint8_t rows[ROWS][DIM / 2 + 4];
static const int32_t mapping[] = {0, -1, 1, 2, -1, 3};

static void destroy_context(void *context) {
    ridge_context_destroy(context);
}

static void destroy_table(void *table) {
    ridge_embedding_table_destroy(table);
}

static ridge_status look_up(const char *name, arena *scope) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    ridge_context *context = NULL;
    TRY(ridge_context_create(&options, &context));
    TRY(arena_defer(scope, destroy_context, context));
    ridge_embedding_layout layout = {sizeof layout, 4, DIM, rows, ROWS, mapping, COUNT_OF(mapping), -1};
    ridge_embedding_table *tables[TABLES];
    TRY(ridge_embedding_table_create(context, &layout, &tables[0]));
    TRY(arena_defer(scope, destroy_table, tables[0]));
    int64_t lengths[TABLES], indices[TABLES] = {0};
    for (int i = 0; i < TABLES; i++) {
        tables[i] = tables[0];
        lengths[i] = 1;
    }
    float output[TABLES * DIM];
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.batch_size = 1;
    problem.indices = indices;
    problem.index_count = TABLES;
    problem.bags = lengths;
    problem.bag_form = RIDGE_BAG_LENGTHS;
    problem.output = output;
    TRY(ridge_embedding_lookup(context, tables, TABLES, &problem));

    const float a[4] = {0}, b[4] = {0};
    ridge_matmul_problem product = RIDGE_MATMUL_PROBLEM_INIT;
    product.m = product.n = product.k = 2;
    product.a = a;
    product.b = b;
    product.c = output;
    return ridge_matmul(context, &product);
}

static ridge_status run_job(const char *name) {
    arena scope = {0};
    ridge_status status = look_up(name, &scope);
    arena_release(&scope);
    return status;
}

static void many_tables_share_launches_on_each_gpu(void **state) {
    static const char *const names[] = {"cuda", "cuda:1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int before = stand_in_launches();
        assert_ok(run_job(names[i]));
        /* The offsets, 32 tables twice, the other 6, and the product. */
        assert_int_equal(stand_in_launches() - before, 5);
        assert_int_equal(stand_in_live_objects(), 0);
    }
    assert_fails(run_job("cuda:2"), RIDGE_UNAVAILABLE, "the last device is cuda:1");
}

static void every_driver_failure_is_reported_and_leaks_nothing(void **state) {
    int nth = 1;
    for (;; nth++) {
        bool out_of_memory = nth % 2;
        stand_in_fail(nth, out_of_memory ? OUT_OF_MEMORY : LAUNCH_FAILED);
        ridge_status status = run_job("cuda");
        assert_int_equal(stand_in_live_objects(), 0);
        if (!stand_in_has_failed()) {
            assert_ok(status);
            break;
        }
        assert_fails(status, out_of_memory ? RIDGE_OUT_OF_MEMORY : RIDGE_DEVICE_ERROR,
                     out_of_memory ? "" : "a planned failure (CUDA_ERROR_PLANNED, 719)");
    }
    stand_in_fail(0, 0);
    assert_true(nth > 40);
}

static void running_out_of_memory_gives_the_sizes(void **state) {
    ridge_context *context = test_context("cuda:1", 0);
    void *address = NULL;
    assert_fails(ridge_allocate(context, 3000000000, &address), RIDGE_OUT_OF_MEMORY,
                 "cannot allocate 3.00 GB on cuda:1, which has 1.07 GB free");
    assert_string_equal(context->device->info.uuid, "01112131-4151-6171-8191-a1b1c1d1e1f1");
    assert_string_equal(context->device->info.pci_address, "0000:01:00.0");
    ridge_context_destroy(context);
}

static void gpus_do_not_share_streams_or_tables(void **state) {
    ridge_context *first = test_context("cuda:0", 0), *second = test_context("cuda:1", 0), *guest = NULL;
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = "cuda:1";
    options.stream = ridge_context_stream(first);
    assert_fails(ridge_context_create(&options, &guest), RIDGE_INVALID_ARGUMENT, "belongs to another GPU");

    ridge_embedding_layout layout = {sizeof layout, 4, DIM, rows, ROWS, NULL, 0, -1};
    ridge_embedding_table *table = NULL;
    assert_ok(ridge_embedding_table_create(first, &layout, &table));
    ridge_context_destroy(first); /* The table outlives it. */
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    assert_fails(ridge_embedding_lookup(second, &table, 1, &problem), RIDGE_INVALID_ARGUMENT,
                 "cannot reach it");
    assert_fails(ridge_embedding_lookup(NULL, &table, 1, &problem), RIDGE_INVALID_ARGUMENT,
                 "cannot reach it");
    ridge_embedding_table_destroy(table);
    ridge_context_destroy(second);
    assert_int_equal(stand_in_live_objects(), 0);
}

static void a_new_context_works_after_a_device_reset(void **state) {
    assert_ok(run_job("cuda"));
    stand_in_reset(0);
    assert_ok(run_job("cuda"));
}

/* The stand-in aborts if scratch memory that grows, or anything else, is freed under a queued lookup. */
static void queued_work_keeps_its_memory_and_is_aligned(void **state) {
    ridge_context *context = test_context("cuda", 0);
    ridge_embedding_layout layout = {sizeof layout, 4, DIM, rows, ROWS, NULL, 0, -1};
    ridge_embedding_table *table = NULL;
    char *memory = NULL;
    assert_ok(ridge_embedding_table_create(context, &layout, &table));
    assert_ok(ridge_allocate(context, 4096, (void **)&memory));
    context->pointers = RIDGE_POINTERS_DEVICE;
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.bags = memory;
    problem.bag_form = RIDGE_BAG_LENGTHS;
    problem.output = (float *)(memory + 1024);
    for (problem.batch_size = 1; problem.batch_size < 3; problem.batch_size++) {
        assert_ok(ridge_embedding_lookup(context, &table, 1, &problem));
    }
    problem.bags = memory + 4;
    assert_fails(ridge_embedding_lookup(context, &table, 1, &problem), RIDGE_INVALID_ARGUMENT,
                 "bags must be at a multiple of 8 bytes");
    problem.indices = memory + 4;
    assert_fails(ridge_embedding_lookup(context, &table, 1, &problem), RIDGE_INVALID_ARGUMENT,
                 "indices must be at a multiple of 8 bytes");
    ridge_embedding_table_destroy(table);
    ridge_release(context, memory);
    ridge_context_destroy(context);
    assert_int_equal(stand_in_live_objects(), 0);
}

static void timers_streams_and_pinned_memory_are_released(void **state) {
    ridge_context *context = test_context("cuda", 0);
    device *gpu = context->device;
    void *stream = NULL, *start = NULL, *stop = NULL, *pinned = NULL, *kernel = NULL;
    double seconds = 0;
    assert_ok(gpu->backend->create_stream(gpu, &stream));
    assert_ok(gpu->backend->allocate_pinned(gpu, 100, &pinned));
    assert_ok(gpu->backend->mark(gpu, stream, &start));
    assert_ok(device_flush_cache(gpu));
    assert_ok(gpu->backend->mark(gpu, NULL, &stop));
    assert_ok(gpu->backend->elapsed(gpu, start, stop, &seconds));
    assert_float_equal(seconds, 1e-3, 1e-9);
    assert_fails(device_kernel(gpu, "KERNEL(1) broken() { missing; }", "", "broken", &kernel),
                 RIDGE_DEVICE_ERROR, "kernel.cu(1): error: identifier \"missing\" is undefined");
    gpu->backend->release_event(gpu, start);
    gpu->backend->release_event(gpu, stop);
    gpu->backend->release_pinned(gpu, pinned);
    gpu->backend->release_stream(gpu, stream);
    ridge_context_destroy(context);
    assert_int_equal(stand_in_live_objects(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_tables_share_launches_on_each_gpu),
        cmocka_unit_test(every_driver_failure_is_reported_and_leaks_nothing),
        cmocka_unit_test(running_out_of_memory_gives_the_sizes),
        cmocka_unit_test(gpus_do_not_share_streams_or_tables),
        cmocka_unit_test(a_new_context_works_after_a_device_reset),
        cmocka_unit_test(queued_work_keeps_its_memory_and_is_aligned),
        cmocka_unit_test(timers_streams_and_pinned_memory_are_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
