/* The memory of a case. Inputs come in several *sets*, which calls take in turn; a *constant* input belongs
 * to set 0, and the other sets share it. An input is filled on the host and then *published*: made read-only,
 * or copied to where the variants read it. Each output lies between two *guards*, which show a write past its
 * ends. */
#include "bench/buffers.h"

#include "bench/digest.h"
#include "core/limits.h"
#include "core/random.h"
#include "core/text.h"
#include "device/cpu/host.h"

#include <assert.h>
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
    int answers = !!self->method.reference + !!self->method.precise_reference;
    double on_host = output_bytes(self) * (double)(answers * self->method.input_sets);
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

static page_range pages_of(void *input, int64_t bytes) {
    /* Rounding to a huge page where there is one keeps the last one from being split. */
    int64_t unit = (uintptr_t)input % HUGE_PAGE == 0 && bytes >= HUGE_PAGE ? HUGE_PAGE : page_size();
    return (page_range){input, (size_t)round_up(bytes, unit)};
}

/* Gives an input that is on the host the place where variants will find it. */
static ridge_status place_input(ridge_case *self, input_set *set, int index) {
    int64_t bytes = self->inputs[index].bytes;
    if (variants_get_copies(self)) {
        return device_allocate_in(self->context->device, &self->scope, bytes, &set->device_inputs[index]);
    }
    set->device_inputs[index] = set->host_inputs[index];
    page_range *range = arena_allocate(&self->scope, 1, sizeof *range);
    TRY(allocated(range));
    *range = pages_of(set->host_inputs[index], bytes);
    return arena_defer(&self->scope, make_writable, range);
}

static ridge_status publish_input(ridge_case *self, const input_set *set, int index) {
    int64_t bytes = self->inputs[index].bytes;
    if (variants_get_copies(self)) {
        return ridge_upload(self->context, set->device_inputs[index], set->host_inputs[index], bytes);
    }
    page_range range = pages_of(set->host_inputs[index], bytes);
    return mprotect(range.start, range.bytes, PROT_READ) == 0
               ? RIDGE_OK
               : fail(RIDGE_OUT_OF_MEMORY, "cannot protect an input: %m");
}

static bool owns_input(const ridge_case *self, int64_t set, int index) {
    return set == 0 || !self->inputs[index].constant;
}

static ridge_status publish_set(ridge_case *self, int64_t set) {
    for (int i = 0; i < self->input_count; i++) {
        TRY(owns_input(self, set, i) ? publish_input(self, &self->sets[set], i) : RIDGE_OK);
    }
    return RIDGE_OK;
}

static ridge_status create_input_set(ridge_case *self, int64_t number) {
    input_set *set = &self->sets[number];
    for (int i = 0; i < self->input_count; i++) {
        set->host_inputs[i] = self->sets[0].host_inputs[i];
        set->device_inputs[i] = self->sets[0].device_inputs[i];
        if (owns_input(self, number, i)) {
            TRY(allocate_input(self, self->inputs[i].bytes, &set->host_inputs[i]));
            TRY(place_input(self, set, i));
        }
    }
    TRY_IN(fill_set(self, number, FILL_WITH_NEW_SEED), "filling the inputs");
    return publish_set(self, number);
}

static uint64_t digest_set(const ridge_case *self, int64_t set) {
    uint64_t digest = 0;
    for (int i = 0; i < self->input_count; i++) {
        if (owns_input(self, set, i)) {
            digest = mix64(digest) + digest_of(self->sets[set].host_inputs[i], 0, self->inputs[i].bytes);
        }
    }
    return digest;
}

ridge_status buffers_renew(ridge_case *self, int64_t set, fill_source source) {
    assert(set > 0); /* Filling set 0 writes the constants. */
    const uint64_t before = digest_set(self, set);
    for (int i = 0; i < self->input_count; i++) {
        if (owns_input(self, set, i)) {
            page_range range = pages_of(self->sets[set].host_inputs[i], self->inputs[i].bytes);
            if (!variants_get_copies(self)) {
                make_writable(&range);
            }
            memset(range.start, 0, (size_t)self->inputs[i].bytes);
        }
    }
    /* The rows are about the inputs that were timed, whatever work `fill` states now. */
    const ridge_work timed = self->work;
    ridge_status status = fill_set(self, set, source);
    self->work = timed;
    TRY(status);
    if (self->input_count > 0 && digest_set(self, set) == before) {
        return fail(RIDGE_UNAVAILABLE, "the inputs are the same whatever the seed");
    }
    self->sets[set].is_renewed = true;
    return publish_set(self, set);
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
                                      self->sets[set].device_inputs[start - self->inputs], start->bytes));
        }
    }
    return RIDGE_OK;
}

static ridge_status mend_input(ridge_case *self, int64_t set, int index, uint8_t *slice, int *changed) {
    const uint8_t *original = self->sets[set].host_inputs[index];
    uint8_t *copy = self->sets[set].device_inputs[index];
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
            status = owns_input(self, set, i) ? mend_input(self, set, i, slice, changed) : RIDGE_OK;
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
            host_evict(self->sets[set].device_inputs[i], self->inputs[i].bytes);
        }
        for (int i = 0; i < self->output_count; i++) {
            host_evict(self->host_outputs[i], self->outputs[i].bytes);
        }
    }
    return RIDGE_OK;
}
