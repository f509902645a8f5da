/* Compiled kernels in Markdown: one row for each workload, and one column for each mode of each device. */
#pragma once

#include "report/report.h"

/* Whether the row belongs in that table, and so in no other. */
bool is_in_table_of_modes(const json_t *row, page to);

/* Writes nothing if no row does. */
ridge_status write_table_of_modes(const json_t *rows, page to);
