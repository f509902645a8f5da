/* Moving a struct to and from a JSON object, by a table of its fields. */
#pragma once

#include "bench/row.h"

#include <stddef.h>

/* Each is stored as the C type beside it. row.h says how each is absent. */
typedef enum {
    FIELD_TEXT,     /* const char * */
    FIELD_WHOLE,    /* int64_t */
    FIELD_NUMBER,   /* double */
    FIELD_FLAG,     /* row_flag */
    FIELD_INTERVAL, /* estimate, whose median is the field before. Without an interval it is a point. */
    FIELD_NUMBERS,  /* json_t *, as are the rest. */
    FIELD_LIST,
    FIELD_OBJECT
} field_type;

/* A table ends with one that has no name. */
typedef struct {
    const char *name;
    field_type type;
    size_t offset;
    bool is_always_written; /* As null, when it is absent. */
} field_spec;

void fields_read(const field_spec *fields, const json_t *object, void *record);
json_t *fields_write(const field_spec *fields, const void *record);

/* Any field may be absent or null. One of another type is refused, since it would be read as absent. */
ridge_status fields_check(const field_spec *fields, json_t *object);

/* Null for what was not measured, and for what JSON cannot hold. */
static inline json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *json_interval(estimate value) {
    return json_pack("[oo]", json_figure(value.low), json_figure(value.high));
}
