#include "device/staging.h"

#include "core/status.h"

typedef struct staged_output {
    struct staged_output *next;
    void *host, *address;
    int64_t bytes;
    bool has_gaps; /* Then only the elements of `view` are brought back. */
    tensor view;
} staged_output;

static bool needs_copies(const staging *stage) {
    return stage->context->pointers == RIDGE_POINTERS_HOST;
}

typedef struct {
    ridge_context *context;
    device_buffer buffer;
} borrowed_buffer;

static void give_back(void *resource) {
    const borrowed_buffer *borrowed = resource;
    spares_give_back(&borrowed->context->spares, borrowed->context->device, borrowed->buffer);
}

static ridge_status borrow(staging *stage, int64_t bytes, void **address) {
    ridge_context *context = stage->context;
    borrowed_buffer *borrowed = arena_allocate(&stage->scope, 1, sizeof *borrowed);
    TRY(allocated(borrowed));
    borrowed->context = context;
    TRY(spares_take(&context->spares, context->device, bytes, &borrowed->buffer));
    *address = borrowed->buffer.address;
    return arena_defer(&stage->scope, give_back, borrowed);
}

ridge_status stage_input(staging *stage, const void **pointer, int64_t bytes) {
    if (!needs_copies(stage) || !*pointer) {
        return RIDGE_OK;
    }
    void *address = NULL;
    TRY(borrow(stage, bytes, &address));
    TRY(ridge_upload(stage->context, address, *pointer, bytes));
    *pointer = address;
    return RIDGE_OK;
}

ridge_status stage_output(staging *stage, void **pointer, int64_t bytes, bool keep_contents) {
    if (!needs_copies(stage) || !*pointer) {
        return RIDGE_OK;
    }
    staged_output *output = arena_allocate(&stage->scope, 1, sizeof *output);
    TRY(allocated(output));
    void *host = *pointer;
    TRY(borrow(stage, bytes, pointer));
    TRY(keep_contents ? ridge_upload(stage->context, *pointer, host, bytes) : RIDGE_OK);
    *output = (staged_output){stage->outputs, host, *pointer, bytes};
    stage->outputs = output;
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
        stage->outputs->has_gaps = true;
        stage->outputs->view = *output;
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
    for (const staged_output *output = stage->outputs; output; output = output->next) {
        TRY(output->has_gaps ? bring_back_between_gaps(stage, &output->view, output->address, output->bytes)
                             : ridge_download(stage->context, output->host, output->address, output->bytes));
    }
    return RIDGE_OK;
}

ridge_status staging_finish(staging *stage, ridge_status status) {
    if (status == RIDGE_OK && needs_copies(stage)) {
        status = bring_back(stage);
    }
    if (status == RIDGE_OK || !needs_copies(stage)) {
        arena_release(&stage->scope);
        return status;
    }
    /* Launches may still be using the copies, so they are released, which waits, and not kept as spares. */
    spare_buffers *spares = &stage->context->spares;
    const int64_t most_bytes = spares->most_bytes;
    spares->most_bytes = 0;
    arena_release(&stage->scope);
    spares->most_bytes = most_bytes;
    return status;
}
