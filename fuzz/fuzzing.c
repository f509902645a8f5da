#include "fuzzing.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

int64_t choose_below(choices *from, int64_t bound) {
    uint64_t value = 0;
    for (int64_t rest = bound - 1; rest > 0 && from->next < from->end; rest >>= 8) {
        value = value << 8 | *from->next++;
    }
    return (int64_t)(value % (uint64_t)bound);
}

void *allocate_exactly(arena *scope, int64_t bytes) {
    void *block = calloc((size_t)bytes, 1);
    EXPECT(block);
    EXPECT_OK(arena_defer(scope, free, block));
    return block;
}

ridge_context *lasting_context(const char *device, int32_t threads) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = device;
    options.threads = threads;
    ridge_context *context = NULL;
    EXPECT_OK(ridge_context_create(&options, &context));
    return context;
}

const char *file_holding(const void *data, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    EXPECT(ftruncate(descriptor, (off_t)size) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
    return path;
}

void read_whole_array(const tensor *array, mapped_file file) {
    static const ridge_dtype wanted[] = {RIDGE_FLOAT32, RIDGE_INT64, RIDGE_INT32, RIDGE_BOOL};
    int64_t count = tensor_count(array);
    EXPECT(array->data >= file.data && count >= 0);
    EXPECT(count * array->element_size <= file.data + file.size - array->data);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        arena scope = {0};
        const void *elements = NULL;
        ridge_status status = tensor_as(array, wanted[i], &scope, &elements);
        bool always_converts = wanted[i] == RIDGE_FLOAT32 && array->dtype != DTYPE_OPAQUE;
        EXPECT(status == RIDGE_OK || (status == RIDGE_INVALID_ARGUMENT && !always_converts));
        arena_release(&scope);
    }
}

void expect_same_numbers(ridge_dtype dtype, const void *actual, const void *expected, int64_t count) {
    int64_t size = dtype_size(dtype);
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *one = (const uint8_t *)actual + i * size,
                      *other = (const uint8_t *)expected + i * size;
        if (memcmp(one, other, (size_t)size) != 0 &&
            !(isnan(dtype_load(dtype, one)) && isnan(dtype_load(dtype, other)))) {
            fprintf(stderr, "element %" PRId64 " is %.17g, and should be %.17g\n", i, dtype_load(dtype, one),
                    dtype_load(dtype, other));
            abort();
        }
    }
}
