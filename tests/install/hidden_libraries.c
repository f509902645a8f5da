/* For LD_AUDIT: keeps the loader from finding any library whose path matches HIDDEN, an extended glob. */
#define _GNU_SOURCE
#include <fnmatch.h>
#include <link.h>
#include <stddef.h>

unsigned int la_version(unsigned int version) {
    return version;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag) {
    return fnmatch(HIDDEN, name, FNM_EXTMATCH) == 0 ? NULL : (char *)name;
}
