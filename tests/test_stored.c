/* The files in stored/, whole, through the public API. */
#include "core/json.h"
#include "io/file.h"
#include "support/testing.h"

#include <ridge/bench.h>
#include <ridge/table_file.h>

#define STORED RIDGE_SOURCE_DIR "/tests/stored/"

enum { MOST_NUMBERS = 64 };

static int64_t read_integers(const json_t *table, const char *key, int32_t integers[MOST_NUMBERS]) {
    const json_t *list = json_object_get(table, key);
    assert_in_range(json_array_size(list), 0, MOST_NUMBERS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        integers[i] = (int32_t)json_integer_value(json_array_get(list, i));
    }
    return (int64_t)json_array_size(list);
}

static void check_layout(const ridge_embedding_layout *layout, const json_t *expected) {
    int32_t mapping[MOST_NUMBERS];
    assert_int_equal(layout->bits, json_integer_at(expected, "bits"));
    assert_int_equal(layout->dim, json_integer_at(expected, "dim"));
    assert_int_equal(layout->row_count, json_integer_at(expected, "row_count"));
    assert_int_equal(layout->padding_index, json_integer_at(expected, "padding_index"));
    assert_int_equal(layout->mapping_count, read_integers(expected, "mapping", mapping));
    assert_memory_equal(layout->mapping, mapping, (size_t)layout->mapping_count * sizeof *mapping);
}

static void check_lookup(const ridge_embedding_layout *layout, const json_t *expected) {
    int32_t indices[MOST_NUMBERS], lengths[MOST_NUMBERS];
    float output[MOST_NUMBERS];
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.indices = indices;
    problem.index_count = read_integers(expected, "indices", indices);
    problem.bags = lengths;
    problem.batch_size = read_integers(expected, "lengths", lengths);
    problem.index_dtype = problem.bag_dtype = RIDGE_INT32;
    problem.bag_form = RIDGE_BAG_LENGTHS;
    problem.output = output;
    const json_t *sums = json_object_get(expected, "sums");
    assert_int_equal(problem.batch_size * layout->dim, json_array_size(sums));
    assert_in_range(json_array_size(sums), 1, MOST_NUMBERS);
    ridge_embedding_table *table = NULL;
    assert_ok(ridge_embedding_table_create(NULL, layout, &table));
    assert_ok(ridge_embedding_lookup(NULL, &table, 1, &problem));
    ridge_embedding_table_destroy(table);
    for (size_t i = 0; i < json_array_size(sums); i++) {
        assert_true(output[i] == json_number_value(json_array_get(sums, i)));
    }
}

static void every_table_gives_the_stored_sums(void **state) {
    arena scope = {0};
    const json_t *tables = arena_json(&scope, json_load_file(STORED "tables-1-expected.json", 0, NULL));
    const char *const files[] = {"tables-1.safetensors", "tables-1-quantize.safetensors"};
    size_t seen = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        ridge_table_file *file = NULL;
        assert_ok(ridge_table_file_open(arena_format(&scope, STORED "%s", files[i]), &file));
        for (int64_t number = 0; ridge_table_file_name(file, number); number++) {
            const json_t *expected = json_array_get(tables, seen++);
            assert_string_equal(ridge_table_file_name(file, number), json_text_at(expected, "name"));
            ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
            assert_ok(ridge_table_file_layout(file, json_text_at(expected, "name"), &layout));
            check_layout(&layout, expected);
            check_lookup(&layout, expected);
        }
        ridge_table_file_close(file);
    }
    assert_int_equal(seen, json_array_size(tables));
    arena_release(&scope);
}

static void results_keep_every_field(void **state) {
    arena scope = {0};
    const char *const paths[] = {STORED "results-1.json", STORED "results-1-interrupted.json",
                                 STORED "2.0/results.json"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        mapped_file file;
        assert_ok(file_map(paths[i], &scope, &file));
        const char *stored = arena_format(&scope, "%.*s", (int)file.size, (const char *)file.data);
        char *text = NULL;
        assert_ok(ridge_results_format(stored, "json", &text));
        assert_true(json_equal(arena_json(&scope, json_loads(text, 0, NULL)),
                               arena_json(&scope, json_loads(stored, 0, NULL))));
        free(text);
    }
    arena_release(&scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_table_gives_the_stored_sums),
        cmocka_unit_test(results_keep_every_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
