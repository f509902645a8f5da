/* Where the commands that show results put them. */
#pragma once

#include "io/output.h"
#include "report/report.h"

/* Standard output, with colour and its own width if it is a terminal. */
page standard_page(report_format format);

/* Makes `text` the whole file, and frees it. */
ridge_status save_text(output_file *file, char *text);
