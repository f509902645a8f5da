/* Rows and tables. Python has already checked these arrays' types and shapes. */
#include "tables.h"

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

bool read_layout(holder *held, PyObject *tuple, ridge_embedding_layout *layout) {
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    PyObject *rows = NULL, *mapping = NULL;
    tensor of_rows, of_mapping = {0};
    int is_tbe = 0;
    if (!PyArg_ParseTuple(tuple, "ilOOlpl", &layout->bits, &layout->dim, &rows, &mapping,
                          &layout->padding_index, &is_tbe, &layout->unknown_index) ||
        !read_own(held, rows, &of_rows) || (mapping != Py_None && !read_own(held, mapping, &of_mapping))) {
        return false;
    }
    layout->rows = of_rows.data;
    layout->row_count = of_rows.shape[0];
    layout->row_stride = of_rows.shape[1];
    layout->row_layout = is_tbe ? RIDGE_ROWS_TBE : RIDGE_ROWS_PYTORCH;
    layout->unknown = layout->unknown_index == UNKNOWN_IS_ERROR     ? RIDGE_UNKNOWN_ERROR
                      : layout->unknown_index == UNKNOWN_IS_SKIPPED ? RIDGE_UNKNOWN_SKIP
                                                                    : RIDGE_UNKNOWN_REPLACE;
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

/* (layout, rows) */
PyObject *core_repack(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    tensor rows;
    native_call call;
    return read_layout(held, arguments[0], &layout) && read_own(held, arguments[1], &rows) &&
                   native_begin(&call, Py_None, CALL_USUAL) &&
                   native_end(&call, ridge_embedding_repack(&layout, (void *)rows.data))
               ? Py_NewRef(Py_None)
               : NULL;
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

/* (layout, device, is_trusted). Python updates only rows that are the table's own. */
PyObject *core_create_table(holder *held, PyObject *const *arguments) {
    ridge_embedding_layout layout;
    if (!read_layout(held, arguments[0], &layout)) {
        return NULL;
    }
    layout.is_writable = true;
    layout.is_trusted = arguments[2] == Py_True;
    table_handle *handle = PyMem_Malloc(sizeof *handle);
    if (!handle) {
        return PyErr_NoMemory();
    }
    *handle = (table_handle){NULL, layout, layout.row_count * layout.row_stride, Py_NewRef(arguments[0]),
                             Py_NewRef(arguments[1])};
    native_call call;
    bool made = native_begin(&call, handle->device, CALL_USUAL) &&
                native_end(&call, ridge_embedding_table_create(call.context, &layout, &handle->table));
    PyObject *capsule = made ? PyCapsule_New(handle, TABLE_CAPSULE, destroy_table) : NULL;
    if (!capsule) {
        free_handle(handle);
    }
    return capsule;
}

/* (table, indices, weights) */
PyObject *core_update_table(holder *held, PyObject *const *arguments) {
    const table_handle *handle = PyCapsule_GetPointer(arguments[0], TABLE_CAPSULE);
    tensor indices, weights;
    native_call call;
    return handle && read_own(held, arguments[1], &indices) && read_own(held, arguments[2], &weights) &&
                   native_begin(&call, handle->device, CALL_USUAL) &&
                   native_end(&call, ridge_embedding_table_update(
                                         call.context, handle->table, (const int64_t *)indices.data,
                                         tensor_count(&indices), (const float *)weights.data))
               ? Py_NewRef(Py_None)
               : NULL;
}

/* (table) */
PyObject *core_count_unknown(holder *held, PyObject *const *arguments) {
    const table_handle *handle = PyCapsule_GetPointer(arguments[0], TABLE_CAPSULE);
    int64_t count = 0;
    native_call call;
    return handle && native_begin(&call, handle->device, CALL_BRIEF) &&
                   native_end(&call, ridge_embedding_table_unknown_count(call.context, handle->table, &count))
               ? PyLong_FromLong(count)
               : NULL;
}
