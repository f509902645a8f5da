/* A linear layer in a table file: its stored form (ops/linear/stored.h) and its bias as tensors, and the rest
 * as settings. */
#pragma once

#include "io/settings.h"

#include <ridge/linear.h>

typedef enum { LAYER_CODES, LAYER_SCALES, LAYER_BIAS, LAYER_TENSORS } layer_tensor;

/* The suffix of its name, such as ".codes". */
const char *layer_suffix(layer_tensor which);

/* The tensor's type and shape. The rank is 0 if the layer has no such tensor. */
tensor layer_tensor_shape(const ridge_linear_options *form, layer_tensor which);

/* The options point into `set`, or into the settings' scope. */
ridge_status read_layer(settings from, const tensor_set *set, ridge_linear_options *options);

ridge_status write_layer_settings(settings to, const ridge_linear_layer *layer);
ridge_status write_layer_tensor(output_file *file, const ridge_linear_layer *layer, layer_tensor which);
