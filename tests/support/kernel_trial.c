/* Running a *trial*, which is a kernel and its arguments as kernel_trial.h describes them, in each *mode*,
 * which is a device and one of its variants. */
#include "support/kernel_trial.h"

#include "core/json.h"
#include "core/plugin.h"
#include "core/tensor.h"
#include "support/devices.h"
#include "support/testing.h"

#include <limits.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_MODES = 32, POISON = 0x5a };

static void destroy_context(void *context) {
    ridge_context_destroy(context);
}

bool has_native_kernels(void) {
    char path[PATH_MAX];
    return plugin_path("llvm.so", path, sizeof path) == RIDGE_OK && access(path, R_OK) == 0;
}

const kernel_mode *open_kernel_modes(arena *scope) {
    kernel_mode *modes = arena_allocate(scope, MAX_MODES, sizeof *modes);
    kernel_mode *next = modes;
    for (int i = -1; i < 0 || test_device_among(DEVICE_ANY, i); i++) {
        if (i >= 0 && strcmp(test_device_among(DEVICE_ANY, i), "reference") == 0) {
            continue;
        }
        ridge_context *context = test_context(i < 0 ? "reference" : test_device_among(DEVICE_ANY, i), 3);
        assert_ok(arena_defer(scope, destroy_context, context));
        bool can_compile = strcmp(ridge_context_device(context), "cpu") != 0 || has_native_kernels();
        if (!can_compile && is_device_required("cpu")) {
            fail_msg(
                "there is no LLVM to compile kernels for the cpu device, and RIDGE_REQUIRE_DEVICES names it");
        }
        for (int64_t variant = 0; can_compile && ridge_kernel_variant_name(context, variant); variant++) {
            *next++ = (kernel_mode){context, ridge_kernel_variant_name(context, variant)};
        }
    }
    return modes;
}

typedef struct {
    uint8_t *start;
    size_t size;
} mapping;

static void unmap(void *resource) {
    const mapping *pages = resource;
    munmap(pages->start, pages->size);
}

static uint8_t *allocate_before_guard(arena *scope, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t usable = round_up(max_i64(bytes, 1), page);
    mapping *pages = arena_allocate(scope, 1, sizeof *pages);
    pages->size = (size_t)(usable + 2 * page);
    pages->start = mmap(NULL, pages->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages->start + page, (size_t)usable, PROT_READ | PROT_WRITE), 0);
    assert_ok(arena_defer(scope, unmap, pages));
    memset(pages->start + page, POISON, (size_t)usable);
    return pages->start + page + usable - bytes;
}

static int64_t flatten(const json_t *nested, double *values) {
    int64_t count = 0;
    for (size_t i = 0; i < json_array_size(nested); i++) {
        count += flatten(json_array_get(nested, i), values ? values + count : NULL);
    }
    if (values && !json_is_array(nested)) {
        *values = json_is_string(nested) ? strtod(json_string_value(nested), NULL)
                  : json_is_true(nested) ? 1
                                         : json_number_value(nested);
    }
    return json_is_array(nested) ? count : 1;
}

kernel_values kernel_trial_flatten(kernel_trial *trial, const json_t *nested) {
    double *values = arena_allocate(&trial->scope, flatten(nested, NULL), sizeof *values);
    return (kernel_values){values, flatten(nested, values)};
}

static ridge_dtype dtype_called(const char *name) {
    for (ridge_dtype dtype = RIDGE_BOOL; dtype <= RIDGE_FLOAT64; dtype++) {
        if (strcmp(name, dtype_name(dtype)) == 0) {
            return dtype;
        }
    }
    return RIDGE_FLOAT32;
}

static ridge_kernel_value read_value(kernel_trial *trial, const json_t *given) {
    const json_t *data = json_is_object(given) ? json_object_get(given, "data") : given;
    kernel_values numbers = kernel_trial_flatten(trial, data);
    ridge_kernel_value value = {.dtype = dtype_called(json_text_at(given, "dtype"))};
    if (!json_is_array(data)) {
        value.dtype = json_is_boolean(given)   ? RIDGE_BOOL
                      : json_is_integer(given) ? RIDGE_INT64
                                               : RIDGE_FLOAT64;
        value.number = numbers.values[0];
        return value;
    }
    for (; json_is_array(data); data = json_array_get(data, 0)) {
        value.shape[value.rank++] = (int64_t)json_array_size(data);
    }
    int64_t size = dtype_size(value.dtype);
    uint8_t *elements = allocate_before_guard(&trial->scope, numbers.count * size);
    for (int64_t i = 0; i < numbers.count; i++) {
        union {
            double wide;
            float single;
            int64_t integer;
        } element = {numbers.values[i]};
        if (value.dtype == RIDGE_FLOAT32) {
            element.single = (float)numbers.values[i];
        } else if (value.dtype != RIDGE_FLOAT64) {
            element.integer = (int64_t)numbers.values[i];
        }
        memcpy(elements + i * size, &element, (size_t)size);
    }
    value.data = elements;
    return value;
}

void kernel_trial_start(kernel_trial *trial, const json_t *description) {
    *trial = (kernel_trial){{0}, description, RIDGE_KERNEL_OPTIONS_INIT, RIDGE_KERNEL_CALL_INIT};
    ridge_kernel_call *call = &trial->call;
    trial->options.dtype = dtype_called(json_text_at(description, "dtype"));
    if (json_object_get(description, "precision")) {
        trial->options.precision = dtype_called(json_text_at(description, "precision"));
    }
    trial->options.checked = json_is_true(json_object_get(description, "checked"));
    trial->options.fast_math = json_is_true(json_object_get(description, "fast_math"));
    if (json_integer_at(description, "max_iterations")) {
        trial->options.max_iterations = json_integer_at(description, "max_iterations");
    }
    size_t index = 0;
    const char *name = NULL;
    json_t *item = NULL;
    call->seed = 0;
    call->output[0] = 1;
    json_array_foreach(json_object_get(description, "output"), index, item) {
        call->output[index] = json_integer_value(item);
    }
    ridge_kernel_value *next = trial->inputs;
    call->arguments = next;
    json_array_foreach(json_object_get(description, "arguments"), index, item) {
        *next++ = read_value(trial, item);
        call->argument_count++;
    }
    call->constants = next;
    json_object_foreach(json_object_get(description, "constants"), name, item) {
        *next = read_value(trial, item);
        (next++)->name = name;
        call->constant_count++;
    }
}

static ridge_status run_kernel(kernel_trial *trial, ridge_kernel *kernel, ridge_context *context,
                               kernel_values *results) {
    ridge_kernel_value arrays[RIDGE_KERNEL_MAX_RESULTS];
    void *buffers[RIDGE_KERNEL_MAX_RESULTS];
    int64_t lengths[RIDGE_KERNEL_MAX_RESULTS];
    int64_t count = 0;
    int64_t total = 0;
    int64_t size = dtype_size(trial->options.dtype);
    TRY(ridge_kernel_results(kernel, &trial->call, arrays, &count));
    for (int64_t i = 0; i < count; i++) {
        lengths[i] = 1;
        for (int axis = 0; axis < arrays[i].rank; axis++) {
            lengths[i] *= arrays[i].shape[axis];
        }
        buffers[i] = allocate_before_guard(&trial->scope, lengths[i] * size);
        total += lengths[i];
    }
    TRY(ridge_kernel_run(context, kernel, &trial->call, buffers, count));
    *results = (kernel_values){arena_allocate(&trial->scope, total, sizeof(double))};
    for (int64_t i = 0; i < count; i++) {
        for (int64_t element = 0; element < lengths[i]; element++) {
            results->values[results->count++] =
                dtype_load(trial->options.dtype, (uint8_t *)buffers[i] + element * size);
        }
    }
    return RIDGE_OK;
}

ridge_status kernel_trial_run(kernel_trial *trial, const kernel_mode *mode, kernel_values *results) {
    ridge_kernel *kernel = NULL;
    trial->call.variant = mode->variant;
    TRY(ridge_kernel_create(json_text_at(trial->description, "source"), &trial->options, &kernel));
    ridge_status status = run_kernel(trial, kernel, mode->context, results);
    ridge_kernel_destroy(kernel);
    return status;
}

bool shader_refused(const kernel_trial *trial, const kernel_mode *mode, ridge_status status) {
    if (strcmp(mode->variant, "glsl") != 0 || status != RIDGE_UNAVAILABLE ||
        !(strstr(ridge_last_error(), "stopped the kernel's loops") ||
          strstr(ridge_last_error(), "software doubles come to"))) {
        return false;
    }
    print_message("%s: too long for a shader\n", json_text_at(trial->description, "name"));
    return true;
}

void kernel_trial_compare(const kernel_trial *trial, const kernel_mode *mode, kernel_values actual,
                          kernel_values expected, double tolerance) {
    for (int64_t i = 0; i < min_i64(actual.count, expected.count); i++) {
        double a = actual.values[i];
        double b = expected.values[i];
        bool is_close = tolerance > 0 && isfinite(b) && fabs(a - b) <= tolerance * fabs(b);
        if (!(isnan(a) && isnan(b)) && !(a == b && signbit(a) == signbit(b)) && !is_close) {
            printf("%s\n", json_text_at(trial->description, "source"));
            fail_msg("%s: on %s, %s, at %s, element %" PRId64 " is %.17g and should be %.17g",
                     json_text_at(trial->description, "name"), ridge_context_device(mode->context),
                     mode->variant, trial->options.precision ? dtype_name(trial->options.precision) : "auto",
                     i, a, b);
        }
    }
    assert_int_equal(actual.count, expected.count);
}

FILE *open_random_kernels(long first_seed, long count) {
    char command[PATH_MAX + 100];
    if (getenv("RIDGE_RANDOM_KERNELS")) {
        snprintf(command, sizeof command, "sed -n %ld,%ldp \"$RIDGE_RANDOM_KERNELS\"", first_seed + 1,
                 first_seed + count);
    } else {
        snprintf(command, sizeof command, "node '%s/tests/kernel/random_kernels.mjs' %ld %ld",
                 RIDGE_SOURCE_DIR, first_seed, count);
    }
    FILE *kernels = popen(command, "r"); // NOLINT(cert-env33-c)
    assert_non_null(kernels);
    return kernels;
}
