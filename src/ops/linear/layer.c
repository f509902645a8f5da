/* Making a layer from weights, and getting them back. Both go an output at a time, through the stored form.
 */
#include "ops/linear/layer.h"

/* About a tenth of a millisecond of packing. */
enum { WEIGHTS_PER_THREAD = 1 << 15 };

/* ---- Making ---- */

typedef struct {
    ridge_linear_layer *layer;
    const ridge_linear_options *given;
    const thread_pool *pool;
    int64_t parts;
    uint8_t *buffers; /* For each part: a row of floats, of codes, and of scales. */
    int64_t buffer_bytes;
    _Atomic int64_t first_bad_output;
    atomic_bool has_tiny_weights;
} packing;

/* The position of the first value that is NaN, or not below `limit` in magnitude; or else `count`. */
static int64_t first_beyond(const float *values, int64_t count, float limit) {
    int64_t position = 0;
    while (position < count && fabsf(values[position]) < limit) {
        position++;
    }
    return position;
}

/* The least magnitude that would round to infinity. */
static float limit_of(ridge_storage storage) {
    return storage == RIDGE_STORAGE_FLOAT16    ? 65520
           : storage == RIDGE_STORAGE_BFLOAT16 ? 0x1.ffp127F
                                               : INFINITY;
}

/* One output's weights as the caller gave them, and in the stored form. Either may be in the part's buffer.
 */
static ridge_status take_row(const packing *job, int64_t part, int64_t output, stored_row *row) {
    const ridge_linear_options *given = job->given;
    uint8_t *buffer = job->buffers + part * job->buffer_bytes;
    const float *weights = (const float *)buffer;
    if (given->codes) {
        *row = row_in(given, given->codes, given->scales, output);
        decode_row(given, *row, (float *)buffer);
    } else if (given->k > 0) {
        weights = given->weight + output * given->k;
    }
    const int64_t bad = first_beyond(weights, given->k, limit_of(given->storage));
    if (bad < given->k) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "weight[%" PRId64 ", %" PRId64 "] is %g, which is not finite in %s", output, bad,
                    weights[bad],
                    has_scales(given->storage) ? "float32" : traits_of_storage(given->storage).name);
    }
    if (!given->codes) {
        *row = (stored_row){buffer, buffer + code_row_bytes(given)};
        encode_row(given, weights, *row);
    }
    return RIDGE_OK;
}

static void keep_row(ridge_linear_layer *layer, stored_row row, int64_t output) {
    const ridge_linear_options *form = &layer->form;
    const stored_row kept = row_in(form, layer->codes, layer->scales, output);
    if (layer->kernels) {
        pack_row(form, &layer->panels, row, output, layer->codes);
    } else {
        memcpy(kept.codes, row.codes, (size_t)code_row_bytes(form));
    }
    if (layer->scales) {
        memcpy(kept.scales, row.scales, (size_t)scale_row_bytes(form));
    }
}

static void note_bad_output(packing *job, int64_t output) {
    int64_t first = job->first_bad_output;
    while (output < first && !atomic_compare_exchange_weak(&job->first_bad_output, &first, output)) {
    }
}

static void pack_part(void *argument, int64_t part) {
    packing *job = argument;
    const ridge_linear_options *form = &job->layer->form;
    const linear_kernels *bfloats =
        form->storage == RIDGE_STORAGE_BFLOAT16 ? job->layer->variant->bfloats : NULL;
    const int64_t end = split_point(form->n, job->parts, part + 1);
    for (int64_t output = split_point(form->n, job->parts, part); output < end && !job->pool->cancelled;
         output++) {
        stored_row row;
        if (take_row(job, part, output, &row) != RIDGE_OK) {
            note_bad_output(job, output);
            return;
        }
        keep_row(job->layer, row, output);
        if (bfloats && bfloats->has_tiny_values(row.codes, form->k)) {
            job->has_tiny_weights = true;
        }
    }
}

static ridge_status pack_weights(ridge_context *context, ridge_linear_layer *layer,
                                 const ridge_linear_options *given, arena *temporary) {
    packing job = {layer,
                   given,
                   &context->pool,
                   threads_for(&context->pool, given->n * given->k, WEIGHTS_PER_THREAD),
                   .buffer_bytes = round_up((given->k + 2) * (int64_t)sizeof(float), CACHE_LINE),
                   .first_bad_output = given->n};
    job.buffers = arena_allocate(temporary, job.parts, job.buffer_bytes);
    TRY(allocated(job.buffers));
    TRY(parallel_for(&context->pool, job.parts, pack_part, &job));
    layer->has_tiny_weights = job.has_tiny_weights;
    /* A message stays with the thread that met the bad weight, so the calling thread reads that row again. */
    stored_row row;
    return job.first_bad_output < given->n ? take_row(&job, 0, job.first_bad_output, &row) : RIDGE_OK;
}

static ridge_status keep_bias(ridge_linear_layer *layer, const float *bias) {
    const int64_t n = layer->form.n, bad = bias ? first_beyond(bias, n, INFINITY) : n;
    if (bad < n) {
        return fail(RIDGE_INVALID_ARGUMENT, "bias[%" PRId64 "] is %g, which is not finite", bad, bias[bad]);
    }
    layer->form.bias = bias ? memcpy(layer->bias, bias, (size_t)n * sizeof *bias) : NULL;
    return RIDGE_OK;
}

static ridge_status allocate_packed(ridge_linear_layer *layer) {
    const ridge_linear_options *form = &layer->form;
    layer->panels =
        lay_out_panels(form, layer->kernels->lanes, layer->kernels->has_unsigned_codes[form->storage]);
    const packed_form places = packed_places(form, &layer->panels);
    uint8_t *block = arena_allocate(&layer->scope, places.bytes, 1);
    TRY(allocated(block));
    layer->bias = (float *)block;
    layer->scales = form->storage == RIDGE_STORAGE_INT8 ? block + places.scales_at : NULL;
    layer->codes = block + places.panels_at;
    return RIDGE_OK;
}

static ridge_status allocate_stored(ridge_linear_layer *layer, arena *home) {
    const ridge_linear_options *form = &layer->form;
    TRY(allocated(layer->bias = arena_allocate(&layer->scope, form->n, sizeof *layer->bias)));
    TRY(allocated(layer->codes = arena_allocate(home, form->n, code_row_bytes(form))));
    return has_scales(form->storage)
               ? allocated(layer->scales = arena_allocate(home, form->n, scale_row_bytes(form)))
               : RIDGE_OK;
}

static ridge_status move_to_device(ridge_linear_layer *layer, void **array, int64_t bytes) {
    const void *host = *array;
    TRY(device_allocate_in(layer->device, &layer->scope, bytes, array));
    return bytes ? layer->device->backend->upload(layer->device, *array, host, bytes) : RIDGE_OK;
}

static ridge_status fill_layer(ridge_context *context, ridge_linear_layer *layer,
                               const ridge_linear_options *given, arena *temporary) {
    const bool on_host = device_is_host(layer->device);
    TRY(layer->kernels ? allocate_packed(layer)
                       : allocate_stored(layer, on_host ? &layer->scope : temporary));
    TRY(keep_bias(layer, given->bias));
    TRY(pack_weights(context, layer, given, temporary));
    if (on_host) {
        return layer->kernels ? linear_reserve(context, layer) : RIDGE_OK;
    }
    TRY(move_to_device(layer, (void **)&layer->codes, given->n * code_row_bytes(given)));
    TRY(move_to_device(layer, (void **)&layer->scales, given->n * scale_row_bytes(given)));
    return move_to_device(layer, (void **)&layer->bias, given->n * (int64_t)sizeof(float));
}

static ridge_status check_arrays(const ridge_linear_options *options) {
    if (options->weight && options->codes) {
        return fail(RIDGE_INVALID_ARGUMENT, "give weight or codes, not both");
    }
    if (options->codes) {
        return options->n * scale_row_bytes(options) > 0 ? require(options->scales, "scales") : RIDGE_OK;
    }
    return options->n * options->k > 0 ? require(options->weight, "weight") : RIDGE_OK;
}

ridge_status ridge_linear_create(ridge_context *context, const ridge_linear_options *options,
                                 ridge_linear_layer **layer) {
    TRY(require(layer, "layer"));
    *layer = NULL;
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_linear_options given;
    TRY(adopt_linear_options(&given, options));
    TRY(check_arrays(&given));
    given.codes = given.k > 0 ? given.codes : NULL;
    const linear_variant *variant = variant_choose(&linear_variants, context_kind(context), given.variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    ridge_linear_layer *made = memory_allocate(sizeof *made);
    TRY(allocated(made));
    *made =
        (ridge_linear_layer){given, variant, device_retain(context->device),
                             .kernels = given.compute == RIDGE_INT8 ? variant->integers : variant->floats};
    made->form.weight = NULL;
    made->form.codes = made->form.scales = NULL;
    made->form.variant = variant->header.name;
    arena temporary = {0};
    ridge_status status = fill_layer(context, made, &given, &temporary);
    arena_release(&temporary);
    if (status == RIDGE_OK) {
        *layer = made;
    } else {
        ridge_linear_destroy(made);
    }
    return status;
}

void ridge_linear_destroy(ridge_linear_layer *layer) {
    if (layer) {
        arena_release(&layer->scope);
        device_drop(layer->device);
        memory_release(layer);
    }
}

/* ---- Reading back ---- */

ridge_status ridge_linear_describe(const ridge_linear_layer *layer, ridge_linear_options *options) {
    TRY(require(layer, "layer"));
    return answer_struct(options, &layer->form, sizeof layer->form, "options");
}

static ridge_status copy_out(const ridge_linear_layer *layer, void *host, const void *array, int64_t bytes) {
    return bytes ? layer->device->backend->download(layer->device, host, array, bytes) : RIDGE_OK;
}

ridge_status ridge_linear_export(const ridge_linear_layer *layer, void *codes, void *scales) {
    TRY(require(layer, "layer"));
    const ridge_linear_options *form = &layer->form;
    const int64_t code_bytes = form->n * code_row_bytes(form), scale_bytes = form->n * scale_row_bytes(form);
    TRY(code_bytes ? require(codes, "codes") : RIDGE_OK);
    TRY(scale_bytes ? require(scales, "scales") : RIDGE_OK);
    if (layer->kernels) {
        unpack_all(form, &layer->panels, (const uint8_t *)layer->bias, (stored_row){codes, scales});
        return RIDGE_OK;
    }
    TRY(copy_out(layer, codes, layer->codes, code_bytes));
    return copy_out(layer, scales, layer->scales, scale_bytes);
}

ridge_status linear_export_into(const ridge_linear_layer *layer, arena *scope, stored_row *all) {
    const ridge_linear_options *form = &layer->form;
    TRY(allocated(all->codes = arena_allocate(scope, form->n, code_row_bytes(form))));
    TRY(allocated(all->scales = arena_allocate(scope, form->n, scale_row_bytes(form))));
    return ridge_linear_export(layer, all->codes, all->scales);
}

ridge_status ridge_linear_dequantize(const ridge_linear_layer *layer, float *weight) {
    TRY(require(layer, "layer"));
    const ridge_linear_options *form = &layer->form;
    if (form->n * form->k == 0) {
        return RIDGE_OK;
    }
    TRY(require(weight, "weight"));
    arena scope = {0};
    stored_row all;
    const ridge_status status = linear_export_into(layer, &scope, &all);
    for (int64_t output = 0; status == RIDGE_OK && output < form->n; output++) {
        decode_row(form, row_in(form, all.codes, all.scales, output), weight + output * form->k);
    }
    arena_release(&scope);
    return status;
}
