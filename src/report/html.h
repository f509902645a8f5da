/* The report: one page that carries its data, its style and the scripts that draw it (page/). */
#pragma once

#include "report/survey.h"

#include <stdio.h>

/* Of a survey that is finished. */
ridge_status html_write(const survey *self, FILE *out);
/* The caller frees `*text`. */
ridge_status html_to_text(const survey *self, char **text);
