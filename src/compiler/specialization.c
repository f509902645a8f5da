/* Building, caching and running specializations (specialization.h). An *entry* is counted by references, one
 * for the cache and one for each call that is using it, so that evicting an entry never frees code that is
 * running. Two threads that miss at once each compile their own. */
#include "compiler/specialization.h"

#include "compiler/lower/lower.h"
#include "compiler/registry.h"
#include "compiler/signature.h"
#include "core/tensor.h"

#include <stdlib.h>
#include <string.h>

static const void *code_for(const compiled_stage *stage, const kernel_run *run) {
    const ir_signature *signature = run->lowered->signature;
    bool is_expected = stage->expected_code;
    for (int i = 0; is_expected && i < signature->argument_count; i++) {
        is_expected = !is_whole_argument(signature, i) || (run->numbers[i] >= stage->expected[i].low &&
                                                           run->numbers[i] <= stage->expected[i].high);
    }
    return is_expected ? stage->expected_code : stage->general_code;
}

static ridge_status run_from(const specialization *entry, int stage, ridge_context *context,
                             kernel_run *run) {
    run->lowered = entry->stages.programs[stage];
    const void *code = code_for(&entry->compiled[stage], run);
    if (stage == entry->stages.count - 1) {
        return entry->key.target->run(code, context, run);
    }
    bool is_on_device = context->pointers == RIDGE_POINTERS_DEVICE;
    void *const *results = run->results;
    void *shared = is_on_device ? NULL : memory_allocate(result_bytes(run->lowered, 0));
    TRY(is_on_device ? ridge_allocate(context, result_bytes(run->lowered, 0), &shared) : allocated(shared));
    run->results = &shared;
    ridge_status status = entry->key.target->run(code, context, run);
    run->results = results;
    run->arrays[run->lowered->signature->input_count] = shared;
    status = status == RIDGE_OK ? run_from(entry, stage + 1, context, run) : status;
    is_on_device ? ridge_release(context, shared) : memory_release(shared);
    return status;
}

ridge_status run_stages(const specialization *entry, ridge_context *context, kernel_run *run) {
    return run_from(entry, 0, context, run);
}

typedef struct {
    specialization *entry;
    const syntax_tree *tree;
    const double *numbers;
} build_job;

static void lower_entry(workspace *space, void *argument) {
    const build_job *job = argument;
    job->entry->key.signature = copy_signature(space, job->entry->key.signature);
    job->entry->lowered = lower_kernel(space, job->tree, job->entry->key.signature);
    const kernel_target *target = job->entry->key.target;
    job->entry->stages = target && target->takes_stages ? split_into_stages(space, job->entry->lowered)
                                                        : (staged_kernel){{job->entry->lowered}, 1};
}

static void compile_versions(workspace *space, compile_request request, const double *numbers,
                             compiled_stage *stage) {
    stage->general_code = request.target->compile(space, &request);
    request.numbers = expect_numbers(space, request.lowered, numbers);
    if (request.numbers) {
        range *kept = arena_allocate(request.keep, MAX_INPUTS, sizeof *kept);
        workspace_require(space, allocated(kept));
        stage->expected = memcpy(kept, request.numbers, MAX_INPUTS * sizeof *kept);
        stage->expected_code = request.target->compile(space, &request);
    }
}

static void compile_entry(workspace *space, void *argument) {
    const build_job *job = argument;
    specialization *entry = job->entry;
    const specialization_key *key = &entry->key;
    for (int i = 0; i < entry->stages.count; i++) {
        compile_request request = {key->target,
                                   entry->stages.programs[i],
                                   NULL,
                                   key->device,
                                   key->is_aligned,
                                   &entry->space.blocks,
                                   variant_at(&kernel_targets, DEVICE_CPU, 0)};
        compile_versions(space, request, job->numbers, &entry->compiled[i]);
    }
}

static ridge_status build(specialization_cache *cache, const double *numbers, specialization *entry) {
    build_job job = {entry, &cache->tree, numbers};
    TRY(workspace_try(&entry->space, lower_entry, &job));
    if (!entry->key.target || !entry->key.target->compile) {
        return RIDGE_OK;
    }
    workspace scratch = {cache->source, entry->space.cancelled};
    ridge_status status = workspace_try(&scratch, compile_entry, &job);
    workspace_release(&scratch);
    return status;
}

void drop_specialization(specialization *entry) {
    if (entry && atomic_fetch_sub(&entry->references, 1) == 1) {
        workspace_release(&entry->space);
        device_drop(entry->key.device);
        free(entry);
    }
}

static bool serves(const specialization_key *have, const specialization_key *wanted) {
    bool same_place = have->target == wanted->target && have->device == wanted->device &&
                      have->is_aligned == wanted->is_aligned;
    return (same_place || !wanted->target) && same_signature(have->signature, wanted->signature);
}

/* Puts `entry` first, over whatever was at `position`. */
static void move_to_front(specialization_cache *cache, int position, specialization *entry) {
    memmove((void *)(cache->entries + 1), (void *)cache->entries,
            (size_t)position * sizeof(specialization *));
    cache->entries[0] = entry;
    atomic_fetch_add(&entry->references, 1);
}

static specialization *look_up(specialization_cache *cache, const specialization_key *key) {
    specialization *found = NULL;
    pthread_mutex_lock(&cache->lock);
    for (int i = 0; !found && i < cache->count; i++) {
        if (serves(&cache->entries[i]->key, key)) {
            found = cache->entries[i];
            move_to_front(cache, i, found);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

static void insert(specialization_cache *cache, specialization *entry) {
    pthread_mutex_lock(&cache->lock);
    specialization *evicted = cache->count == CACHED_SPECIALIZATIONS ? cache->entries[--cache->count] : NULL;
    move_to_front(cache, cache->count++, entry);
    pthread_mutex_unlock(&cache->lock);
    drop_specialization(evicted);
}

ridge_status find_specialization(specialization_cache *cache, const specialization_key *key,
                                 const double *numbers, atomic_bool *cancelled, specialization **found) {
    *found = look_up(cache, key);
    if (*found) {
        return RIDGE_OK;
    }
    specialization *entry = malloc(sizeof *entry);
    if (!entry) {
        return out_of_memory();
    }
    *entry = (specialization){*key, .space = {cache->source, cancelled}, .references = 1};
    if (key->device) {
        device_retain(key->device);
    }
    ridge_status status = build(cache, numbers, entry);
    entry->space.cancelled = NULL;
    if (status != RIDGE_OK) {
        drop_specialization(entry);
        return status;
    }
    insert(cache, entry);
    *found = entry;
    return RIDGE_OK;
}

void clear_specializations(specialization_cache *cache) {
    while (cache->count > 0) {
        drop_specialization(cache->entries[--cache->count]);
    }
}
