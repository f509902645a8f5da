/* A kernel compiled for one signature and target, and the bounded cache of those.
 *
 * A number argument is not part of the signature, yet knowing roughly how large it is removes checks and
 * allows integer lanes. So where that helps, a specialization has two versions, made together: one for
 * numbers like those of the first call, and one for any. No value ever causes another compilation. */
#pragma once

#include "compiler/front/syntax.h"
#include "compiler/passes/expected.h"
#include "compiler/passes/stages.h"
#include "compiler/targets/target.h"
#include "device/context.h"

#include <pthread.h>

typedef struct {
    const ir_signature *signature;
    const kernel_target *target; /* NULL to only lower the kernel. */
    device *device;
    bool is_aligned;
} specialization_key;

typedef struct {
    const void *general_code;
    const void *expected_code; /* Or NULL. */
    const range *expected;     /* By input. */
} compiled_stage;

typedef struct {
    specialization_key key;
    const ir_program *lowered;
    staged_kernel stages;
    compiled_stage compiled[MAX_STAGES + 1];
    workspace space;
    atomic_int references;
} specialization;

enum { CACHED_SPECIALIZATIONS = 64 };

typedef struct {
    source_file source;
    syntax_tree tree;
    pthread_mutex_t lock;                            /* Never held while compiling. */
    specialization *entries[CACHED_SPECIALIZATIONS]; /* The most recently used first. */
    int count;
} specialization_cache;

/* `numbers`, by input, are this call's. `cancelled` may be NULL. Give the result back with
 * drop_specialization. */
ridge_status find_specialization(specialization_cache *cache, const specialization_key *key,
                                 const double *numbers, atomic_bool *cancelled, specialization **found);
void drop_specialization(specialization *entry);
void clear_specializations(specialization_cache *cache);

/* `run` has the call's inputs and results. */
ridge_status run_stages(const specialization *entry, ridge_context *context, kernel_run *run);
