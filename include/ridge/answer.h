/* Comparing an array with the right answer, by the rules that the harness uses. See docs/gate.md. */
#ifndef RIDGE_ANSWER_H
#define RIDGE_ANSWER_H

#include <ridge/base.h>

typedef struct ridge_answer {
    size_t struct_size;
    ridge_dtype dtype;
    int64_t count;
    const void *expected; /* `count` elements in host memory. */
    /* An element passes within absolute + relative * |expected|. */
    double absolute_tolerance, relative_tolerance;
    /* Where both tolerances are 0, either of these asks for a calibrated one; with neither the check is
     * exact. `precise` is the same answer worked out in float64 and then stored as `dtype`. `precision` is
     * the least precise type that the work may be done in, which by default is `dtype`. */
    const void *precise;
    ridge_dtype precision;
} ridge_answer;

#define RIDGE_ANSWER_INIT                                                                                    \
    { sizeof(ridge_answer), RIDGE_FLOAT32, 0, NULL, 0, 0, NULL, (ridge_dtype)0 }

/* RIDGE_WRONG_ANSWER if any element of `actual` fails. The message then says how many did, which is the
 * worst, and its tolerance. */
RIDGE_API ridge_status ridge_answer_check(const ridge_answer *answer, const void *actual);

#endif
