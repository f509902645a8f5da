#include <cblas.h>
#include <stdlib.h>

#include "../blas.h"

static const char *create(int32_t threads, void *stream, void **state) {
    if (getenv("OPENBLAS_L2_SIZE")) {
        return "unset OPENBLAS_L2_SIZE, which keeps it from choosing its best blocks";
    }
    openblas_set_num_threads(threads);
    return NULL;
}

static const char *describe(void) {
    return openblas_get_config();
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, .describe = describe};
