/* A stated tolerance is absolute + relative * |expected|. A calibrated one is
 *
 *     clamp(ERROR_ROOM * error, least_tolerance, widest_tolerance) * (|expected| + size)
 *
 * where `size` is the usual magnitude of the element's block, and `error` is how far the reference itself is
 * from the precise answer there, in the same units. Adding `size` allows for an element that is small only
 * because its terms cancelled. Masks and outliers are left out of `size`, so that they excuse nothing.
 *
 * A whole block can be small for that reason too, as where a running sum crosses 0. So an error that is
 * allowed or usual elsewhere in the answer is also allowed there, while it is small beside the block. */
#include "bench/tolerance.h"

#include "core/tensor.h"

#include <float.h>
#include <math.h>
#include <ridge/bench.h>
#include <string.h>

enum {
    /* Other orders of summation err by a few times what the reference does, and real faults by a hundred. */
    ERROR_ROOM = 8,
    /* A short answer may show far less than the reference's usual error, by luck. */
    SHORT_ERROR_ROOM = 32,
    /* A magnitude this many times its block's mean is an outlier. */
    OUTLIER_RATIO = 8,
    /* A block with fewer magnitudes that count borrows the size of the whole answer. */
    ENOUGH_SIZES = 8,
    /* A binade is the magnitudes of one exponent. A mask fills at most two, well above all the others. */
    BINADES = 2048,
    MASK_BINADES = 2,
    BINADES_BELOW_MASK = 7
};

/* Past this, zeros or the wrong sign would begin to pass. */
static const double widest_tolerance = 0.25;
/* Of a block's size, the most that it gets of the tolerance of larger blocks. */
static const double borrowed_share = 4e-3;

typedef struct {
    int count;
    double expected[BLOCK_ELEMENTS], precise[BLOCK_ELEMENTS];
} block;

static double least_tolerance(ridge_dtype precision) {
    /* Room for a sum of a few thousand terms in another order, or for a few roundings of 16 bits. */
    switch (precision) {
    case RIDGE_BFLOAT16:
        return 4e-2;
    case RIDGE_FLOAT16:
        return 1e-2;
    case RIDGE_FLOAT32:
        return 2e-5;
    case RIDGE_FLOAT64:
        return 1e-12;
    default:
        return 0;
    }
}

ridge_status check_tolerances(double absolute, double relative, ridge_dtype precision) {
    TRY(require_amount(absolute, "absolute_tolerance"));
    TRY(require_amount(relative, "relative_tolerance"));
    return !precision || (dtype_is_float(precision) && dtype_is_public(precision))
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "precision is %s; it must be a floating-point type",
                      dtype_name(precision));
}

static void load(ridge_dtype dtype, const void *elements, int64_t first, int count, double *values) {
    const int64_t size = dtype_size(dtype);
    const uint8_t *start = (const uint8_t *)elements + first * size;
    if (dtype == RIDGE_FLOAT32) {
        float floats[BLOCK_ELEMENTS];
        memcpy(floats, start, (size_t)count * sizeof *floats);
        for (int i = 0; i < count; i++) {
            values[i] = floats[i];
        }
        return;
    }
    for (int i = 0; i < count; i++) {
        values[i] = dtype_load(dtype, start + i * size);
    }
}

static void load_block(const answer *right, int64_t first, block *loaded) {
    const ridge_answer *spec = &right->spec;
    loaded->count = (int)min_i64(BLOCK_ELEMENTS, spec->count - first);
    load(spec->dtype, spec->expected, first, loaded->count, loaded->expected);
    if (spec->precise) {
        load(spec->dtype, spec->precise, first, loaded->count, loaded->precise);
    }
}

/* ---- Sizes and errors ---- */

static double mean_below(const block *near, double limit, int *counted) {
    double mean = 0;
    *counted = 0;
    for (int i = 0; i < near->count; i++) {
        double size = fabs(near->expected[i]);
        bool counts = size > 0 && size < limit;
        mean += counts ? size / BLOCK_ELEMENTS : 0; /* A sum of doubles could overflow. */
        *counted += counts;
    }
    return *counted ? mean / *counted * BLOCK_ELEMENTS : 0;
}

static double size_of_block(const answer *right, const block *near) {
    int counted = 0, kept = 0;
    double size = mean_below(near, right->mask_size, &counted);
    size = mean_below(near, fmin(right->mask_size, OUTLIER_RATIO * size), &kept);
    return counted < ENOUGH_SIZES || answer_is_short(&right->spec) ? fmax(size, right->usual_size) : size;
}

/* Subnormal numbers are coarse, and may be flushed along the way. Float16's are large enough to matter. */
static double underflow_error(ridge_dtype precision) {
    return precision == RIDGE_FLOAT16 ? 0x1p-23 : precision == RIDGE_FLOAT64 ? DBL_MIN : FLT_MIN;
}

/* Underflow is left out, since it says nothing about the error of larger elements. */
static double error_of_block(const answer *right, const block *near, double size) {
    const double underflow = underflow_error(right->spec.precision);
    double largest = 0;
    for (int i = 0; i < near->count; i++) {
        double error =
            (fabs(near->expected[i] - near->precise[i]) - underflow) / (fabs(near->expected[i]) + size);
        /* A larger error is not rounding, but an overflow, or a mask that depends on the type. */
        largest = error > largest && error < 4 ? error : largest;
    }
    return largest;
}

static int binade_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)(bits >> 52 & (BINADES - 1));
}

static double start_of_binade(int binade) {
    return ldexp(1, binade - (DBL_MAX_EXP - 1));
}

/* The middle of the binade that `share` of the values in the binades from `first` to `end` stay within. */
static double quantile(const int64_t *tally, int first, int end, double share) {
    int64_t total = 0, seen = 0;
    for (int binade = first; binade < end; binade++) {
        total += tally[binade];
    }
    for (int binade = first; binade < end && total > 0; binade++) {
        seen += tally[binade];
        if ((double)seen >= share * (double)total) {
            return binade ? 1.5 * start_of_binade(binade) : 0;
        }
    }
    return 0;
}

/* The highest binade below `end` that has a value, or 0. */
static int highest_binade(const int64_t *tally, int end) {
    int binade = end - 1;
    while (binade > 0 && tally[binade] == 0) {
        binade--;
    }
    return binade > 0 ? binade : 0;
}

static void study_sizes(answer *self) {
    int64_t tally[BINADES] = {0};
    block near;
    for (int64_t first = 0; first < self->spec.count; first += BLOCK_ELEMENTS) {
        load_block(self, first, &near);
        for (int i = 0; i < near.count; i++) {
            tally[binade_of(near.expected[i])]++;
        }
    }
    int end = BINADES - 1; /* The last binade is that of infinities and NaNs. */
    for (;;) {
        int mask = highest_binade(tally, end) + 1 - MASK_BINADES;
        int below = highest_binade(tally, mask);
        if (below == 0 || mask - below <= BINADES_BELOW_MASK) {
            break;
        }
        end = mask;
    }
    self->mask_size = start_of_binade(end);
    self->usual_size = quantile(tally, 1, end, 0.5);
    self->largest_size = start_of_binade(highest_binade(tally, end) + 1);
}

static void study_blocks(answer *self) {
    enum { SAMPLED_BLOCKS = 1024 };
    const int64_t step = (self->spec.count / BLOCK_ELEMENTS / SAMPLED_BLOCKS | 1) * BLOCK_ELEMENTS;
    int64_t sizes[BINADES] = {0};
    block near;
    for (int64_t first = 0; first < self->spec.count; first += step) {
        load_block(self, first, &near);
        sizes[binade_of(size_of_block(self, &near))]++;
    }
    self->large_size = fmin(quantile(sizes, 0, BINADES, 0.99), OUTLIER_RATIO * self->usual_size);
}

static void study_errors(answer *self) {
    int64_t errors[BINADES] = {0}, distances[BINADES] = {0}, signals = 0;
    block near;
    for (int64_t first = 0; first < self->spec.count; first += BLOCK_ELEMENTS) {
        load_block(self, first, &near);
        double size = size_of_block(self, &near), error = error_of_block(self, &near, size);
        errors[binade_of(error)]++;
        distances[binade_of(error * size)]++;
        for (int i = 0; i < near.count; i++) {
            signals += fabs(near.precise[i]) > self->usual_size / ERROR_ROOM;
        }
    }
    self->is_noise = signals == 0;
    self->usual_error = quantile(errors, 0, BINADES, 0.9);
    self->usual_distance = quantile(distances, 0, BINADES, 0.9);
}

answer answer_study(ridge_answer spec) {
    answer self = {spec, .mask_size = INFINITY};
    if (!answer_is_calibrated(&spec)) {
        self.spec.precise = NULL;
        return self;
    }
    self.spec.precision = spec.precision ? spec.precision : spec.dtype;
    if (dtype_is_float(spec.dtype)) {
        study_sizes(&self);
        study_blocks(&self);
    }
    if (dtype_is_float(spec.dtype) && spec.precise) {
        study_errors(&self);
    }
    return self;
}

/* ---- Comparing ---- */

static double wanted_tolerance(const answer *right, double error) {
    return (answer_is_short(&right->spec) ? SHORT_ERROR_ROOM : ERROR_ROOM) * fmax(error, right->usual_error);
}

static double limited(const answer *right, double tolerance, double size) {
    return right->is_noise ? tolerance : fmin(tolerance, widest_tolerance * size);
}

double answer_relative_tolerance(const answer *right, double error) {
    return dtype_is_float(right->spec.dtype) ? fmax(least_tolerance(right->spec.precision),
                                                    limited(right, wanted_tolerance(right, error), 1))
                                             : 0;
}

bool answer_is_imprecise(const answer *right) {
    return right->usual_error > widest_tolerance / 2;
}

/* Values far below both 1 and the answer's largest are mostly exponentials, as in a softmax. Rounding the
 * argument t changes exp(t) by t roundings, which counts in a type of 16 bits. */
static double tolerance_of_exponentials(const answer *right, double size) {
    const ridge_dtype precision = right->spec.precision;
    const double rounding = precision == RIDGE_BFLOAT16 ? 0x1p-8 : precision == RIDGE_FLOAT16 ? 0x1p-11 : 0;
    const double argument = size > 0 ? log(fmin(right->largest_size, 1) / size) : 0;
    return fmin(1.5 * rounding * argument, widest_tolerance);
}

/* A block's tolerance. */
typedef struct {
    double absolute, relative;
    double flushed; /* An element below this may be 0. */
} allowance;

static allowance allowance_for(const answer *right, const block *near) {
    const ridge_answer *spec = &right->spec;
    if (!answer_is_calibrated(spec) || !dtype_is_float(spec->dtype)) {
        return (allowance){spec->absolute_tolerance, spec->relative_tolerance};
    }
    double size = size_of_block(right, near);
    double relative =
        fmax(answer_relative_tolerance(right, spec->precise ? error_of_block(right, near, size) : 0),
             tolerance_of_exponentials(right, size));
    double usual =
        limited(right, ERROR_ROOM * fmin(relative * size, right->usual_distance), right->usual_size);
    double borrowed = fmin(least_tolerance(spec->precision) * right->large_size, borrowed_share * size);
    double absolute = fmax(relative * size, fmax(usual, borrowed));
    return (allowance){absolute + underflow_error(spec->precision), relative,
                       spec->precision == RIDGE_FLOAT16 ? 0x1p-14 : 0};
}

static double distance(double actual, double expected) {
    double error = actual == expected ? 0 : fabs(actual - expected);
    return !isnan(error) ? error : isnan(actual) && isnan(expected) ? 0 : INFINITY;
}

static double allowed_at(allowance room, double expected) {
    return isfinite(expected) ? room.absolute + room.relative * fabs(expected) : 0;
}

/* Whether the elements' bits differ where that counts though their doubles are equal, as those of two large
 * integers can be. */
static bool differs_unseen(const answer *right, const uint8_t *actual, int64_t index, int64_t size) {
    return memcmp(actual, (const uint8_t *)right->spec.expected + index * size, (size_t)size) != 0;
}

/* The usual outcome, found without working out the block's tolerance. */
static bool is_clearly_right(const answer *right, const block *near, const double *actual, mismatch *found) {
    const ridge_answer *spec = &right->spec;
    double relative =
        answer_is_calibrated(spec) ? least_tolerance(spec->precision) : spec->relative_tolerance;
    double largest = 0;
    int doubtful = 0;
    for (int i = 0; i < near->count; i++) {
        double error = fabs(actual[i] - near->expected[i]);
        doubtful += !(error - (spec->absolute_tolerance + relative * fabs(near->expected[i])) <= 0);
        largest = error > largest ? error : largest;
    }
    if (doubtful == 0) {
        found->max_error = fmax(found->max_error, largest);
    }
    return doubtful == 0;
}

/* `bits`, unless NULL, are the elements that `actual` was loaded from. */
static void compare_block(const answer *right, int64_t first, const double *actual, const uint8_t *bits,
                          mismatch *found) {
    const int64_t size = dtype_size(right->spec.dtype);
    const bool bits_count = right->bitwise || !dtype_is_float(right->spec.dtype);
    block near;
    load_block(right, first, &near);
    if (!bits_count && is_clearly_right(right, &near, actual, found)) {
        return;
    }
    const allowance room = allowance_for(right, &near);
    for (int i = 0; i < near.count; i++) {
        double expected = near.expected[i], error = distance(actual[i], expected);
        if (error == 0 && bits_count && bits && differs_unseen(right, bits + i * size, first + i, size)) {
            error = dtype_is_float(right->spec.dtype) ? DBL_MIN : 1;
        } else if (error > allowed_at(room, expected) && right->spec.precise &&
                   distance(actual[i], near.precise[i]) <= allowed_at(room, near.precise[i])) {
            expected = near.precise[i];
            error = distance(actual[i], expected);
        }
        double allowed = allowed_at(room, expected);
        found->max_error = fmax(found->max_error, error);
        if (error <= allowed || (actual[i] == 0 && fabs(expected) < room.flushed)) {
            continue;
        }
        double excess = allowed > 0 ? error / allowed : error;
        if (found->failed++ == 0 || excess > found->worst.excess) {
            found->worst.index = first + i;
            found->worst.actual = actual[i];
            found->worst.expected = expected;
            found->worst.allowed = allowed;
            found->worst.excess = excess;
        }
    }
}

void answer_compare(const answer *right, const void *actual, int64_t first, int64_t count, mismatch *found) {
    const int64_t size = dtype_size(right->spec.dtype);
    for (int64_t done = 0; done < count; done += BLOCK_ELEMENTS) {
        const uint8_t *bits = (const uint8_t *)actual + done * size;
        int length = (int)min_i64(BLOCK_ELEMENTS, count - done);
        const uint8_t *expected = (const uint8_t *)right->spec.expected + (first + done) * size;
        if (memcmp(bits, expected, (size_t)(length * size)) != 0) {
            double values[BLOCK_ELEMENTS] = {0};
            load(right->spec.dtype, bits, 0, length, values);
            compare_block(right, first + done, values, bits, found);
        }
    }
}

bool answer_accepts(const answer *right, const void *actual) {
    const int64_t size = dtype_size(right->spec.dtype);
    mismatch found = {0};
    for (int64_t first = 0; first < right->spec.count && !found.failed; first += BLOCK_ELEMENTS) {
        answer_compare(right, (const uint8_t *)actual + first * size, first,
                       min_i64(BLOCK_ELEMENTS, right->spec.count - first), &found);
    }
    return !found.failed;
}

bool answer_accepts_constant(const answer *right, double value) {
    double values[BLOCK_ELEMENTS];
    for (int i = 0; i < BLOCK_ELEMENTS; i++) {
        values[i] = value;
    }
    mismatch found = {0};
    for (int64_t first = 0; first < right->spec.count && !found.failed; first += BLOCK_ELEMENTS) {
        compare_block(right, first, values, NULL, &found);
    }
    return !found.failed;
}

ridge_status mismatch_report(const mismatch *found, int64_t count, bool never_written) {
    if (!found->failed) {
        return RIDGE_OK;
    }
    /* Nine digits tell any two floats apart. */
    bool is_fine = (float)found->worst.actual == (float)found->worst.expected;
    if (never_written) {
        set_message("element %" PRId64 " was never written", found->worst.index);
    } else {
        set_message("element %" PRId64 " is %.*g, not %.*g", found->worst.index, is_fine ? 17 : 9,
                    found->worst.actual, is_fine ? 17 : 9, found->worst.expected);
    }
    return ridge_fail(RIDGE_WRONG_ANSWER,
                      "%s (tolerance %.3g), the worst of %" PRId64 " of %" PRId64 " elements that failed",
                      ridge_last_error(), found->worst.allowed, found->failed, count);
}

ridge_status ridge_answer_check(const ridge_answer *given, const void *actual) {
    ridge_answer spec = RIDGE_ANSWER_INIT;
    TRY(adopt_struct(&spec, sizeof spec, given, "answer"));
    TRY(require_count(spec.count, "count"));
    TRY(spec.count ? require(spec.expected, "expected") : RIDGE_OK);
    TRY(spec.count ? require(actual, "actual") : RIDGE_OK);
    TRY(check_tolerances(spec.absolute_tolerance, spec.relative_tolerance, spec.precision));
    if (!dtype_is_public(spec.dtype)) {
        return fail(RIDGE_INVALID_ARGUMENT, "dtype is %d, which is no ridge_dtype", spec.dtype);
    }
    answer right = answer_study(spec);
    mismatch found = {0};
    answer_compare(&right, actual, 0, spec.count, &found);
    return mismatch_report(&found, spec.count, false);
}
