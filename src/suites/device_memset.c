#include "suites/device_memset.h"

#include "device/context.h"

ridge_status device_memset(ridge_context *context, void *address, uint8_t value, int64_t bytes) {
    return context->device->backend->fill(context->device, address, value, bytes);
}
