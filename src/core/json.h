/* jansson values that an arena owns. */
#pragma once

#include "core/memory.h"
#include "core/status.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static inline void release_json(void *value) {
    json_decref(value);
}

/* Returns `value`; NULL, with the message set, if it is NULL or cannot be kept. */
static inline json_t *arena_json(arena *scope, json_t *value) {
    if (!value) {
        set_message("out of memory");
        return NULL;
    }
    return arena_defer(scope, release_json, value) == RIDGE_OK ? value : NULL;
}

/* The member `key` of `object`: "" or 0 where there is none. */
static inline const char *json_text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double json_number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline int64_t json_integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* For messages and names that need not be UTF-8: if they are not, bytes outside ASCII become '?'. */
static inline json_t *json_any_text(const char *text) {
    json_t *value = json_string(text);
    char *ascii = value ? NULL : strdup(text);
    for (char *at = ascii; at && *at; at++) {
        *at = (char)(*at & 0x80 ? '?' : *at);
    }
    value = value ? value : json_string(ascii);
    free(ascii);
    return value;
}
