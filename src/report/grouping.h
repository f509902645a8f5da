/* Sorting rows into groups in one pass. */
#pragma once

#include "bench/results.h"

/* Appends `row` to the list that `groups`, an object, has for its values of `fields`, which end with NULL.
 * The lists stay in the order of their first rows. */
ridge_status add_to_group(json_t *groups, json_t *row, const char *const *fields);
