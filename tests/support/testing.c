#include "support/testing.h"

void check_status(ridge_status actual, ridge_status expected, const char *text, const char *file, int line) {
    const char *message = actual == RIDGE_OK ? "" : ridge_last_error();
    if (actual != expected || !strstr(message, text)) {
        print_error("expected status %d \"%s\", got status %d \"%s\"\n", expected, text, actual, message);
        _fail(file, line);
    }
}
