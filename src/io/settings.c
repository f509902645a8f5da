#include "io/settings.h"

#include "core/json.h"
#include "core/text.h"

#include <stdio.h>

ridge_status find_setting(settings from, const char *setting, const char **text) {
    const char *key = arena_format(from.scope, "%s.%s", from.name, setting);
    TRY(allocated(key));
    *text = json_object_get(from.metadata, key) ? json_text_at(from.metadata, key) : NULL;
    return RIDGE_OK;
}

ridge_status read_text_setting(settings from, const char *setting, const char **text) {
    TRY(find_setting(from, setting, text));
    return *text ? RIDGE_OK : fail(RIDGE_BAD_FILE, "the metadata lacks '%s.%s'", from.name, setting);
}

ridge_status read_setting(settings from, const char *setting, int64_t low, int64_t *value) {
    const char *text = NULL, *key = arena_format(from.scope, "%s.%s", from.name, setting);
    TRY(allocated(key));
    TRY(read_text_setting(from, setting, &text));
    return blame_file(parse_integer(text, key, low, INT64_MAX, value));
}

ridge_status read_setting_if_there(settings from, const char *setting, int64_t *value) {
    const char *text = NULL;
    TRY(find_setting(from, setting, &text));
    return text ? read_setting(from, setting, 0, value) : RIDGE_OK;
}

ridge_status write_text_setting(settings to, const char *setting, const char *text) {
    const char *key = arena_format(to.scope, "%s.%s", to.name, setting);
    TRY(allocated(key));
    json_mark mark = json_begin();
    json_put(to.metadata, key, json_string(text)); /* Names are checked with the tensors'. */
    return json_check(mark);
}

ridge_status write_setting(settings to, const char *setting, int64_t value) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return write_text_setting(to, setting, text);
}
