/* What every C test includes. */
#pragma once

#include "core/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Both Ridge and cmocka have a `fail`. Tests get cmocka's. */
#undef fail
#include <cmocka.h>

#define assert_ok(call) check_status((call), RIDGE_OK, "", __FILE__, __LINE__)
/* The call must fail with `status` and a message that contains `text`. */
#define assert_fails(call, status, text) check_status((call), status, text, __FILE__, __LINE__)

void check_status(ridge_status actual, ridge_status expected, const char *text, const char *file, int line);

/* Whether slow tests are wanted too (`./run test --all`). */
static inline bool testing_all(void) {
    return getenv("RIDGE_TEST_ALL") != NULL;
}
