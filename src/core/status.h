/* Failing with a message: `return fail(RIDGE_INVALID_ARGUMENT, "bits is %d", bits);` */
#pragma once

#include "core/base.h"

#include <inttypes.h>
#include <math.h>

enum { MESSAGE_SIZE = 2048 };

void set_message(const char *format, ...) PRINTF_LIKE(1);
/* Puts "prefix: " before the current message. */
void prefix_message(const char *format, ...) PRINTF_LIKE(1);

/* A macro, so that compilers and analysers see which status comes back. */
#define fail(status, ...) (set_message(__VA_ARGS__), (status))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        ridge_status tried = (call);                                                                         \
        if (tried != RIDGE_OK) {                                                                             \
            return tried;                                                                                    \
        }                                                                                                    \
    } while (0)

/* As TRY, and says where the failure happened: a file, a table, an argument. */
#define TRY_IN(call, ...)                                                                                    \
    do {                                                                                                     \
        ridge_status tried = (call);                                                                         \
        if (tried != RIDGE_OK) {                                                                             \
            prefix_message(__VA_ARGS__);                                                                     \
            return tried;                                                                                    \
        }                                                                                                    \
    } while (0)

static inline ridge_status out_of_memory(void) {
    return fail(RIDGE_OUT_OF_MEMORY, "out of memory");
}

static inline ridge_status require(const void *pointer, const char *name) {
    return pointer ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "%s is NULL", name);
}

static inline ridge_status require_count(int64_t value, const char *name) {
    return value >= 0 ? RIDGE_OK
                      : fail(RIDGE_INVALID_ARGUMENT, "%s is %" PRId64 "; it cannot be negative", name, value);
}

static inline ridge_status require_amount(double amount, const char *name) {
    return amount >= 0 && isfinite(amount)
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "%s is %g; it must be finite, and not negative", name, amount);
}

/* Copies a caller's struct, which starts with `struct_size`, over `defaults`, so that a program built
 * against a shorter struct gets the defaults for the fields added since. */
ridge_status adopt_struct(void *defaults, size_t size, const void *given, const char *name);

/* The other way: fills in as much of a caller's struct as its `struct_size` says that it has. */
ridge_status answer_struct(void *given, const void *answer, size_t size, const char *name);
