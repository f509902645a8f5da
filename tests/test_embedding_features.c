/* Lookups whose tables differ in pooling and batch size, outputs of narrow types, and updates. */
#include "core/floats.h"
#include "core/random.h"
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/testing.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_TABLES = 4, GAP_BYTE = 0x5a };

typedef struct {
    bag_trial trial;
    ridge_embedding_feature features[MOST_TABLES];
    int64_t first_bags[MOST_TABLES + 1];
} mixed_trial;

static int64_t rows_of(const ridge_embedding_feature *feature) {
    return feature->pooling == RIDGE_POOLING_NONE ? feature->index_count : feature->batch_size;
}

static int64_t output_bytes(const mixed_trial *self, int table) {
    const ridge_embedding_feature *feature = &self->features[table];
    const int64_t elements =
        rows_of(feature) ? (rows_of(feature) - 1) * feature->output_stride + self->trial.layouts[table].dim
                         : 0;
    return elements * float_size(self->trial.problem.output_dtype);
}

/* The tables have equally many indices, so the trial's bags can be shared out among them anew. */
static void draw_trial(mixed_trial *self, uint64_t seed, int64_t batch_size, int64_t longest,
                       int64_t widest) {
    static const ridge_dtype dtypes[] = {RIDGE_FLOAT32, RIDGE_FLOAT16, RIDGE_BFLOAT16};
    bag_trial *trial = &self->trial;
    *trial = trial_start(seed);
    uint64_t *random = &trial->random;
    const int count = 1 + (int)random_below(random, MOST_TABLES);
    for (int i = 0; i < count; i++) {
        trial->row_layout = (ridge_row_layout)random_below(random, 2);
        ridge_embedding_layout *table = trial_add_table(trial, 2 << random_below(random, 5),
                                                        widest - random_below(random, min_i64(widest, 70)),
                                                        50, (pruning_kind)random_below(random, 3));
        table->unknown = seed % 2 ? (ridge_unknown)(1 + random_below(random, 2)) : RIDGE_UNKNOWN_ERROR;
        table->padding_index = random_below(random, 3) - 1;
    }
    const weight_kind weights = (weight_kind)random_below(random, 3);
    trial->problem.bag_form = (ridge_bag_form)random_below(random, 3);
    trial_add_bags(trial, batch_size, 0, longest, weights);
    trial->problem.output_dtype = dtypes[seed % 3];
    trial->problem.features = self->features;
    self->first_bags[0] = 0;
    for (int i = 0; i < count; i++) {
        const int64_t first = self->first_bags[i], left = count * batch_size - first;
        const int64_t end = self->first_bags[i + 1] =
            first + (i + 1 == count ? left : random_below(random, left + 1));
        const ridge_pooling pooling = (ridge_pooling)random_below(random, 4);
        self->features[i] = (ridge_embedding_feature){
            pooling == RIDGE_POOLING_MAX && weights ? RIDGE_POOLING_NONE : pooling, end - first, NULL,
            trial->layouts[i].dim + random_below(random, 3), trial->starts[end] - trial->starts[first]};
        self->features[i].output = allocate_beside_guard(&trial->scope, output_bytes(self, i), true);
    }
}

static void check_table(mixed_trial *self, int table) {
    bag_trial *trial = &self->trial;
    const ridge_embedding_feature *feature = &self->features[table];
    const int64_t bytes = output_bytes(self, table), dim = trial->layouts[table].dim;
    void *expected = memset(arena_allocate(&trial->scope, bytes, 1), GAP_BYTE, (size_t)bytes);
    float *results = arena_allocate(&trial->scope, dim, sizeof *results);
    const bool pools = feature->pooling != RIDGE_POOLING_NONE;
    int64_t row = 0, unknown = 0;
    for (const int64_t *bag = trial->starts + self->first_bags[table];
         bag < trial->starts + self->first_bags[table + 1]; bag++) {
        for (int64_t start = bag[0]; start < (pools ? bag[0] + 1 : bag[1]); start++, row++) {
            unknown += oracle_pool(trial, table, feature->pooling, bag[0], start, pools ? bag[1] : start + 1,
                                   results);
            for (int64_t column = 0; column < dim; column++) {
                store_float(trial->problem.output_dtype, expected, row * feature->output_stride + column,
                            results[column]);
            }
        }
    }
    if (memcmp(feature->output, expected, (size_t)bytes) != 0) {
        fail_msg("seed %" PRIu64 ", %s: table %d, with pooling %d, is wrong", trial->seed,
                 trial->problem.variant, table, feature->pooling);
    }
    assert_int_equal(trial->unknown_counts[table], unknown);
}

static void check_trial(mixed_trial *self, ridge_context *context) {
    for (int64_t v = 0; ridge_embedding_variant_name(context, v); v++) {
        for (int i = 0; i < self->trial.table_count; i++) {
            memset(self->features[i].output, GAP_BYTE, (size_t)output_bytes(self, i));
        }
        assert_ok(trial_run(&self->trial, context, ridge_embedding_variant_name(context, v)));
        for (int i = 0; i < self->trial.table_count; i++) {
            check_table(self, i);
        }
    }
    arena_release(&self->trial.scope);
}

static void features_may_differ_in_everything(void **state) {
    /* Bags, indices in one, and columns: small; enough for threads; longer than a segment; wider than a
     * window. */
    static const int64_t sizes[][3] = {{5, 9, 70}, {900, 9, 9}, {2, 700, 40}, {2, 3, 2080}};
    for (int i = 0; test_device(i); i++) {
        ridge_context *context = test_context(test_device(i), 3);
        const uint64_t rounds = strcmp(test_device(i), "cpu") == 0 ? 120 : testing_all() ? 60 : 4;
        for (uint64_t seed = 0; seed < rounds; seed++) {
            const int64_t *size = sizes[seed % 5 % COUNT_OF(sizes)];
            mixed_trial self;
            draw_trial(&self, seed, size[0], size[1], size[2]);
            check_trial(&self, context);
        }
        ridge_context_destroy(context);
    }
}

static const float four_rows[] = {0, 1, 10, 11, 20, 21, 30, 31};

static ridge_embedding_table *table_of(ridge_context *context, const ridge_embedding_layout *layout) {
    ridge_embedding_table *table = NULL;
    assert_ok(ridge_embedding_table_create(context, layout, &table));
    return table;
}

static void no_pooling_needs_no_bags_and_errors_name_the_table(void **state) {
    for (int i = 0; test_device(i); i++) {
        ridge_context *context = test_context(test_device(i), 1);
        ridge_embedding_table *table =
            table_of(context, &(ridge_embedding_layout){sizeof(ridge_embedding_layout), 32, 2, four_rows, 4,
                                                        .padding_index = -1});
        ridge_embedding_table *const both[] = {table, table};
        int64_t indices[] = {3, 0, 2};
        float output[6] = {0};
        ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
        problem.indices = indices;
        problem.index_count = 3;
        problem.pooling = RIDGE_POOLING_NONE;
        problem.output = output;
        assert_ok(ridge_embedding_lookup(context, both, 1, &problem));
        assert_memory_equal(output, ((float[]){30, 31, 0, 1, 20, 21}), sizeof output);

        problem.names = (const char *const[]){"user", "item"};
        problem.bags = (const int64_t[]){0, 1};
        problem.batch_size = 1;
        memset(output, 0, sizeof output);
        assert_ok(ridge_embedding_lookup(context, both, 2, &problem));
        assert_memory_equal(output, ((float[]){30, 31, 0, 1, 20, 21}), sizeof output);
        indices[2] = 4;
        assert_fails(ridge_embedding_lookup(context, both, 2, &problem), RIDGE_INVALID_ARGUMENT,
                     "indices[2] (table 'item', bag 0, position 1) is 4");
        indices[2] = 2;

        ridge_embedding_feature features[] = {{RIDGE_POOLING_MAX, 1, output},
                                              {RIDGE_POOLING_NONE, 1, output + 4, 0, 1}};
        problem.features = features;
        assert_fails(ridge_embedding_lookup(context, both, 2, &problem), RIDGE_INVALID_ARGUMENT,
                     "table 'item': index_count is 1, but its bags have 2");
        problem.weights = four_rows;
        assert_fails(ridge_embedding_lookup(context, both, 2, &problem), RIDGE_INVALID_ARGUMENT,
                     "table 'user': a maximum takes no weights");
        ridge_embedding_table_destroy(table);
        ridge_context_destroy(context);
    }
}

static void read_rows(ridge_context *context, ridge_embedding_table *table, const int64_t *indices,
                      int64_t count, float *rows) {
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.indices = indices;
    problem.index_count = count;
    problem.pooling = RIDGE_POOLING_NONE;
    problem.output = rows;
    assert_ok(ridge_embedding_lookup(context, &table, 1, &problem));
}

static void an_update_replaces_all_its_rows_or_none(void **state) {
    static const int32_t mappings[][3] = {{0, -1, 1}, {1, -1, 0}};
    for (int i = 0; test_device(i / 10); i++) {
        ridge_context *context = test_context(test_device(i / 10), 1);
        uint8_t rows[2 * 32] = {0};
        const int32_t bits = 2 << i % 5;
        ridge_embedding_layout layout = {
            sizeof layout,      bits, 3, rows, 2, mappings[i % 2], 3, -1, (ridge_row_layout)(i / 5 % 2), 32,
            .is_writable = true};
        ridge_embedding_table *table = table_of(context, &layout);
        /* Whole numbers from 0 to the highest code are exact at any width. */
        const float top = (float)((1 << min_i64(bits, 8)) - 1),
                    weights[] = {top, 0, 1, 0, 2, top, 0, top, NAN};
        float seen[9];
        assert_ok(ridge_embedding_table_update(context, table, (const int64_t[]){2, 0}, 2, weights));
        assert_fails(ridge_embedding_table_update(context, table, (const int64_t[]){0, 1}, 2, weights),
                     RIDGE_INVALID_ARGUMENT, "indices[1] is 1, which is pruned");
        assert_fails(ridge_embedding_table_update(context, table, (const int64_t[]){0, 3}, 2, weights),
                     RIDGE_INVALID_ARGUMENT, "indices[1] is 3, but");
        assert_fails(ridge_embedding_table_update(context, table, (const int64_t[]){0, 2, 2}, 3, weights),
                     RIDGE_INVALID_ARGUMENT, "row 2, column 2 is NaN");
        read_rows(context, table, (const int64_t[]){2, 0, 1}, 3, seen);
        assert_memory_equal(seen, ((float[]){top, 0, 1, 0, 2, top, 0, 0, 0}), sizeof seen);
        ridge_embedding_table_destroy(table);
        ridge_context_destroy(context);
    }
    ridge_embedding_table *borrowed =
        table_of(NULL, &(ridge_embedding_layout){sizeof(ridge_embedding_layout), 32, 2, four_rows, 4});
    assert_fails(ridge_embedding_table_update(NULL, borrowed, (const int64_t[]){0}, 1, four_rows),
                 RIDGE_INVALID_ARGUMENT, "is_writable");
    ridge_embedding_table_destroy(borrowed);
}

enum { RACED_ROWS = 64, RACED_DIM = 64 };

typedef struct {
    ridge_embedding_table *table;
    int64_t indices[RACED_ROWS + 1];
    atomic_int updates;
    atomic_bool is_over;
} race;

static void *keep_updating(void *argument) {
    race *self = argument;
    float weights[RACED_ROWS * RACED_DIM];
    while (!self->is_over) {
        for (size_t i = 0; i < COUNT_OF(weights); i++) {
            weights[i] = (float)(self->updates % 1000);
        }
        self->updates +=
            ridge_embedding_table_update(NULL, self->table, self->indices, RACED_ROWS, weights) == RIDGE_OK;
    }
    return NULL;
}

static void a_lookup_sees_all_of_an_update_or_none(void **state) {
    static float rows[RACED_ROWS * RACED_DIM], seen[(RACED_ROWS + 1) * RACED_DIM];
    const ridge_embedding_layout layout = {sizeof layout,
                                           32,
                                           RACED_DIM,
                                           rows,
                                           RACED_ROWS,
                                           .padding_index = -1,
                                           .unknown = RIDGE_UNKNOWN_REPLACE,
                                           .is_writable = true};
    race self = {table_of(NULL, &layout)};
    for (int i = 0; i <= RACED_ROWS; i++) {
        self.indices[i] = i;
    }
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, keep_updating, &self), 0);
    int64_t lookups = 0, mixed = 0, unknown = 0;
    for (; self.updates < 3000; lookups++) {
        read_rows(NULL, self.table, self.indices, RACED_ROWS + 1, seen);
        mixed += memcmp((const void *)seen, (const void *)(seen + 1), sizeof seen - sizeof *seen) != 0;
    }
    self.is_over = true;
    pthread_join(writer, NULL);
    assert_int_equal(mixed, 0);
    assert_ok(ridge_embedding_table_unknown_count(NULL, self.table, &unknown));
    assert_int_equal(unknown, lookups);
    ridge_embedding_table_destroy(self.table);
}

/* Oclgrind: features_may* no_pooling* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(features_may_differ_in_everything),
        cmocka_unit_test(no_pooling_needs_no_bags_and_errors_name_the_table),
        cmocka_unit_test(an_update_replaces_all_its_rows_or_none),
        cmocka_unit_test(a_lookup_sees_all_of_an_update_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
