/* Lets a GPU operator be written for device addresses alone. With host pointers these functions swap each
 * pointer for a copy on the device; with device pointers they do nothing.
 *
 *     staging stage = {context};
 *     ridge_status status = stage_and_launch(&stage, &problem);
 *     return staging_finish(&stage, status); */
#pragma once

#include "device/context.h"

typedef struct {
    ridge_context *context;
    arena scope;
    struct staged_output *outputs;
} staging;

/* A NULL pointer stays NULL. */
ridge_status stage_input(staging *stage, const void **pointer, int64_t bytes);
/* `keep_contents` is for an output that the kernel reads. */
ridge_status stage_output(staging *stage, void **pointer, int64_t bytes, bool keep_contents);
/* The same for an output with positive strides. Its gaps, which others may be writing, are left alone. */
ridge_status stage_view(staging *stage, const tensor *output, bool keep_contents, void **pointer);

/* With host pointers and no failure so far: waits, and brings back the outputs. Always gives up the copies,
 * whose memory the context keeps for its next call (spares.h). */
ridge_status staging_finish(staging *stage, ridge_status status);
