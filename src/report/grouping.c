#include "report/grouping.h"

ridge_status add_to_group(json_t *groups, json_t *row, const char *const *fields) {
    json_t *values = json_array();
    int failures = 0;
    for (; *fields; fields++) {
        json_t *value = json_object_get(row, *fields);
        failures |= json_array_append(values, value ? value : json_null());
    }
    char *key = json_to_text(values, JSON_COMPACT);
    if (!json_object_get(groups, key)) {
        failures |= json_object_set_new(groups, key, json_array());
    }
    failures |= json_array_append(json_object_get(groups, key), row);
    free(key);
    json_decref(values);
    return failures ? fail(RIDGE_OUT_OF_MEMORY, "out of memory") : RIDGE_OK;
}
