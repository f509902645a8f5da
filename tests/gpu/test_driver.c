/* The backend's own code, against the stand-in driver of MAKER, which is "cuda" or "hip". */
#include "stand_in/stand_in.h"

#include "device/context.h"
#include "support/devices.h"
#include "support/testing.h"

#include <ridge/ridge.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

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

    static const float a[2 * 512], b[512 * 2];
    ridge_matmul_problem product = RIDGE_MATMUL_PROBLEM_INIT;
    product.m = product.n = 2;
    product.k = 512;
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
    static const char *const names[] = {MAKER, MAKER ":1"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        int before = stand_in_launches();
        assert_ok(run_job(names[i]));
        /* The offsets, 32 tables twice, the other 6, the product, and the sum of its parts. */
        assert_int_equal(stand_in_launches() - before, 6);
        assert_int_equal(stand_in_live_objects(), 0);
    }
    assert_fails(run_job(MAKER ":2"), RIDGE_UNAVAILABLE, "the last device is " MAKER ":1");
}

static void every_driver_failure_is_reported_and_leaks_nothing(void **state) {
    int nth = 1, forgiven = 0;
    for (;; nth++) {
        bool out_of_memory = nth % 2;
        stand_in_fail(nth, out_of_memory ? OUT_OF_MEMORY : LAUNCH_FAILED);
        ridge_status status = run_job(MAKER);
        assert_int_equal(stand_in_live_objects(), 0);
        if (!stand_in_has_failed()) {
            assert_ok(status);
            break;
        }
        /* An allocation is tried again without the spare buffers, and giving a stream back cannot fail a
         * call. */
        forgiven += status == RIDGE_OK;
        if (status != RIDGE_OK) {
            assert_fails(status, out_of_memory ? RIDGE_OUT_OF_MEMORY : RIDGE_DEVICE_ERROR,
                         out_of_memory ? "" : "a planned failure (ERROR_PLANNED, 719)");
        }
    }
    stand_in_fail(0, 0);
    assert_true(nth > 40);
    assert_in_range(forgiven, 0, 3);
}

static void running_out_of_memory_gives_the_sizes(void **state) {
    ridge_context *context = test_context(MAKER ":1", 0);
    void *address = NULL;
    assert_fails(ridge_allocate(context, 3000000000, &address), RIDGE_OUT_OF_MEMORY,
                 "cannot allocate 3.00 GB on " MAKER ":1, which has 1.07 GB free");
    assert_string_equal(context->device->info.uuid, "01112131-4151-6171-8191-a1b1c1d1e1f1");
    assert_string_equal(context->device->info.pci_address, "0000:01:00.0");
    ridge_context_destroy(context);
}

static void gpus_do_not_share_streams_or_tables(void **state) {
    ridge_context *first = test_context(MAKER ":0", 0), *second = test_context(MAKER ":1", 0), *guest = NULL;
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = MAKER ":1";
    options.stream = ridge_context_stream(first);
    assert_fails(ridge_context_create(&options, &guest), RIDGE_INVALID_ARGUMENT, "belongs to another GPU");
    assert_fails(ridge_context_set_stream(second, options.stream), RIDGE_INVALID_ARGUMENT,
                 "belongs to another GPU");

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
    assert_ok(run_job(MAKER));
    stand_in_reset(0);
    assert_ok(run_job(MAKER));
}

/* The stand-in aborts if anything is freed under a queued lookup, such as the scratch memory that grows on a
 * GPU without memory pools. */
static void queued_work_keeps_its_memory_and_is_aligned(void **state) {
    ridge_context *context = test_context(MAKER, 0);
    ridge_embedding_layout layout = {sizeof layout, 4, DIM, rows, ROWS, NULL, 0, -1};
    ridge_embedding_table *table = NULL;
    char *memory = NULL;
    assert_ok(ridge_embedding_table_create(context, &layout, &table));
    assert_ok(ridge_allocate(context, 4096, (void **)&memory));
    assert_ok(context->device->backend->fill(context->device, memory, 0, 4096));
    context->pointers = RIDGE_POINTERS_DEVICE;
    context->device->info.abilities &= ~(unsigned)CAN_ALLOCATE_IN_ORDER;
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
    ridge_context *context = test_context(MAKER, 0);
    device *gpu = context->device;
    void *stream = NULL, *start = NULL, *stop = NULL, *pinned = NULL, *kernel = NULL;
    double seconds = 0;
    assert_ok(gpu->backend->create_stream(gpu, &stream));
    assert_ok(gpu->backend->allocate_pinned(gpu, 100, &pinned));
    assert_ok(gpu->backend->mark(gpu, stream, &start));
    assert_ok(device_flush_cache(gpu));
    assert_ok(gpu->backend->mark(gpu, NULL, &stop));
    assert_ok(gpu->backend->elapsed(gpu, start, stop, &seconds));
    assert_true(seconds > 0);
    assert_fails(device_kernel(gpu, "KERNEL(1) broken() { missing; }", "", "broken", &kernel),
                 RIDGE_DEVICE_ERROR, "missing");
    gpu->backend->release_event(gpu, start);
    gpu->backend->release_event(gpu, stop);
    gpu->backend->release_pinned(gpu, pinned);
    gpu->backend->release_stream(gpu, stream);
    ridge_context_destroy(context);
    assert_int_equal(stand_in_live_objects(), 0);
}

static uint32_t first_word_after(ridge_context *context, const char *source, const char *defines) {
    device *gpu = context->device;
    uint32_t *words = NULL, word = 0;
    assert_ok(ridge_allocate(context, 64 * sizeof *words, (void **)&words));
    kernel_launch launch = {NULL, {1}, 64, &BUFFER_ARGUMENT(words), 1};
    assert_ok(device_kernel(gpu, source, defines, "planted", &launch.kernel));
    assert_ok(gpu->backend->launch(gpu, &launch));
    assert_ok(ridge_download(context, &word, words, sizeof word));
    ridge_release(context, words);
    return word;
}

/* What makes its verdict on Ridge's kernels worth something. */
static void the_stand_in_exposes_planted_mistakes(void **state) {
    static const char source[] = "KERNEL(64) planted(BUFFER(uint, words)) {\n"
                                 "    SHARED uint shared[64];\n"
                                 "    shared[THREAD_ID] = THREAD_ID;\n"
                                 "    if (MISTAKE != 1) BARRIER();\n"
                                 "    uint sum = shared[31] + shared[32];\n"
                                 "    if (THREAD_ID == 0) words[0] = sum;\n"
                                 "    if (THREAD_ID == 63) words[1] = sum;\n"
                                 "    BARRIER();\n"
                                 "    if (THREAD_ID == 0) words[0] += words[1];\n"
                                 "    if (MISTAKE == 2) words[THREAD_ID + 1] = 0;\n"
                                 "    if (MISTAKE == 3) *(uint4 *)(words + 2) = make_uint4(sum, 0, 0, 0);\n"
                                 "}\n";
    ridge_context *context = test_context(MAKER, 0);
    assert_int_equal(first_word_after(context, source, "-DMISTAKE=0"), 2 * (31 + 32));
    assert_int_not_equal(first_word_after(context, source, "-DMISTAKE=1"), 2 * (31 + 32));
    for (int i = 0; i < 2; i++) {
        const pid_t child = fork();
        if (child == 0) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            signal(SIGSEGV, SIG_DFL);
            signal(SIGILL, SIG_DFL);
            first_word_after(context, source, i ? "-DMISTAKE=3" : "-DMISTAKE=2");
            _exit(0);
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(WTERMSIG(status), i ? SIGILL : SIGSEGV);
    }
    ridge_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stand_in_exposes_planted_mistakes),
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
