/* Lookups on every device and variant, bit for bit against the oracle of support/bag_trial.c. */
#include "core/random.h"
#include "device/context.h"
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/testing.h"

#define ONE_OF(trial, choices) (choices)[random_below(&(trial)->random, COUNT_OF(choices))]

static const int32_t widths[] = {2, 4, 8, 16, 32};

/* Around the edges of bytes, vectors and tiles. */
static const int64_t dimensions[] = {1,   2,   3,   4,   5,   7,   8,   9,   12,  15, 16,
                                     17,  24,  31,  32,  33,  40,  48,  63,  64,  65, 96,
                                     100, 127, 128, 129, 192, 255, 256, 257, 384, 530};

typedef struct {
    ridge_context *context[32];
    int count;
} context_list;

/* Made once, since a GPU compiles its kernels for each context. */
static int open_contexts(void **state) {
    static context_list all;
    for (int i = 0; test_device(i); i++) {
        all.context[all.count++] = test_context(test_device(i), 1);
        if (strcmp(test_device(i), "cpu") == 0) {
            all.context[all.count++] = test_context("cpu", 3);
        }
    }
    *state = &all;
    return 0;
}

static int close_contexts(void **state) {
    const context_list *all = *state;
    for (int i = 0; i < all->count; i++) {
        ridge_context_destroy(all->context[i]);
    }
    return 0;
}

static bool has_rare_kernel(const bag_trial *trial) {
    bool is_rare = trial->problem.pooling == RIDGE_POOLING_MAX;
    for (int i = 0; i < trial->table_count; i++) {
        is_rare |= trial->layouts[i].row_layout == RIDGE_ROWS_TBE || trial->layouts[i].row_stride;
    }
    return is_rare;
}

/* A GPU takes a second to build each kernel, so every day it gets only a few of the rare ones. */
static void check_everywhere(void **state, bag_trial *trial) {
    const context_list *all = *state;
    const bool suits_gpus = testing_all() || !has_rare_kernel(trial) || trial->seed % 16 == 0;
    for (int i = 0; i < all->count; i++) {
        if (suits_gpus || device_is_host(all->context[i]->device)) {
            trial_check_variants(trial, all->context[i]);
        }
    }
    arena_release(&trial->scope);
}

static bool one_in(bag_trial *trial, int64_t odds) {
    return random_below(&trial->random, odds) == 0;
}

static void add_table_of(bag_trial *trial, int32_t bits, int64_t dim) {
    static const int64_t sizes[] = {1, 31, 32, 33, 64, 200};
    static const pruning_kind prunings[] = {NOT_PRUNED, PRUNED_IN_ORDER, PRUNED_IN_ORDER,
                                            PRUNED_AND_SHUFFLED};
    int64_t size = ONE_OF(trial, sizes);
    trial->row_layout = one_in(trial, 3) ? RIDGE_ROWS_TBE : RIDGE_ROWS_PYTORCH;
    trial->row_padding = one_in(trial, 4) ? random_below(&trial->random, 16) : 0;
    ridge_embedding_layout *table = trial_add_table(trial, bits, dim, size, ONE_OF(trial, prunings));
    table->padding_index = one_in(trial, 4) ? random_below(&trial->random, size) : -1;
    table->unknown = one_in(trial, 2) ? (ridge_unknown)random_below(&trial->random, 3) : RIDGE_UNKNOWN_ERROR;
    table->unknown_index = random_below(&trial->random, size);
}

static void add_any_table(bag_trial *trial, int64_t largest_dim) {
    int64_t dim = (ONE_OF(trial, dimensions) - 1) % largest_dim + 1;
    add_table_of(trial, ONE_OF(trial, widths), dim);
}

static void add_any_bags(bag_trial *trial, int64_t batch_size, int64_t shortest, int64_t longest) {
    ridge_embedding_problem *problem = &trial->problem;
    problem->index_dtype = one_in(trial, 2) ? RIDGE_INT32 : RIDGE_INT64;
    problem->bag_dtype = one_in(trial, 2) ? RIDGE_INT32 : RIDGE_INT64;
    problem->bag_form = (ridge_bag_form)random_below(&trial->random, 3);
    problem->pooling = one_in(trial, 3) ? RIDGE_POOLING_MEAN : RIDGE_POOLING_SUM;
    problem->output_stride = one_in(trial, 3) ? trial->width + random_below(&trial->random, 6) : 0;
    const weight_kind weights = (weight_kind)random_below(&trial->random, 3);
    problem->pooling = weights == NO_WEIGHTS && one_in(trial, 2) ? RIDGE_POOLING_MAX : problem->pooling;
    trial_add_bags(trial, batch_size, shortest, longest, weights);
}

static uint64_t trials(uint64_t quick) {
    return testing_all() ? 10 * quick : quick;
}

static void every_width_at_every_dimension(void **state) {
    uint64_t seed = 0;
    for (uint64_t round = 0; round < trials(1); round++) {
        for (size_t width = 0; width < COUNT_OF(widths); width++) {
            for (size_t dim = 0; dim < COUNT_OF(dimensions); dim++) {
                bag_trial trial = trial_start(seed++);
                add_table_of(&trial, widths[width], dimensions[dim]);
                add_any_bags(&trial, 4, 0, 24);
                check_everywhere(state, &trial);
            }
        }
    }
}

/* The shapes that kernels are specialised for, by each route from an index to a row. */
static void common_shapes_by_every_route(void **state) {
    for (uint64_t seed = 0; seed < 3 * 4 * 3 * 2; seed++) {
        bag_trial trial = trial_start(seed);
        trial_add_table(&trial, 2 << seed % 3, 32 << seed / 3 % 4, 300, (pruning_kind)(seed / 12 % 3));
        trial.problem.index_dtype = one_in(&trial, 2) ? RIDGE_INT32 : RIDGE_INT64;
        trial_add_bags(&trial, 5, 1, 150, (weight_kind)(seed / 36));
        check_everywhere(state, &trial);
    }
}

/* Teams vote on long, pruned and padded bags; like tables share launches; and float rows have wide loads.
 * OpenCL is told that its waves have 64 threads, as on some of AMD's GPUs. */
static void gpu_teams_vote_and_share_launches(void **state) {
    static const int64_t forms[][2] = {{4, 32}, {32, 256}, {16, 128}, {8, 512}};
    need_device_among(DEVICE_GPU);
    for (int i = 0; test_device_among(DEVICE_GPU, i); i++) {
        ridge_context *context = test_context(test_device_among(DEVICE_GPU, i), 1);
        if (!device_can(context->device, CAN_USE_WARPS)) {
            context->device->info.wave_threads = 64;
        }
        for (uint64_t seed = 0; seed < COUNT_OF(forms); seed++) {
            bag_trial trial = trial_start(seed);
            for (int table = 0; table < (seed ? 2 : MAX_TRIAL_TABLES); table++) {
                trial_add_table(&trial, (int32_t)forms[seed][0], forms[seed][1], 40,
                                (pruning_kind)(table % 3))
                    ->padding_index = table % 2 ? 7 : -1;
            }
            trial.problem.pooling = seed % 2 ? RIDGE_POOLING_MEAN : RIDGE_POOLING_SUM;
            trial_add_bags(&trial, seed ? 5 : 1, 0, seed ? 300 : 70, (weight_kind)(seed / 2));
            trial_check_variants(&trial, context);
            arena_release(&trial.scope);
        }
        ridge_context_destroy(context);
    }
}

static void several_tables_side_by_side(void **state) {
    for (uint64_t seed = 0; seed < trials(40); seed++) {
        bag_trial trial = trial_start(seed);
        int64_t count = seed % 20 == 0 ? MAX_TRIAL_TABLES : 2 + random_below(&trial.random, 4);
        for (int64_t i = 0; i < count; i++) {
            add_any_table(&trial, 130);
        }
        add_any_bags(&trial, 1 + random_below(&trial.random, 9), 0, 12);
        check_everywhere(state, &trial);
    }
}

static void long_bags(void **state) {
    static const int64_t lengths[] = {255, 256, 257, 511, 512, 513, 1024, 1025, 5000};
    for (uint64_t seed = 0; seed < trials(27); seed++) {
        bag_trial trial = trial_start(seed);
        add_any_table(&trial, seed % 4 ? 24 : 150);
        int64_t length = lengths[seed % COUNT_OF(lengths)];
        add_any_bags(&trial, 3, one_in(&trial, 2) ? length : 0, length);
        check_everywhere(state, &trial);
    }
}

/* Enough work for threads to share, with their boundaries falling inside tables and among empty bags. */
static void many_bags(void **state) {
    static const int64_t longest[] = {0, 1, 3, 40};
    for (uint64_t seed = 0; seed < trials(12); seed++) {
        bag_trial trial = trial_start(seed);
        for (uint64_t i = 0; i <= seed % 3; i++) {
            add_any_table(&trial, 9);
        }
        int64_t length = longest[seed % COUNT_OF(longest)];
        add_any_bags(&trial, 26000 / (2 + length) / trial.table_count, 0, length);
        check_everywhere(state, &trial);
    }
}

static void very_wide_rows(void **state) {
    for (uint64_t seed = 0; seed < COUNT_OF(widths); seed++) {
        bag_trial trial = trial_start(seed);
        trial_add_table(&trial, widths[seed], 4096 + 37 * (int64_t)seed, 6, PRUNED_IN_ORDER);
        add_any_bags(&trial, 2, 1, 5);
        check_everywhere(state, &trial);
    }
}

static void no_bags_no_indices_and_no_rows(void **state) {
    for (uint64_t seed = 0; seed < trials(24); seed++) {
        bag_trial trial = trial_start(seed);
        switch (seed % 4) {
        case 0:
            add_any_table(&trial, 100);
            add_any_bags(&trial, 0, 0, 0);
            break;
        case 1:
            add_any_table(&trial, 100);
            add_any_bags(&trial, 5, 0, 0);
            trial.problem.indices = NULL;
            break;
        case 2:
            trial_add_table(&trial, ONE_OF(&trial, widths), 20, 0,
                            one_in(&trial, 2) ? NOT_PRUNED : FULLY_PRUNED);
            add_any_bags(&trial, 5, 0, 0);
            break;
        default:
            trial_add_table(&trial, ONE_OF(&trial, widths), 20, 100, FULLY_PRUNED);
            add_any_bags(&trial, 5, 0, 300);
        }
        check_everywhere(state, &trial);
    }
}

static void one_table_may_serve_twice(void **state) {
    const context_list *all = *state;
    bag_trial trial = trial_start(1);
    trial.layouts[1] = *trial_add_table(&trial, 4, 24, 50, PRUNED_IN_ORDER);
    trial.table_count = 2;
    trial.width = 48;
    trial_add_bags(&trial, 7, 0, 9, INDEX_WEIGHTS);
    for (int i = 0; i < all->count; i++) {
        ridge_embedding_table *table = NULL;
        assert_ok(ridge_embedding_table_create(all->context[i], trial.layouts, &table));
        memset(trial.problem.output, 0, 7 * 48 * sizeof(float));
        assert_ok(ridge_embedding_lookup(all->context[i], (ridge_embedding_table *[]){table, table}, 2,
                                         &trial.problem));
        assert_true(trial_is_right(&trial));
        ridge_embedding_table_destroy(table);
    }
    arena_release(&trial.scope);
}

/* Worked out on paper, so that the oracle is checked too. */
static void a_small_example(void **state) {
    /* Scale 0.5 and bias -1 with codes 0, 2, 15; then scale 2 and bias 1 with codes 1, 0, 3. */
    const uint8_t rows[] = {0x20, 0x0f, 0x00, 0x38, 0x00, 0xbc, 0x01, 0x03, 0x00, 0x40, 0x00, 0x3c};
    const int32_t mapping[] = {0, -1, 1};
    const int64_t indices[] = {0, 1, 2, 2, 1}, offsets[] = {0, 4, 4};
    const float weights[] = {2, 100, 1, -0.5F, 100};
    const float sums[9] = {-0.5F, 0.5F, 16.5F}, means[9] = {1.25F, 0.5F, 5.125F};
    float output[9];
    assert_ok(ridge_embedding_lookup_flat(4, 3, rows, 2, mapping, 3, indices, 5, offsets, 3, weights,
                                          RIDGE_POOLING_SUM, output));
    assert_memory_equal(output, sums, sizeof sums);
    assert_ok(ridge_embedding_lookup_flat(4, 3, rows, 2, mapping, 3, indices, 5, offsets, 3, NULL,
                                          RIDGE_POOLING_MEAN, output));
    assert_memory_equal(output, means, sizeof means);
}

static void the_one_call_form(void **state) {
    for (uint64_t seed = 0; seed < trials(40); seed++) {
        bag_trial trial = trial_start(seed);
        const ridge_embedding_layout *table = trial_add_table(
            &trial, widths[seed % 5], ONE_OF(&trial, dimensions), 70, (pruning_kind)(seed % 4));
        trial.problem.pooling = (ridge_pooling)one_in(&trial, 2);
        trial_add_bags(&trial, 6, 0, 40, (weight_kind)one_in(&trial, 2));
        const ridge_embedding_problem *problem = &trial.problem;
        assert_ok(ridge_embedding_lookup_flat(table->bits, table->dim, table->rows, table->row_count,
                                              table->mapping, table->mapping_count, problem->indices,
                                              problem->index_count, problem->bags, problem->batch_size,
                                              problem->weights, problem->pooling, problem->output));
        assert_true(trial_is_right(&trial));
        arena_release(&trial.scope);
    }
}

/* Moves a small table's rows to the far end of a 5 GiB one, whose other pages are never touched. */
static int64_t push_rows_past_4_gib(bag_trial *trial) {
    ridge_embedding_layout *table = trial->layouts;
    int64_t row_bytes = ridge_embedding_row_bytes(table->bits, table->dim);
    int64_t skipped = (INT64_C(5) << 30) / row_bytes;
    uint8_t *rows = allocate_beside_guard(&trial->scope, (skipped + table->row_count) * row_bytes, true);
    memcpy(rows + skipped * row_bytes, table->rows, (size_t)(table->row_count * row_bytes));
    table->rows = rows;
    table->row_count += skipped;
    return skipped;
}

static void add_to_kept(int32_t *mapping, int64_t count, int64_t amount) {
    for (int64_t index = 0; index < count; index++) {
        mapping[index] += mapping[index] < 0 ? 0 : (int32_t)amount;
    }
}

/* Keeps the mapping in order by putting `skipped` kept rows before it. */
static void lengthen_mapping(bag_trial *trial, int64_t skipped) {
    ridge_embedding_layout *table = trial->layouts;
    int32_t *mapping = allocate_beside_guard(&trial->scope, (skipped + table->mapping_count) * 4, true);
    for (int64_t index = 0; index < skipped; index++) {
        mapping[index] = (int32_t)index;
    }
    memcpy(mapping + skipped, table->mapping, (size_t)table->mapping_count * sizeof *mapping);
    table->mapping = mapping;
    table->mapping_count += skipped;
}

static void tables_past_4_gib(void **state) {
    const context_list *all = *state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        bag_trial trial = trial_start(seed);
        pruning_kind pruning = (pruning_kind)(seed % 3);
        /* With two bytes a row, the indices pass 2^31 too. */
        ridge_embedding_layout *table = seed == 0 ? trial_add_table(&trial, 16, 1, 100, pruning)
                                                  : trial_add_table(&trial, 8, 16000, 20, pruning);
        trial.problem.index_dtype = seed < 3 ? RIDGE_INT64 : RIDGE_INT32;
        trial_add_bags(&trial, 2, 9, 20, NO_WEIGHTS);
        int64_t skipped = push_rows_past_4_gib(&trial);
        add_to_kept((int32_t *)table->mapping, table->mapping_count, skipped);
        if (pruning == PRUNED_IN_ORDER) {
            lengthen_mapping(&trial, skipped);
        }
        const ridge_embedding_problem *problem = &trial.problem;
        for (int64_t i = 0; i < problem->index_count && pruning != PRUNED_AND_SHUFFLED; i++) {
            trial_set_integer(problem->indices, problem->index_dtype, i,
                              trial_integer(problem->indices, problem->index_dtype, i) + skipped);
        }
        for (int i = 0; i < all->count; i++) {
            /* A GPU would have to be sent all of it. */
            if (device_is_host(all->context[i]->device)) {
                trial_check_variants(&trial, all->context[i]);
            }
        }
        arena_release(&trial.scope);
    }
}

/* Oclgrind: every_width* common_shapes* no_bags* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_example),
        cmocka_unit_test(every_width_at_every_dimension),
        cmocka_unit_test(common_shapes_by_every_route),
        cmocka_unit_test(gpu_teams_vote_and_share_launches),
        cmocka_unit_test(several_tables_side_by_side),
        cmocka_unit_test(long_bags),
        cmocka_unit_test(many_bags),
        cmocka_unit_test(very_wide_rows),
        cmocka_unit_test(no_bags_no_indices_and_no_rows),
        cmocka_unit_test(one_table_may_serve_twice),
        cmocka_unit_test(the_one_call_form),
        cmocka_unit_test(tables_past_4_gib),
    };
    return cmocka_run_group_tests(tests, open_contexts, close_contexts);
}
