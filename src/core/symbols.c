#include "core/symbols.h"

#include "core/status.h"

#include <dlfcn.h>

ridge_status symbols_load(const char *library, const wanted_symbol *wanted, const char *cure) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        return fail(RIDGE_UNAVAILABLE, "%s cannot be loaded; %s", library, cure);
    }
    const char *missing = symbols_find(dlsym, handle, wanted);
    return missing ? fail(RIDGE_UNAVAILABLE, "%s is too old to have %s; %s", library, missing, cure)
                   : RIDGE_OK;
}
