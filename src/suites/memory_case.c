/* The callbacks that make a probe (ridge/memory.h) a benchmark case. Each of the probe's variants is a
 * self-timed variant of the case. `poison` resets the probe's memory, `run` launches it, and `fetch` gives
 * the gate the number of *faults* in each chunk: places that do not hold, or did not give, what they
 * should. */
#include "suites/memory_case.h"

#include "core/status.h"

#include <string.h>

typedef struct {
    memory_case *shared;
    const char *name; /* NULL for the library's choice. */
} memory_variant;

ridge_status memory_case_create(ridge_case *bench_case, memory_case **created) {
    memory_case *self = *created = ridge_case_allocate(bench_case, sizeof *self);
    if (!self) {
        return RIDGE_OUT_OF_MEMORY;
    }
    *self =
        (memory_case){.device = RIDGE_MEMORY_INFO_INIT, .options = RIDGE_PROBE_OPTIONS_INIT, .launches = 1};
    const char *device = ridge_context_device(ridge_case_context(bench_case));
    self->on_gpu = strcmp(device, "cpu") != 0 && strcmp(device, "reference") != 0;
    return ridge_memory_describe(ridge_case_context(bench_case), &self->device);
}

ridge_status memory_case_set_size(ridge_case *bench_case, memory_case *self, int64_t bytes) {
    ridge_probe_chunk *chunk = ridge_case_allocate(bench_case, sizeof *chunk);
    if (!chunk) {
        return RIDGE_OUT_OF_MEMORY;
    }
    chunk->bytes = bytes;
    self->options.chunks = chunk;
    self->options.chunk_count = 1;
    return RIDGE_OK;
}

static ridge_status prepare(const ridge_call *call) {
    memory_case *self = ((const memory_variant *)call->data)->shared;
    self->users++;
    return self->probe ? RIDGE_OK : ridge_probe_create(call->context, &self->options, &self->probe);
}

static ridge_status release(const ridge_call *call) {
    memory_case *self = ((const memory_variant *)call->data)->shared;
    if (--self->users == 0) {
        ridge_probe_destroy(self->probe);
        self->probe = NULL;
    }
    return RIDGE_OK;
}

/* What the timed runs left is checked before it is overwritten: a rare fault is likeliest to be there. */
static ridge_status poison(const ridge_call *call) {
    memory_case *self = ((const memory_variant *)call->data)->shared;
    memset(self->earlier_faults, 0, (size_t)self->options.chunk_count * sizeof *self->earlier_faults);
    TRY(self->has_unchecked_runs ? ridge_probe_check(self->probe, self->earlier_faults) : RIDGE_OK);
    self->has_unchecked_runs = false;
    return ridge_probe_reset(self->probe, (uint64_t)self->runs);
}

static ridge_status run(const ridge_call *call) {
    const memory_variant *variant = call->data;
    memory_case *self = variant->shared;
    /* More launches in place of repeats would keep each of several chunks in the cache. */
    int64_t rounds = self->options.chunk_count == 1 ? 1 : call->repeats;
    int64_t launches = self->launches * (call->repeats / rounds);
    int64_t figures = 1 + (self->chunk_rows ? self->options.chunk_count : 0);
    memset(call->figures, 0, (size_t)figures * sizeof *call->figures);
    self->runs++;
    self->has_unchecked_runs = false;
    /* A core takes a good part of a millisecond to settle at the clock for another vector width. */
    if (rounds < call->repeats) {
        TRY(ridge_probe_run(self->probe, variant->name, launches, self->seconds));
    }
    for (int64_t round = 0; round < rounds; round++) {
        TRY(ridge_probe_run(self->probe, variant->name, launches, self->seconds));
        for (int64_t i = 0; i < figures; i++) {
            call->figures[i] += self->seconds[i];
        }
    }
    self->has_unchecked_runs = true;
    return RIDGE_OK;
}

static ridge_status fetch(const ridge_call *call) {
    memory_case *self = ((const memory_variant *)call->data)->shared;
    self->has_unchecked_runs = false;
    TRY(ridge_probe_check(self->probe, self->faults));
    int64_t total = 0;
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        self->faults[i] += self->earlier_faults[i];
        total += self->faults[i];
    }
    /* So that the other variants are not blamed for them. */
    TRY(total ? ridge_probe_reset(self->probe, 0) : RIDGE_OK);
    return ridge_upload(call->context, call->outputs[0], self->faults,
                        self->options.chunk_count * (int64_t)sizeof *self->faults);
}

static ridge_status expect_no_faults(const ridge_call *call) {
    const memory_case *self = call->data;
    memset(call->outputs[0], 0, (size_t)self->options.chunk_count * sizeof(int64_t));
    return RIDGE_OK;
}

static void state_memory(const memory_case *self, ridge_work *work) {
    const ridge_probe_options *options = &self->options;
    const ridge_probe_chunk *last = &options->chunks[options->chunk_count - 1];
    work->own_memory = last->offset + last->bytes;
    /* Random reads come back to a chunk's lines even within one launch. */
    bool chunks_stay = (options->mode == RIDGE_PROBE_SEQUENTIAL && self->launches > 1) ||
                       (options->random && options->test == RIDGE_PROBE_READ);
    for (const ridge_probe_chunk *chunk = options->chunks; chunk <= last; chunk++) {
        work->working_set += chunk->bytes;
    }
    work->working_set /= chunks_stay ? options->chunk_count : 1;
}

static void state_work(ridge_case *bench_case, const memory_case *self, double amount) {
    const ridge_probe_options *options = &self->options;
    ridge_work work = RIDGE_WORK_INIT;
    if (options->test == RIDGE_PROBE_FMA) {
        work.flops = amount;
        work.dtype = options->dtype;
    } else if (options->test == RIDGE_PROBE_CHASE) {
        int32_t chasers = self->on_gpu ? 1 : self->device.processors;
        work.items = amount;
        work.item_name = "load";
        work.bytes = work.random_bytes = amount * chasers * CACHE_LINE;
        work.random_piece = CACHE_LINE;
    } else {
        bool only_writes = options->test == RIDGE_PROBE_WRITE || options->test == RIDGE_PROBE_UPLOAD;
        work.bytes = amount;
        work.bytes_written = only_writes ? amount : options->test == RIDGE_PROBE_COPY ? amount / 2 : 0;
    }
    if (options->random) {
        work.random_bytes = work.bytes - work.bytes_written;
        work.random_piece = options->element_bytes ? options->element_bytes : CACHE_LINE;
        work.items = amount / work.random_piece;
        work.item_name = "access";
    }
    if (options->test != RIDGE_PROBE_FMA) {
        state_memory(self, &work);
    }
    ridge_case_work(bench_case, &work);
}

static void add_variant(ridge_case *bench_case, memory_case *self, const char *name, ridge_variant variant) {
    memory_variant *state = ridge_case_allocate(bench_case, sizeof *state);
    if (state) {
        *state = (memory_variant){self, name};
        variant.name = name ? name : "auto";
        variant.data = state;
        ridge_case_variant(bench_case, &variant);
    }
}

static bool is_shown(const char *name, int64_t index, variant_choice choice) {
    bool is_fallback = index > 0 && (strcmp(name, "portable") == 0 || strcmp(name, "reference") == 0);
    bool is_for_dram = strstr(name, "-interleaved") || strstr(name, "-stream");
    return choice != SUITED_VARIANT && !is_fallback && (choice == EVERY_VARIANT || !is_for_dram);
}

static void add_variants(ridge_case *bench_case, memory_case *self, const ridge_probe *plan,
                         variant_choice choice, const double *chunk_bytes) {
    ridge_variant variant = RIDGE_VARIANT_INIT;
    variant.prepare = prepare;
    variant.poison = poison;
    variant.run = run;
    variant.fetch = fetch;
    variant.release = release;
    variant.self_timed = true;
    variant.chunk_count = self->chunk_rows ? self->options.chunk_count : 0;
    variant.chunk_bytes = chunk_bytes;
    if (choice == SUITED_VARIANT) {
        add_variant(bench_case, self, NULL, variant);
    }
    for (int64_t i = 0; ridge_probe_variant_name(plan, i); i++) {
        const char *name = ridge_probe_variant_name(plan, i);
        variant.peer = strcmp(name, "driver") == 0;
        variant.on_request = !variant.peer && !is_shown(name, i, choice);
        add_variant(bench_case, self, name, variant);
    }
}

static ridge_status declare_planned(ridge_case *bench_case, memory_case *self, const ridge_probe *plan,
                                    variant_choice choice) {
    int64_t chunks = self->options.chunk_count;
    double *amounts = ridge_case_allocate(bench_case, chunks * (int64_t)sizeof *amounts);
    self->seconds = ridge_case_allocate(bench_case, (chunks + 1) * (int64_t)sizeof *self->seconds);
    self->faults = ridge_case_allocate(bench_case, 2 * chunks * (int64_t)sizeof *self->faults);
    if (!amounts || !self->seconds || !self->faults) {
        return RIDGE_OUT_OF_MEMORY;
    }
    self->earlier_faults = self->faults + chunks;
    double total = 0;
    for (int64_t i = 0; i < chunks; i++) {
        amounts[i] = (double)ridge_probe_amount(plan, i) * (double)self->launches;
        total += amounts[i];
    }
    state_work(bench_case, self, total);
    ridge_case_output(bench_case, RIDGE_INT64, chunks);
    ridge_method method = RIDGE_METHOD_INIT;
    method.data = self;
    method.reference = expect_no_faults;
    ridge_case_method(bench_case, &method);
    add_variants(bench_case, self, plan, choice, amounts);
    return RIDGE_OK;
}

ridge_status memory_case_declare(ridge_case *bench_case, memory_case *self, variant_choice choice) {
    ridge_probe *plan = NULL;
    TRY(ridge_probe_create(ridge_case_context(bench_case), &self->options, &plan));
    ridge_status status = declare_planned(bench_case, self, plan, choice);
    ridge_probe_destroy(plan);
    return status;
}
