/* Two views overlap if an element of one is less than an element away from an element of the other, that is,
 * if for some positions
 *
 *     low <= sum of position * stride over the axes of both <= high.
 *
 * The search takes the largest stride first, and tries only the positions from which the other axes can still
 * reach the range. For views of one array that is a position or two on each axis. */
#include "core/tensor.h"

enum { MAX_STEPS = 1 << 24 };

/* A position on it runs from 0 to `last`. */
typedef struct {
    int64_t stride, last;
} term;

typedef struct {
    term terms[2 * MAX_RANK]; /* By falling stride, and no two with the same. */
    int count;
    int64_t low, high;
    int64_t steps_left;
} equation;

static void add_term(equation *self, int64_t stride, int64_t last) {
    if (stride < 0) { /* Counted from its other end. */
        stride = -stride;
        self->low += stride * last;
        self->high += stride * last;
    }
    if (stride == 0 || last == 0) {
        return;
    }
    int place = 0;
    while (place < self->count && self->terms[place].stride > stride) {
        place++;
    }
    if (place < self->count && self->terms[place].stride == stride) {
        self->terms[place].last += last;
        return;
    }
    memmove(&self->terms[place + 1], &self->terms[place], (size_t)(self->count++ - place) * sizeof(term));
    self->terms[place] = (term){stride, last};
}

static bool has_solution(equation *self, int first, int64_t low, int64_t high) {
    if (first == self->count) {
        return low <= 0 && high >= 0;
    }
    int64_t reach = 0;
    for (int later = first + 1; later < self->count; later++) {
        reach += self->terms[later].stride * self->terms[later].last;
    }
    const term own = self->terms[first];
    const int64_t last = high < 0 ? -1 : min_i64(own.last, high / own.stride);
    for (int64_t at = divide_up(max_i64(low - reach, 0), own.stride); at <= last; at++) {
        if (--self->steps_left < 0 ||
            has_solution(self, first + 1, low - at * own.stride, high - at * own.stride)) {
            return true;
        }
    }
    return false;
}

typedef struct {
    intptr_t start, end;
} span;

/* Empty for a view without elements. */
static span span_of(const tensor *array) {
    span whole = {(intptr_t)array->data, (intptr_t)array->data + array->element_size};
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 0) {
            return (span){0};
        }
        int64_t reach = (array->shape[axis] - 1) * array->strides[axis];
        *(reach < 0 ? &whole.start : &whole.end) += reach;
    }
    return whole;
}

bool spans_overlap(const tensor *a, const tensor *b) {
    const span first = span_of(a), second = span_of(b);
    return a->place == b->place && first.start < second.end && second.start < first.end &&
           first.start != first.end && second.start != second.end;
}

bool tensors_overlap(const tensor *a, const tensor *b) {
    if (!spans_overlap(a, b)) {
        return false;
    }
    const int64_t distance = (intptr_t)b->data - (intptr_t)a->data;
    equation search = {.low = distance - (a->element_size - 1),
                       .high = distance + (b->element_size - 1),
                       .steps_left = MAX_STEPS};
    for (int axis = 0; axis < a->rank; axis++) {
        add_term(&search, a->strides[axis], a->shape[axis] - 1);
    }
    for (int axis = 0; axis < b->rank; axis++) {
        add_term(&search, -b->strides[axis], b->shape[axis] - 1);
    }
    return has_solution(&search, 0, search.low, search.high);
}

/* Two different elements first differ on some axis. Shifted so that the earlier is at 0 on that axis, one
 * lies in the axis's first slice and the other in the rest. */
bool tensor_overlaps_itself(const tensor *array) {
    if (tensor_is_row_major(array) || tensor_count(array) == 0) {
        return false;
    }
    tensor first = *array;
    for (int axis = 0; axis < array->rank; axis++) {
        tensor rest = first;
        rest.data += array->strides[axis] * (array->shape[axis] > 1);
        rest.shape[axis]--;
        first.shape[axis] = 1;
        if (tensors_overlap(&first, &rest)) {
            return true;
        }
    }
    return false;
}
