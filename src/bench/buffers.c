#include "bench/buffers.h"

#include "core/limits.h"
#include "core/random.h"
#include "core/tensor.h"
#include "core/text.h"
#include "device/cpu/host.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Room for stacks, libraries and page tables, and the share of free memory that a case leaves alone. */
static const double reserve_bytes = 32e6;
static const double usable_share = 0.97;

enum {
    COMPARED_SLICE_BYTES = 1 << 20,
    /* Of each input on a GPU, from where comparing means downloading. */
    MAX_COMPARED_BYTES = 64 << 20
};

/* A variant that writes to its input would spoil the other variants' checks. Where a crash is survived, the
 * inputs are read-only. Elsewhere variants get copies, which can be compared and mended. */
static bool variants_get_copies(const ridge_case *self) {
    return !self->supervised || !device_is_host(self->context->device);
}

static double input_bytes(const ridge_case *self) {
    double bytes = 0;
    for (int i = 0; i < self->input_count; i++) {
        bytes +=
            (double)self->inputs[i].bytes * (double)(self->inputs[i].constant ? 1 : self->method.input_sets);
    }
    return bytes;
}

static double output_bytes(const ridge_case *self) {
    double bytes = 0;
    for (int i = 0; i < self->output_count; i++) {
        bytes += (double)self->outputs[i].bytes;
    }
    return bytes;
}

double buffers_working_set(const ridge_case *self) {
    return input_bytes(self) + output_bytes(self) + (double)self->work.own_memory;
}

static ridge_status check_fit(double needed, int64_t available, const char *where) {
    if (needed + reserve_bytes > usable_share * (double)available) {
        return fail(RIDGE_UNAVAILABLE, "it needs %s of %s, and %s is available",
                    format_bytes(needed + reserve_bytes).text, where, format_bytes((double)available).text);
    }
    return RIDGE_OK;
}

ridge_status buffers_check_fit(const ridge_case *self) {
    device *target = self->context->device;
    double on_device = buffers_working_set(self);
    if (self->cold && !target->flush_buffer) {
        on_device += 2 * (double)target->info.cache_bytes;
    }
    double on_host = self->method.reference ? output_bytes(self) * (double)self->method.input_sets : 0;
    if (!device_is_host(target)) {
        int64_t free_bytes = 0;
        TRY(target->backend->free_memory(target, &free_bytes));
        TRY(check_fit(on_device, free_bytes, "device memory"));
        on_host += self->method.reference_slice ? 0 : output_bytes(self);
    }
    on_host += variants_get_copies(self) ? input_bytes(self) : 0;
    return check_fit(on_host + (target->info.is_processor ? on_device : 0), available_memory(), "memory");
}

typedef struct {
    void *start;
    size_t bytes;
} page_range;

static void make_writable(void *resource) {
    const page_range *range = resource;
    mprotect(range->start, range->bytes, PROT_READ | PROT_WRITE);
}

static int64_t page_size(void) {
    return sysconf(_SC_PAGESIZE);
}

/* Inputs have pages to themselves, so that they can be protected. */
static ridge_status allocate_input(ridge_case *self, int64_t bytes, void **input) {
    uint8_t *block = arena_allocate(&self->scope, round_up(bytes, page_size()) + page_size(), 1);
    TRY(allocated(block));
    *input = block + -(uintptr_t)block % (uintptr_t)page_size();
    return RIDGE_OK;
}

static ridge_status protect_input(ridge_case *self, void *input, int64_t bytes) {
    page_range *range = arena_allocate(&self->scope, 1, sizeof *range);
    TRY(allocated(range));
    /* Rounding to a huge page where there is one keeps the last one from being split. */
    int64_t unit = (uintptr_t)input % HUGE_PAGE == 0 && bytes >= HUGE_PAGE ? HUGE_PAGE : page_size();
    *range = (page_range){input, (size_t)round_up(bytes, unit)};
    TRY(arena_defer(&self->scope, make_writable, range));
    return mprotect(range->start, range->bytes, PROT_READ) == 0
               ? RIDGE_OK
               : fail(RIDGE_OUT_OF_MEMORY, "cannot protect an input: %m");
}

static ridge_status publish_input(ridge_case *self, int64_t set, int index) {
    void *host = self->host_inputs[set][index];
    int64_t bytes = self->inputs[index].bytes;
    void **address = &self->device_inputs[set][index];
    if (!variants_get_copies(self)) {
        *address = host;
        return protect_input(self, host, bytes);
    }
    TRY(device_allocate_in(self->context->device, &self->scope, bytes, address));
    return ridge_upload(self->context, *address, host, bytes);
}

static void fill_at_random(const case_input *input, uint64_t seed, void *elements) {
    uint64_t state = mix64(seed + 1);
    for (int64_t i = 0, count = input->bytes / dtype_size(input->random_dtype); i < count; i++) {
        if (input->random_dtype == RIDGE_FLOAT32) {
            ((float *)elements)[i] = random_between(&state, -1, 1);
        } else {
            ((double *)elements)[i] = (double)(random_next(&state) >> 11) * 0x1p-52 - 1;
        }
    }
}

static ridge_status create_input_set(ridge_case *self, int64_t set) {
    for (int i = 0; i < self->input_count; i++) {
        self->host_inputs[set][i] = self->host_inputs[0][i];
        self->device_inputs[set][i] = self->device_inputs[0][i];
        if (set == 0 || !self->inputs[i].constant) {
            TRY(allocate_input(self, self->inputs[i].bytes, &self->host_inputs[set][i]));
        }
        if (self->inputs[i].random_dtype) {
            fill_at_random(&self->inputs[i], (uint64_t)(set * MAX_BUFFERS + i), self->host_inputs[set][i]);
        }
    }
    if (self->method.fill) {
        ridge_call call = host_call(self, set);
        set_message("it failed without a message");
        TRY_IN(self->method.fill(&call), "filling the inputs");
        TRY_IN(case_mistake(self), "filling the inputs");
    }
    for (int i = 0; i < self->input_count; i++) {
        TRY(set == 0 || !self->inputs[i].constant ? publish_input(self, set, i) : RIDGE_OK);
    }
    return RIDGE_OK;
}

static ridge_status create_output(ridge_case *self, int index) {
    device *target = self->context->device;
    int64_t bytes = self->outputs[index].bytes;
    void *guarded = NULL;
    TRY(device_allocate_in(target, &self->scope, bytes + 2 * (int64_t)GUARD_BYTES, &guarded));
    self->device_outputs[index] = (uint8_t *)guarded + GUARD_BYTES;
    if (device_is_host(target)) {
        self->host_outputs[index] = self->device_outputs[index];
    } else if (!self->method.reference_slice) {
        self->host_outputs[index] = arena_allocate(&self->scope, bytes, 1);
        TRY(allocated(self->host_outputs[index]));
    }
    return RIDGE_OK;
}

ridge_status buffers_create(ridge_case *self) {
    for (int i = 0; i < self->output_count; i++) {
        TRY(create_output(self, i));
    }
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        case_beat(self, NULL);
        TRY(create_input_set(self, set));
    }
    return RIDGE_OK;
}

ridge_status buffers_restore(ridge_case *self, int64_t set) {
    device *target = self->context->device;
    for (int i = 0; i < self->output_count; i++) {
        const case_input *start = self->outputs[i].start;
        if (start && start->bytes > 0) {
            TRY(target->backend->copy(target, self->device_outputs[i],
                                      self->device_inputs[set][start - self->inputs], start->bytes));
        }
    }
    return RIDGE_OK;
}

static ridge_status mend_input(ridge_case *self, int64_t set, int index, uint8_t *slice, int *changed) {
    const uint8_t *original = self->host_inputs[set][index];
    uint8_t *copy = self->device_inputs[set][index];
    int64_t bytes = self->inputs[index].bytes;
    int64_t compared = device_is_host(self->context->device) ? bytes : min_i64(bytes, MAX_COMPARED_BYTES);
    for (int64_t at = 0; at < compared; at += COMPARED_SLICE_BYTES) {
        int64_t count = min_i64(COMPARED_SLICE_BYTES, compared - at);
        TRY(ridge_download(self->context, slice, copy + at, count));
        if (memcmp(slice, original + at, (size_t)count) != 0) {
            *changed = index;
            return ridge_upload(self->context, copy, original, bytes);
        }
    }
    return RIDGE_OK;
}

ridge_status buffers_mend_inputs(ridge_case *self, int *changed) {
    *changed = -1;
    if (!variants_get_copies(self)) {
        return RIDGE_OK;
    }
    uint8_t *slice = memory_allocate(COMPARED_SLICE_BYTES);
    ridge_status status = allocated(slice);
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        for (int i = 0; i < self->input_count && status == RIDGE_OK; i++) {
            status =
                set == 0 || !self->inputs[i].constant ? mend_input(self, set, i, slice, changed) : RIDGE_OK;
        }
    }
    memory_release(slice);
    return status;
}

ridge_status buffers_evict(ridge_case *self, int64_t set) {
    /* Going over a large buffer reaches what the harness cannot name, such as a variant's own index. Naming
     * the lines is certain where that is only likely. */
    TRY(device_flush_cache(self->context->device));
    if (device_is_host(self->context->device)) {
        for (int i = 0; i < self->input_count; i++) {
            host_evict(self->device_inputs[set][i], self->inputs[i].bytes);
        }
        for (int i = 0; i < self->output_count; i++) {
            host_evict(self->host_outputs[i], self->outputs[i].bytes);
        }
    }
    return RIDGE_OK;
}
