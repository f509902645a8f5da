/* Numbers and names as people read and write them. Units are decimal. */
#pragma once

#include "core/base.h"

#include <locale.h>

/* The host program may have chosen a locale with a decimal comma. This gives the thread the "C" locale, and
 * returns the one for `uselocale` to put back. */
static inline locale_t use_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL)); /* The "C" locale is static, and needs no freeing. */
}

/* Returned by value, so that several fit in one printf: `printf("%s", format_bytes(n).text)`. */
typedef struct {
    char text[48];
} short_text;

short_text format_bytes(double bytes);     /* "1.25 GB" */
short_text format_seconds(double seconds); /* "12.5 us" */
short_text format_figure(double value);    /* Three significant digits, without an exponent. */

/* The whole of `text` must be the number. `name` is what the message calls it. */
ridge_status parse_integer(const char *text, const char *name, int64_t low, int64_t high, int64_t *value);
ridge_status parse_number(const char *text, const char *name, double low, double high, double *value);

/* Adds ", item" to a list for a message; ends in "..." once `size` is reached. */
void append_to_list(char *list, size_t size, const char *item);

/* The position of `text` in `choices`, such as "sum,mean". */
ridge_status parse_choice(const char *text, const char *name, const char *choices, int *position);
