#include "bench/fields.h"

static void read_interval(const json_t *ends, estimate *value) {
    const double low = json_number_value(json_array_get(ends, 0));
    const double high = json_number_value(json_array_get(ends, 1));
    value->low = low > 0 && low < value->median ? low : value->median;
    value->high = high > value->median ? high : value->median;
}

static void read_field(field_type type, json_t *value, void *place) {
    switch (type) {
    case FIELD_TEXT:
        *(const char **)place = json_is_string(value) ? json_string_value(value) : "";
        break;
    case FIELD_WHOLE:
        *(int64_t *)place = json_is_integer(value) ? json_integer_value(value) : NO_NUMBER;
        break;
    case FIELD_NUMBER:
        *(double *)place = json_is_number(value) ? json_number_value(value) : NAN;
        break;
    case FIELD_FLAG:
        *(row_flag *)place = json_is_boolean(value) ? flag_of(json_is_true(value)) : FLAG_UNSTATED;
        break;
    case FIELD_INTERVAL:
        read_interval(value, place);
        break;
    default:
        *(json_t **)place = json_is_array(value) || json_is_object(value) ? value : NULL;
    }
}

void fields_read(const field_spec *fields, const json_t *object, void *record) {
    for (; fields->name; fields++) {
        read_field(fields->type, json_object_get(object, fields->name), (char *)record + fields->offset);
    }
}

static json_t *write_field(field_type type, const void *place) {
    switch (type) {
    case FIELD_TEXT:
        return **(const char *const *)place ? json_any_text(*(const char *const *)place) : json_null();
    case FIELD_WHOLE:
        return *(const int64_t *)place == NO_NUMBER ? json_null() : json_integer(*(const int64_t *)place);
    case FIELD_NUMBER:
        return json_figure(*(const double *)place);
    case FIELD_FLAG:
        return *(const row_flag *)place == FLAG_UNSTATED ? json_null()
                                                         : json_boolean(*(const row_flag *)place);
    case FIELD_INTERVAL:
        return isnan(((const estimate *)place)->median) ? json_null()
                                                        : json_interval(*(const estimate *)place);
    default:
        return *(json_t *const *)place ? json_incref(*(json_t *const *)place) : json_null();
    }
}

json_t *fields_write(const field_spec *fields, const void *record) {
    json_t *object = json_object();
    for (; fields->name; fields++) {
        json_t *value = write_field(fields->type, (const char *)record + fields->offset);
        if (fields->is_always_written || !json_is_null(value)) {
            json_put(object, fields->name, value);
        }
    }
    return object;
}

static bool has_type(const json_t *value, field_type type) {
    const double number = json_number_value(value);
    switch (type) {
    case FIELD_TEXT:
        return json_is_string(value);
    case FIELD_WHOLE:
        return json_is_number(value) && number == trunc(number) && fabs(number) <= INT32_MAX;
    case FIELD_NUMBER:
        return json_is_number(value);
    case FIELD_FLAG:
        return json_is_boolean(value);
    case FIELD_LIST:
        return json_is_array(value);
    case FIELD_OBJECT:
        return json_is_object(value);
    default:
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (!json_is_number(json_array_get(value, i)) && !json_is_null(json_array_get(value, i))) {
                return false;
            }
        }
        return json_is_array(value);
    }
}

ridge_status fields_check(const field_spec *fields, json_t *object) {
    static const char *const type_names[] = {[FIELD_TEXT] = "text",
                                             [FIELD_WHOLE] = "a whole number",
                                             [FIELD_NUMBER] = "a number",
                                             [FIELD_FLAG] = "true or false",
                                             [FIELD_INTERVAL] = "a list of numbers",
                                             [FIELD_NUMBERS] = "a list of numbers",
                                             [FIELD_LIST] = "a list",
                                             [FIELD_OBJECT] = "an object"};
    for (; fields->name; fields++) {
        const json_t *value = json_object_get(object, fields->name);
        if (value && !json_is_null(value) && !has_type(value, fields->type)) {
            return fail(RIDGE_BAD_FILE, "its \"%s\" is not %s", fields->name, type_names[fields->type]);
        }
        /* A data frame turns 3 into 3.0 in a column that has gaps. */
        if (fields->type == FIELD_WHOLE && json_is_real(value) &&
            json_object_set_new(object, fields->name, json_integer((json_int_t)json_real_value(value))) !=
                0) {
            return out_of_memory();
        }
    }
    return RIDGE_OK;
}
