/* jansson fails in the same way for bad text and for want of memory, so errno has to tell them apart. */
#include "core/json.h"

#include <errno.h>

static _Thread_local uint64_t losses;

json_mark json_begin(void) {
    return (json_mark){losses};
}

ridge_status json_check(json_mark mark) {
    return mark.losses == losses ? RIDGE_OK : out_of_memory();
}

json_t *json_if_whole(json_mark mark, json_t *value) {
    if (mark.losses == losses) {
        return value;
    }
    json_decref(value);
    return NULL;
}

json_t *json_made(json_t *value) {
    losses += !value;
    return value;
}

void json_put(json_t *object, const char *key, json_t *value) {
    losses += json_object_set_new_nocheck(object, key, value) != 0;
}

void json_push(json_t *array, json_t *value) {
    losses += json_array_append_new(array, value) != 0;
}

void json_push_all(json_t *array, json_t *values) {
    losses += values && json_array_extend(array, values) != 0;
}

void json_write(const json_t *value, size_t flags, FILE *out) {
    losses += json_dumpf(value, out, flags | JSON_ENCODE_ANY) != 0 && !ferror(out);
}

json_t *json_any_text(const char *text) {
    errno = 0;
    json_t *value = json_string(text);
    if (value || errno == ENOMEM) {
        return json_made(value);
    }
    char *ascii = strdup(text);
    for (char *at = ascii; at && *at; at++) {
        *at = (char)(*at & 0x80 ? '?' : *at);
    }
    value = json_string(ascii);
    free(ascii);
    return json_made(value);
}

ridge_status json_require_utf8(const char *text, const char *name) {
    errno = 0;
    json_t *value = json_string(text);
    if (!value) {
        return errno == ENOMEM ? out_of_memory() : fail(RIDGE_INVALID_ARGUMENT, "%s must be UTF-8", name);
    }
    json_decref(value);
    return RIDGE_OK;
}

ridge_status json_parse(const void *text, size_t size, size_t flags, json_t **value, json_error_t *error) {
    errno = 0;
    *value = json_loadb(text, size, flags, error);
    return *value ? RIDGE_OK : errno == ENOMEM ? out_of_memory() : RIDGE_BAD_FILE;
}

char *json_to_text(const json_t *value, size_t flags) {
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = size ? calloc(size + 1, 1) : NULL;
    if (text && json_dumpb(value, text, size, flags) == size) {
        return text;
    }
    free(text);
    out_of_memory();
    return NULL;
}
