/* Bad input to lookups: each kind is refused by every variant, with its place, and is never read through. */
#include "core/random.h"
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/testing.h"

#include <stdarg.h>
#include <stdio.h>

enum { ROWS = 100 };

static void on_each_device(void (*test)(ridge_context *context)) {
    for (int i = 0; test_device(i); i++) {
        ridge_context *context = test_context(test_device(i), 2);
        test(context);
        ridge_context_destroy(context);
    }
}

PRINTF_LIKE(3) static void expect_refusal(bag_trial *trial, ridge_context *context, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    assert_non_null(ridge_embedding_variant_name(context, 0));
    for (int64_t i = 0; ridge_embedding_variant_name(context, i); i++) {
        assert_fails(trial_run(trial, context, ridge_embedding_variant_name(context, i)),
                     RIDGE_INVALID_ARGUMENT, text);
    }
}

/* Bags of exactly `length`, so that a test knows where each starts. */
static bag_trial even_bags(uint64_t seed, ridge_bag_form form, ridge_dtype type, int64_t bags,
                           int64_t length) {
    bag_trial trial = trial_start(seed);
    trial_add_table(&trial, 4, 8, ROWS, (pruning_kind)(seed % 3));
    trial.problem.bag_form = form;
    trial.problem.bag_dtype = trial.problem.index_dtype = type;
    trial_add_bags(&trial, bags, length, length, NO_WEIGHTS);
    return trial;
}

static void bad_indices_on(ridge_context *context) {
    /* The last three look valid in their low 32 bits. */
    const int64_t values[] = {-1,
                              ROWS,
                              128,
                              INT32_MAX,
                              INT32_MIN,
                              INT64_MAX,
                              INT64_MIN,
                              (INT64_C(1) << 32) + 5,
                              -(INT64_C(1) << 32) + 5};
    for (uint64_t seed = 0; seed < 4 * (COUNT_OF(values) + 5); seed++) {
        bool wide = seed / 4 < COUNT_OF(values);
        int64_t value = values[seed / 4 % COUNT_OF(values)];
        bag_trial trial = trial_start(seed);
        trial_add_table(&trial, 2 << seed % 5, 20, ROWS, (pruning_kind)(seed % 4));
        trial.problem.index_dtype = wide ? RIDGE_INT64 : RIDGE_INT32;
        int64_t length = seed % 7 == 0 ? 3001 : 1 + random_below(&trial.random, 40);
        trial_add_bags(&trial, 3, length, length, (weight_kind)(seed % 3));
        int64_t position = seed % 3 ? random_below(&trial.random, 3 * length) : 3 * length - 1;
        trial_set_integer(trial.problem.indices, trial.problem.index_dtype, position, value);
        expect_refusal(&trial, context,
                       "indices[%" PRId64 "] (bag %" PRId64 ", position %" PRId64 ") is %" PRId64
                       ", but the table has 100 rows",
                       position, position / length, position % length, value);
        /* A refusal leaves the context fit for use. */
        trial_set_integer(trial.problem.indices, trial.problem.index_dtype, position, 0);
        assert_ok(trial_run(&trial, context, NULL));
        assert_true(trial_is_right(&trial));
        arena_release(&trial.scope);
    }
}

static void bad_indices(void **state) {
    on_each_device(bad_indices_on);
}

static void limits_by_table_on(ridge_context *context) {
    bag_trial trial = trial_start(1);
    trial_add_table(&trial, 4, 8, ROWS, PRUNED_IN_ORDER);
    trial_add_table(&trial, 8, 8, 10, NOT_PRUNED);
    trial_add_bags(&trial, 3, 4, 4, NO_WEIGHTS);
    trial_set_integer(trial.problem.indices, RIDGE_INT64, 18, 10);
    expect_refusal(&trial, context,
                   "indices[18] (table 1, bag 1, position 2) is 10, but the table has 10 rows");
    trial.layouts[0].row_count = trial.layouts[0].mapping_count = 0;
    trial.table_count = 1;
    trial.problem.index_count = 12;
    expect_refusal(&trial, context, "but the table has 0 rows");
    arena_release(&trial.scope);
}

static void each_table_has_its_own_limit(void **state) {
    on_each_device(limits_by_table_on);
}

/* Changes one offset or length for the duration of one check. */
static void expect_with_entry(bag_trial *trial, ridge_context *context, int64_t entry, int64_t value,
                              const char *after) {
    const ridge_embedding_problem *problem = &trial->problem;
    int64_t original = trial_integer(problem->bags, problem->bag_dtype, entry);
    trial_set_integer(problem->bags, problem->bag_dtype, entry, value);
    expect_refusal(trial, context, "%s[%" PRId64 "]%s",
                   problem->bag_form == RIDGE_BAG_LENGTHS ? "lengths" : "offsets", entry, after);
    trial_set_integer(problem->bags, problem->bag_dtype, entry, original);
}

static void bad_offsets_on(ridge_context *context) {
    for (uint64_t seed = 0; seed < 6; seed++) {
        bool wide = seed & 1;
        int64_t bags = seed < 4 ? 9 : 900; /* The larger is shared among threads. */
        bag_trial trial = even_bags(seed, seed & 2 ? RIDGE_BAG_OFFSETS_WITH_END : RIDGE_BAG_OFFSETS,
                                    wide ? RIDGE_INT64 : RIDGE_INT32, bags, 10);
        expect_with_entry(&trial, context, 0, 1, " is 1; the first bag must start at 0");
        expect_with_entry(&trial, context, 0, -1, " is -1; the first bag must start at 0");
        const int64_t places[] = {2, bags / 2, bags - 1};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            expect_with_entry(&trial, context, places[i], 9, " is 9, so bag ");
            expect_with_entry(&trial, context, places[i], wide ? INT64_MIN : INT32_MIN, " is -");
            expect_with_entry(&trial, context, places[i], 10 * bags + 1, ", the end of bag ");
            expect_with_entry(&trial, context, places[i], wide ? INT64_MAX : INT32_MAX, ", the end of bag ");
        }
        if (trial.problem.bag_form == RIDGE_BAG_OFFSETS_WITH_END) {
            expect_with_entry(&trial, context, 9, 89, ", the end of bag 8, is 89, but there are 90 indices");
            expect_with_entry(&trial, context, 9, 91, ", the end of bag 8, is 91, but there are 90 indices");
        }
        arena_release(&trial.scope);
    }
}

static void bad_offsets(void **state) {
    on_each_device(bad_offsets_on);
}

static void bad_lengths_on(ridge_context *context) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        bool wide = seed & 1;
        int64_t bags = seed < 2 ? 9 : 900;
        bag_trial trial = even_bags(seed, RIDGE_BAG_LENGTHS, wide ? RIDGE_INT64 : RIDGE_INT32, bags, 10);
        const int64_t places[] = {0, bags / 2, bags - 1};
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            expect_with_entry(&trial, context, places[i], -1, " is -1; it cannot be negative");
            expect_with_entry(&trial, context, places[i], wide ? INT64_MIN : INT32_MIN, " is -");
            expect_with_entry(&trial, context, places[i], 10000, " is 10000, which brings their sum to ");
            expect_with_entry(&trial, context, places[i], wide ? INT64_MAX : INT32_MAX, " is ");
        }
        expect_with_entry(&trial, context, bags - 1, 9, " is 9, which brings their sum to ");
        /* The sum is right here, modulo 2^64 too. */
        trial_set_integer(trial.problem.bags, trial.problem.bag_dtype, 4, 25);
        expect_with_entry(&trial, context, 3, -5, " is -5; it cannot be negative");
        if (wide) {
            trial_set_integer(trial.problem.bags, RIDGE_INT64, 4, INT64_MAX);
            trial_set_integer(trial.problem.bags, RIDGE_INT64, 5, 32);
            expect_with_entry(&trial, context, 3, INT64_MAX, " is 9223372036854775807");
        }
        arena_release(&trial.scope);
    }
}

static void bad_lengths(void **state) {
    on_each_device(bad_lengths_on);
}

static void miscounts_on(ridge_context *context) {
    bag_trial trial = trial_start(1);
    trial_add_table(&trial, 4, 8, ROWS, PRUNED_IN_ORDER);
    trial_add_bags(&trial, 4, 5, 5, POSITIONAL_WEIGHTS);
    trial_set_integer(trial.problem.bags, RIDGE_INT64, 2, 9);
    expect_refusal(&trial, context, "bag 2 has 6 indices, but there are only 5 positional weights");
    trial.problem.batch_size = 0;
    expect_refusal(&trial, context, "there are 20 indices, but no bags");
    arena_release(&trial.scope);
}

static void too_few_weights_or_bags(void **state) {
    on_each_device(miscounts_on);
}

static void bad_mappings_on(ridge_context *context) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        bag_trial trial = trial_start(seed);
        const ridge_embedding_layout *table =
            trial_add_table(&trial, 4, 8, ROWS, seed & 1 ? PRUNED_IN_ORDER : PRUNED_AND_SHUFFLED);
        trial_add_bags(&trial, 2, 20, 20, NO_WEIGHTS);
        const int32_t values[] = {-2, (int32_t)table->row_count, INT32_MAX, INT32_MIN};
        ((int32_t *)table->mapping)[ROWS - 1] = values[seed / 2];
        char text[128];
        snprintf(text, sizeof text, "mapping[99] is %d; it must be -1 or one of the %" PRId64 " stored rows",
                 values[seed / 2], table->row_count);
        assert_fails(trial_run(&trial, context, NULL), RIDGE_INVALID_ARGUMENT, text);
        /* The one-call form makes no table, and meets the value on its way. */
        trial_set_integer(trial.problem.indices, RIDGE_INT64, 33, ROWS - 1);
        assert_fails(ridge_embedding_lookup_flat(4, 8, table->rows, table->row_count, table->mapping, ROWS,
                                                 trial.problem.indices, 40, trial.problem.bags, 2, NULL,
                                                 RIDGE_POOLING_SUM, trial.problem.output),
                     RIDGE_INVALID_ARGUMENT, text);
        arena_release(&trial.scope);
    }
}

static void bad_mapping_values(void **state) {
    on_each_device(bad_mappings_on);
}

#define REFUSED_WITH(field, value, text)                                                                     \
    do {                                                                                                     \
        bag_trial changed = trial;                                                                           \
        changed.field = value;                                                                               \
        assert_fails(look_up_in_place(&changed), RIDGE_INVALID_ARGUMENT, text);                              \
    } while (0)

/* Unlike trial_run, this does not trust the problem's sizes. */
static ridge_status look_up_in_place(const bag_trial *trial) {
    ridge_embedding_table *table = NULL;
    TRY(ridge_embedding_table_create(NULL, trial->layouts, &table));
    ridge_status status = ridge_embedding_lookup(NULL, &table, trial->table_count, &trial->problem);
    ridge_embedding_table_destroy(table);
    return status;
}

static void bad_arguments(void **state) {
    bag_trial trial = even_bags(0, RIDGE_BAG_OFFSETS, RIDGE_INT64, 3, 4);
    REFUSED_WITH(layouts[0].struct_size, 0, "struct_size");
    REFUSED_WITH(layouts[0].bits, 3, "bits is 3");
    REFUSED_WITH(layouts[0].dim, 0, "dim is 0");
    REFUSED_WITH(layouts[0].dim, (1 << 24) + 1, "dim is 16777217");
    REFUSED_WITH(layouts[0].rows, NULL, "rows is NULL");
    REFUSED_WITH(layouts[0].row_count, -1, "row_count is -1");
    REFUSED_WITH(layouts[0].row_count, INT64_MAX, "too large");
    REFUSED_WITH(layouts[0].mapping_count, 5, "mapping is NULL");
    REFUSED_WITH(layouts[0].padding_index, ROWS, "padding_index is 100");
    REFUSED_WITH(table_count, 0, "table_count is 0");
    REFUSED_WITH(problem.struct_size, 4096, "struct_size");
    REFUSED_WITH(problem.batch_size, -1, "batch_size is -1");
    REFUSED_WITH(problem.batch_size, INT64_MAX, "too large");
    REFUSED_WITH(problem.index_count, -1, "index_count is -1");
    REFUSED_WITH(problem.indices, NULL, "indices is NULL");
    REFUSED_WITH(problem.bags, NULL, "bags is NULL");
    REFUSED_WITH(problem.output, NULL, "output is NULL");
    REFUSED_WITH(problem.positional_weight_count, 4, "weights is NULL");
    REFUSED_WITH(problem.index_dtype, RIDGE_UINT8, "index_dtype is 6");
    REFUSED_WITH(problem.bag_dtype, RIDGE_FLOAT32, "bag_dtype is 12");
    REFUSED_WITH(problem.bag_form, (ridge_bag_form)3, "bag_form is 3");
    REFUSED_WITH(problem.pooling, (ridge_pooling)4, "pooling is 4");
    REFUSED_WITH(problem.output_stride, 7, "output_stride is 7");
    assert_fails(trial_run(&trial, NULL, "mmx"), RIDGE_UNAVAILABLE, "no variant 'mmx'");
    arena_release(&trial.scope);
}

/* Oclgrind: each_table* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_indices),
        cmocka_unit_test(each_table_has_its_own_limit),
        cmocka_unit_test(bad_offsets),
        cmocka_unit_test(bad_lengths),
        cmocka_unit_test(too_few_weights_or_bags),
        cmocka_unit_test(bad_mapping_values),
        cmocka_unit_test(bad_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
