#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[MESSAGE_SIZE];

const char *ridge_version(void) {
    return RIDGE_VERSION;
}

const char *ridge_last_error(void) {
    return message;
}

void set_message(const char *format, ...) {
    /* Formatted aside, since an argument may be the current message. */
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

void prefix_message(const char *format, ...) {
    char prefix[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    set_message("%s: %s", prefix, message);
}

static ridge_status check_struct_size(const void *given, size_t size, const char *name) {
    TRY(require(given, name));
    size_t given_size = *(const size_t *)given;
    if (given_size <= sizeof(size_t) || given_size > size) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s.struct_size is %zu, and Ridge %s knows %zu: start from the struct's _INIT macro, "
                    "with headers no newer than the library",
                    name, given_size, RIDGE_VERSION, size);
    }
    return RIDGE_OK;
}

ridge_status adopt_struct(void *defaults, size_t size, const void *given, const char *name) {
    TRY(check_struct_size(given, size, name));
    memcpy(defaults, given, *(const size_t *)given);
    *(size_t *)defaults = size;
    return RIDGE_OK;
}

ridge_status answer_struct(void *given, const void *answer, size_t size, const char *name) {
    TRY(check_struct_size(given, size, name));
    memcpy((size_t *)given + 1, (const size_t *)answer + 1, *(size_t *)given - sizeof(size_t));
    return RIDGE_OK;
}
