#include "bench/windows.h"

#include "bench/answers.h"
#include "bench/digest.h"
#include "core/random.h"
#include "core/tensor.h"

enum { WINDOWS_IN_OUTPUT = 8, WINDOW_BLOCKS = 2, WINDOW_ELEMENTS = WINDOW_BLOCKS * BLOCK_ELEMENTS };

struct window {
    output_part part;
    uint8_t *address; /* On the device. */
    int64_t bytes;
    double copy[WINDOW_ELEMENTS];
};

static window *end_of_windows(const ridge_case *self) {
    return self->windows + self->window_count;
}

static void add_window(ridge_case *self, int output, int64_t number) {
    const case_output *form = &self->outputs[output];
    const int64_t first = number * WINDOW_ELEMENTS, size = dtype_size(form->dtype);
    window *added = &self->windows[self->window_count++];
    added->part = (output_part){output, first, min_i64(WINDOW_ELEMENTS, form->count - first)};
    added->address = (uint8_t *)self->device_outputs[output] + first * size;
    added->bytes = added->part.count * size;
}

ridge_status windows_choose(ridge_case *self, uint64_t seed) {
    if (!self->windows) {
        self->windows =
            arena_allocate(&self->scope, (int64_t)self->output_count * WINDOWS_IN_OUTPUT, sizeof(window));
        TRY(allocated(self->windows));
    }
    self->window_count = 0;
    for (int output = 0; output < self->output_count; output++) {
        int64_t places = divide_up(self->outputs[output].count, WINDOW_ELEMENTS);
        for (int64_t i = 0; i < min_i64(places, WINDOWS_IN_OUTPUT); i++) {
            add_window(self, output, i == 0 ? places - 1 : random_below(&seed, places));
        }
    }
    return RIDGE_OK;
}

ridge_status windows_poison(ridge_case *self, uint8_t poison) {
    device *target = self->context->device;
    for (const window *each = self->windows; each < end_of_windows(self); each++) {
        TRY(target->backend->fill(target, each->address, poison, each->bytes));
    }
    return target->backend->synchronize(target);
}

ridge_status windows_copy(ridge_case *self) {
    for (window *each = self->windows; each < end_of_windows(self); each++) {
        TRY(ridge_download(self->context, each->copy, each->address, each->bytes));
    }
    return RIDGE_OK;
}

ridge_status windows_judge(ridge_case *self, int64_t set) {
    for (const window *each = self->windows; each < end_of_windows(self); each++) {
        TRY(answers_judge_part(self, set, each->part, each->copy));
    }
    return RIDGE_OK;
}

uint64_t windows_digest(const ridge_case *self) {
    uint64_t digest = 0;
    for (const window *each = self->windows; each < end_of_windows(self); each++) {
        digest = mix64(digest) + digest_of(each->copy, 0, each->bytes);
    }
    return digest;
}
