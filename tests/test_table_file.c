#include "support/bag_trial.h"
#include "support/testing.h"

#include <ridge/table_file.h>
#include <stdio.h>
#include <unistd.h>

static char path[] = "/tmp/ridge-tables-XXXXXX";

static int make_path(void **state) {
    return close(mkstemp(path));
}

static int remove_path(void **state) {
    return remove(path);
}

static void assert_same_table(const ridge_embedding_layout *a, const ridge_embedding_layout *b) {
    assert_int_equal(a->bits, b->bits);
    assert_int_equal(a->dim, b->dim);
    assert_int_equal(a->row_count, b->row_count);
    assert_int_equal(a->mapping_count, b->mapping_count);
    assert_int_equal(a->padding_index, b->padding_index);
    assert_int_equal(!a->mapping, !b->mapping);
    assert_memory_equal(a->rows, b->rows,
                        (size_t)(a->row_count * ridge_embedding_row_bytes(a->bits, a->dim)));
    assert_memory_equal(a->mapping, b->mapping, (size_t)a->mapping_count * sizeof(int32_t));
}

static void check_round_trip(ridge_status (*open_file)(const char *, ridge_table_file **)) {
    const char *const names[] = {"t10", "t2", "a.b", "a", "größe.rows"};
    const ridge_embedding_layout *layouts[COUNT_OF(names)];
    bag_trial trial = trial_start(1);
    for (int i = 0; i < 5; i++) {
        layouts[i] = trial_add_table(&trial, 2 << i, 7 + i, 33, (pruning_kind)(i % 4));
    }
    trial.layouts[1].padding_index = 32;
    assert_ok(ridge_table_file_save(path, names, layouts, 5));
    ridge_table_file *file = NULL;
    assert_ok(open_file(path, &file));
    /* What is open stays readable when its file is replaced, and what was read even when it is cut short. */
    assert_int_equal(open_file == ridge_table_file_open ? truncate(path, 0) : 0, 0);
    assert_ok(ridge_table_file_save(path, names, layouts, 0));
    ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    for (int i = 0; i < 5; i++) {
        assert_string_equal(ridge_table_file_name(file, i), names[i]);
        assert_ok(ridge_table_file_layout(file, names[i], &layout));
        assert_same_table(&layout, layouts[i]);
    }
    assert_null(ridge_table_file_name(file, 5));
    assert_fails(ridge_table_file_layout(file, "b", &layout), RIDGE_INVALID_ARGUMENT,
                 "no table 'b'; it has a, a.b");
    ridge_table_file_close(file);
    arena_release(&trial.scope);
}

static void tables_come_back_as_saved(void **state) {
    check_round_trip(ridge_table_file_open);
    check_round_trip(ridge_table_file_map);
}

static void a_refused_save_changes_nothing(void **state) {
    bag_trial trial = trial_start(2);
    const ridge_embedding_layout *layouts[] = {trial_add_table(&trial, 4, 8, 5, NOT_PRUNED), trial.layouts};
    assert_ok(ridge_table_file_save(path, (const char *[]){"old"}, layouts, 1));
    assert_fails(ridge_table_file_save(path, (const char *[]){"x", "x"}, layouts, 2), RIDGE_INVALID_ARGUMENT,
                 "the name 'x' is used twice");
    assert_fails(ridge_table_file_save(path, (const char *[]){"\xff"}, layouts, 1), RIDGE_INVALID_ARGUMENT,
                 "UTF-8");
    trial.layouts[0].bits = 3;
    assert_fails(ridge_table_file_save(path, (const char *[]){"x"}, layouts, 1), RIDGE_INVALID_ARGUMENT,
                 "table 'x': bits is 3");
    ridge_table_file *file = NULL;
    assert_ok(ridge_table_file_open(path, &file));
    assert_string_equal(ridge_table_file_name(file, 0), "old");
    ridge_table_file_close(file);
    assert_fails(ridge_table_file_open(RIDGE_SOURCE_DIR "/missing", &file), RIDGE_IO_ERROR, "No such file");
    assert_fails(ridge_table_file_open(RIDGE_SOURCE_DIR "/LICENSE", &file), RIDGE_BAD_FILE,
                 "LICENSE: it is neither");
    assert_null(file);
    arena_release(&trial.scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_come_back_as_saved),
        cmocka_unit_test(a_refused_save_changes_nothing),
    };
    return cmocka_run_group_tests(tests, make_path, remove_path);
}
