/* The settings of a table or a layer, which a table file keeps as strings in its metadata, under
 * NAME.SETTING. */
#pragma once

#include "io/safetensors.h"

typedef struct {
    json_t *metadata;
    arena *scope;
    const char *name;
} settings;

/* `*text` is NULL if the setting is absent. */
ridge_status find_setting(settings from, const char *setting, const char **text);
ridge_status read_text_setting(settings from, const char *setting, const char **text);
ridge_status read_setting(settings from, const char *setting, int64_t low, int64_t *value);
/* Leaves `*value` alone if the setting is absent. */
ridge_status read_setting_if_there(settings from, const char *setting, int64_t *value);

ridge_status write_text_setting(settings to, const char *setting, const char *text);
ridge_status write_setting(settings to, const char *setting, int64_t value);
