#include "device/staging.h"

#include "core/status.h"

#include <assert.h>

static bool needs_copies(const staging *stage) {
    return stage->context->pointers == RIDGE_POINTERS_HOST;
}

ridge_status stage_input(staging *stage, const void **pointer, int64_t bytes) {
    if (!needs_copies(stage) || !*pointer) {
        return RIDGE_OK;
    }
    void *address = NULL;
    TRY(device_allocate_in(stage->context->device, &stage->scope, bytes, &address));
    TRY(ridge_upload(stage->context, address, *pointer, bytes));
    *pointer = address;
    return RIDGE_OK;
}

ridge_status stage_output(staging *stage, void **pointer, int64_t bytes, bool keep_contents) {
    if (!needs_copies(stage) || !*pointer) {
        return RIDGE_OK;
    }
    assert(stage->output_count < MAX_STAGED_OUTPUTS);
    void *host = *pointer;
    TRY(device_allocate_in(stage->context->device, &stage->scope, bytes, pointer));
    TRY(keep_contents ? ridge_upload(stage->context, *pointer, host, bytes) : RIDGE_OK);
    stage->outputs[stage->output_count].host = host;
    stage->outputs[stage->output_count].address = *pointer;
    stage->outputs[stage->output_count++].bytes = bytes;
    return RIDGE_OK;
}

ridge_status stage_view(staging *stage, const tensor *output, bool keep_contents, void **pointer) {
    int64_t bytes = output->element_size;
    for (int axis = 0; axis < output->rank; axis++) {
        bytes += (output->shape[axis] - 1) * output->strides[axis];
    }
    *pointer = (void *)output->data;
    TRY(stage_output(stage, pointer, bytes, keep_contents));
    if (needs_copies(stage) && bytes > tensor_count(output) * output->element_size) {
        tensor *kept = arena_allocate(&stage->scope, 1, sizeof *kept);
        TRY(allocated(kept));
        *kept = *output;
        stage->outputs[stage->output_count - 1].gapped = kept;
    }
    return RIDGE_OK;
}

static ridge_status bring_back_between_gaps(staging *stage, const tensor *output, const void *address,
                                            int64_t bytes) {
    tensor copy = *output;
    copy.data = arena_allocate(&stage->scope, bytes, 1);
    TRY(allocated(copy.data));
    TRY(ridge_download(stage->context, (void *)copy.data, address, bytes));
    tensor_copy(output, &copy);
    return RIDGE_OK;
}

static ridge_status bring_back(staging *stage) {
    TRY(ridge_synchronize(stage->context));
    for (int i = 0; i < stage->output_count; i++) {
        const tensor *gapped = stage->outputs[i].gapped;
        const void *address = stage->outputs[i].address;
        TRY(gapped
                ? bring_back_between_gaps(stage, gapped, address, stage->outputs[i].bytes)
                : ridge_download(stage->context, stage->outputs[i].host, address, stage->outputs[i].bytes));
    }
    return RIDGE_OK;
}

ridge_status staging_finish(staging *stage, ridge_status status) {
    if (status == RIDGE_OK && needs_copies(stage)) {
        status = bring_back(stage);
    }
    arena_release(&stage->scope);
    return status;
}
