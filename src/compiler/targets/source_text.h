/* What the writers of GLSL and of CUDA and OpenCL share, since all three spell things as C does. */
#pragma once

#include "compiler/workspace.h"

#include <string.h>

/* For a writer that has the fields `space`, `text` and `indent`. */
#define LINE(self, format, ...)                                                                              \
    text_print((self)->text, "%*s" format "\n", 4 * (self)->indent, "", ##__VA_ARGS__)
#define TEXT(self, ...) workspace_format((self)->space, __VA_ARGS__)

/* Negative literals are in brackets, so that one can follow any operator. */
static inline const char *integer_literal(workspace *space, int32_t number) {
    return number == INT32_MIN ? "(-2147483647 - 1)"
                               : workspace_format(space, number < 0 ? "(%d)" : "%d", number);
}

/* Of a finite number, with enough digits to give back a float32 or else a float64. */
static inline const char *decimal_literal(workspace *space, double number, bool is_single,
                                          const char *suffix) {
    char *digits = workspace_format(space, "%.*g", is_single ? 9 : 17, number);
    return workspace_format(space, digits[0] == '-' ? "(%s%s%s)" : "%s%s%s", digits,
                            strpbrk(digits, ".e") ? "" : ".0", suffix);
}
