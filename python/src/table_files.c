/* Loading and saving table files. */
#include "tables.h"

#define TABLE_FILE_CAPSULE "ridge.table_file"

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
    return Py_BuildValue("ilNNlOl", layout.bits, layout.dim, borrow_array(owner, &rows),
                         layout.mapping ? borrow_array(owner, &mapping) : Py_NewRef(Py_None),
                         layout.padding_index, Py_False,
                         layout.unknown == RIDGE_UNKNOWN_REPLACE ? layout.unknown_index
                         : layout.unknown == RIDGE_UNKNOWN_SKIP  ? UNKNOWN_IS_SKIPPED
                                                                 : UNKNOWN_IS_ERROR);
}

static PyObject *layer_from(const ridge_table_file *file, const char *path, const char *name,
                            PyObject *device) {
    ridge_linear_options options = RIDGE_LINEAR_OPTIONS_INIT;
    PyObject *layer =
        succeeded(ridge_table_file_layer(file, name, &options)) ? create_layer(&options, device) : NULL;
    if (!layer && PyErr_ExceptionMatches(PyExc_ValueError)) {
        PyErr_Format(PyExc_ValueError, "%s: layer '%s': %s", path, name, ridge_last_error());
    }
    return layer;
}

/* Takes over `value`. Returns the dictionary, or NULL. */
static PyObject *put(PyObject *dictionary, const char *name, PyObject *value) {
    const bool is_put = value && PyDict_SetItemString(dictionary, name, value) == 0;
    Py_XDECREF(value);
    return is_put ? dictionary : NULL;
}

/* (path, whether to map it, device): a dictionary of layouts, and of layers on that device. */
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
    PyObject *found = hold(held, PyDict_New());
    const char *name = NULL;
    for (int64_t i = 0; found && (name = ridge_table_file_name(file, i)); i++) {
        found = put(found, name, layout_in(owner, file, name));
    }
    for (int64_t i = 0; found && (name = ridge_table_file_layer_name(file, i)); i++) {
        found = put(found, name, layer_from(file, path, name, arguments[2]));
    }
    return Py_XNewRef(found);
}

/* (path, names, a layout or a layer for each) */
PyObject *core_save_tables(holder *held, PyObject *const *arguments) {
    Py_ssize_t count = PyTuple_Size(arguments[1]);
    const char *path = NULL;
    const char **names = held_memory(held, count, sizeof *names);
    ridge_embedding_layout *layouts = held_memory(held, count, sizeof *layouts);
    const ridge_embedding_layout **pointers = held_memory(held, count, sizeof *pointers);
    const ridge_linear_layer **layers = held_memory(held, count, sizeof *layers);
    if (!names || !layouts || !pointers || !layers || !PyArg_Parse(arguments[0], "y", &path)) {
        return NULL;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        layers[i] = layer_in(PyTuple_GetItem(arguments[2], i));
        pointers[i] = layers[i] ? NULL : &layouts[i];
        if (!read_text(PyTuple_GetItem(arguments[1], i), "a table's name", &names[i]) ||
            (!layers[i] && !read_layout(held, PyTuple_GetItem(arguments[2], i), &layouts[i]))) {
            return NULL;
        }
    }
    native_call call;
    return native_begin(&call, Py_None, CALL_USUAL) &&
                   native_end(&call, ridge_table_file_save_with_layers(path, names, pointers, layers, count))
               ? Py_NewRef(Py_None)
               : NULL;
}
