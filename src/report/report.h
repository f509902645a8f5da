/* A results document (docs/results.md) in the forms that people and programs read. */
#pragma once

#include "bench/results.h"
#include "report/grid.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_MARKDOWN,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_GBENCH,
    FORMAT_HTML
} report_format;
#define REPORT_FORMATS "table,markdown,csv,json,gbench,html"

ridge_status report_write(const json_t *results, report_format format, page to);
/* The caller frees `*text`. */
ridge_status report_to_text(const json_t *results, report_format format, char **text);

/* The machine, and a table and summary for each benchmark on each device. */
ridge_status report_tables(const json_t *results, page to);

void report_csv(const json_t *results, FILE *out);
ridge_status report_gbench(const json_t *results, FILE *out);
