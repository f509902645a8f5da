/* The definition of a linear layer. It sums in float64, and rounds once. */
#include "ops/linear/layer.h"

static double activate(ridge_activation activation, double x) {
    switch (activation) {
    case RIDGE_ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case RIDGE_ACTIVATION_GELU:
        return x * erfc(-x / M_SQRT2) / 2;
    case RIDGE_ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case RIDGE_ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    default:
        return x;
    }
}

static row_quantizer quantizer_of_row(ridge_dtype dtype, const uint8_t *x, int64_t k) {
    float largest = 0;
    for (int64_t input = 0; input < k; input++) {
        const float value = load_float(dtype, x, input);
        largest = isnan(value) ? INFINITY : fmaxf(largest, fabsf(value));
    }
    return quantizer_for(largest);
}

static double weight_at(const ridge_linear_layer *layer, int64_t output, int64_t input) {
    const ridge_linear_options *form = &layer->form;
    const uint8_t *codes = layer->codes + output * code_row_bytes(form);
    if (!has_scales(form->storage)) {
        return load_float(traits_of_storage(form->storage).code_dtype, codes, input);
    }
    return (float)code_at(form->storage, codes, input) *
           scale_at(form, layer->scales + output * scale_row_bytes(form), input);
}

ridge_status linear_reference(ridge_context *context, const ridge_linear_layer *layer,
                              const ridge_linear_problem *problem) {
    const ridge_linear_options *form = &layer->form;
    for (int64_t row = 0; row < problem->m; row++) {
        TRY(check_cancelled(&context->pool));
        const uint8_t *x =
            (const uint8_t *)problem->x + row * problem->x_stride * float_size(problem->x_dtype);
        const row_quantizer quantizer = quantizer_of_row(problem->x_dtype, x, form->k);
        for (int64_t output = 0; output < form->n; output++) {
            double sum = layer->bias[output];
            for (int64_t input = 0; input < form->k; input++) {
                const float given = load_float(problem->x_dtype, x, input);
                const double value =
                    form->compute == RIDGE_INT8
                        ? (double)rintf(given * quantizer.boost * quantizer.inverse) * quantizer.scale
                        : given;
                sum += value * weight_at(layer, output, input);
            }
            store_float(problem->y_dtype, problem->y, row * problem->y_stride + output,
                        (float)activate(form->activation, sum));
        }
    }
    return RIDGE_OK;
}
