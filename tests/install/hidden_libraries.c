/* For LD_AUDIT: makes the loader act as on a machine that has none of the libraries that Ridge is built with.
 */
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

unsigned int la_version(unsigned int version) {
    return version;
}

/* A wheel's own copies have a hash before the ".so". */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag) {
    static const char *const hidden[] = {"libcpuinfo.so", "libhwloc.so", "libjansson.so",
                                         "libpng16.so",   "libudev.so",  "libLLVM"};
    for (size_t i = 0; i < sizeof hidden / sizeof *hidden; i++) {
        if (strstr(name, hidden[i])) {
            return NULL;
        }
    }
    return (char *)name;
}
