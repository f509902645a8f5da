#include <mkl.h>

#include "../blas.h"

static const char *create(int32_t threads, void *stream, void **state) {
    mkl_set_num_threads(threads);
    return NULL;
}

static const char *describe(void) {
    static char version[200];
    mkl_get_version_string(version, sizeof version - 1);
    return version;
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, .describe = describe};
