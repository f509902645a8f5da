/* What calls wait for, allocate and leave queued, on the stand-in driver of MAKER. */
#include "stand_in/stand_in.h"

#include "device/context.h"
#include "support/devices.h"
#include "support/testing.h"

#include <ridge/ridge.h>

enum { ROWS = 4, DIM = 8, BAGS = 3, DEPTH = 2048 };

/* The arrays of a lookup by lengths, a checked kernel, a split product and a split layer. Each is a call that
 * needs scratch memory or can fault. */
typedef struct {
    int64_t indices[BAGS], lengths[BAGS];
    int32_t positions[4];
    float pooled[BAGS][DIM], gathered[4];
    float x[DEPTH], ones[DEPTH], product[4], y[4];
} arrays;

typedef struct {
    ridge_context *context;
    void *stream;
    ridge_embedding_table *table;
    ridge_kernel *kernel;
    ridge_linear_layer *layer;
    arrays host, *device;
} workbench;

static int set_up(void **state) {
    static const float rows[ROWS][DIM] = {{10}, {11}, {12}, {13}};
    static workbench bench;
    bench = (workbench){.host = {.lengths = {1, 1, 1}}, .stream = stand_in_create_stream(0)};
    for (int i = 0; i < DEPTH; i++) {
        bench.host.ones[i] = 1;
    }
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = MAKER;
    assert_ok(ridge_context_create(&options, &bench.context));
    const ridge_embedding_layout layout = {sizeof layout, 32, DIM, rows, ROWS, NULL, 0, -1};
    assert_ok(ridge_embedding_table_create(bench.context, &layout, &bench.table));
    const ridge_linear_options form = {sizeof form,  1, DEPTH, bench.host.ones, NULL, RIDGE_STORAGE_FLOAT32,
                                       RIDGE_FLOAT32};
    assert_ok(ridge_linear_create(bench.context, &form, &bench.layer));
    ridge_kernel_options checked = RIDGE_KERNEL_OPTIONS_INIT;
    checked.checked = true;
    assert_ok(
        ridge_kernel_create("function (v, at) { return v[at[this.thread.x]]; }", &checked, &bench.kernel));
    assert_ok(ridge_allocate(bench.context, sizeof bench.host, (void **)&bench.device));
    *state = &bench;
    return 0;
}

static int tear_down(void **state) {
    workbench *bench = *state;
    ridge_release(bench->context, bench->device);
    ridge_context_destroy(bench->context);
    stand_in_destroy_stream(bench->stream);
    float weights[DEPTH]; /* The layer has outlived its context and that context's stream. */
    assert_ok(ridge_linear_dequantize(bench->layer, weights));
    ridge_linear_destroy(bench->layer);
    ridge_kernel_destroy(bench->kernel);
    ridge_embedding_table_destroy(bench->table);
    assert_int_equal(stand_in_live_objects(), 0);
    return 0;
}

static void call_everything(workbench *bench, arrays *on) {
    ridge_embedding_problem lookup = RIDGE_EMBEDDING_PROBLEM_INIT;
    lookup.batch_size = lookup.index_count = BAGS;
    lookup.indices = on->indices;
    lookup.bags = on->lengths;
    lookup.bag_form = RIDGE_BAG_LENGTHS;
    lookup.output = (float *)on->pooled;
    assert_ok(ridge_embedding_lookup(bench->context, &bench->table, 1, &lookup));

    const ridge_kernel_value arguments[] = {
        {.dtype = RIDGE_FLOAT32, .rank = 1, .shape = {DEPTH}, .data = on->x},
        {.dtype = RIDGE_INT32, .rank = 1, .shape = {4}, .data = on->positions}};
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = 4;
    call.arguments = arguments;
    call.argument_count = COUNT_OF(arguments);
    assert_ok(ridge_kernel_run(bench->context, bench->kernel, &call, (void *[]){on->gathered}, 1));

    ridge_matmul_problem product = RIDGE_MATMUL_PROBLEM_INIT;
    product.m = product.n = 1;
    product.k = DEPTH;
    product.a = on->x;
    product.b = on->ones;
    product.c = on->product;
    assert_ok(ridge_matmul(bench->context, &product));

    const ridge_linear_problem layer = {sizeof layer, 1, on->x, on->y, RIDGE_FLOAT32, RIDGE_FLOAT32};
    assert_ok(ridge_linear(bench->context, bench->layer, &layer));
}

static void choose_inputs(arrays *host, int number) {
    host->indices[1] = host->positions[2] = number;
    for (int i = 0; i < DEPTH; i++) {
        host->x[i] = (float)(i + number);
    }
}

static void expect_results(const arrays *host, int number) {
    const int sum = DEPTH * (DEPTH - 1) / 2 + DEPTH * number;
    assert_true(host->pooled[1][0] == (float)(10 + number) && host->gathered[2] == (float)(2 * number));
    assert_true(host->product[0] == (float)sum && host->y[0] == (float)sum);
}

static void upload_inputs(workbench *bench, int number) {
    choose_inputs(&bench->host, number);
    assert_ok(ridge_upload(bench->context, bench->device, &bench->host, sizeof bench->host));
}

static void expect_on_device(workbench *bench, int number) {
    assert_ok(ridge_synchronize(bench->context));
    assert_ok(ridge_download(bench->context, &bench->host, bench->device, sizeof bench->host));
    expect_results(&bench->host, number);
}

static void use_device_pointers_on(workbench *bench, void *stream) {
    bench->context->pointers = RIDGE_POINTERS_DEVICE;
    assert_ok(ridge_context_set_stream(bench->context, stream));
    assert_ptr_equal(ridge_context_stream(bench->context), stream);
}

static void calls_with_host_pointers_reuse_their_memory(void **state) {
    workbench *bench = *state;
    call_everything(bench, &bench->host);
    const int allocations = stand_in_allocations(), waits = stand_in_context_waits();
    for (int number = 1; number < ROWS; number++) {
        choose_inputs(&bench->host, number);
        call_everything(bench, &bench->host);
        expect_results(&bench->host, number);
    }
    assert_int_equal(stand_in_allocations(), allocations);
    assert_int_equal(stand_in_context_waits(), waits);
}

static void spare_memory_is_bounded_and_gives_way(void **state) {
    ridge_context *context = ((workbench *)*state)->context;
    device *gpu = context->device;
    device_buffer buffer;
    int64_t free_before = 0, free_after = 0;
    assert_ok(gpu->backend->free_memory(gpu, &free_before));
    for (int64_t bytes = 1 << 20; bytes < 500 << 20; bytes += bytes / 2) {
        assert_ok(spares_take(&context->spares, gpu, bytes, &buffer));
        spares_give_back(&context->spares, gpu, buffer);
    }
    assert_ok(gpu->backend->free_memory(gpu, &free_after));
    assert_in_range(free_before - free_after, 1, gpu->info.memory_bytes / 16);
    assert_ok(ridge_allocate(context, free_before, &buffer.address));
    ridge_release(context, buffer.address);
}

/* The stand-in does queued work only when something waits for it. */
static void calls_with_device_pointers_never_wait(void **state) {
    enum { LAUNCHES_IN_ROUND = 7 };
    workbench *bench = *state;
    void *const streams[] = {bench->stream, RIDGE_DEFAULT_STREAM};
    for (int i = 0; i < 2; i++) {
        use_device_pointers_on(bench, streams[i]);
        upload_inputs(bench, i + 1);
        for (int round = 1; round <= 3; round++) {
            call_everything(bench, bench->device);
            assert_int_equal(stand_in_queued(i ? NULL : bench->stream), round * LAUNCHES_IN_ROUND);
        }
        expect_on_device(bench, i + 1);
    }
}

static void changing_the_stream_does_not_wait(void **state) {
    workbench *bench = *state;
    void *own = ridge_context_stream(bench->context);
    use_device_pointers_on(bench, bench->stream);
    upload_inputs(bench, 1);
    call_everything(bench, bench->device);
    const int queued = stand_in_queued(bench->stream);
    assert_ok(ridge_context_set_stream(bench->context, NULL));
    assert_ptr_equal(ridge_context_stream(bench->context), own);
    call_everything(bench, bench->device);
    expect_on_device(bench, 1);
    assert_int_equal(stand_in_queued(bench->stream), queued);
}

/* They are the context's first, so programs are loaded and the log of faults is made during the capture. */
static void calls_can_be_captured_and_replayed(void **state) {
    workbench *bench = *state;
    stand_in_begin_capture(bench->stream);
    use_device_pointers_on(bench, bench->stream);
    call_everything(bench, bench->device);
    void *graph = stand_in_end_capture(bench->stream);
    for (int number = 1; number < ROWS; number++) {
        upload_inputs(bench, number);
        stand_in_replay(graph, bench->stream);
        expect_on_device(bench, number);
    }
    upload_inputs(bench, ROWS);
    stand_in_replay(graph, bench->stream);
    assert_fails(ridge_synchronize(bench->context), RIDGE_INVALID_ARGUMENT, "is 4, but the table has 4 rows");
    assert_ok(ridge_synchronize(bench->context));
    stand_in_destroy_graph(graph);
}

static void a_capture_on_another_stream_is_left_alone(void **state) {
    workbench *bench = *state;
    void *other = stand_in_create_stream(0);
    use_device_pointers_on(bench, bench->stream);
    upload_inputs(bench, 1);
    stand_in_begin_capture(other);
    call_everything(bench, bench->device);
    stand_in_destroy_graph(stand_in_end_capture(other));
    stand_in_destroy_stream(other);
    expect_on_device(bench, 1);
}

static void each_operator_explains_its_own_fault(void **state) {
    workbench *bench = *state;
    use_device_pointers_on(bench, bench->stream);
    bench->host.positions[0] = DEPTH;
    upload_inputs(bench, 1);
    call_everything(bench, bench->device);
    assert_fails(ridge_synchronize(bench->context), RIDGE_INVALID_ARGUMENT, "line 1, column");
    bench->host.positions[0] = 0;
    upload_inputs(bench, ROWS);
    call_everything(bench, bench->device);
    assert_fails(ridge_synchronize(bench->context), RIDGE_INVALID_ARGUMENT, "is 4, but the table has 4 rows");
}

/* On streams of their own, all the chunks would start at once, and each would seem to take the whole time. */
static void concurrent_chunks_keep_to_the_hardware_queues(void **state) {
    enum { CHUNKS = 21, BYTES = 1 << 14 };
    ridge_context *context = ((workbench *)*state)->context;
    ridge_probe_chunk chunks[CHUNKS];
    for (int i = 0; i < CHUNKS; i++) {
        chunks[i] = (ridge_probe_chunk){(int64_t)i * BYTES, BYTES};
    }
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.chunks = chunks;
    options.chunk_count = CHUNKS;
    options.mode = RIDGE_PROBE_CONCURRENT;
    ridge_probe *probe = NULL;
    double seconds[1 + CHUNKS], sum = 0;
    int64_t faults[CHUNKS], none[CHUNKS] = {0};
    assert_ok(ridge_probe_create(context, &options, &probe));
    assert_ok(ridge_probe_reset(probe, 1));
    assert_ok(ridge_probe_run(probe, NULL, 3, seconds));
    assert_ok(ridge_probe_check(probe, faults));
    assert_memory_equal(faults, none, sizeof none);
    for (int i = 0; i < CHUNKS; i++) {
        sum += seconds[1 + i];
    }
    const int queues = strcmp(MAKER, "cuda") == 0 ? 8 : 4;
    assert_int_equal(context->device->info.concurrent_streams, queues);
    assert_in_range(stand_in_streams(), 3, 2 + queues);
    assert_true(sum <= queues * seconds[0]);
    ridge_probe_destroy(probe);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(calls_with_host_pointers_reuse_their_memory, set_up, tear_down),
        cmocka_unit_test_setup_teardown(spare_memory_is_bounded_and_gives_way, set_up, tear_down),
        cmocka_unit_test_setup_teardown(calls_with_device_pointers_never_wait, set_up, tear_down),
        cmocka_unit_test_setup_teardown(changing_the_stream_does_not_wait, set_up, tear_down),
        cmocka_unit_test_setup_teardown(calls_can_be_captured_and_replayed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_capture_on_another_stream_is_left_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_operator_explains_its_own_fault, set_up, tear_down),
        cmocka_unit_test_setup_teardown(concurrent_chunks_keep_to_the_hardware_queues, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
