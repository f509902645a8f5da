/* The public face of the compiler.
 *
 * docs/compiler.md follows a kernel through the folders here. */
#include "compiler/kernel.h"

#include "compiler/lower/lower.h"
#include "compiler/registry.h"
#include "compiler/signature.h"
#include "compiler/specialization.h"
#include "compiler/targets/example.h"
#include "core/random.h"

#include <stdlib.h>
#include <string.h>

struct ridge_kernel {
    ridge_kernel_options options;
    workspace space;
    specialization_cache cache;
    _Atomic int64_t next_seed;
};

static void parse_stage(workspace *space, void *argument) {
    ridge_kernel *kernel = argument;
    const char *text = space->source.text;
    if (strnlen(text, MAX_SOURCE_BYTES + 1) > MAX_SOURCE_BYTES) {
        refuse(space, NO_POSITION, "the source is longer than %d bytes, which is the limit",
               MAX_SOURCE_BYTES);
    }
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; /* A byte-order mark takes no column. */
    space->source.name = workspace_format(space, "%s", space->source.name);
    space->source.text = workspace_format(space, "%s", text);
    kernel->cache.source = space->source;
    kernel->cache.tree = parse_kernel(space);
}

ridge_status ridge_kernel_create(const char *source, const ridge_kernel_options *options,
                                 ridge_kernel **kernel) {
    TRY(require((void *)kernel, "kernel"));
    *kernel = NULL;
    TRY(require(source, "source"));
    ridge_kernel_options chosen = RIDGE_KERNEL_OPTIONS_INIT;
    TRY(options ? adopt_struct(&chosen, sizeof chosen, options, "options") : RIDGE_OK);
    TRY(check_kernel_options(&chosen));
    ridge_kernel *created = memory_allocate(sizeof *created);
    TRY(allocated(created));
    *created = (ridge_kernel){chosen, {{chosen.name, source}}, {.lock = PTHREAD_MUTEX_INITIALIZER}};
    ridge_status status = workspace_try(&created->space, parse_stage, created);
    if (status != RIDGE_OK) {
        ridge_kernel_destroy(created);
        return status;
    }
    *kernel = created;
    return RIDGE_OK;
}

void ridge_kernel_destroy(ridge_kernel *kernel) {
    if (kernel) {
        clear_specializations(&kernel->cache);
        workspace_release(&kernel->space);
        memory_release(kernel);
    }
}

static ridge_status check_call(ridge_kernel *kernel, const ridge_kernel_call *given, checked_call *call) {
    TRY(require(kernel, "kernel"));
    return check_kernel_call(&kernel->options, given, call);
}

static atomic_bool *cancel_flag(const checked_call *call) {
    return call->given.cancel_context ? &call->given.cancel_context->pool.cancelled : NULL;
}

static ridge_kernel_value describe_result(const checked_call *call, const ir_result *result) {
    ridge_kernel_value array = {result->name, call->signature.dtype};
    for (int axis = call->output_rank - 1; axis >= 0; axis--) {
        array.shape[array.rank++] = call->signature.size[axis];
    }
    for (int axis = 0; axis < result->rank; axis++) {
        array.shape[array.rank++] = result->shape[axis];
    }
    return array;
}

ridge_status ridge_kernel_results(ridge_kernel *kernel, const ridge_kernel_call *call,
                                  ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS], int64_t *count) {
    checked_call checked;
    specialization *entry = NULL;
    TRY(require(results, "results"));
    TRY(require(count, "count"));
    TRY(check_call(kernel, call, &checked));
    TRY(find_specialization(&kernel->cache, &(specialization_key){&checked.signature}, NULL,
                            cancel_flag(&checked), &entry));
    *count = entry->lowered->result_count;
    for (int i = 0; i < *count; i++) {
        results[i] = describe_result(&checked, &entry->lowered->results[i]);
    }
    drop_specialization(entry);
    return RIDGE_OK;
}

ridge_status kernel_is_exact(ridge_kernel *kernel, const ridge_kernel_call *call, bool *is_exact) {
    checked_call checked;
    specialization *entry = NULL;
    TRY(check_call(kernel, call, &checked));
    TRY(find_specialization(&kernel->cache, &(specialization_key){&checked.signature}, NULL,
                            cancel_flag(&checked), &entry));
    *is_exact = !kernel->options.fast_math;
    for (int id = 0; id < entry->lowered->node_count; id++) {
        *is_exact &= entry->lowered->nodes[id]->op != IR_MATH;
    }
    drop_specialization(entry);
    return RIDGE_OK;
}

static bool has_cells(const ir_signature *signature) {
    return signature->size[0] > 0 && signature->size[1] > 0 && signature->size[2] > 0;
}

typedef struct {
    const kernel_run *run;
    kernel_work *work;
} counting_job;

static void counting_stage(workspace *space, void *argument) {
    const counting_job *job = argument;
    *job->work = count_work(space, job->run);
}

ridge_status kernel_count_work(ridge_kernel *kernel, const ridge_kernel_call *call, kernel_work *work) {
    checked_call checked;
    specialization *entry = NULL;
    TRY(check_call(kernel, call, &checked));
    TRY(find_specialization(&kernel->cache, &(specialization_key){&checked.signature}, NULL, NULL, &entry));
    checked.run.source = &kernel->cache.source;
    checked.run.lowered = entry->lowered;
    workspace scratch = {kernel->cache.source};
    const ridge_status status = workspace_try(&scratch, counting_stage, &(counting_job){&checked.run, work});
    workspace_release(&scratch);
    drop_specialization(entry);
    return status;
}

static bool is_aligned(const checked_call *call, void *const *results, int64_t count) {
    uintptr_t bits = 0;
    for (int i = 0; i < call->signature.input_count; i++) {
        bits |= (uintptr_t)call->run.arrays[i];
    }
    for (int64_t i = 0; results && i < min_i64(count, RIDGE_KERNEL_MAX_RESULTS); i++) {
        bits |= (uintptr_t)results[i];
    }
    return bits % 16 == 0;
}

static ridge_status run_specialization(ridge_context *context, ridge_kernel *kernel, checked_call *call,
                                       const specialization *entry, int64_t count) {
    kernel_run *run = &call->run;
    run->source = &kernel->cache.source;
    run->lowered = entry->lowered;
    TRY(check_kernel_memory(run, count));
    uint64_t state =
        (uint64_t)(call->given.seed >= 0 ? call->given.seed : atomic_fetch_add(&kernel->next_seed, 1));
    uint64_t mixed = random_next(&state);
    run->seed[0] = (uint32_t)mixed;
    run->seed[1] = (uint32_t)(mixed >> 32);
    return has_cells(&call->signature) ? run_stages(entry, context, run) : RIDGE_OK;
}

ridge_status ridge_kernel_run(ridge_context *context, ridge_kernel *kernel, const ridge_kernel_call *call,
                              void *const *results, int64_t count) {
    ridge_context local;
    context = context_or_local(context, &local);
    checked_call checked;
    TRY(check_call(kernel, call, &checked));
    checked.run.results = results;
    specialization_key key = {&checked.signature,
                              variant_choose(&kernel_targets, context_kind(context), checked.given.variant)};
    if (!key.target) {
        return RIDGE_UNAVAILABLE;
    }
    if (!has_cells(&checked.signature)) {
        key.target = NULL;
    } else if (!device_is_host(context->device)) {
        key.device = context->device;
        key.is_aligned = context->pointers == RIDGE_POINTERS_HOST || is_aligned(&checked, results, count);
    }
    specialization *entry = NULL;
    TRY(find_specialization(&kernel->cache, &key, checked.run.numbers, &context->pool.cancelled, &entry));
    ridge_status status = run_specialization(context, kernel, &checked, entry, count);
    drop_specialization(entry);
    return status;
}

typedef struct {
    const ridge_kernel *kernel;
    const checked_call *call;
    const kernel_emitter *emitter;
    const kernel_target *host;
    char **code;
    int64_t *size;
} emit_job;

static void emit_stage(workspace *space, void *argument) {
    const emit_job *job = argument;
    if (!has_cells(&job->call->signature)) {
        refuse(space, NO_POSITION, "an output without cells has no code");
    }
    const ir_program *lowered = lower_kernel(space, &job->kernel->cache.tree, &job->call->signature);
    example_call example = {&job->kernel->cache.tree, &job->call->run, job->call->output_rank};
    staged_kernel stages =
        job->emitter->shows_stages ? split_into_stages(space, lowered) : (staged_kernel){{lowered}, 1};
    text_buffer text = {space};
    text_append(&text, "", 0);
    for (int i = 0; i < stages.count; i++) {
        compile_request request = {job->host,
                                   stages.programs[i],
                                   expect_numbers(space, stages.programs[i], job->call->run.numbers),
                                   .is_aligned = true,
                                   .keep = &space->blocks,
                                   .best_host = variant_at(&kernel_targets, DEVICE_CPU, 0),
                                   .example = &example};
        if (stages.count > 1) {
            text_print(&text, "%s; ---- stage %d of %d ----\n", i ? "\n" : "", i + 1, stages.count);
        }
        job->emitter->emit(space, &request, &text);
    }
    *job->size = (int64_t)text.size;
    *job->code = calloc(text.size + 1, 1);
    workspace_require(space, *job->code ? RIDGE_OK : out_of_memory());
    memcpy(*job->code, text.data, text.size);
}

ridge_status ridge_kernel_emit(ridge_kernel *kernel, const ridge_kernel_call *call, const char *target,
                               char **code, int64_t *size) {
    checked_call checked;
    TRY(require((void *)code, "code"));
    *code = NULL;
    TRY(require(size, "size"));
    TRY(require(target, "target"));
    TRY(check_call(kernel, call, &checked));
    emit_job job = {kernel, &checked, find_emitter(target), .code = code, .size = size};
    if (!job.emitter) {
        return RIDGE_INVALID_ARGUMENT;
    }
    job.host = variant_choose(&kernel_targets, DEVICE_CPU, checked.given.variant);
    if (!job.host) {
        return RIDGE_UNAVAILABLE;
    }
    workspace scratch = {kernel->cache.source, cancel_flag(&checked)};
    ridge_status status = workspace_try(&scratch, emit_stage, &job);
    workspace_release(&scratch);
    return status;
}

const char *ridge_kernel_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&kernel_targets, context_kind(context), index);
}
