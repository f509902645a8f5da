#include "device/cuda/driver.h"

#include "core/status.h"

#include <stdlib.h>

ridge_status cuda_check(const cuda_driver *driver, CUresult result, const char *doing) {
    if (result == 0) {
        return RIDGE_OK;
    }
    const char *name = NULL, *meaning = NULL;
    driver->GetErrorName(result, &name);
    driver->GetErrorString(result, &meaning);
    return fail(result == CUDA_OUT_OF_MEMORY ? RIDGE_OUT_OF_MEMORY : RIDGE_DEVICE_ERROR, "%s: %s (%s, %u)",
                doing, meaning ? meaning : "an unknown error", name ? name : "unnamed", result);
}

int32_t cuda_queue_count(const char *variable, int32_t usual, int32_t most) {
    const char *stated = getenv(variable);
    const long count = stated ? strtol(stated, NULL, 10) : 0;
    return count > 0 ? (int32_t)min_i64(count, most) : usual;
}
