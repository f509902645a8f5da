/* Interval arithmetic on the IR's operations. */
#pragma once

#include "compiler/ir/ir.h"

/* Every value is from `low` to `high`, or is NaN if `nan` is set. Zero is -0 only if `negative_zero` is. */
typedef struct {
    double low, high;
    bool nan, negative_zero;
} range;

/* Past this, doubles skip whole numbers. */
#define EXACT_LIMIT 0x1p53

range range_of_type(ir_type type);
range range_of_dtype(ridge_dtype dtype);
range range_of_number(double number);
range range_union(range a, range b);
/* `a` itself if they have nothing in common, which happens only in code that never runs. */
range range_intersection(range a, range b);

static inline bool range_within(range a, double low, double high) {
    return !a.nan && a.low >= low && a.high <= high;
}

static inline bool range_is_exact(range a) {
    return range_within(a, -EXACT_LIMIT + 1, EXACT_LIMIT - 1);
}

static inline bool range_is_single(range a) {
    return a.low == a.high && !a.nan && !a.negative_zero;
}

/* The result of a lanewise operation. */
range range_of_operation(const ir_node *node, const range operands[3]);
