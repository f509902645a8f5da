/* Kernels: making one from its source, and running or emitting a *call* of it, which is its arguments, its
 * constants and the size of its output. Numbers become values here, and arrays become views. */
#include "arrays.h"
#include "core/random.h"

#include <math.h>

#define KERNEL_CAPSULE "ridge.kernel"

/* What running and emitting both start with. */
enum { KERNEL, ARGUMENTS, CONSTANTS, OUTPUT, VARIANT, SHARED_COUNT };

static void destroy_kernel(PyObject *capsule) {
    ridge_kernel_destroy(PyCapsule_GetPointer(capsule, KERNEL_CAPSULE));
}

/* (source, (name, dtype, precision's dtype or None, max_iterations, fast_math, checked)) */
PyObject *core_create_kernel(holder *held, PyObject *const *arguments) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    const char *source = NULL;
    const char *dtype = NULL, *precision = NULL;
    int fast_math = 0, checked = 0;
    if (!read_text(arguments[0], "source", &source) ||
        !PyArg_ParseTuple(arguments[1], "sszlpp", &options.name, &dtype, &precision, &options.max_iterations,
                          &fast_math, &checked)) {
        return NULL;
    }
    options.dtype = dtype_named(dtype);
    options.precision = precision ? dtype_named(precision) : RIDGE_PRECISION_AUTO;
    options.fast_math = fast_math;
    options.checked = checked;
    ridge_kernel *kernel = NULL;
    if (!succeeded(ridge_kernel_create(source, &options, &kernel))) {
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(kernel, KERNEL_CAPSULE, destroy_kernel);
    if (!capsule) {
        ridge_kernel_destroy(kernel);
    }
    return capsule;
}

static bool read_number(PyObject *object, ridge_dtype dtype, ridge_kernel_value *value) {
    value->dtype = dtype;
    value->number = PyFloat_AsDouble(object);
    return value->number != -1 || !PyErr_Occurred();
}

/* A single number is read on the host, wherever it is, and a constant goes to the GPU that the arguments are
 * on. */
static bool read_array(holder *held, PyObject *object, const char *name, bool is_constant, operand *read) {
    PyObject *site = held->site;
    const char *on_host = held->on_host;
    if (!read_operand(held, object, name, PLAIN_NUMBERS, read)) {
        return false;
    }
    const bool is_on_gpu = read->view.place == PLACE_DEVICE;
    const bool moves = read->view.rank == 0 ? is_on_gpu : is_constant && site && !is_on_gpu;
    PyObject *numbers =
        moves ? hold(held, call_python("ridge._arrays", "as_numbers", "Os", object, name)) : NULL;
    if (moves && !(numbers && (is_on_gpu ? read_operand(held, numbers, name, PLAIN_NUMBERS, read)
                                         : adopt_gpu_array(
                                               held, call_python("ridge._gpu", "upload", "OO", site, numbers),
                                               name, read)))) {
        return false;
    }
    held->on_host = moves || read->view.rank == 0 ? on_host : held->on_host;
    return true;
}

static bool read_value(holder *held, PyObject *object, bool is_constant, ridge_kernel_value *value) {
    const char *name = is_constant ? "a constant" : "an argument";
    *value = (ridge_kernel_value){0};
    if (PyLong_Check(object)) {
        return read_number(object, PyBool_Check(object) ? RIDGE_BOOL : RIDGE_INT64, value);
    }
    if (PyFloat_CheckExact(object)) {
        return read_number(object, RIDGE_FLOAT64, value);
    }
    operand read;
    if (!read_array(held, object, name, is_constant, &read)) {
        return false;
    }
    value->dtype = read.view.dtype;
    value->rank = read.view.rank;
    value->data = value->rank ? read.view.data : NULL;
    value->number = value->rank ? 0 : dtype_load(value->dtype, read.view.data);
    /* The library refuses a rank that is too high. */
    memcpy(value->shape, read.view.shape,
           (size_t)min_i64(value->rank, RIDGE_KERNEL_MAX_RANK) * sizeof *value->shape);
    return true;
}

static bool read_output_size(PyObject *output, ridge_kernel_call *call) {
    if (output == Py_None) {
        return refuse("output is missing; give it to ridge.kernel or to the call");
    }
    int rank = read_counts(output, call->output, 3);
    bool valid = rank >= 1 && rank <= 3;
    for (int axis = 0; valid && axis < rank; axis++) {
        valid = call->output[axis] >= 0;
    }
    return rank >= 0 && (valid || refuse("output is %R; it must be one to three sizes: x, y, z", output));
}

static ridge_kernel *read_call(holder *held, PyObject *const *arguments, ridge_kernel_call *call) {
    *call = (ridge_kernel_call)RIDGE_KERNEL_CALL_INIT;
    call->argument_count = PyTuple_Size(arguments[ARGUMENTS]);
    call->constant_count = PyDict_Size(arguments[CONSTANTS]);
    ridge_kernel_value *values =
        held_memory(held, call->argument_count + call->constant_count, sizeof *values);
    if (!values || !read_output_size(arguments[OUTPUT], call) ||
        !read_text(arguments[VARIANT], "variant", &call->variant)) {
        return NULL;
    }
    call->arguments = values;
    for (Py_ssize_t i = 0; i < call->argument_count; i++) {
        if (!read_value(held, PyTuple_GetItem(arguments[ARGUMENTS], i), false, values++)) {
            return NULL;
        }
    }
    call->constants = values;
    PyObject *key = NULL, *constant = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(arguments[CONSTANTS], &position, &key, &constant); values++) {
        if (!read_value(held, constant, true, values) ||
            !read_text(key, "a constant's name", &values->name)) {
            return NULL;
        }
    }
    return PyCapsule_GetPointer(arguments[KERNEL], KERNEL_CAPSULE);
}

typedef struct {
    int64_t count;
    ridge_kernel_value forms[RIDGE_KERNEL_MAX_RESULTS];
    result arrays[RIDGE_KERNEL_MAX_RESULTS];
    void *data[RIDGE_KERNEL_MAX_RESULTS];
} result_set;

static bool overlaps_an_input(const ridge_kernel_call *call, const tensor *output) {
    bool overlaps = false;
    /* The constants follow the arguments (read_call). */
    for (int64_t i = 0; i < call->argument_count + call->constant_count && !overlaps; i++) {
        const ridge_kernel_value *input = &call->arguments[i];
        int64_t bytes = input->rank ? dtype_size(input->dtype) : 0;
        for (int axis = 0; axis < input->rank; axis++) {
            bytes *= input->shape[axis];
        }
        const tensor read = tensor_of_bytes(input->data, bytes);
        overlaps = spans_overlap(output, &read);
    }
    return overlaps;
}

static bool prepare_result(holder *held, const ridge_kernel_call *call, PyObject *out, result_set *all,
                           int64_t number) {
    const ridge_kernel_value *form = &all->forms[number];
    result *self = &all->arrays[number];
    const tensor *given = &self->target.view;
    operand like;
    set_like(&like, form->dtype);
    like.view.rank = form->rank;
    memcpy(like.view.shape, form->shape, sizeof form->shape);
    if (!out || !read_out(held, out, self) || !shape_result(held, self, &like)) {
        return false;
    }
    for (int64_t other = 0; other < number && out != Py_None; other++) {
        if (tensors_overlap(given, &all->arrays[other].target.view)) {
            return refuse("out['%s'] and out['%s'] overlap", all->forms[other].name, form->name);
        }
    }
    const tensor *target = place_result(
        held, self,
        out == Py_None || (tensor_is_plain(given, form->dtype) && !overlaps_an_input(call, given)));
    all->data[number] = target ? (void *)target->data : NULL;
    return target;
}

static bool prepare_results(holder *held, const ridge_kernel_call *call, PyObject *out, result_set *all) {
    const bool has_names = all->forms[0].name;
    if (has_names && out != Py_None && !PyDict_Check(out)) {
        PyErr_Format(PyExc_TypeError, "the kernel's results have names, so out must be a dictionary");
        return false;
    }
    for (int64_t i = 0; i < all->count; i++) {
        PyObject *given =
            has_names && out != Py_None ? hold(held, PyMapping_GetItemString(out, all->forms[i].name)) : out;
        if (!prepare_result(held, call, given, all, i)) {
            return false;
        }
    }
    return true;
}

static PyObject *finish_results(holder *held, const result_set *all) {
    if (!all->forms[0].name) {
        return finish_result(all->arrays);
    }
    PyObject *named = hold(held, PyDict_New());
    for (int64_t i = 0; named && i < all->count; i++) {
        PyObject *array = hold(held, finish_result(&all->arrays[i]));
        named = array && PyDict_SetItemString(named, all->forms[i].name, array) == 0 ? named : NULL;
    }
    return Py_XNewRef(named);
}

/* For the calls that take no context. */
static bool begin_compiling(native_call *native, ridge_kernel_call *call) {
    bool has_begun = native_begin(native, Py_None, CALL_LONG);
    call->cancel_context = has_begun ? native->context : NULL;
    return has_begun;
}

/* Listening for Ctrl-C costs more than a small call does. So the capsule's context is a hash of the types and
 * shapes of the last call that ran: another like it will not compile. */
static void *form_of(const ridge_kernel_call *call) {
    uint64_t hash = 1;
    for (int axis = 0; axis < 3; axis++) {
        hash = mix64(hash + (uint64_t)call->output[axis]);
    }
    for (const ridge_kernel_value *each = call->arguments; each < call->arguments + call->argument_count;
         each++) {
        hash = mix64(hash + each->dtype);
        for (int axis = 0; axis < min_i64(each->rank, RIDGE_KERNEL_MAX_RANK); axis++) {
            hash = mix64(hash + (uint64_t)each->shape[axis]);
        }
    }
    return (void *)(uintptr_t)hash; // NOLINT(performance-no-int-to-ptr)
}

static bool describe_results(ridge_kernel *kernel, ridge_kernel_call *call, bool may_compile,
                             result_set *all) {
    native_call native;
    if (!may_compile) {
        return succeeded(ridge_kernel_results(kernel, call, all->forms, &all->count));
    }
    return begin_compiling(&native, call) &&
           native_end(&native, ridge_kernel_results(kernel, call, all->forms, &all->count));
}

PyObject *core_run_kernel(holder *held, PyObject *const *arguments) {
    enum { SEED = SHARED_COUNT, OUT, DEVICE };
    ridge_kernel_call call;
    ridge_kernel *kernel = read_call(held, arguments, &call);
    if (!kernel || (arguments[SEED] != Py_None &&
                    !(PyArg_Parse(arguments[SEED], "l", &call.seed) &&
                      (call.seed >= 0 || refuse("seed is %R; it cannot be negative", arguments[SEED]))))) {
        return NULL;
    }
    result_set all;
    void *form = form_of(&call);
    bool may_compile = PyCapsule_GetContext(arguments[KERNEL]) != form;
    if (!describe_results(kernel, &call, may_compile, &all) ||
        !prepare_results(held, &call, arguments[OUT], &all)) {
        return NULL;
    }
    /* A few cells cannot take long, since loops are bounded. */
    enum { FEW_CELLS = 64 };
    bool may_be_long = may_compile || fabs((double)call.output[0] * (double)call.output[1] *
                                           (double)call.output[2]) > FEW_CELLS;
    native_call native;
    if (!native_begin_operator(&native, held, arguments[DEVICE], NULL, Py_None,
                               may_be_long ? CALL_LONG : CALL_USUAL) ||
        !native_end(&native, ridge_kernel_run(native.context, kernel, &call, all.data, all.count))) {
        return NULL;
    }
    PyCapsule_SetContext(arguments[KERNEL], form);
    return finish_results(held, &all);
}

PyObject *core_emit_kernel(holder *held, PyObject *const *arguments) {
    enum { TARGET = SHARED_COUNT };
    ridge_kernel_call call;
    ridge_kernel *kernel = read_call(held, arguments, &call);
    const char *target = NULL;
    char *code = NULL;
    int64_t size = 0;
    native_call native;
    bool emitted = kernel && read_text(arguments[TARGET], "target", &target) &&
                   begin_compiling(&native, &call) &&
                   native_end(&native, ridge_kernel_emit(kernel, &call, target, &code, &size));
    PyObject *text = emitted ? PyUnicode_FromStringAndSize(code, size) : NULL;
    free(code);
    return text;
}
