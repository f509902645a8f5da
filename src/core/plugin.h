/* Optional parts, loaded when first used from a `plugins` folder near the library. A plugin exports one
 * table, which starts with a header:
 *
 *     PLUGIN_EXPORT const blas_plugin ridge_plugin = {PLUGIN_HEADER, multiply}; */
#pragma once

#include <ridge/base.h>

/* Tables are private and change freely, so a plugin serves only the version that it was built with. */
typedef struct {
    const char *version;
} plugin_header;

#define PLUGIN_HEADER                                                                                        \
    { RIDGE_VERSION }
#define PLUGIN_EXPORT RIDGE_API

/* The table of plugins/NAME.so, which stays loaded. RIDGE_UNAVAILABLE, with `cure`, if there is none. */
ridge_status plugin_load(const char *name, const char *cure, const void **table);

/* The same for one whose libraries bring their own copies of Ridge's dependencies, and must use those. */
ridge_status plugin_load_isolated(const char *name, const char *cure, const void **table);

/* Where the file `name` of the plugins folder is, whether or not it exists. */
ridge_status plugin_path(const char *name, char *path, size_t size);
