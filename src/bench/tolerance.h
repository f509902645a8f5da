/* Which elements of an output are near enough to the right answer. */
#pragma once

#include "core/status.h"

#include <ridge/answer.h>

/* A calibrated tolerance is worked out for each block of this many neighbours. */
enum { BLOCK_ELEMENTS = 64 };

/* An answer, and what is known of it as a whole. */
typedef struct {
    ridge_answer spec;
    bool bitwise;          /* Even an equal value must have the same bits. */
    double mask_size;      /* Magnitudes from here up are a mask, such as -1e9. Infinite if there is none. */
    double usual_size;     /* The median of the other magnitudes that are not 0. */
    double large_size;     /* What the size of 99 blocks in 100 stays within. */
    double largest_size;   /* About the largest magnitude that is no mask. */
    bool is_noise;         /* The precise answer is next to 0, so the reference's is all rounding error. */
    double usual_error;    /* The reference's own relative error, which nine blocks in ten stay within. */
    double usual_distance; /* That error in absolute terms. */
} answer;

/* What comparing some elements found. It starts as zeros. */
typedef struct {
    int64_t failed;
    double max_error;
    /* The element that is furthest past its tolerance. */
    struct {
        int64_t index;
        double actual, expected, allowed, excess;
    } worst;
} mismatch;

static inline bool answer_is_calibrated(const ridge_answer *spec) {
    return (spec->precise || spec->precision) && !spec->absolute_tolerance && !spec->relative_tolerance;
}

/* An answer this short says little about its own size and error. */
static inline bool answer_is_short(const ridge_answer *spec) {
    return spec->count < BLOCK_ELEMENTS / 4;
}

ridge_status check_tolerances(double absolute, double relative, ridge_dtype precision);

answer answer_study(ridge_answer spec);

/* The relative tolerance of a calibrated answer, in a block where the reference has this error. */
double answer_relative_tolerance(const answer *right, double error);

/* Whether the reference's own error asks for more than the widest tolerance. */
bool answer_is_imprecise(const answer *right);

/* Compares `actual` with `count` of the answer's elements, from `first`, which starts a block. */
void answer_compare(const answer *right, const void *actual, int64_t first, int64_t count, mismatch *found);

bool answer_accepts(const answer *right, const void *actual);
bool answer_accepts_constant(const answer *right, double value);

/* RIDGE_WRONG_ANSWER, described, if any of the `count` elements failed. */
ridge_status mismatch_report(const mismatch *found, int64_t count, bool never_written);
