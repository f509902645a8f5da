#include "support/testing.h"

/* RIDGE_TEST_ONLY='*bad_*' runs only the tests whose names match. */
__attribute__((constructor)) static void choose_tests(void) {
    cmocka_set_test_filter(getenv("RIDGE_TEST_ONLY"));
}

void check_status(ridge_status actual, ridge_status expected, const char *text, const char *file, int line) {
    const char *message = actual == RIDGE_OK ? "" : ridge_last_error();
    if (actual != expected || !strstr(message, text)) {
        print_error("expected status %d \"%s\", got status %d \"%s\"\n", expected, text, actual, message);
        _fail(file, line);
    }
}
