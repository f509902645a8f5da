#include "report/grouping.h"

ridge_status list_rows(const json_t *results, arena *scope, row_list *all) {
    all->count = json_array_size(results_rows(results));
    result_row *rows = arena_allocate(scope, (int64_t)all->count, sizeof *rows);
    all->rows = (const result_row **)arena_allocate(scope, (int64_t)all->count, sizeof(result_row *));
    TRY(allocated(rows && all->rows ? rows : NULL));
    for (size_t i = 0; i < all->count; i++) {
        rows[i] = row_at(results_rows(results), i);
        all->rows[i] = &rows[i];
    }
    return RIDGE_OK;
}

/* The number of each row's group, or NO_NUMBER. */
static ridge_status number_groups(row_list all, group_key key_of, int64_t *numbers, size_t *count) {
    json_mark mark = json_begin();
    json_t *known = json_made(json_object());
    for (size_t i = 0; i < all.count; i++) {
        json_t *key = json_made(key_of(all.rows[i]));
        const char *name = json_string_value(key);
        if (name && !json_object_get(known, name)) {
            json_put(known, name, json_integer((json_int_t)json_object_size(known)));
        }
        numbers[i] = name ? json_integer_at(known, name) : NO_NUMBER;
        json_decref(key);
    }
    *count = json_object_size(known);
    json_decref(known);
    return json_check(mark);
}

ridge_status group_rows(row_list all, group_key key_of, arena *scope, row_list **groups, size_t *count) {
    int64_t *numbers = arena_allocate(scope, (int64_t)all.count, sizeof *numbers);
    const result_row **room =
        (const result_row **)arena_allocate(scope, (int64_t)all.count, sizeof(result_row *));
    TRY(allocated(room ? numbers : NULL));
    TRY(number_groups(all, key_of, numbers, count));
    row_list *lists = *groups = arena_allocate(scope, (int64_t)*count, sizeof *lists);
    TRY(allocated(lists));
    for (size_t i = 0; i < all.count; i++) {
        if (numbers[i] != NO_NUMBER) {
            lists[numbers[i]].count++;
        }
    }
    for (row_list *group = lists; group < lists + *count; group++) {
        group->rows = room;
        room += group->count;
        group->count = 0;
    }
    for (size_t i = 0; i < all.count; i++) {
        if (numbers[i] != NO_NUMBER) {
            lists[numbers[i]].rows[lists[numbers[i]].count++] = all.rows[i];
        }
    }
    return RIDGE_OK;
}
