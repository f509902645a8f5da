/* A case's axes as people read them, and the winners of `--best`. */
#pragma once

#include "report/grid.h"
#include "report/grouping.h"

typedef struct {
    char text[MESSAGE_SIZE / 2];
} long_text;

long_text axis_value(const json_t *value);

/* "bits=4 dim=64", of the axes that are not in `except`. */
long_text list_axes(const json_t *params, const json_t *except);

/* The axes that have one value in all the rows. The caller owns the object. */
json_t *fixed_axes(row_list group);

/* Nothing, unless the results have a list "best". */
ridge_status write_winners(const json_t *results, page to);

/* The same for the page (Winner in report_model.mjs), with the other values already worded. */
json_t *describe_winners(const json_t *results);
