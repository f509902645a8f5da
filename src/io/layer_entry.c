#include "io/layer_entry.h"

#include "ops/linear/layer.h"

const char *layer_suffix(layer_tensor which) {
    return (const char *const[]){".codes", ".scales", ".bias"}[which];
}

tensor layer_tensor_shape(const ridge_linear_options *form, layer_tensor which) {
    const storage_traits traits = traits_of_storage(form->storage);
    tensor shape = {.rank = 2, .shape = {form->n}};
    if (which == LAYER_CODES) {
        tensor_set_dtype(&shape, traits.code_dtype);
        shape.shape[1] = code_row_bytes(form) / shape.element_size;
    } else if (which == LAYER_SCALES) {
        tensor_set_dtype(&shape, traits.scale_dtype);
        shape.shape[1] = scales_in_row(form);
        shape.rank = has_scales(form->storage) ? 2 : 0;
    } else {
        tensor_set_dtype(&shape, RIDGE_FLOAT32);
        shape.rank = form->bias ? 1 : 0;
    }
    return shape;
}

static ridge_status find_tensor(settings from, const tensor_set *set, layer_tensor which,
                                const tensor **found) {
    const char *name = arena_format(from.scope, "%s%s", from.name, layer_suffix(which));
    TRY(allocated(name));
    *found = tensor_set_find(set, name);
    return RIDGE_OK;
}

static ridge_status check_tensor(const ridge_linear_options *form, layer_tensor which, const tensor *found) {
    const tensor wanted = layer_tensor_shape(form, which);
    if (wanted.rank == 0 ||
        (found && found->dtype == wanted.dtype && tensors_have_one_shape(found, &wanted))) {
        return RIDGE_OK;
    }
    return fail(RIDGE_BAD_FILE, "its %s must be %s of shape %s, and the file has %s%s%s",
                layer_suffix(which) + 1, wanted.type_name, format_shape(&wanted).text,
                found ? found->type_name : "none", found ? " of shape " : "",
                found ? format_shape(found).text : "");
}

static ridge_status read_form(settings from, const tensor *codes, ridge_linear_options *options) {
    ridge_linear_options given = RIDGE_LINEAR_OPTIONS_INIT;
    const char *storage = NULL, *compute = NULL, *activation = NULL;
    TRY(read_text_setting(from, "storage", &storage));
    TRY(read_text_setting(from, "compute", &compute));
    TRY(read_text_setting(from, "activation", &activation));
    TRY(parse_storage(storage, &given.storage));
    TRY(parse_compute(compute, &given.compute));
    TRY(parse_activation(activation, &given.activation));
    TRY(read_setting(from, "inputs", 0, &given.k));
    TRY(given.storage == RIDGE_STORAGE_INT4 ? read_setting(from, "group", 1, &given.group) : RIDGE_OK);
    given.n = codes && codes->rank > 0 ? codes->shape[0] : 0;
    return adopt_linear_options(options, &given);
}

ridge_status read_layer(settings from, const tensor_set *set, ridge_linear_options *options) {
    const tensor *found[LAYER_TENSORS] = {NULL};
    for (layer_tensor which = 0; which < LAYER_TENSORS; which++) {
        TRY(find_tensor(from, set, which, &found[which]));
    }
    TRY(blame_file(read_form(from, found[LAYER_CODES], options)));
    TRY_IN(found[LAYER_BIAS] ? blame_file(tensor_as(found[LAYER_BIAS], RIDGE_FLOAT32, from.scope,
                                                    (const void **)&options->bias))
                             : RIDGE_OK,
           "its bias");
    for (layer_tensor which = 0; which < LAYER_TENSORS; which++) {
        TRY(check_tensor(options, which, found[which]));
    }
    options->codes = found[LAYER_CODES]->data;
    options->scales = has_scales(options->storage) ? found[LAYER_SCALES]->data : NULL;
    return RIDGE_OK;
}

ridge_status write_layer_settings(settings to, const ridge_linear_layer *layer) {
    const ridge_linear_options *form = &layer->form;
    TRY(write_text_setting(to, "storage", traits_of_storage(form->storage).name));
    TRY(write_text_setting(to, "compute", dtype_name(form->compute)));
    TRY(write_text_setting(to, "activation", activation_name(form->activation)));
    TRY(write_setting(to, "inputs", form->k));
    return form->group ? write_setting(to, "group", form->group) : RIDGE_OK;
}

ridge_status write_layer_tensor(output_file *file, const ridge_linear_layer *layer, layer_tensor which) {
    const tensor shape = layer_tensor_shape(&layer->form, which);
    const int64_t bytes = tensor_count(&shape) * shape.element_size;
    if (which == LAYER_BIAS) {
        return output_write(file, layer->form.bias, bytes);
    }
    arena scope = {0};
    stored_row all;
    ridge_status status = linear_export_into(layer, &scope, &all);
    status = status == RIDGE_OK ? output_write(file, which == LAYER_CODES ? all.codes : all.scales, bytes)
                                : status;
    arena_release(&scope);
    return status;
}
