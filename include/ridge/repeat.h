/* Repeating an array along its axes: numpy.repeat and numpy.tile in one pass. See docs/repeat.md. */
#ifndef RIDGE_REPEAT_H
#define RIDGE_REPEAT_H

#include <ridge/context.h>

enum { RIDGE_REPEAT_MAX_RANK = 8 };

/* On each axis the output's extent is size * inner * outer, and its position o holds the source's position
 * (o / inner) mod size. The shortest of `shape`, `inner` and `outer` are padded with ones on the left.
 * Those three and `strides` are always in host memory. */
typedef struct ridge_repeat_problem {
    size_t struct_size;
    const void *source;   /* The element at position 0 of every axis. */
    int64_t element_size; /* In bytes. Elements are only moved, so they need no type and no alignment. */
    int32_t rank; /* The lengths of `shape` and `strides`, of `inner` and of `outer`; each may be 0. */
    int32_t inner_rank;
    int32_t outer_rank;
    const int64_t *shape;
    const int64_t *strides; /* In bytes, and of any sign; NULL for a dense row-major source. */
    const int64_t *inner;   /* How often each element is repeated in place. */
    const int64_t *outer;   /* How often the whole axis is repeated. */
    void *output;        /* Dense and row-major. It must lie outside the addresses that the source spans. */
    const char *variant; /* From ridge_repeat_variant_name, or NULL for "auto". */
} ridge_repeat_problem;

#define RIDGE_REPEAT_PROBLEM_INIT                                                                            \
    { sizeof(ridge_repeat_problem), NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL }

/* Checks the sizes and counts, and gives the output's rank, shape and size. Any of the three may be NULL, and
 * so may the problem's `source` and `output`. */
RIDGE_API ridge_status ridge_repeat_shape(const ridge_repeat_problem *problem, int32_t *rank,
                                          int64_t shape[RIDGE_REPEAT_MAX_RANK], int64_t *bytes);

RIDGE_API ridge_status ridge_repeat(ridge_context *context, const ridge_repeat_problem *problem);

/* The same in one call on the calling thread, for a dense source. `inner` and `outer` have `rank` counts
 * each, or are NULL for all ones. */
RIDGE_API ridge_status ridge_repeat_flat(int64_t element_size, int32_t rank, const int64_t *shape,
                                         const int64_t *inner, const int64_t *outer, const void *source,
                                         void *output);

/* The names of the variants that run on the context's device, best first; NULL past the last. */
RIDGE_API const char *ridge_repeat_variant_name(const ridge_context *context, int64_t index);

#endif
