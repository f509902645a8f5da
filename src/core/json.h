/* Owning, reading and building jansson values. */
#pragma once

#include "core/memory.h"
#include "core/status.h"

#include <jansson.h>
#include <stdio.h>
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

static inline bool json_flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* Any step of building a document can run out of memory. The functions below count that, as a stream keeps
 * its error flag, and whoever started the document asks once, before it is used:
 *
 *     json_mark mark = json_begin();
 *     json_put(row, "bytes", json_integer(bytes));
 *     TRY(json_check(mark)); */
typedef struct {
    uint64_t losses; /* Of this thread. */
} json_mark;

json_mark json_begin(void);
ridge_status json_check(json_mark mark);
/* Or else releases `value`, and returns NULL. */
json_t *json_if_whole(json_mark mark, json_t *value);

/* Returns `value`, which is lost if it is NULL. */
json_t *json_made(json_t *value);

/* These take over the reference to `value`. It is lost too if it or its container is NULL. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);

/* `values` stays the caller's, and may be NULL for none. */
void json_push_all(json_t *array, json_t *values);

/* Errors of the stream are left to it. */
void json_write(const json_t *value, size_t flags, FILE *out);

/* For messages and names that need not be UTF-8: if they are not, bytes outside ASCII become '?'. */
json_t *json_any_text(const char *text);

/* For those that must be. */
ridge_status json_require_utf8(const char *text, const char *name);

/* RIDGE_BAD_FILE leaves the message to the caller, and the details in `error`. */
ridge_status json_parse(const void *text, size_t size, size_t flags, json_t **value, json_error_t *error);

/* In place of json_dumps, which can lose part of a key when memory is short. NULL, with the message set, on
 * failure. The caller frees it. */
char *json_to_text(const json_t *value, size_t flags);
