/* The extension's table of functions, and what they all share: a *holder* keeps a call's temporary objects
 * until it returns, and a failed status becomes an exception. */
#include "arrays.h"

void *hold(holder *held, void *object) {
    if (!object || held->count < HELD_INLINE) {
        return object ? held->objects[held->count++] = object : NULL;
    }
    held->overflow = held->overflow ? held->overflow : PyList_New(0);
    bool kept = held->overflow && PyList_Append(held->overflow, object) == 0;
    Py_DECREF((PyObject *)object);
    return kept ? object : NULL;
}

void *held_memory(holder *held, Py_ssize_t count, size_t size) {
    PyObject *bytes = hold(held, PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)size));
    return bytes ? PyBytes_AsString(bytes) : NULL;
}

/* OSError picks its subclass, such as FileNotFoundError, by the number. */
static void raise_os_error(PyObject *message) {
    const char *text = ridge_last_error(), *cause = strrchr(text, ':');
    for (int number = 1; cause && number <= EDQUOT; number++) {
        if (strcmp(cause + 1 + (cause[1] == ' '), strerror(number)) == 0) {
            PyObject *arguments = Py_BuildValue("iO", number, message);
            PyErr_SetObject(PyExc_OSError, arguments);
            Py_XDECREF(arguments);
            return;
        }
    }
    PyErr_SetObject(PyExc_OSError, message);
}

bool succeeded(ridge_status status) {
    /* After Ctrl-C, the exception is the one that Python's handler raises. */
    if (status == RIDGE_OK || (status == RIDGE_CANCELLED && PyErr_CheckSignals() != 0)) {
        return status == RIDGE_OK;
    }
    PyObject *message =
        PyUnicode_DecodeUTF8(ridge_last_error(), (Py_ssize_t)strlen(ridge_last_error()), "replace");
    if (!message) {
        return false;
    }
    switch (status) {
    case RIDGE_INVALID_ARGUMENT:
    case RIDGE_BAD_FILE:
        PyErr_SetObject(PyExc_ValueError, message);
        break;
    case RIDGE_OUT_OF_MEMORY:
        PyErr_SetObject(PyExc_MemoryError, message);
        break;
    case RIDGE_IO_ERROR:
        raise_os_error(message);
        break;
    case RIDGE_CANCELLED:
        PyErr_SetObject(PyExc_InterruptedError, message);
        break;
    default:
        PyErr_SetObject(PyExc_RuntimeError, message);
    }
    Py_DECREF(message);
    return false;
}

bool read_text(PyObject *object, const char *name, const char **text) {
    *text = NULL;
    if (object == Py_None) {
        return true;
    }
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "%s is %R; it must be a string", name, object);
        return false;
    }
    Py_ssize_t length = 0;
    *text = PyUnicode_AsUTF8AndSize(object, &length);
    if (*text && strlen(*text) != (size_t)length) {
        PyErr_Format(PyExc_ValueError, "%s has a null character", name);
        return false;
    }
    return *text != NULL;
}

static const struct {
    const char *name;
    core_function *function;
    Py_ssize_t argument_count;
    bool needs_no_numpy;
} functions[] = {
    {"set_threads", core_set_threads, 1, true},
    {"get_threads", core_get_threads, 0, true},
    {"borrow_threads", core_borrow_threads, 1, true},
    {"synchronize", core_synchronize, 1, true},
    {"row_bytes", core_row_bytes, 2},
    {"quantize", core_quantize, 3},
    {"dequantize", core_dequantize, 3},
    {"keep_by_norm", core_keep_by_norm, 3},
    {"prune", core_prune, 2},
    {"repack", core_repack, 2},
    {"create_table", core_create_table, 3},
    {"update_table", core_update_table, 3},
    {"count_unknown", core_count_unknown, 1},
    {"lookup", core_lookup, 14},
    {"create_layer", core_create_layer, 7},
    {"describe_layer", core_describe_layer, 1},
    {"read_layer", core_read_layer, 4},
    {"view_packed", core_view_packed, 1},
    {"unpack_layer", core_unpack_layer, 5},
    {"linear", core_linear, 6},
    {"load_tables", core_load_tables, 3},
    {"save_tables", core_save_tables, 3},
    {"matmul", core_matmul, 6},
    {"repeat", core_repeat, 6},
    {"create_kernel", core_create_kernel, 2},
    {"run_kernel", core_run_kernel, 8},
    {"emit_kernel", core_emit_kernel, 6},
    {"bench", core_bench, 6, true},
    {"check_answer", core_check_answer, 2, true},
    {"format_results", core_format_results, 2, true},
    {"save_results", core_save_results, 2, true},
};

enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

/* `self` is the function's row in the table. */
static PyObject *dispatch(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    size_t row = PyLong_AsSize_t(self);
    if (count != functions[row].argument_count) {
        return PyErr_Format(PyExc_TypeError, "%s takes %zd arguments", functions[row].name,
                            functions[row].argument_count);
    }
    /* Not at import: the harness must work even beside a numpy that this module was not built for. */
    static bool has_numpy;
    if (!has_numpy && !functions[row].needs_no_numpy) {
        has_numpy = import_numpy();
        if (!has_numpy) {
            return NULL;
        }
    }
    holder held; /* Clearing `objects` too would take 2% of a tiny call. */
    held.count = 0;
    held.overflow = held.site = NULL;
    held.on_host = NULL;
    PyObject *answer = functions[row].function(&held, arguments);
    while (held.count > 0) {
        Py_DECREF(held.objects[--held.count]);
    }
    Py_XDECREF(held.overflow);
    return answer;
}

static int add_contents(PyObject *module) {
    static PyMethodDef definitions[FUNCTION_COUNT];
    int status = PyModule_AddStringConstant(module, "version", ridge_version());
    for (size_t row = 0; row < FUNCTION_COUNT && status == 0; row++) {
        definitions[row] =
            (PyMethodDef){functions[row].name, (PyCFunction)(void (*)(void))dispatch, METH_FASTCALL};
        PyObject *number = PyLong_FromSize_t(row);
        PyObject *function = number ? PyCFunction_NewEx(&definitions[row], number, NULL) : NULL;
        status = PyModule_AddObjectRef(module, functions[row].name, function);
        Py_XDECREF(function);
        Py_XDECREF(number);
    }
    return status;
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ridge._core", NULL, -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && add_contents(module) != 0) {
        Py_CLEAR(module);
    }
    return module;
}
