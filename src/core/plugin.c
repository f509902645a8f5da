#include "core/plugin.h"

#include "core/status.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ridge_status plugin_path(const char *name, char *path, size_t size) {
    static const char landmark = 0;
    Dl_info symbol;
    struct link_map *object = NULL;
    char home[PATH_MAX];
    /* The program itself has no name in the link map. */
    if (!dladdr1(&landmark, &symbol, (void **)&object, RTLD_DL_LINKMAP) ||
        !realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", home)) {
        return fail(RIDGE_UNAVAILABLE, "cannot tell where Ridge is installed, so cannot find %s", name);
    }
    /* From the installed library, command and Python package, and in a build or a wheel. */
    static const char *const places[] = {"ridge/plugins", RIDGE_BIN_TO_LIB "/ridge/plugins",
                                         "../../../ridge/plugins", "plugins"};
    const char *folder = dirname(home);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, size, "%s/%s/%s", folder, places[i], name);
        if (access(path, F_OK) == 0) {
            break;
        }
    }
    return RIDGE_OK;
}

static ridge_status load(const char *name, const char *cure, int flags, const void **table) {
    char file[NAME_MAX], path[PATH_MAX];
    snprintf(file, sizeof file, "%s.so", name);
    TRY(plugin_path(file, path, sizeof path));
    if (access(path, F_OK) != 0) {
        return fail(RIDGE_UNAVAILABLE, "Ridge was built without %s; %s", name, cure);
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
    const plugin_header *header = library ? dlsym(library, "ridge_plugin") : NULL;
    if (!header) {
        return fail(RIDGE_UNAVAILABLE, "cannot load %s (%s); %s", name, dlerror(), cure);
    }
    if (strcmp(header->version, RIDGE_VERSION) != 0) {
        return fail(RIDGE_UNAVAILABLE, "%s belongs to Ridge %s, and this is %s; build or install Ridge again",
                    path, header->version, RIDGE_VERSION);
    }
    *table = header;
    return RIDGE_OK;
}

ridge_status plugin_load(const char *name, const char *cure, const void **table) {
    return load(name, cure, 0, table);
}

ridge_status plugin_load_isolated(const char *name, const char *cure, const void **table) {
    return load(name, cure, RTLD_DEEPBIND, table);
}
