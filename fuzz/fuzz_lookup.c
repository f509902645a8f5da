/* The input is a series of choices: of tables, of bags, and then of things to get wrong in them. Every
 * variant must give the reference device's bits, or its error. */
#include "fuzzing.h"

#include "core/random.h"

#include <ridge/embedding.h>

enum {
    MAX_TABLES = 3,
    MAX_MISTAKES = 3,
    WIDEST_ROW = 600,
    BAG_ELEMENTS = 6000 /* Keeps each input quick. */
};

typedef struct {
    choices from;
    uint64_t random; /* For the values that are too many to choose. */
    arena scope;
    ridge_embedding_layout layouts[MAX_TABLES];
    int64_t longest_bag, table_count, bag_entries, output_count;
    ridge_embedding_problem problem;
} trial;

static int64_t index_limit_of(const ridge_embedding_layout *layout) {
    return layout->mapping ? layout->mapping_count : layout->row_count;
}

static void *random_floats(trial *self, int64_t count) {
    float *floats = allocate_exactly(&self->scope, count * (int64_t)sizeof *floats);
    for (int64_t i = 0; i < count; i++) {
        floats[i] = random_between(&self->random, -2, 2);
    }
    return floats;
}

/* Any bytes are a row, infinities and NaN included, and rows may start at any address. */
static void choose_rows(trial *self, ridge_embedding_layout *layout) {
    int64_t row_bytes = ridge_embedding_row_bytes(layout->bits, layout->dim);
    if (layout->bits <= 8 && choose_below(&self->from, 3) == 1) {
        layout->row_layout = RIDGE_ROWS_TBE;
        layout->row_stride = row_bytes = row_bytes + choose_below(&self->from, 16);
    }
    layout->is_trusted = choose_below(&self->from, 4) > 0;
    int64_t bytes = layout->row_count * row_bytes;
    int64_t misalignment = choose_below(&self->from, 4);
    uint8_t *rows = (uint8_t *)allocate_exactly(&self->scope, misalignment + bytes) + misalignment;
    /* Without this bit in any byte, no float is huge. */
    uint8_t mask = choose_below(&self->from, 4) ? 0xbf : 0xff;
    for (int64_t i = 0; i < bytes; i++) {
        rows[i] = (uint8_t)random_next(&self->random) & mask;
    }
    layout->rows = rows;
}

static void choose_mapping(trial *self, ridge_embedding_layout *layout) {
    bool is_shuffled = choose_below(&self->from, 2);
    layout->mapping_count = layout->row_count + choose_below(&self->from, 200);
    int32_t *mapping = allocate_exactly(&self->scope, layout->mapping_count * (int64_t)sizeof *mapping);
    for (int64_t i = 0, kept = 0; i < layout->mapping_count; i++) {
        bool is_kept = random_below(&self->random, layout->mapping_count - i) < layout->row_count - kept;
        mapping[i] = (int32_t)(!is_kept      ? -1
                               : is_shuffled ? random_below(&self->random, layout->row_count)
                                             : kept);
        kept += is_kept;
    }
    layout->mapping = mapping;
}

static void choose_table(trial *self, ridge_embedding_layout *layout) {
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    layout->bits = 2 << choose_below(&self->from, 5);
    layout->dim = 1 + choose_below(&self->from, min_i64(WIDEST_ROW, BAG_ELEMENTS / self->longest_bag));
    layout->row_count = choose_below(&self->from, 24);
    choose_rows(self, layout);
    if (choose_below(&self->from, 2)) {
        choose_mapping(self, layout);
    }
    layout->padding_index =
        choose_below(&self->from, 3) == 1 ? choose_below(&self->from, index_limit_of(layout) + 1) - 1 : -1;
    layout->unknown = (ridge_unknown)choose_below(&self->from, index_limit_of(layout) ? 3 : 2);
    if (layout->unknown == RIDGE_UNKNOWN_REPLACE) {
        layout->unknown_index = choose_below(&self->from, index_limit_of(layout));
    }
}

static void set_integer(const void *array, ridge_dtype type, int64_t position, int64_t value) {
    memcpy((uint8_t *)array + position * dtype_size(type), &value, (size_t)dtype_size(type));
}

static void choose_bags(trial *self) {
    ridge_embedding_problem *problem = &self->problem;
    int64_t longest = self->longest_bag;
    problem->batch_size = choose_below(&self->from, longest > 8 ? 6 : 20);
    int64_t bag_count = problem->batch_size * self->table_count;
    int64_t *starts = allocate_exactly(&self->scope, (bag_count + 2) * (int64_t)sizeof *starts);
    for (int64_t bag = 0; bag < bag_count; bag++) {
        bool has_rows = index_limit_of(&self->layouts[bag / problem->batch_size]) > 0;
        starts[bag + 1] = starts[bag] + (has_rows ? random_below(&self->random, longest + 1) : 0);
    }
    problem->index_count = starts[bag_count];
    self->bag_entries = bag_count + (problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END);
    problem->bags = allocate_exactly(&self->scope, self->bag_entries * dtype_size(problem->bag_dtype));
    problem->indices =
        allocate_exactly(&self->scope, problem->index_count * dtype_size(problem->index_dtype));
    for (int64_t bag = 0; bag < self->bag_entries; bag++) {
        set_integer(problem->bags, problem->bag_dtype, bag,
                    problem->bag_form == RIDGE_BAG_LENGTHS ? starts[bag + 1] - starts[bag] : starts[bag]);
        for (int64_t i = starts[bag]; i < starts[bag + 1]; i++) {
            int64_t limit = index_limit_of(&self->layouts[bag / problem->batch_size]);
            set_integer(problem->indices, problem->index_dtype, i, random_below(&self->random, limit));
        }
    }
}

static void choose_problem(trial *self) {
    /* A few of the longest are enough to be shared among threads. */
    static const int64_t longest_bags[] = {1, 3, 3, 8, 8, 20, 20, 40, 70, 300, 3000};
    static const ridge_dtype integer_types[] = {RIDGE_INT64, RIDGE_INT32};
    static const ridge_dtype output_types[] = {RIDGE_FLOAT32, RIDGE_FLOAT32, RIDGE_FLOAT16, RIDGE_BFLOAT16};
    ridge_embedding_problem *problem = &self->problem;
    int64_t width = 0;
    self->longest_bag = CHOOSE(&self->from, longest_bags);
    self->table_count = 1 + choose_below(&self->from, MAX_TABLES);
    for (int64_t i = 0; i < self->table_count; i++) {
        choose_table(self, &self->layouts[i]);
        width += self->layouts[i].dim;
    }
    problem->index_dtype = CHOOSE(&self->from, integer_types);
    problem->bag_dtype = CHOOSE(&self->from, integer_types);
    problem->bag_form = (ridge_bag_form)choose_below(&self->from, 3);
    problem->pooling = (ridge_pooling)choose_below(&self->from, RIDGE_POOLING_NONE + 1);
    problem->output_dtype = CHOOSE(&self->from, output_types);
    choose_bags(self);
    if (choose_below(&self->from, 2)) {
        problem->positional_weight_count = choose_below(&self->from, 2) * choose_below(&self->from, 80);
        problem->weights = random_floats(
            self, problem->positional_weight_count ? problem->positional_weight_count : problem->index_count);
    }
    const bool is_pooled = problem->pooling != RIDGE_POOLING_NONE;
    const int64_t rows = is_pooled ? problem->batch_size : problem->index_count;
    const int64_t columns = is_pooled ? width : self->layouts[0].dim, gap = choose_below(&self->from, 3);
    problem->output_stride = gap ? columns + gap : 0;
    self->output_count = max_i64(rows * (columns + gap) - gap, 0);
}

/* None of these lies about the size of an array, which no library could know. */
static void make_mistake(trial *self) {
    static const int64_t bases[] = {
        0, 0, 0, INT32_MAX, INT32_MIN, INT64_C(1) << 32, INT64_C(1) << 61, INT64_MAX, INT64_MIN};
    ridge_embedding_problem *problem = &self->problem;
    ridge_embedding_layout *layout = &self->layouts[choose_below(&self->from, self->table_count)];
    uint64_t base = (uint64_t)CHOOSE(&self->from, bases);
    int64_t value = (int64_t)(base + (uint64_t)choose_below(&self->from, 256) - 8);
    int64_t way = choose_below(&self->from, 8);
    if (way < 2 && problem->index_count > 0) {
        set_integer(problem->indices, problem->index_dtype, choose_below(&self->from, problem->index_count),
                    value);
    } else if (way < 4 && self->bag_entries > 0) {
        set_integer(problem->bags, problem->bag_dtype, choose_below(&self->from, self->bag_entries), value);
    } else if (way == 4 && layout->mapping_count > 0) {
        set_integer(layout->mapping, RIDGE_INT32, choose_below(&self->from, layout->mapping_count), value);
    } else if (way == 5) {
        layout->padding_index = value;
    } else {
        int64_t *sizes[] = {&problem->index_count, &problem->batch_size,   &problem->output_stride,
                            &layout->row_count,    &layout->mapping_count, &layout->dim};
        int64_t *size = CHOOSE(&self->from, sizes);
        *size = min_i64(*size, value);
    }
}

static ridge_status look_up(trial *self, ridge_context *context, const char *variant) {
    ridge_embedding_table *tables[MAX_TABLES] = {NULL};
    ridge_status status = RIDGE_OK;
    for (int64_t i = 0; i < self->table_count && status == RIDGE_OK; i++) {
        status = ridge_embedding_table_create(context, &self->layouts[i], &tables[i]);
    }
    self->problem.variant = variant;
    const int64_t output_bytes = self->output_count * dtype_size(self->problem.output_dtype);
    self->problem.output = allocate_exactly(&self->scope, output_bytes);
    memset(self->problem.output, 1, (size_t)output_bytes);
    status = status == RIDGE_OK ? ridge_embedding_lookup(context, tables, self->table_count, &self->problem)
                                : status;
    for (int64_t i = 0; i < self->table_count; i++) {
        ridge_embedding_table_destroy(tables[i]);
    }
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ridge_context *reference, *cpu;
    reference = reference ? reference : lasting_context("reference", 1);
    cpu = cpu ? cpu : lasting_context("cpu", 2);
    trial self = {{data, data + size}, .problem = RIDGE_EMBEDDING_PROBLEM_INIT};
    self.random = (uint64_t)choose_below(&self.from, 256);
    choose_problem(&self);
    for (int64_t left = choose_below(&self.from, 2 * MAX_MISTAKES + 1) - MAX_MISTAKES; left > 0; left--) {
        make_mistake(&self);
    }
    ridge_status status = look_up(&self, reference, NULL);
    const char *message = arena_format(&self.scope, "%s", ridge_last_error());
    const float *expected = self.problem.output;
    EXPECT(status == RIDGE_OK || (status == RIDGE_INVALID_ARGUMENT && !strstr(message, "changed during")));
    for (int64_t i = 0; ridge_embedding_variant_name(cpu, i); i++) {
        EXPECT(look_up(&self, cpu, ridge_embedding_variant_name(cpu, i)) == status);
        EXPECT(status == RIDGE_OK || strcmp(ridge_last_error(), message) == 0);
        expect_same_numbers(self.problem.output_dtype, self.problem.output, expected,
                            status == RIDGE_OK ? self.output_count : 0);
    }
    arena_release(&self.scope);
    return 0;
}
