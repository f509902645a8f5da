#pragma once

#include "device/device.h"

/* Both are host memory; operators run tuned code on the first and plain code on the second. */
extern const device_backend cpu_backend;
extern const device_backend reference_backend;

/* The CPU, for calls without a context. It is never closed. */
device *shared_cpu_device(void);

/* Evicts these bytes from every cache of every core. */
void host_evict(const void *start, int64_t bytes);
