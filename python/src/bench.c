/* One case of the harness, whose variants are Python callables. The inputs stay Python's own objects, and a
 * result is copied to the harness's outputs only when it is to be checked, outside the timer. The GIL is held
 * throughout, so that a timed call costs only the call. */
#include "core.h"

typedef struct {
    PyObject *variants;   /* A tuple of (name, callable). */
    PyObject *input_sets; /* A tuple of tuples of arguments. */
    PyObject *expected;   /* For each set, a tuple of contiguous arrays. */
    PyObject *gate;       /* ridge._bench._Gate */
    PyObject *sync;
    ridge_method method;
    ridge_work work;
    PyObject *last_result;
    PyObject *stop[3]; /* An exception that ends the whole run, such as KeyboardInterrupt. */
} python_case;

static python_case *case_of(const ridge_call *call) {
    return ridge_case_data(call->bench_case);
}

/* Turns the current exception into the row's reason. */
static ridge_status failure(python_case *self) {
    if (!PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Fetch(&self->stop[0], &self->stop[1], &self->stop[2]);
        return ridge_fail(RIDGE_CANCELLED, "interrupted");
    }
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = PyObject_CallMethod(self->gate, "describe", "O", value);
    ridge_fail(RIDGE_INVALID_ARGUMENT, "%s", text ? PyBytes_AsString(text) : "it raised an exception");
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(traceback);
    Py_XDECREF(value);
    Py_XDECREF(type);
    return RIDGE_INVALID_ARGUMENT;
}

static ridge_status discard(python_case *self, PyObject *result) {
    Py_XDECREF(result);
    return result ? RIDGE_OK : failure(self);
}

static ridge_status run(const ridge_call *call) {
    python_case *self = case_of(call);
    Py_CLEAR(self->last_result);
    self->last_result =
        PyObject_Call(PyTuple_GetItem(call->data, 1), PyTuple_GetItem(self->input_sets, call->set), NULL);
    if (!self->last_result || PyErr_CheckSignals() != 0) {
        return failure(self);
    }
    return self->sync == Py_None ? RIDGE_OK : discard(self, PyObject_CallNoArgs(self->sync));
}

static void copy_to_outputs(PyObject *arrays, const ridge_call *call) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(arrays); i++) {
        PyArrayObject *array = (PyArrayObject *)PyTuple_GetItem(arrays, i);
        memcpy(call->outputs[i], PyArray_DATA(array), (size_t)PyArray_NBYTES(array));
    }
}

static ridge_status reference(const ridge_call *call) {
    copy_to_outputs(PyTuple_GetItem(case_of(call)->expected, call->set), call);
    return RIDGE_OK;
}

static ridge_status mend_inputs(const ridge_call *call) {
    return discard(case_of(call), PyObject_CallMethod(case_of(call)->gate, "mend", "l", call->set));
}

/* Otherwise numpy.empty could hand this right answer to a variant that writes nothing. */
static void spoil_if_unshared(PyObject *result) {
    PyArrayObject *array = (PyArrayObject *)result;
    if (PyArray_Check(result) && Py_REFCNT(result) == 1 && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA)) {
        memset(PyArray_DATA(array), 0xff, (size_t)PyArray_NBYTES(array));
    }
}

static ridge_status fetch(const ridge_call *call) {
    python_case *self = case_of(call);
    PyObject *arrays = PyObject_CallMethod(self->gate, "admit", "OlO", PyTuple_GetItem(call->data, 0),
                                           call->set, self->last_result);
    if (!arrays) {
        return failure(self);
    }
    copy_to_outputs(arrays, call);
    Py_DECREF(arrays);
    spoil_if_unshared(self->last_result);
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench_case) {
    python_case *self = ridge_case_data(bench_case);
    PyObject *outputs = PyTuple_GetItem(self->expected, 0);
    for (Py_ssize_t i = 0; i < PyTuple_Size(outputs); i++) {
        PyArrayObject *output = (PyArrayObject *)PyTuple_GetItem(outputs, i);
        ridge_case_output(bench_case, dtype_of(output), PyArray_SIZE(output));
    }
    ridge_case_method(bench_case, &self->method);
    ridge_case_work(bench_case, &self->work);
    for (Py_ssize_t i = 0; i < PyTuple_Size(self->variants); i++) {
        PyObject *pair = PyTuple_GetItem(self->variants, i);
        ridge_case_variant(bench_case,
                           RIDGE_VARIANT(.name = PyBytes_AsString(PyTuple_GetItem(pair, 0)), .run = run,
                                         .data = pair, .poison = mend_inputs, .fetch = fetch));
    }
    return RIDGE_OK;
}

static PyObject *take_text(char *text, bool wanted) {
    PyObject *string = wanted ? PyUnicode_FromString(text) : NULL;
    free(text);
    return string;
}

/* ((name, variants, input_sets, expected, gate, sync, baseline, rtol, atol, bytes, flops, threads, seconds))
 */
PyObject *core_bench(holder *held, PyObject *const *arguments) {
    python_case self = {.method = RIDGE_METHOD_INIT, .work = RIDGE_WORK_INIT};
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("python", NULL, NULL, declare), {0}};
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments[0], "sOOOOOsddddid", &benchmarks->name, &self.variants, &self.input_sets,
                          &self.expected, &self.gate, &self.sync, &self.method.baseline,
                          &self.method.relative_tolerance, &self.method.absolute_tolerance, &self.work.bytes,
                          &self.work.flops, &options.threads, &options.seconds)) {
        return NULL;
    }
    benchmarks->data = &self;
    self.method.input_sets = PyTuple_Size(self.input_sets);
    self.method.reference = reference;
    char *results = NULL;
    ridge_status status = ridge_bench_run(benchmarks, &options, &results);
    Py_XDECREF(self.last_result);
    PyErr_Restore(self.stop[0], self.stop[1], self.stop[2]);
    return take_text(results, !self.stop[0] && succeeded(status));
}

/* (results, format) */
PyObject *core_format_results(holder *held, PyObject *const *arguments) {
    const char *results = NULL, *format = NULL;
    char *text = NULL;
    bool made = read_text(arguments[0], "results", &results) && read_text(arguments[1], "format", &format) &&
                succeeded(ridge_results_format(results, format, &text));
    return take_text(text, made);
}
