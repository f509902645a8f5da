/* Checking a layer's options, and converting one output's weights between floats and the stored form that
 * stored.h describes. A *form* is options that have been checked. A *group* is the consecutive int4 weights
 * that share a scale. */
#include "ops/linear/stored.h"

#include "core/text.h"

static const char *const activation_names[ACTIVATION_COUNT] = {"none", "relu", "gelu", "silu", "sigmoid"};

const char *activation_name(ridge_activation activation) {
    return activation_names[activation];
}

/* The names are in the order of their enumerations. */
ridge_status parse_storage(const char *name, ridge_storage *storage) {
    return parse_choice(name, "storage", "float32,float16,bfloat16,int8,int4", (int *)storage);
}

ridge_status parse_compute(const char *name, ridge_dtype *compute) {
    int position = 0;
    *compute = dtype_named(name);
    return parse_choice(name, "compute", "float32,int8", &position);
}

ridge_status parse_activation(const char *name, ridge_activation *activation) {
    return parse_choice(name, "activation", "none,relu,gelu,silu,sigmoid", (int *)activation);
}

static ridge_status check_side(int64_t side, const char *name) {
    return side >= 0 && side <= MAX_LINEAR_SIDE
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "%s is %" PRId64 "; it must be from 0 to %d", name, side,
                      MAX_LINEAR_SIDE);
}

static ridge_status settle_group(ridge_linear_options *options) {
    const int64_t group = options->group;
    if (options->storage != RIDGE_STORAGE_INT4) {
        return group == 0 ? RIDGE_OK
                          : fail(RIDGE_INVALID_ARGUMENT,
                                 "group is %" PRId64 ", but only int4 storage has groups", group);
    }
    if (group < 0 || (group < options->k && group % GROUP_UNIT != 0)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "group is %" PRId64 "; it must be a multiple of %d, or at least the %" PRId64 " inputs",
                    group, GROUP_UNIT, options->k);
    }
    options->group = max_i64(GROUP_UNIT, round_up(min_i64(group, options->k), GROUP_UNIT));
    return RIDGE_OK;
}

ridge_status adopt_linear_options(ridge_linear_options *options, const ridge_linear_options *given) {
    *options = (ridge_linear_options)RIDGE_LINEAR_OPTIONS_INIT;
    TRY(adopt_struct(options, sizeof *options, given, "options"));
    TRY(check_side(options->n, "n, the number of outputs,"));
    TRY(check_side(options->k, "k, the number of inputs,"));
    if ((unsigned)options->storage >= STORAGE_COUNT) {
        return fail(RIDGE_INVALID_ARGUMENT, "storage is %d, which is no ridge_storage", options->storage);
    }
    if ((unsigned)options->activation >= ACTIVATION_COUNT) {
        return fail(RIDGE_INVALID_ARGUMENT, "activation is %d, which is no ridge_activation",
                    options->activation);
    }
    if (options->compute != RIDGE_FLOAT32 && options->compute != RIDGE_INT8) {
        return fail(RIDGE_INVALID_ARGUMENT, "compute is %s; it must be float32 or int8",
                    dtype_name(options->compute));
    }
    if (options->compute == RIDGE_INT8 && !has_scales(options->storage)) {
        return fail(RIDGE_INVALID_ARGUMENT, "compute is int8, which needs int8 or int4 storage, not %s",
                    traits_of_storage(options->storage).name);
    }
    return settle_group(options);
}

ridge_status ridge_linear_stored_bytes(const ridge_linear_options *options, int64_t *code_bytes,
                                       int64_t *scale_bytes) {
    ridge_linear_options form;
    TRY(adopt_linear_options(&form, options));
    TRY(require(code_bytes, "code_bytes"));
    TRY(require(scale_bytes, "scale_bytes"));
    *code_bytes = form.n * code_row_bytes(&form);
    *scale_bytes = form.n * scale_row_bytes(&form);
    return RIDGE_OK;
}

/* The least and the greatest of the weights and zero. */
typedef struct {
    float low, high;
} span;

static span span_of_weights(const float *weights, int64_t count) {
    span found = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        found.low = weights[i] < found.low ? weights[i] : found.low;
        found.high = weights[i] > found.high ? weights[i] : found.high;
    }
    return found;
}

/* Only a denormal scale is coarse enough to need the limits. */
static int nearest_code(float weight, float scale, float lowest, float highest) {
    const float ratio = scale == 0 ? 0 : weight / scale;
    const float limited = ratio < lowest ? lowest : ratio > highest ? highest : ratio;
    return (int)((limited + 0x1.8p23F) - 0x1.8p23F); /* Floats of that size are whole numbers. */
}

static void encode_int8(const float *weights, int64_t count, stored_row row) {
    const span found = span_of_weights(weights, count);
    float scale = fmaxf(-found.low, found.high) / 127;
    scale = isinf(scale * 127) ? nextafterf(scale, 0) : scale;
    store_float(RIDGE_FLOAT32, row.scales, 0, scale);
    for (int64_t i = 0; i < count; i++) {
        row.codes[i] = (uint8_t)nearest_code(weights[i], scale, -127, 127);
    }
}

/* Codes run from -8 to 7, so the scale's sign gives the longer side to the weight of greatest magnitude. The
 * scale is cut to bfloat16 before the codes are chosen, so its few digits cost no accuracy. */
static void encode_int4_group(const float *weights, int64_t count, uint8_t *codes, uint8_t *stored_scale) {
    const span found = span_of_weights(weights, count);
    const float wanted = -found.low >= found.high ? fmaxf(-found.low / 8, found.high / 7)
                                                  : -fmaxf(found.high / 8, -found.low / 7);
    const float scale = float_from_bits(float_bits(wanted) & 0xffff0000);
    const float lowest = isinf(scale * 8) ? -7 : -8;
    store_float(RIDGE_BFLOAT16, stored_scale, 0, scale);
    for (int64_t i = 0; i < count; i += 2) {
        const int second = i + 1 < count ? nearest_code(weights[i + 1], scale, lowest, 7) : 0;
        codes[i / 2] = (uint8_t)((nearest_code(weights[i], scale, lowest, 7) & 15) | (second & 15) << 4);
    }
}

void encode_row(const ridge_linear_options *form, const float *weights, stored_row row) {
    const int64_t k = form->k;
    if (form->storage == RIDGE_STORAGE_INT8) {
        encode_int8(weights, k, row);
    } else if (form->storage == RIDGE_STORAGE_INT4) {
        for (int64_t first = 0; first < k; first += form->group, row.scales += sizeof(uint16_t)) {
            encode_int4_group(weights + first, min_i64(form->group, k - first), row.codes + first / 2,
                              row.scales);
        }
    } else {
        const ridge_dtype dtype = traits_of_storage(form->storage).code_dtype;
        for (int64_t i = 0; i < k; i++) {
            store_float(dtype, row.codes, i, weights[i]);
        }
    }
}

void decode_row(const ridge_linear_options *form, stored_row row, float *weights) {
    const ridge_storage storage = form->storage;
    const int64_t k = form->k, group = form->group ? form->group : k;
    for (int64_t first = 0, number = 0; first < k; first += group, number++) {
        const float scale =
            has_scales(storage) ? load_float(traits_of_storage(storage).scale_dtype, row.scales, number) : 1;
        for (int64_t i = first; i < min_i64(first + group, k); i++) {
            weights[i] = has_scales(storage)
                             ? (float)code_at(storage, row.codes, i) * scale
                             : load_float(traits_of_storage(storage).code_dtype, row.codes, i);
        }
    }
}
