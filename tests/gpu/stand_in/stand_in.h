/* Test doubles for libcuda.so.1 and libamdhip64.so.6, and their controls. Each has two GPUs of 1 GB: an sm_80
 * and an sm_90, or a gfx90a and a gfx1100. A call that a real driver would refuse, or quietly mishandle,
 * aborts.
 *
 * Work stays queued until something waits for it, so a missing wait gives a wrong result. Device memory is
 * real, but the host cannot touch it. Kernels run, on the CPU, if they come from the stand-in compiler
 * (compiler.c). Those of a real compiler are loaded, checked and launched, and do nothing.
 *
 * In the environment, STAND_IN_INIT is the result of starting the driver, STAND_IN_FAULT names a kernel whose
 * launch ruins the context, and STAND_IN_SM is the architecture of the first NVIDIA GPU. */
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
STAND_IN_API int stand_in_streams(void);

/* These count from the start of the process. */
STAND_IN_API int stand_in_launches(void);
STAND_IN_API int stand_in_allocations(void); /* Other than in a stream's order. */
STAND_IN_API int stand_in_context_waits(void);

/* A caller's stream, which does not wait for the default one. */
STAND_IN_API void *stand_in_create_stream(int gpu);
STAND_IN_API void stand_in_destroy_stream(void *stream);
/* The launches and copies on a stream that nothing has waited for. NULL is the default stream of GPU 0. */
STAND_IN_API int stand_in_queued(void *stream);

/* Graphs, captured in the driver's strictest mode. */
STAND_IN_API void stand_in_begin_capture(void *stream);
STAND_IN_API void *stand_in_end_capture(void *stream);
STAND_IN_API void stand_in_replay(void *graph, void *stream);
STAND_IN_API void stand_in_destroy_graph(void *graph);
