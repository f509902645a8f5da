/* The device contract, on every device. */
#include "bench/digest.h"
#include "core/random.h"
#include "device/staging.h"
#include "support/devices.h"
#include "support/testing.h"

#ifndef RIDGE_WITHOUT_OPENCL
#include "device/opencl/driver.h"
#endif

enum { BYTES = 70001, COUNT = 1000 };

static const char source[] = "KERNEL(64) scale(BUFFER(const float, in), BUFFER(float, out), long count) {\n"
                             "    BIND(const float, in);\n"
                             "    BIND(float, out);\n"
                             "    long i = BLOCK_ID * 64L + THREAD_ID;\n"
                             "    if (i < count) out[i] = in[i] * FACTOR + 1;\n"
                             "}\n";

static void on_each(void (*test)(ridge_context *), device_kind kinds) {
    need_device_among(kinds);
    for (int i = 0; test_device_among(kinds, i); i++) {
        ridge_context *context = test_context(test_device_among(kinds, i), 0);
        test(context);
        ridge_context_destroy(context);
    }
}

static void move_bytes(ridge_context *context) {
    static uint8_t expected[2 * BYTES], actual[2 * BYTES];
    uint64_t seed = 1;
    for (int i = 0; i < BYTES; i++) {
        expected[i] = (uint8_t)random_next(&seed);
    }
    device *target = context->device;
    uint8_t *address = NULL;
    assert_ok(ridge_allocate(context, sizeof expected, (void **)&address));
    assert_ok(ridge_upload(context, address, expected, BYTES));
    assert_ok(target->backend->fill(target, address + BYTES, 7, BYTES));
    assert_ok(target->backend->copy(target, address + BYTES + 5, address + 3, 1001));
    memset(expected + BYTES, 7, BYTES);
    memcpy(expected + BYTES + 5, expected + 3, 1001);
    assert_ok(ridge_download(context, actual, address, sizeof actual));
    assert_memory_equal(actual, expected, sizeof actual);

    uint64_t digest = 0;
    assert_ok(digest_on_device(context, context, address, BYTES, &digest));
    assert_int_equal(digest, digest_of(expected, 0, BYTES));
    ridge_release(context, address);
    assert_fails(ridge_allocate(context, INT64_C(1) << 50, (void **)&address), RIDGE_OUT_OF_MEMORY,
                 "cannot allocate");
}

static void memory_holds_what_is_put_there(void **state) {
    on_each(move_bytes, DEVICE_HOST | DEVICE_GPU | DEVICE_GLES);
}

static ridge_status scale(staging *stage, const float *in, float *out, void *stream) {
    device *gpu = stage->context->device;
    int64_t count = COUNT - 1;
    TRY(stage_input(stage, (const void **)&in, COUNT * sizeof *in));
    TRY(stage_output(stage, (void **)&out, COUNT * sizeof *out, true));
    const kernel_argument arguments[] = {BUFFER_ARGUMENT(in), BUFFER_ARGUMENT(out + 1),
                                         VALUE_ARGUMENT(count)};
    kernel_launch launch = {NULL, {divide_up(count, 64)}, 64, arguments, COUNT_OF(arguments), stream};
    TRY(device_kernel(gpu, source, "-DFACTOR=0.1f", "scale", &launch.kernel));
    void *start = NULL, *stop = NULL;
    double seconds = -1;
    TRY(gpu->backend->mark(gpu, stream, &start));
    TRY(gpu->backend->launch(gpu, &launch));
    TRY(gpu->backend->mark(gpu, stream, &stop));
    TRY(gpu->backend->elapsed(gpu, start, stop, &seconds));
    assert_true(seconds >= 0);
    gpu->backend->release_event(gpu, start);
    gpu->backend->release_event(gpu, stop);
    launch.block_threads = 5000;
    assert_fails(gpu->backend->launch(gpu, &launch), RIDGE_INVALID_ARGUMENT, "blocks of 5000 threads");
    return RIDGE_OK;
}

static void run_on_a_stream(ridge_context *context) {
    device *gpu = context->device;
    void *stream = NULL;
    float *in = NULL, out[COUNT] = {-5};
    assert_ok(gpu->backend->create_stream(gpu, &stream));
    assert_ok(gpu->backend->allocate_pinned(gpu, sizeof out, (void **)&in));
    for (int i = 0; i < COUNT; i++) {
        in[i] = (float)i;
    }
    staging stage = {context};
    assert_ok(staging_finish(&stage, scale(&stage, in, out, stream)));
    assert_true(out[0] == -5);
    for (int i = 1; i < COUNT; i++) {
        assert_true(out[i] == in[i - 1] * 0.1F + 1); /* A fused multiply-add would differ on some. */
    }
    gpu->backend->release_pinned(gpu, in);
    gpu->backend->release_stream(gpu, stream);
}

static void kernels_run_unfused_at_an_offset(void **state) {
    on_each(run_on_a_stream, DEVICE_GPU);
}

static void build_twice_and_badly(ridge_context *context) {
    void *first = NULL, *again = NULL;
    assert_ok(device_kernel(context->device, source, "-DFACTOR=0.1f", "scale", &first));
    assert_ok(device_kernel(context->device, source, "-DFACTOR=0.1f", "scale", &again));
    assert_ptr_equal(first, again);
    assert_fails(device_kernel(context->device, source, "-DFACTOR=0.1f", "absent", &again),
                 RIDGE_DEVICE_ERROR, "absent");
    assert_fails(device_kernel(context->device, source, "", "scale", &again), RIDGE_DEVICE_ERROR, "FACTOR");
}

static void programs_are_cached_and_failures_quote_the_log(void **state) {
    on_each(build_twice_and_badly, DEVICE_GPU);
}

static void borrow_stream_and_memory(ridge_context *owner) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = ridge_context_device(owner);
    options.stream = ridge_context_stream(owner);
    ridge_context *guest = NULL;
    assert_ok(ridge_context_create(&options, &guest));
    assert_ptr_equal(ridge_context_stream(guest), options.stream);
    char *address = NULL, *alias = NULL, text[6] = "";
    assert_ok(ridge_allocate(owner, 6, (void **)&address));
    assert_ok(ridge_upload(owner, address, "ridge", 6));
    assert_ok(ridge_download(guest, text, address + 1, 5));
    assert_string_equal(text, "idge");
    if (context_kind(owner) == DEVICE_OPENCL) {
        void *buffer = NULL;
        int64_t offset = 0;
        assert_ok(ridge_opencl_buffer(owner, address + 2, &buffer, &offset));
        assert_ok(ridge_opencl_address(guest, buffer, (void **)&alias));
        assert_ok(ridge_download(guest, text, alias + offset, 4));
        assert_string_equal(text, "dge");
        assert_fails(ridge_download(guest, text, alias + 2, 5), RIDGE_INVALID_ARGUMENT,
                     "overrun a buffer of 6");
        assert_fails(ridge_download(guest, text, text, 1), RIDGE_INVALID_ARGUMENT,
                     "no address on this device");
        ridge_release(guest, alias);
    }
    ridge_context_destroy(guest);
    ridge_release(owner, address);
    assert_ok(ridge_synchronize(owner));
}

static void a_callers_stream_and_memory_are_used_and_left_alone(void **state) {
    on_each(borrow_stream_and_memory, DEVICE_GPU);
}

static void change_streams(ridge_context *context) {
    device *gpu = context->device;
    void *own = ridge_context_stream(context), *other = NULL;
    char *address = NULL, found = 0;
    assert_ok(gpu->backend->create_stream(gpu, &other));
    assert_ok(ridge_allocate(context, 1, (void **)&address));
    for (char turn = 1; turn < 5; turn++) {
        assert_ok(ridge_context_set_stream(context, turn % 2 ? other : NULL));
        assert_ptr_equal(ridge_context_stream(context), turn % 2 ? other : own);
        assert_ok(gpu->backend->fill(gpu, address, (uint8_t)turn, 1));
        assert_ok(ridge_download(context, &found, address, 1));
        assert_int_equal(found, turn);
    }
    ridge_release(context, address);
    gpu->backend->release_stream(gpu, other);
}

static void the_stream_can_be_changed(void **state) {
    assert_ok(ridge_context_set_stream(NULL, NULL));
    assert_fails(ridge_context_set_stream(NULL, RIDGE_DEFAULT_STREAM), RIDGE_INVALID_ARGUMENT,
                 "cpu has no streams");
    on_each(change_streams, DEVICE_GPU);
}

#ifndef RIDGE_WITHOUT_OPENCL
static __typeof__(cl.GetEventProfilingInfo) read_real_time;
static cl_ulong false_time;

/* As on Intel's drivers, only a kernel has times, unless the test gives every event a false one. */
static cl_int read_unreliable_time(cl_event event, cl_profiling_info what, size_t size, void *time,
                                   size_t *written) {
    cl_command_type type = 0;
    cl.GetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL);
    cl_int result = read_real_time(event, what, size, time, written);
    *(cl_ulong *)time = type != CL_COMMAND_NDRANGE_KERNEL ? 0
                        : false_time == 1                 ? *(cl_ulong *)time
                                                          : false_time;
    false_time -= false_time > 1;
    return result;
}

static void time_unreliably(ridge_context *context) {
    device *gpu = context->device;
    void *start = NULL, *stop = NULL;
    double seconds = 0;
    assert_ok(gpu->backend->mark(gpu, NULL, &start));
    assert_ok(gpu->backend->mark(gpu, NULL, &stop));
    read_real_time = cl.GetEventProfilingInfo;
    cl.GetEventProfilingInfo = read_unreliable_time;
    false_time = 1;
    assert_ok(gpu->backend->elapsed(gpu, start, stop, &seconds));
    assert_true(seconds > 0);
    false_time = 0;
    assert_fails(gpu->backend->elapsed(gpu, start, stop, &seconds), RIDGE_DEVICE_ERROR, "timer reads zero");
    false_time = 1000;
    assert_fails(gpu->backend->elapsed(gpu, start, stop, &seconds), RIDGE_DEVICE_ERROR, "ran backwards");
    cl.GetEventProfilingInfo = read_real_time;
    gpu->backend->release_event(gpu, start);
    gpu->backend->release_event(gpu, stop);
}

static void opencl_gives_no_time_that_its_driver_made_up(void **state) {
    on_each(time_unreliably, DEVICE_OPENCL);
}
#endif

/* The last caches of an MI300X, a Radeon RX 6900 XT, a GeForce RTX 5090 and an RX 6700 XT, in MiB. */
static void an_unreported_cache_is_taken_to_be_large_enough(void **state) {
    static const int64_t gpus[][2] = {{192 << 10, 256}, {16 << 10, 128}, {32 << 10, 96}, {12 << 10, 96}};
    for (size_t i = 0; i < COUNT_OF(gpus); i++) {
        device_info info = {.memory_bytes = gpus[i][0] << 20, .cache_bytes = 16 << 10};
        device_assume_cache(&info);
        assert_in_range(info.cache_bytes >> 20, gpus[i][1], 256);
    }
}

static void a_missing_device_is_named(void **state) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = "abacus";
    assert_fails(ridge_context_create(&options, &context), RIDGE_INVALID_ARGUMENT,
                 "no device called 'abacus'");
    options.device = "cuda:999";
    assert_fails(ridge_context_create(&options, &context), RIDGE_UNAVAILABLE, "cuda:999 is unavailable");
    options.device = "hip:999";
    assert_fails(ridge_context_create(&options, &context), RIDGE_UNAVAILABLE, "hip:999 is unavailable");
    options.device = "opencl:999";
    assert_fails(ridge_context_create(&options, &context), RIDGE_UNAVAILABLE, "opencl:999 is unavailable");
    assert_null(context);
}

/* Oclgrind: memory_holds* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_holds_what_is_put_there),
        cmocka_unit_test(kernels_run_unfused_at_an_offset),
        cmocka_unit_test(programs_are_cached_and_failures_quote_the_log),
        cmocka_unit_test(a_callers_stream_and_memory_are_used_and_left_alone),
        cmocka_unit_test(the_stream_can_be_changed),
#ifndef RIDGE_WITHOUT_OPENCL
        cmocka_unit_test(opencl_gives_no_time_that_its_driver_made_up),
#endif
        cmocka_unit_test(an_unreported_cache_is_taken_to_be_large_enough),
        cmocka_unit_test(a_missing_device_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
