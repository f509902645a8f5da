/* One case of the harness, whose variants are Python callables. Everything but the timed call is a method of
 * a ridge._harness.RunningCase. The inputs stay Python's own objects, and a result is copied to the harness's
 * outputs outside the timer. The GIL is held throughout, so that a timed call costs only the call.
 *
 * Nothing here uses numpy's C interface, so `ridge judge` runs in any Python, whichever numpy that has. */
#include "core.h"

#include "bench/case.h"
#include "bench/harness.h"
#include "core/dtype.h"

typedef struct {
    PyObject *owner;       /* The Case. */
    PyObject *variants;    /* A tuple of (name, callable). */
    PyObject *input_sets;  /* A list of tuples of arguments, which `fill` may replace. */
    PyObject *outputs;     /* A tuple of (the name of a type, count). */
    PyObject *warnings;    /* A tuple of bytes. */
    PyObject *plain_types; /* A frozenset of those whose values cannot put off any work. */
    PyObject *sync;
    void *stream;        /* That the variants queue their work on, on a GPU. */
    int reports_seconds; /* The Case knows how long each call took, by a timer in another process. */
    ridge_method method;
    ridge_work work;
    PyObject *last_result;
    PyObject *stop[3]; /* The KeyboardInterrupt that ends the whole run. */
} python_case;

static python_case *case_of(const ridge_call *call) {
    return ridge_case_data(call->bench_case);
}

/* Turns the current exception into a status and a reason. */
static ridge_status failure(python_case *self) {
    if (!PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyObject *type = NULL, *value = NULL, *traceback = NULL;
        PyErr_Fetch(&type, &value, &traceback);
        PyErr_NormalizeException(&type, &value, &traceback);
        PyObject *explained = PyObject_CallMethod(self->owner, "explain", "O", value);
        Py_XDECREF(traceback);
        Py_XDECREF(value);
        Py_XDECREF(type);
        int is_wrong = 0, is_unavailable = 0;
        const char *reason = "it raised an exception";
        if (explained) {
            PyArg_ParseTuple(explained, "ppy", &is_wrong, &is_unavailable, &reason);
        }
        ridge_status status = ridge_fail(is_wrong         ? RIDGE_WRONG_ANSWER
                                         : is_unavailable ? RIDGE_UNAVAILABLE
                                                          : RIDGE_INVALID_ARGUMENT,
                                         "%s", reason);
        Py_XDECREF(explained);
        if (!PyErr_Occurred() || !PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
            PyErr_Clear();
            return status;
        }
    }
    PyErr_Fetch(&self->stop[0], &self->stop[1], &self->stop[2]);
    return ridge_fail(RIDGE_CANCELLED, "interrupted");
}

static ridge_status discard(python_case *self, PyObject *result) {
    Py_XDECREF(result);
    return result ? RIDGE_OK : failure(self);
}

/* ---- The timed call ---- */

/* Whether reading the value runs none of its maker's code. What a list holds is looked at after the timer. */
static bool is_settled(const python_case *self, PyObject *value, bool may_have_parts) {
    if (PyList_CheckExact(value) || PySet_Contains(self->plain_types, (PyObject *)Py_TYPE(value)) == 1) {
        return true;
    }
    bool settled = may_have_parts && (PyTuple_Check(value) || PyDict_CheckExact(value));
    PyObject *part = NULL;
    if (settled && PyTuple_Check(value)) {
        for (Py_ssize_t i = 0; settled && i < PyTuple_Size(value); i++) {
            settled = is_settled(self, PyTuple_GetItem(value, i), false);
        }
        return settled;
    }
    for (Py_ssize_t position = 0; settled && PyDict_Next(value, &position, NULL, &part);) {
        settled = is_settled(self, part, false);
    }
    return settled;
}

static ridge_status add_reported_seconds(const ridge_call *call) {
    python_case *self = case_of(call);
    PyObject *seconds = PyObject_CallMethod(self->owner, "seconds_of", "(O)", PyTuple_GetItem(call->data, 1));
    call->figures[0] += seconds ? PyFloat_AsDouble(seconds) : 0;
    return discard(self, seconds);
}

static ridge_status run(const ridge_call *call) {
    python_case *self = case_of(call);
    Py_CLEAR(self->last_result);
    PyObject *result =
        PyObject_Call(PyTuple_GetItem(call->data, 1), PyList_GetItem(self->input_sets, call->set), NULL);
    if (result && !is_settled(self, result, true)) {
        PyObject *lazy = result;
        result = PyObject_CallMethod(self->owner, "settle", "(O)", lazy);
        Py_DECREF(lazy);
    }
    self->last_result = result;
    if (!result || PyErr_CheckSignals() != 0) {
        return failure(self);
    }
    if (self->reports_seconds) {
        return add_reported_seconds(call);
    }
    return self->sync == Py_None ? RIDGE_OK : discard(self, PyObject_CallNoArgs(self->sync));
}

/* ---- The Case's other methods ---- */

/* Takes over `arrays`, which has one of the right type and size for each output. */
static ridge_status copy_to_outputs(const ridge_call *call, PyObject *arrays) {
    if (!arrays) {
        return failure(case_of(call));
    }
    ridge_status status = RIDGE_OK;
    for (Py_ssize_t i = 0; i < PyTuple_Size(arrays) && status == RIDGE_OK; i++) {
        Py_buffer array;
        if (PyObject_GetBuffer(PyTuple_GetItem(arrays, i), &array, PyBUF_SIMPLE) != 0) {
            status = failure(case_of(call));
            break;
        }
        status = ridge_upload(call->context, call->outputs[i], array.buf, array.len);
        PyBuffer_Release(&array);
    }
    Py_DECREF(arrays);
    return status;
}

static PyObject *ask(const ridge_call *call, const char *method) {
    return PyObject_CallMethod(case_of(call)->owner, method, "L", (long long)call->set);
}

static ridge_status fill(const ridge_call *call) {
    return discard(case_of(call), ask(call, "fill"));
}

static ridge_status reference(const ridge_call *call) {
    return copy_to_outputs(call, ask(call, "reference"));
}

static ridge_status precise_reference(const ridge_call *call) {
    return copy_to_outputs(call, ask(call, "precise_reference"));
}

static ridge_status begin_trial(const ridge_call *call) {
    python_case *self = case_of(call);
    PyObject *variant = PyTuple_GetItem(call->data, 1);
    return discard(self,
                   PyObject_CallMethod(self->owner, "begin_trial", "OL", variant, (long long)call->set));
}

static ridge_status prepare(const ridge_call *call) {
    python_case *self = case_of(call);
    return discard(self, PyObject_CallMethod(self->owner, "prepare", "(O)", PyTuple_GetItem(call->data, 1)));
}

static ridge_status fetch(const ridge_call *call) {
    python_case *self = case_of(call);
    PyObject *variant = PyTuple_GetItem(call->data, 1);
    ridge_status status = copy_to_outputs(call, PyObject_CallMethod(self->owner, "fetch", "OLO", variant,
                                                                    (long long)call->set, self->last_result));
    if (status == RIDGE_OK && Py_REFCNT(self->last_result) == 1) {
        status = discard(self, PyObject_CallMethod(self->owner, "spoil", "(O)", self->last_result));
    }
    Py_CLEAR(self->last_result);
    return status == RIDGE_OK ? discard(self, ask(call, "judge_arguments")) : status;
}

static ridge_status declare(ridge_case *bench_case) {
    python_case *self = ridge_case_data(bench_case);
    for (Py_ssize_t i = 0; i < PyTuple_Size(self->outputs); i++) {
        PyObject *output = PyTuple_GetItem(self->outputs, i);
        ridge_case_output(bench_case, dtype_named(PyBytes_AsString(PyTuple_GetItem(output, 0))),
                          PyLong_AsLongLong(PyTuple_GetItem(output, 1)));
    }
    bench_case->calls_report_seconds = self->reports_seconds;
    ridge_case_method(bench_case, &self->method);
    ridge_case_work(bench_case, &self->work);
    for (Py_ssize_t i = 0; i < PyTuple_Size(self->warnings); i++) {
        ridge_case_warn(bench_case, "%s", PyBytes_AsString(PyTuple_GetItem(self->warnings, i)));
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(self->variants); i++) {
        PyObject *pair = PyTuple_GetItem(self->variants, i);
        ridge_case_variant(bench_case,
                           RIDGE_VARIANT(.name = PyBytes_AsString(PyTuple_GetItem(pair, 0)), .run = run,
                                         .data = pair, .prepare = prepare, .poison = begin_trial,
                                         .fetch = fetch, .stream = self->stream, .keeps_results = true));
    }
    return RIDGE_OK;
}

/* ---- The module's functions ---- */

static PyObject *take_text(char *text, bool wanted) {
    PyObject *string = wanted ? PyUnicode_FromString(text) : NULL;
    free(text);
    return string;
}

static bool read_method(PyObject *fields, ridge_method *method) {
    const char *precision = NULL;
    int has_inputs = 0, has_precise = 0;
    if (!PyArg_ParseTuple(fields, "s(ddz)pp", &method->baseline, &method->relative_tolerance,
                          &method->absolute_tolerance, &precision, &has_inputs, &has_precise)) {
        return false;
    }
    method->precision = dtype_named(precision);
    method->fill = has_inputs ? fill : NULL;
    method->reference = reference;
    method->precise_reference = precision && has_precise ? precise_reference : NULL;
    return true;
}

static bool read_work(PyObject *fields, ridge_work *work) {
    int is_estimate = 0;
    const char *dtype = NULL;
    bool read = PyArg_ParseTuple(fields, "dddpz", &work->bytes, &work->bytes_written, &work->flops,
                                 &is_estimate, &dtype);
    work->dtype = dtype_named(dtype);
    work->is_estimate = is_estimate;
    return read;
}

/* An exception stays set, and ends the requests. */
static char *exchange_with(void *callable, const char *reply) {
    PyObject *request = PyObject_CallFunction(callable, "z", reply);
    const char *text = request && request != Py_None ? PyUnicode_AsUTF8AndSize(request, NULL) : NULL;
    char *copy = text ? strdup(text) : NULL;
    Py_XDECREF(request);
    return copy;
}

/* (case, parts, method, work, options, exchange), as ridge._harness.Case.run makes them. */
PyObject *core_bench(holder *held, PyObject *const *arguments) {
    python_case self = {arguments[0], .method = RIDGE_METHOD_INIT, .work = RIDGE_WORK_INIT};
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK(NULL, NULL, NULL, declare), {0}};
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    long long seed = 0;
    unsigned long long stream = 0;
    if (!PyArg_ParseTuple(arguments[1], "OOOOOOp", &self.variants, &self.input_sets, &self.outputs,
                          &self.warnings, &self.plain_types, &self.sync, &self.reports_seconds) ||
        !read_method(arguments[2], &self.method) || !read_work(arguments[3], &self.work) ||
        !PyArg_ParseTuple(arguments[4], "ssLdizK", &benchmarks->suite, &benchmarks->name, &seed,
                          &options.seconds, &options.threads, &options.device, &stream)) {
        return NULL;
    }
    options.seed = &(int64_t){seed};
    self.stream = (void *)(uintptr_t)stream;
    benchmarks->device = options.device;
    benchmarks->data = &self;
    self.method.input_sets = PyList_Size(self.input_sets);
    char *results = NULL;
    const bool is_asked = arguments[5] != Py_None;
    ridge_status status = is_asked ? bench_answer_requests(benchmarks, exchange_with, arguments[5])
                                   : ridge_bench_run(benchmarks, &options, &results);
    Py_XDECREF(self.last_result);
    if (is_asked && !self.stop[0]) {
        return !PyErr_Occurred() && succeeded(status) ? PyUnicode_FromString("{}") : NULL;
    }
    PyErr_Restore(self.stop[0], self.stop[1], self.stop[2]);
    return take_text(results, !self.stop[0] && succeeded(status));
}

static PyObject *check_answer(ridge_answer right, const Py_buffer arrays[3]) {
    right.expected = arrays[1].buf;
    right.precise = arrays[2].buf;
    ridge_status status = ridge_answer_check(&right, arrays[0].buf);
    if (status == RIDGE_WRONG_ANSWER) {
        return PyUnicode_FromString(ridge_last_error());
    }
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

/* ((actual, expected, precise or None, dtype, count), (rtol, atol, precision)). Returns why `actual` is
 * wrong, or None. */
PyObject *core_check_answer(holder *held, PyObject *const *arguments) {
    ridge_answer right = RIDGE_ANSWER_INIT;
    const char *precision = NULL, *dtype = NULL;
    Py_buffer arrays[3];
    long long count = 0;
    if (!PyArg_ParseTuple(arguments[1], "ddz", &right.relative_tolerance, &right.absolute_tolerance,
                          &precision) ||
        !PyArg_ParseTuple(arguments[0], "y*y*z*sL", &arrays[0], &arrays[1], &arrays[2], &dtype, &count)) {
        return NULL;
    }
    right.dtype = dtype_named(dtype);
    right.precision = dtype_named(precision);
    right.count = count;
    PyObject *objection = check_answer(right, arrays);
    for (int i = 0; i < 3; i++) {
        PyBuffer_Release(&arrays[i]);
    }
    return objection;
}

/* (results, format) */
PyObject *core_format_results(holder *held, PyObject *const *arguments) {
    const char *results = NULL, *format = NULL;
    char *text = NULL;
    bool made = read_text(arguments[0], "results", &results) && read_text(arguments[1], "format", &format) &&
                succeeded(ridge_results_format(results, format, &text));
    return take_text(text, made);
}
