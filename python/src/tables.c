/* Rows, tables and table files. Python has already checked these arrays' types and shapes. */
#include "tables.h"

#define TABLE_FILE_CAPSULE "ridge.table_file"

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

/* An array that the library writes, or keeps. It is never converted. */
static bool read_own(holder *held, PyObject *array, tensor *view) {
    operand read;
    if (!read_operand(held, array, "an array", ANY_ELEMENTS, &read)) {
        return false;
    }
    *view = read.view;
    return true;
}

/* The three that follow have this form: (an array to read, a number, an array to write). */
typedef struct {
    tensor from, to;
    native_call call;
} row_job;

static bool begin(holder *held, PyObject *const *arguments, const char *format, void *number, row_job *job) {
    return read_own(held, arguments[0], &job->from) && PyArg_Parse(arguments[1], format, number) &&
           read_own(held, arguments[2], &job->to) && native_begin(&job->call, Py_None, CALL_LONG);
}

/* (weights, bits, rows) */
PyObject *core_quantize(holder *held, PyObject *const *arguments) {
    row_job job;
    int32_t bits = 0;
    return begin(held, arguments, "i", &bits, &job) &&
                   native_end(&job.call, ridge_embedding_quantize(
                                             job.call.context, bits, job.from.shape[1], job.from.shape[0],
                                             (const float *)job.from.data, (void *)job.to.data))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* (rows, bits, weights) */
PyObject *core_dequantize(holder *held, PyObject *const *arguments) {
    row_job job;
    int32_t bits = 0;
    return begin(held, arguments, "i", &bits, &job) &&
                   native_end(&job.call, ridge_embedding_dequantize(job.call.context, bits, job.to.shape[1],
                                                                    job.to.shape[0], job.from.data,
                                                                    (float *)job.to.data))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* (weights, fraction, keep) */
PyObject *core_keep_by_norm(holder *held, PyObject *const *arguments) {
    row_job job;
    double fraction = 0;
    return begin(held, arguments, "d", &fraction, &job) &&
                   native_end(&job.call, ridge_embedding_keep_by_norm(
                                             job.call.context, job.from.shape[1], job.from.shape[0],
                                             (const float *)job.from.data, fraction, (uint8_t *)job.to.data))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* (bits, dim, rows, mapping, padding_index) */
static bool read_layout(holder *held, PyObject *tuple, ridge_embedding_layout *layout) {
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    PyObject *rows = NULL, *mapping = NULL;
    tensor of_rows, of_mapping = {0};
    if (!PyArg_ParseTuple(tuple, "ilOOl", &layout->bits, &layout->dim, &rows, &mapping,
                          &layout->padding_index) ||
        !read_own(held, rows, &of_rows) || (mapping != Py_None && !read_own(held, mapping, &of_mapping))) {
        return false;
    }
    layout->rows = of_rows.data;
    layout->row_count = of_rows.shape[0];
    layout->mapping = (const int32_t *)of_mapping.data;
    layout->mapping_count = of_mapping.shape[0];
    return true;
}

/* (layout, keep): moves the layout's rows and writes its mapping. Returns the number of rows kept. */
PyObject *core_prune(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    tensor keep;
    native_call call;
    if (!read_layout(held, arguments[0], &layout) || !read_own(held, arguments[1], &keep) ||
        !native_begin(&call, Py_None, CALL_USUAL)) {
        return NULL;
    }
    int64_t kept = 0;
    ridge_status status =
        ridge_embedding_prune(call.context, layout.bits, layout.dim, layout.row_count, keep.data,
                              (void *)layout.rows, (int32_t *)layout.mapping, &kept);
    return native_end(&call, status) ? PyLong_FromLong(kept) : NULL;
}

static void free_handle(table_handle *handle) {
    ridge_embedding_table_destroy(handle->table);
    Py_DECREF(handle->arrays);
    Py_DECREF(handle->device);
    PyMem_Free(handle);
}

static void destroy_table(PyObject *capsule) {
    free_handle(PyCapsule_GetPointer(capsule, TABLE_CAPSULE));
}

/* (layout, device) */
PyObject *core_create_table(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    if (!read_layout(held, arguments[0], &layout)) {
        return NULL;
    }
    table_handle *handle = PyMem_Malloc(sizeof *handle);
    if (!handle) {
        return PyErr_NoMemory();
    }
    *handle = (table_handle){NULL, layout, Py_NewRef(arguments[0]), Py_NewRef(arguments[1])};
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

static PyObject *layout_in(PyObject *owner, const ridge_table_file *file, const char *name) {
    ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    if (!succeeded(ridge_table_file_layout(file, name, &layout))) {
        return NULL;
    }
    const tensor rows = {layout.rows, RIDGE_UINT8, .rank = 2,
                         .shape = {layout.row_count, ridge_embedding_row_bytes(layout.bits, layout.dim)}};
    const tensor mapping = {(const uint8_t *)layout.mapping, RIDGE_INT32, .rank = 1,
                            .shape = {layout.mapping_count}};
    return Py_BuildValue("ilNNl", layout.bits, layout.dim, borrow_array(owner, &rows),
                         layout.mapping ? borrow_array(owner, &mapping) : Py_NewRef(Py_None),
                         layout.padding_index);
}

/* (path, whether to map it): a dictionary of layouts. */
PyObject *core_load_tables(holder *held, PyObject *const *arguments) {
    const char *path = NULL;
    ridge_table_file *file = NULL;
    native_call call;
    if (!PyArg_Parse(arguments[0], "y", &path) || !native_begin(&call, Py_None, CALL_USUAL) ||
        !native_end(&call,
                    (arguments[1] == Py_True ? ridge_table_file_map : ridge_table_file_open)(path, &file))) {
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
            !read_layout(held, PyTuple_GetItem(arguments[2], i), &layouts[i])) {
            return NULL;
        }
    }
    native_call call;
    return native_begin(&call, Py_None, CALL_USUAL) &&
                   native_end(&call, ridge_table_file_save(path, names, pointers, count))
               ? Py_NewRef(Py_None)
               : NULL;
}
