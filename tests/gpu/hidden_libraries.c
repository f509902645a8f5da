/* For LD_AUDIT: the loader finds these libraries only in the kit of `./run gpu`, and not on the system. */
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

unsigned int la_version(unsigned int version) {
    return version;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag) {
    static const char *const hidden[] = {"/libcmocka.so",  "/libcpuinfo.so", "/libhwloc.so",
                                         "/libjansson.so", "/libpng16.so",   "/libLLVM"};
    const int is_systems = strncmp(name, "/usr/lib/", 9) == 0 || strncmp(name, "/lib/", 5) == 0;
    for (size_t i = 0; is_systems && i < sizeof hidden / sizeof *hidden; i++) {
        if (strstr(name, hidden[i])) {
            return NULL;
        }
    }
    return (char *)name;
}
