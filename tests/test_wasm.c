/* The wasm device through the C API: what a context survives. */
#include "support/devices.h"
#include "support/testing.h"

#include <pthread.h>
#include <ridge/kernel.h>
#include <unistd.h>

enum { CELLS = 50000 };

static ridge_context *open_wasm(void) {
    return test_context("wasm", 3);
}

static void *cancel_soon(void *context) {
    usleep(300000);
    ridge_cancel(context);
    return NULL;
}

static void a_cancel_keeps_the_context_and_its_memory(void **state) {
    static float cells[CELLS];
    ridge_context *context = open_wasm();
    void *kept = NULL;
    assert_ok(ridge_allocate(context, 6, &kept));
    assert_ok(ridge_upload(context, kept, "still", 6));
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    options.max_iterations = INT64_MAX;
    ridge_kernel *kernel = NULL;
    assert_ok(ridge_kernel_create(
        "function (end) { let i = 0; while (i % 9 != end) i++; return i + this.thread.x; }", &options,
        &kernel));
    ridge_kernel_value end = {.dtype = RIDGE_FLOAT32};
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = CELLS;
    call.arguments = &end;
    call.argument_count = 1;
    for (int64_t i = 0; (call.variant = ridge_kernel_variant_name(context, i)); i++) {
        pthread_t canceller;
        end.number = -1;
        assert_int_equal(pthread_create(&canceller, NULL, cancel_soon, context), 0);
        assert_int_equal(ridge_kernel_run(context, kernel, &call, (void *[]){cells}, 1), RIDGE_CANCELLED);
        pthread_join(canceller, NULL);
        end.number = (double)i;
        assert_ok(ridge_kernel_run(context, kernel, &call, (void *[]){cells}, 1));
        assert_true(cells[CELLS - 1] == (float)(CELLS - 1 + i));
    }
    char text[6];
    assert_int_equal(ridge_upload(context, text, "stray", sizeof text), RIDGE_DEVICE_ERROR);
    assert_ok(ridge_download(context, text, kept, sizeof text));
    assert_string_equal(text, "still");
    ridge_release(context, kept);
    ridge_context_destroy(context);
    ridge_kernel_destroy(kernel);
}

static void memory_ends_at_4_gib(void **state) {
    ridge_context *context = open_wasm();
    void *first = NULL;
    void *second = NULL;
    assert_ok(ridge_allocate(context, INT64_C(3) << 30, &first));
    assert_int_equal(ridge_allocate(context, INT64_C(1) << 30, &second), RIDGE_OUT_OF_MEMORY);
    assert_non_null(strstr(ridge_last_error(), "4 GiB"));

    /* These arrays have addresses that are negative as signed words. */
    ridge_kernel *kernel = NULL;
    assert_ok(ridge_kernel_create("function (v) { return v[this.thread.x + 1] + v[this.thread.x % 2]; }",
                                  NULL, &kernel));
    ridge_kernel_value v = {NULL, RIDGE_FLOAT32, 1, {5}, (float[]){1, 2, 3, 4, 5}};
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = 5;
    call.arguments = &v;
    call.argument_count = 1;
    float cells[5];
    assert_ok(ridge_kernel_run(context, kernel, &call, (void *[]){cells}, 1));
    assert_memory_equal(cells, ((float[]){3, 5, 5, 7, 1}), sizeof cells);
    ridge_kernel_destroy(kernel);

    ridge_release(context, first);
    assert_ok(ridge_allocate(context, INT64_C(1) << 30, &second));
    ridge_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cancel_keeps_the_context_and_its_memory),
                                       cmocka_unit_test(memory_ends_at_4_gib)};
    if (!test_device_among(DEVICE_WASM, 0)) {
        return status_for_missing_device("wasm");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
