#pragma once

#include <ridge/context.h>

/* Queues the driver's own memset, as a peer. The public API has no call for it. */
ridge_status device_memset(ridge_context *context, void *address, uint8_t value, int64_t bytes);
