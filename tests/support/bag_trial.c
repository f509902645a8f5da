/* Making random lookups, running them and judging them (bag_trial.h). A *trial* is some tables and bags, all
 * drawn from one seed. The *oracle* pools them by the documented format, with none of the library's code. */
#include "support/bag_trial.h"

#include "core/random.h"
#include "support/testing.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

/* What the output holds before a lookup: as a float, a NaN. */
enum { UNWRITTEN = 0xff };

typedef struct {
    void *start;
    size_t bytes;
} page_range;

static void unmap_range(void *resource) {
    const page_range *range = resource;
    munmap(range->start, range->bytes);
}

void *allocate_beside_guard(arena *scope, int64_t bytes, bool guard_after) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t usable = round_up(bytes, page);
    page_range *range = arena_allocate(scope, 1, sizeof *range);
    assert_non_null(range);
    range->bytes = (size_t)(usable + 2 * page);
    range->start = mmap(NULL, range->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(range->start != MAP_FAILED);
    assert_ok(arena_defer(scope, unmap_range, range));
    uint8_t *first = (uint8_t *)range->start + page;
    if (usable > 0) { /* QEMU refuses an empty range. */
        assert_int_equal(mprotect(first, (size_t)usable, PROT_READ | PROT_WRITE), 0);
    }
    return guard_after ? first + usable - bytes : first;
}

static void *trial_array(bag_trial *trial, int64_t bytes) {
    return allocate_beside_guard(&trial->scope, bytes, random_below(&trial->random, 4) != 0);
}

float oracle_half(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31;
    int fraction = (bytes[1] & 3) << 8 | bytes[0];
    float size = exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
    return bytes[1] & 0x80 ? -size : size;
}

static float oracle_float(const uint8_t *bytes) {
    float value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static int64_t oracle_code_bytes(const ridge_embedding_layout *table) {
    return (table->dim * table->bits + 7) / 8;
}

static bool has_halves(const ridge_embedding_layout *table) {
    return table->bits != 32 && (table->bits != 8 || table->row_layout == RIDGE_ROWS_TBE);
}

static int64_t oracle_number_bytes(const ridge_embedding_layout *table) {
    return table->bits > 8 ? oracle_code_bytes(table) : has_halves(table) ? 4 : 8;
}

static int64_t oracle_row_bytes(const ridge_embedding_layout *table) {
    return oracle_number_bytes(table) + (table->bits > 8 ? 0 : oracle_code_bytes(table));
}

static int64_t oracle_numbers_at(const ridge_embedding_layout *table) {
    return table->row_layout == RIDGE_ROWS_TBE ? 0 : oracle_row_bytes(table) - oracle_number_bytes(table);
}

static int64_t oracle_stride(const ridge_embedding_layout *table) {
    return table->row_stride ? table->row_stride : oracle_row_bytes(table);
}

bag_trial trial_start(uint64_t seed) {
    return (bag_trial){.seed = seed, .random = seed, .problem = RIDGE_EMBEDDING_PROBLEM_INIT};
}

/* Random codes, with numbers of either sign, subnormal halves among them. */
static void fill_row(uint64_t *random, const ridge_embedding_layout *table, uint8_t *row) {
    for (int64_t at = 0; at < oracle_row_bytes(table); at++) {
        row[at] = (uint8_t)random_next(random);
    }
    const bool halves = has_halves(table);
    row += oracle_numbers_at(table);
    for (int64_t at = 0; at < oracle_number_bytes(table); at += halves ? 2 : 4) {
        uint16_t half = (uint16_t)(random_below(random, 0x4400) | random_below(random, 2) << 15);
        float single = random_between(random, -3, 3) / 7;
        memcpy(row + at, halves ? (void *)&half : (void *)&single, halves ? sizeof half : sizeof single);
    }
}

static void add_mapping(bag_trial *trial, ridge_embedding_layout *table, pruning_kind pruning) {
    static const int percent_kept[] = {3, 30, 30, 70, 100};
    int percent = percent_kept[random_below(&trial->random, COUNT_OF(percent_kept))];
    int32_t *mapping = trial_array(trial, table->row_count * (int64_t)sizeof *mapping);
    table->mapping = mapping;
    table->mapping_count = table->row_count;
    table->row_count = 0;
    for (int64_t index = 0; index < table->mapping_count; index++) {
        bool kept = pruning != FULLY_PRUNED && random_below(&trial->random, 100) < percent;
        mapping[index] = kept ? (int32_t)table->row_count++ : -1;
    }
    for (int64_t index = 0; pruning == PRUNED_AND_SHUFFLED && index < table->mapping_count; index++) {
        mapping[index] = mapping[index] < 0 ? -1 : (int32_t)random_below(&trial->random, table->row_count);
    }
}

ridge_embedding_layout *trial_add_table(bag_trial *trial, int32_t bits, int64_t dim, int64_t index_limit,
                                        pruning_kind pruning) {
    assert_true(trial->table_count < MAX_TRIAL_TABLES);
    ridge_embedding_layout *table = &trial->layouts[trial->table_count++];
    *table = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    table->bits = bits;
    table->dim = dim;
    table->row_count = index_limit;
    if (pruning != NOT_PRUNED) {
        add_mapping(trial, table, pruning);
    }
    table->row_layout = trial->row_layout;
    table->row_stride = trial->row_padding ? oracle_row_bytes(table) + trial->row_padding : 0;
    uint8_t *rows = trial_array(
        trial, table->row_count ? table->row_count * oracle_stride(table) - trial->row_padding : 0);
    for (int64_t row = 0; row < table->row_count; row++) {
        fill_row(&trial->random, table, rows + row * oracle_stride(table));
    }
    table->rows = table->row_count ? rows : NULL;
    trial->width += dim;
    return table;
}

int64_t trial_integer(const void *array, ridge_dtype type, int64_t position) {
    return type == RIDGE_INT32 ? ((const int32_t *)array)[position] : ((const int64_t *)array)[position];
}

void trial_set_integer(const void *array, ridge_dtype type, int64_t position, int64_t value) {
    if (type == RIDGE_INT32) {
        ((int32_t *)array)[position] = (int32_t)value;
    } else {
        ((int64_t *)array)[position] = value;
    }
}

static void *integer_array(bag_trial *trial, ridge_dtype type, int64_t count) {
    return trial_array(trial, count * (type == RIDGE_INT32 ? 4 : 8));
}

static void add_indices(bag_trial *trial) {
    ridge_embedding_problem *problem = &trial->problem;
    problem->indices = integer_array(trial, problem->index_dtype, problem->index_count);
    for (int64_t bag = 0; bag < trial->table_count * problem->batch_size; bag++) {
        const ridge_embedding_layout *table = &trial->layouts[bag / problem->batch_size];
        int64_t limit = table->mapping ? table->mapping_count : table->row_count;
        /* The last row lies against the guard page, so it comes up often, as do the first and the padding. */
        const int64_t favourites[] = {0, limit - 1, limit - 1, max_i64(table->padding_index, 0)};
        for (int64_t position = trial->starts[bag]; position < trial->starts[bag + 1]; position++) {
            size_t draw = (size_t)random_below(&trial->random, 24);
            trial_set_integer(problem->indices, problem->index_dtype, position,
                              draw < COUNT_OF(favourites) ? favourites[draw]
                                                          : random_below(&trial->random, limit));
            /* The last is 1 in its lower half. */
            const int64_t strangers[] = {-1, limit, INT32_MIN,
                                         problem->index_dtype == RIDGE_INT32 ? INT32_MAX : 0x100000001};
            if (table->unknown != RIDGE_UNKNOWN_ERROR && draw >= 22) {
                trial_set_integer(problem->indices, problem->index_dtype, position,
                                  strangers[random_below(&trial->random, COUNT_OF(strangers))]);
            }
        }
    }
}

static void add_weights(bag_trial *trial, int64_t count) {
    float *weights = trial_array(trial, count * (int64_t)sizeof *weights);
    for (int64_t i = 0; i < count; i++) {
        weights[i] = random_below(&trial->random, 16) ? random_between(&trial->random, -2, 2) : 0;
    }
    trial->problem.weights = weights;
}

static int64_t stride_of(const bag_trial *trial) {
    return trial->problem.output_stride ? trial->problem.output_stride : trial->width;
}

/* The last row has no gap after it. */
static int64_t output_bytes(const bag_trial *trial) {
    int64_t batch_size = trial->problem.batch_size;
    return batch_size ? ((batch_size - 1) * stride_of(trial) + trial->width) * (int64_t)sizeof(float) : 0;
}

void trial_add_bags(bag_trial *trial, int64_t batch_size, int64_t shortest, int64_t longest,
                    weight_kind weights) {
    ridge_embedding_problem *problem = &trial->problem;
    int64_t bag_count = trial->table_count * batch_size;
    int64_t *starts = trial->starts = trial_array(trial, (bag_count + 1) * (int64_t)sizeof *starts);
    int64_t longest_made = 1;
    for (int64_t bag = 0; bag < bag_count; bag++) {
        int64_t length = shortest + random_below(&trial->random, longest - shortest + 1);
        length = random_below(&trial->random, 6) ? length : shortest;
        starts[bag + 1] = starts[bag] + length;
        longest_made = max_i64(longest_made, length);
    }
    problem->batch_size = batch_size;
    problem->index_count = starts[bag_count];
    int64_t entries = bag_count + (problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END);
    problem->bags = integer_array(trial, problem->bag_dtype, entries);
    for (int64_t bag = 0; bag < entries; bag++) {
        trial_set_integer(problem->bags, problem->bag_dtype, bag,
                          problem->bag_form == RIDGE_BAG_LENGTHS ? starts[bag + 1] - starts[bag]
                                                                 : starts[bag]);
    }
    add_indices(trial);
    problem->positional_weight_count = weights == POSITIONAL_WEIGHTS ? longest_made : 0;
    if (weights != NO_WEIGHTS) {
        add_weights(trial, weights == POSITIONAL_WEIGHTS ? longest_made : problem->index_count);
    }
    problem->output = trial_array(trial, output_bytes(trial));
}

ridge_status trial_run(bag_trial *trial, ridge_context *context, const char *variant) {
    ridge_embedding_table *tables[MAX_TRIAL_TABLES] = {0};
    ridge_status status = RIDGE_OK;
    for (int i = 0; i < trial->table_count && status == RIDGE_OK; i++) {
        status = ridge_embedding_table_create(context, &trial->layouts[i], &tables[i]);
    }
    if (status == RIDGE_OK) {
        memset(trial->problem.output, UNWRITTEN, (size_t)output_bytes(trial));
        trial->problem.variant = variant;
        status = ridge_embedding_lookup(context, tables, trial->table_count, &trial->problem);
    }
    for (int i = 0; i < trial->table_count; i++) {
        status = status == RIDGE_OK
                     ? ridge_embedding_table_unknown_count(context, tables[i], &trial->unknown_counts[i])
                     : status;
        ridge_embedding_table_destroy(tables[i]);
    }
    return status;
}

static void oracle_take_row(const ridge_embedding_layout *table, int64_t row_number, float weight,
                            bool is_max, float *results) {
    const uint8_t *row = (const uint8_t *)table->rows + row_number * oracle_stride(table);
    const uint8_t *numbers = row + oracle_numbers_at(table), *codes = row + (numbers == row ? 4 : 0);
    for (int64_t column = 0; column < table->dim; column++) {
        float value = 0, sum = 0;
        if (table->bits > 8) {
            value = table->bits == 16 ? oracle_half(row + 2 * column) : oracle_float(row + 4 * column);
            sum = fmaf(weight, value, results[column]);
        } else {
            const float scale = has_halves(table) ? oracle_half(numbers) : oracle_float(numbers);
            const float bias = has_halves(table) ? oracle_half(numbers + 2) : oracle_float(numbers + 4);
            const int per_byte = 8 / table->bits;
            const int code =
                (codes[column / per_byte] >> (column % per_byte * table->bits)) % (1 << table->bits);
            value = fmaf(scale, (float)code, bias);
            sum = fmaf(weight * scale, (float)code, results[column] + weight * bias);
        }
        results[column] = !is_max ? sum : value > results[column] ? value : results[column];
    }
}

int64_t oracle_pool(const bag_trial *trial, int table_number, ridge_pooling pooling, int64_t bag_start,
                    int64_t start, int64_t end, float *results) {
    const ridge_embedding_problem *problem = &trial->problem;
    const ridge_embedding_layout *table = &trial->layouts[table_number];
    const bool is_max = pooling == RIDGE_POOLING_MAX;
    for (int64_t column = 0; column < table->dim; column++) {
        results[column] = is_max ? -INFINITY : 0;
    }
    int64_t counted = 0, unknown = 0;
    bool has_zeros = false;
    for (int64_t position = start; position < end; position++) {
        int64_t index = trial_integer(problem->indices, problem->index_dtype, position);
        const bool is_unknown =
            index < 0 || index >= (table->mapping ? table->mapping_count : table->row_count);
        unknown += is_unknown;
        index = is_unknown ? table->unknown_index : index;
        if ((is_unknown && table->unknown == RIDGE_UNKNOWN_SKIP) || index == table->padding_index) {
            continue;
        }
        const int64_t row = table->mapping ? table->mapping[index] : index;
        const int64_t weight_at = position - (problem->positional_weight_count ? bag_start : 0);
        counted++;
        has_zeros |= row == -1;
        if (row != -1) {
            oracle_take_row(table, row, problem->weights ? problem->weights[weight_at] : 1, is_max, results);
        }
    }
    for (int64_t column = 0; column < table->dim; column++) {
        results[column] *= pooling == RIDGE_POOLING_MEAN && counted ? 1 / (float)counted : 1;
        results[column] = is_max && (has_zeros || !counted) && results[column] < 0 ? 0 : results[column];
    }
    return unknown;
}

static const float *oracle_output(bag_trial *trial) {
    float *expected = trial_array(trial, output_bytes(trial));
    memset(expected, UNWRITTEN, (size_t)output_bytes(trial));
    int64_t batch_size = trial->problem.batch_size, column = 0;
    for (int table = 0; table < trial->table_count; column += trial->layouts[table++].dim) {
        for (int64_t bag = 0; bag < batch_size; bag++) {
            const int64_t *edges = trial->starts + table * batch_size + bag;
            oracle_pool(trial, table, trial->problem.pooling, edges[0], edges[0], edges[1],
                        expected + bag * stride_of(trial) + column);
        }
    }
    return expected;
}

static void describe(const bag_trial *trial) {
    const ridge_embedding_problem *problem = &trial->problem;
    print_error(
        "seed %" PRIu64 ", variant %s: batch %" PRId64 ", %" PRId64 " indices of type %d, bag form %d of "
        "type %d, pooling %d, %s weights, stride %" PRId64 "\n",
        trial->seed, problem->variant ? problem->variant : "best", problem->batch_size, problem->index_count,
        problem->index_dtype, problem->bag_form, problem->bag_dtype, problem->pooling,
        problem->positional_weight_count ? "positional"
        : problem->weights               ? "index"
                                         : "no",
        problem->output_stride);
    for (const ridge_embedding_layout *table = trial->layouts; table < trial->layouts + trial->table_count;
         table++) {
        print_error("  %d bits, dim %" PRId64 ", %" PRId64 " rows, mapping of %" PRId64 ", padding %" PRId64
                    "\n",
                    table->bits, table->dim, table->row_count, table->mapping_count, table->padding_index);
    }
}

static bool matches(const bag_trial *trial, const float *expected) {
    const uint8_t *got = (const uint8_t *)trial->problem.output, *wanted = (const uint8_t *)expected;
    for (int64_t at = 0; at < output_bytes(trial); at++) {
        if (got[at] != wanted[at]) {
            int64_t element = at / (int64_t)sizeof(float);
            print_error("output[%" PRId64 "][%" PRId64 "] is %a, and should be %a\n",
                        element / stride_of(trial), element % stride_of(trial),
                        trial->problem.output[element], expected[element]);
            describe(trial);
            return false;
        }
    }
    return true;
}

bool trial_is_right(bag_trial *trial) {
    return matches(trial, oracle_output(trial));
}

void trial_check_variants(bag_trial *trial, ridge_context *context) {
    const float *expected = oracle_output(trial);
    assert_non_null(ridge_embedding_variant_name(context, 0));
    for (int64_t i = 0; ridge_embedding_variant_name(context, i); i++) {
        ridge_status status = trial_run(trial, context, ridge_embedding_variant_name(context, i));
        if (status != RIDGE_OK) {
            describe(trial);
        }
        if (status != RIDGE_OK || !matches(trial, expected)) {
            fail_msg("on %s with %d threads: %s", ridge_context_device(context),
                     ridge_context_threads(context),
                     status == RIDGE_OK ? "wrong output" : ridge_last_error());
        }
    }
}
