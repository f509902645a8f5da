/* Random embedding lookups, and an oracle for them that shares no code with the library. */
#pragma once

#include "core/memory.h"

#include <ridge/embedding.h>

typedef enum { NOT_PRUNED, PRUNED_IN_ORDER, PRUNED_AND_SHUFFLED, FULLY_PRUNED } pruning_kind;
typedef enum { NO_WEIGHTS, INDEX_WEIGHTS, POSITIONAL_WEIGHTS } weight_kind;

enum { MAX_TRIAL_TABLES = 70 };

/* Every array of a trial touches a page that cannot be read or written. */
typedef struct {
    uint64_t seed, random;
    arena scope;
    int table_count;
    ridge_embedding_layout layouts[MAX_TRIAL_TABLES];
    int64_t width;   /* The sum of the dimensions. */
    int64_t *starts; /* Of each bag, and then the number of indices. */
    ridge_embedding_problem problem;
    int64_t unknown_counts[MAX_TRIAL_TABLES]; /* What the tables said after the last run. */
    /* For the tables that are added next: */
    ridge_row_layout row_layout;
    int64_t row_padding;
} bag_trial;

/* Zeroed memory that ends, or else starts, at a page that cannot be touched. */
void *allocate_beside_guard(arena *scope, int64_t bytes, bool guard_after);

/* Float16 from its definition. It must be finite. */
float oracle_half(const uint8_t *bytes);

/* A trial is started, given its tables, then its bags, and at last released by its scope. */
bag_trial trial_start(uint64_t seed);
ridge_embedding_layout *trial_add_table(bag_trial *trial, int32_t bits, int64_t dim, int64_t index_limit,
                                        pruning_kind pruning);
/* Random bags. They take their types, form and stride from `trial->problem`. */
void trial_add_bags(bag_trial *trial, int64_t batch_size, int64_t shortest, int64_t longest,
                    weight_kind weights);

int64_t trial_integer(const void *array, ridge_dtype type, int64_t position);
void trial_set_integer(const void *array, ridge_dtype type, int64_t position, int64_t value);

/* Makes the tables, and looks the bags up with `variant`. */
ridge_status trial_run(bag_trial *trial, ridge_context *context, const char *variant);

/* Pools the indices from `start` to `end` of one table, whose bag starts at `bag_start`. Returns how many are
 * unknown. */
int64_t oracle_pool(const bag_trial *trial, int table_number, ridge_pooling pooling, int64_t bag_start,
                    int64_t start, int64_t end, float *results);

/* Whether the output has the oracle's bits, and nothing between its rows was written. Says where not. */
bool trial_is_right(bag_trial *trial);

/* Fails the test unless every variant of the context's device is right. */
void trial_check_variants(bag_trial *trial, ridge_context *context);
