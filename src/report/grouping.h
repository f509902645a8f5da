/* Rows in memory, and sorting them into groups. */
#pragma once

#include "bench/results.h"

typedef struct {
    const result_row **rows;
    size_t count;
} row_list;

ridge_status list_rows(const json_t *results, arena *scope, row_list *all);

/* Returns a new JSON string that the rows of one group share; or JSON's null to leave the row out. */
typedef json_t *(*group_key)(const result_row *row);

/* The groups, and the rows of each, stay in the order in which they first appear. */
ridge_status group_rows(row_list all, group_key key_of, arena *scope, row_list **groups, size_t *count);
