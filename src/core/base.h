/* Small things that every file uses. */
#pragma once

#include <ridge/base.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* ALWAYS_INLINE is for functions that are specialised by being called with constants, and UNROLL goes before
 * a loop with a constant count of at most 32. Clang leaves loops rolled under gcc's spelling. */
#if defined(RIDGE_SANITIZE) || defined(RIDGE_SANITIZE_THREADS)
/* Instrumenting every copy would take minutes a file. */
#define ALWAYS_INLINE inline
#define UNROLL
#elif defined(__clang__)
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define UNROLL _Pragma("GCC unroll 32")
#endif

enum { CACHE_LINE = 64 };

/* Hides where a pointer came from. Otherwise gcc gives each address of an unrolled loop a register of its
 * own, and runs out of them. */
static ALWAYS_INLINE const void *opaque(const void *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return divide_up(value, multiple) * multiple;
}

/* Where the `part`th of `parts` nearly equal pieces of `total` starts. */
static inline int64_t split_point(int64_t total, int64_t parts, int64_t part) {
    return total / parts * part + min_i64(part, total % parts);
}

/* The same, when `total` is cut at multiples of `unit`. */
static inline int64_t part_start(int64_t total, int64_t unit, int64_t parts, int64_t part) {
    if (part == 0 || part == parts) {
        return part == 0 ? 0 : total;
    }
    return min_i64(total, split_point(divide_up(total, unit), parts, part) * unit);
}

/* These two return false where the result does not fit. */
static inline bool checked_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

static inline bool checked_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}
