/* Rows, tables and table files. Python has already checked these arrays' types and shapes. */
#include "tables.h"

#define TABLE_FILE_CAPSULE "ridge.table_file"

static void *data_of(PyObject *array) {
    return PyArray_DATA((PyArrayObject *)array);
}

static int64_t extent_of(PyObject *array, int axis) {
    return PyArray_DIM((PyArrayObject *)array, axis);
}

/* (bits, dim) */
PyObject *core_row_bytes(holder *held, PyObject *const *arguments) {
    int32_t bits = 0;
    int64_t dim = 0;
    /* Quantizing no rows checks the two, and has the words for it. */
    return PyArg_Parse(arguments[0], "i", &bits) && PyArg_Parse(arguments[1], "l", &dim) &&
                   succeeded(ridge_embedding_quantize(NULL, bits, dim, 0, NULL, NULL))
               ? PyLong_FromLong(ridge_embedding_row_bytes(bits, dim))
               : NULL;
}

/* (weights, bits, rows) */
PyObject *core_quantize(holder *held, PyObject *const *arguments) {
    PyObject *weights = arguments[0];
    int32_t bits = 0;
    native_call call;
    if (!PyArg_Parse(arguments[1], "i", &bits) || !native_begin(&call, Py_None, CALL_LONG)) {
        return NULL;
    }
    ridge_status status =
        ridge_embedding_quantize(call.context, bits, extent_of(weights, 1), extent_of(weights, 0),
                                 data_of(weights), data_of(arguments[2]));
    return native_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

/* (rows, bits, weights) */
PyObject *core_dequantize(holder *held, PyObject *const *arguments) {
    PyObject *weights = arguments[2];
    int32_t bits = 0;
    native_call call;
    if (!PyArg_Parse(arguments[1], "i", &bits) || !native_begin(&call, Py_None, CALL_LONG)) {
        return NULL;
    }
    ridge_status status =
        ridge_embedding_dequantize(call.context, bits, extent_of(weights, 1), extent_of(weights, 0),
                                   data_of(arguments[0]), data_of(weights));
    return native_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

/* (weights, fraction, keep) */
PyObject *core_keep_by_norm(holder *held, PyObject *const *arguments) {
    PyObject *weights = arguments[0];
    double fraction = 0;
    native_call call;
    if (!PyArg_Parse(arguments[1], "d", &fraction) || !native_begin(&call, Py_None, CALL_LONG)) {
        return NULL;
    }
    ridge_status status =
        ridge_embedding_keep_by_norm(call.context, extent_of(weights, 1), extent_of(weights, 0),
                                     data_of(weights), fraction, data_of(arguments[2]));
    return native_end(&call, status) ? Py_NewRef(Py_None) : NULL;
}

/* (bits, dim, rows, mapping, padding_index) */
static bool read_layout(PyObject *tuple, ridge_embedding_layout *layout) {
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    PyObject *rows = NULL, *mapping = NULL;
    if (!PyArg_ParseTuple(tuple, "ilO!Ol", &layout->bits, &layout->dim, &PyArray_Type, &rows, &mapping,
                          &layout->padding_index)) {
        return false;
    }
    layout->rows = data_of(rows);
    layout->row_count = extent_of(rows, 0);
    if (mapping != Py_None) {
        layout->mapping = data_of(mapping);
        layout->mapping_count = extent_of(mapping, 0);
    }
    return true;
}

/* (layout, keep): moves the layout's rows and writes its mapping. Returns the number of rows kept. */
PyObject *core_prune(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    native_call call;
    if (!read_layout(arguments[0], &layout) || !native_begin(&call, Py_None, CALL_USUAL)) {
        return NULL;
    }
    int64_t kept = 0;
    ridge_status status =
        ridge_embedding_prune(call.context, layout.bits, layout.dim, layout.row_count, data_of(arguments[1]),
                              (void *)layout.rows, (int32_t *)layout.mapping, &kept);
    return native_end(&call, status) ? PyLong_FromLong(kept) : NULL;
}

static void free_handle(table_handle *handle) {
    ridge_embedding_table_destroy(handle->table);
    Py_DECREF(handle->layout);
    Py_DECREF(handle->device);
    PyMem_Free(handle);
}

static void destroy_table(PyObject *capsule) {
    free_handle(PyCapsule_GetPointer(capsule, TABLE_CAPSULE));
}

/* (layout, device) */
PyObject *core_create_table(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    if (!read_layout(arguments[0], &layout)) {
        return NULL;
    }
    table_handle *handle = PyMem_Malloc(sizeof *handle);
    if (!handle) {
        return PyErr_NoMemory();
    }
    *handle = (table_handle){NULL, layout.dim, Py_NewRef(arguments[0]), Py_NewRef(arguments[1])};
    native_call call;
    bool made = native_begin(&call, handle->device, CALL_USUAL) &&
                native_end(&call, ridge_embedding_table_create(call.context, &layout, &handle->table));
    PyObject *capsule = made ? PyCapsule_New(handle, TABLE_CAPSULE, destroy_table) : NULL;
    if (!capsule) {
        free_handle(handle);
    }
    return capsule;
}

static void close_file(PyObject *capsule) {
    ridge_table_file_close(PyCapsule_GetPointer(capsule, TABLE_FILE_CAPSULE));
}

/* A read-only array that keeps `owner` alive. */
static PyObject *borrow(PyObject *owner, const void *data, int type, int rank, const npy_intp *shape) {
    PyObject *array = PyArray_New(&PyArray_Type, rank, shape, type, NULL, (void *)data, 0, 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) != 0) {
        Py_CLEAR(array);
    }
    return array;
}

static PyObject *layout_in(PyObject *owner, const ridge_table_file *file, const char *name) {
    ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    if (!succeeded(ridge_table_file_layout(file, name, &layout))) {
        return NULL;
    }
    const npy_intp shape[] = {layout.row_count, ridge_embedding_row_bytes(layout.bits, layout.dim)};
    return Py_BuildValue("ilNNl", layout.bits, layout.dim, borrow(owner, layout.rows, NPY_UINT8, 2, shape),
                         layout.mapping ? borrow(owner, layout.mapping, NPY_INT32, 1, &layout.mapping_count)
                                        : Py_NewRef(Py_None),
                         layout.padding_index);
}

/* (path): a dictionary of layouts. */
PyObject *core_load_tables(holder *held, PyObject *const *arguments) {
    const char *path = NULL;
    ridge_table_file *file = NULL;
    native_call call;
    if (!PyArg_Parse(arguments[0], "y", &path) || !native_begin(&call, Py_None, CALL_USUAL) ||
        !native_end(&call, ridge_table_file_open(path, &file))) {
        return NULL;
    }
    PyObject *owner = hold(held, PyCapsule_New(file, TABLE_FILE_CAPSULE, close_file));
    if (!owner) {
        ridge_table_file_close(file);
        return NULL;
    }
    PyObject *layouts = hold(held, PyDict_New());
    for (int64_t i = 0; layouts && ridge_table_file_name(file, i); i++) {
        PyObject *layout = layout_in(owner, file, ridge_table_file_name(file, i));
        if (!layout || PyDict_SetItemString(layouts, ridge_table_file_name(file, i), layout) != 0) {
            layouts = NULL;
        }
        Py_XDECREF(layout);
    }
    return Py_XNewRef(layouts);
}

/* (path, names, layouts) */
PyObject *core_save_tables(holder *held, PyObject *const *arguments) {
    Py_ssize_t count = PyTuple_Size(arguments[1]);
    const char *path = NULL;
    const char **names = held_memory(held, count, sizeof *names);
    ridge_embedding_layout *layouts = held_memory(held, count, sizeof *layouts);
    const ridge_embedding_layout **pointers = held_memory(held, count, sizeof *pointers);
    if (!names || !layouts || !pointers || !PyArg_Parse(arguments[0], "y", &path)) {
        return NULL;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        pointers[i] = &layouts[i];
        if (!read_text(PyTuple_GetItem(arguments[1], i), "a table's name", &names[i]) ||
            !read_layout(PyTuple_GetItem(arguments[2], i), &layouts[i])) {
            return NULL;
        }
    }
    native_call call;
    return native_begin(&call, Py_None, CALL_USUAL) &&
                   native_end(&call, ridge_table_file_save(path, names, pointers, count))
               ? Py_NewRef(Py_None)
               : NULL;
}
