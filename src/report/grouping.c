#include "report/grouping.h"

ridge_status add_to_group(json_t *groups, json_t *row, const char *const *fields) {
    json_mark mark = json_begin();
    json_t *values = json_array();
    for (; *fields; fields++) {
        json_t *value = json_object_get(row, *fields);
        json_push(values, value ? json_incref(value) : json_null());
    }
    char *key = json_to_text(values, JSON_COMPACT);
    if (!json_object_get(groups, key)) {
        json_put(groups, key, json_array());
    }
    json_push(json_object_get(groups, key), json_incref(row));
    free(key);
    json_decref(values);
    return json_check(mark);
}
