/* Compiled kernels in Markdown: one row for each workload, and one column for each mode of each device. */
#pragma once

#include "report/grouping.h"
#include "report/report.h"

/* Whether the row belongs in that table, and so in no other. */
bool is_in_table_of_modes(const result_row *row, page to);

/* Writes nothing if no row does. */
ridge_status write_table_of_modes(row_list all, arena *scope, page to);
