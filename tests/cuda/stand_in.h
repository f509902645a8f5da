/* Controls of the stand-in for libcuda.so.1. It has two GPUs of 1 GB, an sm_80 and an sm_90. Their memory is
 * real, and their kernels do not run. A call that a real driver would refuse, or quietly mishandle, aborts.
 */
#pragma once

#define STAND_IN_API __attribute__((visibility("default")))

/* Makes the `nth` call from now that acquires or does something fail with `result`; 0 for none. */
STAND_IN_API void stand_in_fail(int nth, int result);
/* Whether that has happened. */
STAND_IN_API int stand_in_has_failed(void);

/* As cudaDeviceReset: the GPU's primary context cannot be used until it is retained again. */
STAND_IN_API void stand_in_reset(int gpu);

/* Allocations, streams, events and modules that exist, and contexts that this thread has pushed. */
STAND_IN_API int stand_in_live_objects(void);
STAND_IN_API int stand_in_launches(void);
