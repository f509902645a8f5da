/* The definition, an element at a time. It shares nothing with the nest of loops that the kernels use. */
#include "ops/repeat/variants.h"

#include "core/status.h"

#include <string.h>

enum { ELEMENTS_BETWEEN_CANCEL_CHECKS = 1 << 16 };

static const uint8_t *source_of(const repeat_layout *layout, int64_t element) {
    const uint8_t *source = layout->source;
    for (int index = layout->rank - 1; index >= 0; index--) {
        repeat_axis axis = layout->axes[index];
        int64_t extent = axis.size * axis.inner * axis.outer;
        source += element % extent / axis.inner % axis.size * axis.stride;
        element /= extent;
    }
    return source;
}

ridge_status repeat_reference(ridge_context *context, const repeat_variant *variant,
                              const repeat_layout *layout) {
    int64_t size = layout->element_size;
    for (int64_t element = 0; element < layout->output_bytes / size; element++) {
        TRY(element % ELEMENTS_BETWEEN_CANCEL_CHECKS ? RIDGE_OK : check_cancelled(&context->pool));
        memcpy(layout->output + element * size, source_of(layout, element), (size_t)size);
    }
    return RIDGE_OK;
}
