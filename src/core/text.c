#include "core/text.h"

#include "core/status.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int decimals_for(double value) {
    double size = fabs(value);
    if (size >= 99.95) {
        return 0;
    }
    return size >= 9.995 ? 1 : size >= 0.09995 || size == 0 ? 2 : 4;
}

short_text format_figure(double value) {
    short_text result;
    snprintf(result.text, sizeof result.text, "%.*f", decimals_for(value), value);
    return result;
}

static short_text format_scaled(double value, const char *const *units, size_t unit_count, bool whole_first) {
    size_t unit = 0;
    while (value >= 999.5 && unit + 1 < unit_count) {
        value /= 1000;
        unit++;
    }
    short_text result;
    int decimals = whole_first && unit == 0 ? 0 : decimals_for(value);
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

short_text format_bytes(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    return format_scaled(bytes, units, COUNT_OF(units), true);
}

short_text format_seconds(double seconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return format_scaled(seconds * 1e9, units, COUNT_OF(units), false);
}

ridge_status parse_integer(const char *text, const char *name, int64_t low, int64_t high, int64_t *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end == text || *end || errno || *value < low || *value > high) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s is '%s'; it must be a whole number from %" PRId64 " to %" PRId64, name, text, low,
                    high);
    }
    return RIDGE_OK;
}

ridge_status parse_number(const char *text, const char *name, double low, double high, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || *end || !(*value >= low && *value <= high)) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is '%s'; it must be a number from %g to %g", name, text, low,
                    high);
    }
    return RIDGE_OK;
}

void append_to_list(char *list, size_t size, const char *item) {
    size_t used = strlen(list);
    if ((size_t)snprintf(list + used, size - used, "%s%s", used ? ", " : "", item) >= size - used) {
        memcpy(list + size - sizeof "...", "...", sizeof "...");
    }
}

ridge_status parse_choice(const char *text, const char *name, const char *choices, int *position) {
    const char *choice = choices;
    for (*position = 0; *choice; ++*position) {
        size_t length = strcspn(choice, ",");
        if (strlen(text) == length && strncmp(text, choice, length) == 0) {
            return RIDGE_OK;
        }
        choice += length + (choice[length] == ',');
    }
    return fail(RIDGE_INVALID_ARGUMENT, "%s is '%s'; it must be one of %s", name, text, choices);
}
