/* A results document (docs/formats.md) in the forms that people and programs read. */
#pragma once

#include "report/grid.h"

/* The machine, and a table and summary for each benchmark on each device. */
ridge_status report_tables(const json_t *results, text_style style, FILE *out);

void report_csv(const json_t *results, FILE *out);
void report_json(const json_t *results, FILE *out);
