/* Linear layers. Python has already checked the types and shapes of what they are made from. */
#include "tables.h"

#include "ops/linear/layer.h"

#define LAYER_CAPSULE "ridge.layer"

/* About 50 ms of one core, next to which catching Ctrl-C costs nothing. */
static const double long_call = 2e9;
/* About a microsecond. */
static const double brief_call = 65536;

typedef struct {
    ridge_linear_layer *layer;
    ridge_linear_options form;
    PyObject *device;
} layer_handle;

const ridge_linear_layer *layer_in(PyObject *capsule) {
    return PyCapsule_IsValid(capsule, LAYER_CAPSULE)
               ? ((layer_handle *)PyCapsule_GetPointer(capsule, LAYER_CAPSULE))->layer
               : NULL;
}

static void free_handle(layer_handle *handle) {
    ridge_linear_destroy(handle->layer);
    Py_DECREF(handle->device);
    PyMem_Free(handle);
}

static void destroy_layer(PyObject *capsule) {
    free_handle(PyCapsule_GetPointer(capsule, LAYER_CAPSULE));
}

PyObject *create_layer(const ridge_linear_options *options, PyObject *device_name) {
    layer_handle *handle = PyMem_Malloc(sizeof *handle);
    if (!handle) {
        return PyErr_NoMemory();
    }
    *handle = (layer_handle){NULL, RIDGE_LINEAR_OPTIONS_INIT, Py_NewRef(device_name)};
    native_call call;
    const bool made = native_begin(&call, device_name, CALL_LONG) &&
                      native_end(&call, ridge_linear_create(call.context, options, &handle->layer)) &&
                      succeeded(ridge_linear_describe(handle->layer, &handle->form));
    PyObject *capsule = made ? PyCapsule_New(handle, LAYER_CAPSULE, destroy_layer) : NULL;
    if (!capsule) {
        free_handle(handle);
    }
    return capsule;
}

/* (n, k, storage, compute, activation, group) */
static bool read_form(PyObject *form, ridge_linear_options *options) {
    const char *storage = NULL, *compute = NULL, *activation = NULL;
    *options = (ridge_linear_options)RIDGE_LINEAR_OPTIONS_INIT;
    return PyArg_ParseTuple(form, "llsssl", &options->n, &options->k, &storage, &compute, &activation,
                            &options->group) &&
           succeeded(parse_storage(storage, &options->storage)) &&
           succeeded(parse_compute(compute, &options->compute)) &&
           succeeded(parse_activation(activation, &options->activation));
}

/* A contiguous array of exactly that many bytes, or None. */
static bool read_bytes(holder *held, PyObject *array, const char *name, int64_t bytes, const void **data) {
    operand read;
    *data = NULL;
    if (array == Py_None || !read_operand(held, array, name, ANY_ELEMENTS, &read)) {
        return array == Py_None;
    }
    *data = read.view.data;
    const int64_t found = tensor_count(&read.view) * read.view.element_size;
    return found == bytes || refuse("%s has %zd bytes, and the layer needs %zd", name, found, bytes);
}

/* (form, weight, codes, scales, bias, device, variant) */
PyObject *core_create_layer(holder *held, PyObject *const *arguments) {
    ridge_linear_options options;
    int64_t code_bytes = 0, scale_bytes = 0;
    const int64_t size = sizeof(float);
    return read_form(arguments[0], &options) &&
                   succeeded(ridge_linear_stored_bytes(&options, &code_bytes, &scale_bytes)) &&
                   read_bytes(held, arguments[1], "weight", options.n * options.k * size,
                              (const void **)&options.weight) &&
                   read_bytes(held, arguments[2], "codes", code_bytes, &options.codes) &&
                   read_bytes(held, arguments[3], "scales", scale_bytes, &options.scales) &&
                   read_bytes(held, arguments[4], "bias", options.n * size, (const void **)&options.bias) &&
                   read_text(arguments[6], "variant", &options.variant)
               ? create_layer(&options, arguments[5])
               : NULL;
}

/* (layer): (form, variant, bias, bytes of codes, bytes of scales) */
PyObject *core_describe_layer(holder *held, PyObject *const *arguments) {
    const layer_handle *handle = PyCapsule_GetPointer(arguments[0], LAYER_CAPSULE);
    if (!handle) {
        return NULL;
    }
    const ridge_linear_options *form = &handle->form;
    const tensor bias = {(const uint8_t *)form->bias, RIDGE_FLOAT32, .rank = 1, .shape = {form->n}};
    return Py_BuildValue("(llsssl)sNll", form->n, form->k, traits_of_storage(form->storage).name,
                         dtype_name(form->compute), activation_name(form->activation), form->group,
                         form->variant, form->bias ? borrow_array(arguments[0], &bias) : Py_NewRef(Py_None),
                         form->n * code_row_bytes(form), form->n * scale_row_bytes(form));
}

/* (layer, weight, codes, scales): fills in the first array, or else the other two. */
PyObject *core_read_layer(holder *held, PyObject *const *arguments) {
    const layer_handle *handle = PyCapsule_GetPointer(arguments[0], LAYER_CAPSULE);
    const ridge_linear_options *form = handle ? &handle->form : NULL;
    const void *weight = NULL, *codes = NULL, *scales = NULL;
    native_call call;
    return form &&
                   read_bytes(held, arguments[1], "weight", form->n * form->k * (int64_t)sizeof(float),
                              &weight) &&
                   read_bytes(held, arguments[2], "codes", form->n * code_row_bytes(form), &codes) &&
                   read_bytes(held, arguments[3], "scales", form->n * scale_row_bytes(form), &scales) &&
                   native_begin(&call, handle->device, CALL_USUAL) &&
                   native_end(&call, arguments[1] != Py_None
                                         ? ridge_linear_dequantize(handle->layer, (float *)weight)
                                         : ridge_linear_export(handle->layer, (void *)codes, (void *)scales))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* (layer): (the bytes of its packed form, not copied; its lanes; whether its codes are unsigned) */
PyObject *core_view_packed(holder *held, PyObject *const *arguments) {
    const layer_handle *handle = PyCapsule_GetPointer(arguments[0], LAYER_CAPSULE);
    if (!handle || (!handle->layer->kernels && !refuse("a module's layer must be on the device 'cpu'"))) {
        return NULL;
    }
    const panel_layout *layout = &handle->layer->panels;
    const tensor packed = {(const uint8_t *)handle->layer->bias, RIDGE_UINT8, .rank = 1,
                           .shape = {packed_places(&handle->form, layout).bytes}};
    return Py_BuildValue("NlN", borrow_array(arguments[0], &packed), layout->lanes,
                         PyBool_FromLong(layout->is_unsigned));
}

/* (form, packed, lanes, is_unsigned, has_bias): a layer from the packed form of any processor. */
PyObject *core_unpack_layer(holder *held, PyObject *const *arguments) {
    ridge_linear_options stated, options;
    int64_t lanes = 0;
    if (!read_form(arguments[0], &stated) || !succeeded(adopt_linear_options(&options, &stated)) ||
        !PyArg_Parse(arguments[2], "l", &lanes) ||
        (lanes != 4 && lanes != 8 && lanes != 16 &&
         !refuse("no processor packs layers in %zd lanes", lanes))) {
        return NULL;
    }
    const panel_layout layout = lay_out_panels(&options, lanes, arguments[3] == Py_True);
    const int64_t bytes = packed_places(&options, &layout).bytes;
    const void *packed = NULL;
    stored_row all;
    if (!read_bytes(held, arguments[1], "packed", bytes, &packed) || !(packed || refuse("packed is None")) ||
        !(all.codes = held_memory(held, options.n, code_row_bytes(&options))) ||
        !(all.scales = held_memory(held, options.n, scale_row_bytes(&options))) ||
        !(options.bias = held_memory(held, options.n, sizeof *options.bias))) {
        return NULL;
    }
    unpack_all(&options, &layout, packed, all);
    options.codes = all.codes;
    options.scales = all.scales;
    options.bias = packed && arguments[4] == Py_True
                       ? memcpy((float *)options.bias, packed, (size_t)options.n * sizeof *options.bias)
                       : NULL;
    return create_layer(&options, Py_None);
}

/* Rows that are not evenly spaced are copied. */
static bool place_rows(holder *held, operand *rows, int64_t *stride) {
    tensor *x = &rows->view;
    if (find_row_stride(x, stride)) {
        return true;
    }
    *stride = 0;
    if (x->place == PLACE_DEVICE) {
        return conform_on_gpu(held, "as_float_bits", "x", rows);
    }
    tensor copy = *x;
    int64_t bytes = 0;
    if (!succeeded(tensor_lay_out(&copy, false, &bytes)) || !(copy.data = held_memory(held, bytes, 1))) {
        return false;
    }
    tensor_copy(&copy, x);
    *x = copy;
    return true;
}

/* (layer, x, out, dtype, PyTorch's threads, the name of an activation in place of the layer's or None) */
PyObject *core_linear(holder *held, PyObject *const *arguments) {
    const layer_handle *handle = PyCapsule_GetPointer(arguments[0], LAYER_CAPSULE);
    operand x;
    const char *activation = NULL;
    if (!handle || !read_floats(held, arguments[1], "x", &x) ||
        !read_text(arguments[5], "activation", &activation)) {
        return NULL;
    }
    ridge_linear_layer layer = *handle->layer; /* The copy shares the weights, and owns nothing. */
    if (activation && !succeeded(parse_activation(activation, &layer.form.activation))) {
        return NULL;
    }
    const int last = x.view.rank - 1;
    if (last < 0 || x.view.shape[last] != handle->form.k) {
        return PyErr_Format(PyExc_ValueError,
                            "x has the shape %R; its last axis must be the layer's %zd inputs",
                            shape_of(held, &x.view), handle->form.k);
    }
    ridge_linear_problem problem = {sizeof problem, 1, .x_dtype = x.view.dtype};
    for (int axis = 0; axis < last; axis++) {
        problem.m *= x.view.shape[axis];
    }
    operand like = {x.view};
    like.view.shape[last] = handle->form.n;
    result y;
    if (!shape_float_result(held, arguments[2], arguments[3], arguments[1], &like, &y) ||
        !place_rows(held, &x, &problem.x_stride)) {
        return NULL;
    }
    const bool fits = y.out == Py_None || (find_row_stride(&y.target.view, &problem.y_stride) &&
                                           !spans_overlap(&y.target.view, &x.view));
    const tensor *target = place_result(held, &y, fits);
    if (!target) {
        return NULL;
    }
    problem.x = x.view.data;
    problem.y = (void *)target->data;
    problem.y_dtype = like.view.dtype;
    problem.y_stride = fits ? problem.y_stride : 0;
    const double size = (double)problem.m * (double)handle->form.n * (double)(handle->form.k + 1);
    native_call call;
    return native_begin_operator(&call, held, handle->device, "the layer", arguments[4],
                                 size > long_call    ? CALL_LONG
                                 : size > brief_call ? CALL_USUAL
                                                     : CALL_BRIEF) &&
                   native_end(&call, ridge_linear(call.context, &layer, &problem))
               ? finish_result(&y)
               : NULL;
}
