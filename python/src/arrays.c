/* The one place where Python's arrays and tensors become views, and where results become arrays. What cannot
 * be used as it lies goes through ridge._arrays. */
#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>
#include <stdio.h>

bool import_numpy(void) {
    import_array1(false);
    return true;
}

/* ---- Types ---- */

static const int numpy_types[DTYPE_COUNT] = {
    [RIDGE_BOOL] = NPY_BOOL,       [RIDGE_INT8] = NPY_INT8,       [RIDGE_INT16] = NPY_INT16,
    [RIDGE_INT32] = NPY_INT32,     [RIDGE_INT64] = NPY_INT64,     [RIDGE_UINT8] = NPY_UINT8,
    [RIDGE_UINT16] = NPY_UINT16,   [RIDGE_UINT32] = NPY_UINT32,   [RIDGE_UINT64] = NPY_UINT64,
    [RIDGE_FLOAT16] = NPY_FLOAT16, [RIDGE_BFLOAT16] = NPY_UINT16, [RIDGE_FLOAT32] = NPY_FLOAT32,
    [RIDGE_FLOAT64] = NPY_FLOAT64};

static ridge_dtype dtype_of(PyArrayObject *array) {
    const int type = PyArray_TYPE(array);
    if (type == NPY_FLOAT32 || type == NPY_INT64) {
        return type == NPY_FLOAT32 ? RIDGE_FLOAT32 : RIDGE_INT64; /* The usual ones, without a search. */
    }
    const dtype_kind kind = PyTypeNum_ISBOOL(type)       ? KIND_BOOL
                            : PyTypeNum_ISSIGNED(type)   ? KIND_SIGNED
                            : PyTypeNum_ISUNSIGNED(type) ? KIND_UNSIGNED
                            : PyTypeNum_ISFLOAT(type)    ? KIND_FLOAT
                                                         : KIND_OPAQUE;
    return kind == KIND_OPAQUE ? DTYPE_OPAQUE : dtype_of_kind(kind, PyArray_ITEMSIZE(array));
}

/* Held. */
static PyArray_Descr *numpy_type_of(holder *held, const operand *like) {
    return like->array ? PyArray_DESCR((PyArrayObject *)like->array)
                       : hold(held, PyArray_DescrFromType(numpy_types[like->view.dtype]));
}

PyObject *shape_of(holder *held, const tensor *view) {
    return hold(held, PyArray_IntTupleFromIntp(view->rank, view->shape));
}

int read_counts(PyObject *object, int64_t *counts, int most) {
    return PyArray_IntpFromSequence(object, counts, most);
}

/* ---- Arguments ---- */

static ALWAYS_INLINE bool view_array(PyArrayObject *array, const char *name, operand *read) {
    tensor *view = &read->view;
    read->array = (PyObject *)array;
    view->rank = PyArray_NDIM(array);
    if (view->rank > MAX_RANK) {
        return refuse("%s has %d dimensions; the limit is %d", name, view->rank, MAX_RANK);
    }
    tensor_set_dtype(view, dtype_of(array));
    view->data = PyArray_DATA(array);
    view->element_size = PyArray_ITEMSIZE(array);
    view->big_endian = !PyArray_ISNOTSWAPPED(array);
    view->place = PLACE_HOST;
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = PyArray_DIM(array, axis);
        view->strides[axis] = PyArray_STRIDE(array, axis);
    }
    return true;
}

static ALWAYS_INLINE bool view_as_it_lies(PyObject *object, const char *name, view_flags flags,
                                          operand *read) {
    if (PyArray_CheckExact(object)) {
        return PyArray_NDIM((PyArrayObject *)object) <= MAX_RANK &&
               view_array((PyArrayObject *)object, name, read);
    }
    read->array = NULL;
    return view_through_dlpack(object, flags, &read->view);
}

bool view_in_place(PyObject *object, const char *name, view_flags flags, operand *read) {
    return view_as_it_lies(object, name, flags, read);
}

static bool convert_in_python(holder *held, const char *function, PyObject *object, const char *name,
                              operand *read) {
    PyArrayObject *array = hold(held, call_python("ridge._arrays", function, "Os", object, name));
    return array && view_array(array, name, read);
}

static bool is_in_form(const tensor *view, operand_form form) {
    switch (form) {
    case ANY_ELEMENTS:
        return true;
    case ANY_REALS:
        return view->dtype != DTYPE_OPAQUE;
    case PLAIN_FLOATS:
        return tensor_is_plain(view, RIDGE_FLOAT32);
    case PLAIN_INTEGERS:
        return tensor_is_plain(view, view->dtype == RIDGE_INT32 ? RIDGE_INT32 : RIDGE_INT64);
    case PLAIN_NUMBERS:
        return view->dtype != DTYPE_OPAQUE && view->dtype != RIDGE_FLOAT16 && view->dtype != RIDGE_BFLOAT16 &&
               tensor_is_plain(view, view->dtype);
    }
    return false;
}

bool read_operand(holder *held, PyObject *object, const char *name, operand_form form, operand *read) {
    static const char *const converters[] = {[ANY_ELEMENTS] = "as_array",
                                             [ANY_REALS] = "as_reals",
                                             [PLAIN_FLOATS] = "as_floats",
                                             [PLAIN_INTEGERS] = "as_integers",
                                             [PLAIN_NUMBERS] = "as_numbers"};
    const bool lies_on_host = view_as_it_lies(object, name, 0, read);
    const gpu_reading reading = lies_on_host ? READ_ON_HOST : read_from_gpu(held, object, name, false, read);
    if (reading != READ_ON_HOST) {
        return reading == READ_ON_GPU &&
               (is_in_form(&read->view, form) || conform_on_gpu(held, converters[form], name, read));
    }
    if (!(lies_on_host && is_in_form(&read->view, form)) &&
        !convert_in_python(held, converters[form], object, name, read)) {
        return false;
    }
    held->on_host = name;
    if (read->view.dtype == DTYPE_OPAQUE && PyDataType_REFCHK(numpy_type_of(held, read))) {
        PyErr_Format(PyExc_TypeError, "%s holds %S, whose elements cannot be copied as bytes", name,
                     numpy_type_of(held, read));
        return false;
    }
    return true;
}

/* ---- Results ---- */

static bool make_array(holder *held, const operand *like, operand *made) {
    /* With arrays in both places, the call is about to be refused. */
    if (held->site && !(like->array && like->view.place == PLACE_HOST)) {
        return make_gpu_array(held, like, made);
    }
    PyArray_Descr *type = numpy_type_of(held, like);
    Py_XINCREF((PyObject *)type);
    PyArrayObject *array = type ? hold(held, PyArray_NewFromDescr(&PyArray_Type, type, like->view.rank,
                                                                  like->view.shape, NULL, NULL, 0, NULL))
                                : NULL;
    return array && view_array(array, "the result", made);
}

bool read_out(holder *held, PyObject *out, result *self) {
    self->out = out;
    self->is_aside = false;
    if (out == Py_None) {
        return true;
    }
    const bool lies_on_host = view_as_it_lies(out, "out", WILL_WRITE, &self->target);
    const gpu_reading reading =
        lies_on_host ? READ_ON_HOST : read_from_gpu(held, out, "out", true, &self->target);
    held->on_host = reading == READ_ON_HOST ? "out" : held->on_host;
    return reading != READ_FAILED &&
           (lies_on_host || reading == READ_ON_GPU ||
            convert_in_python(held, "as_output", out, "out", &self->target)) &&
           accept_out(out, self);
}

bool accept_out(PyObject *out, result *self) {
    self->out = out;
    self->is_aside = false;
    if (self->target.array && self->target.view.place == PLACE_HOST &&
        PyArray_FailUnlessWriteable((PyArrayObject *)self->target.array, "out") != 0) {
        return false;
    }
    return !tensor_overlaps_itself(&self->target.view) ||
           refuse("out overlaps itself: some of its elements share memory");
}

bool shape_result(holder *held, result *self, const operand *like) {
    if (self->out == Py_None) {
        return make_array(held, like, &self->target);
    }
    const tensor *given = &self->target.view, *wanted = &like->view;
    if (held->site && strcmp(given->type_name, wanted->type_name) != 0) {
        PyErr_Format(PyExc_TypeError, "out holds %s, and the result is %s", given->type_name,
                     wanted->type_name);
        return false;
    }
    if (!held->site &&
        (given->dtype != wanted->dtype || given->big_endian != wanted->big_endian ||
         (given->dtype == DTYPE_OPAQUE &&
          !PyArray_EquivTypes(numpy_type_of(held, &self->target), numpy_type_of(held, like))))) {
        PyErr_Format(PyExc_TypeError, "out holds %S, and the result is %S",
                     numpy_type_of(held, &self->target), numpy_type_of(held, like));
        return false;
    }
    return tensors_have_one_shape(given, wanted) || refuse("out has the shape %R, and the result has %R",
                                                           shape_of(held, given), shape_of(held, wanted));
}

const tensor *place_result(holder *held, result *self, bool can_write_in_place) {
    self->is_aside = self->out != Py_None && !can_write_in_place;
    if (!self->is_aside) {
        return &self->target.view;
    }
    return make_array(held, &self->target, &self->aside) ? &self->aside.view : NULL;
}

PyObject *finish_result(const result *self) {
    if (self->is_aside && self->aside.view.place == PLACE_HOST) {
        tensor_copy(&self->target.view, &self->aside.view);
    } else if (self->is_aside && PyObject_SetItem(self->out, Py_Ellipsis, self->aside.array) != 0) {
        return NULL;
    }
    if (self->out == Py_None || PyArray_Check(self->out)) {
        return Py_NewRef(self->out == Py_None ? self->target.array : self->out);
    }
    PyObject *noted = call_python("ridge._arrays", "note_written", "O", self->out);
    Py_XDECREF(noted);
    return noted ? Py_NewRef(self->out) : NULL;
}

PyObject *borrow_array(PyObject *owner, const tensor *view) {
    PyObject *array = PyArray_New(&PyArray_Type, view->rank, view->shape, numpy_types[view->dtype], NULL,
                                  (void *)view->data, 0, 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) != 0) {
        Py_CLEAR(array);
    }
    return array;
}

PyObject *call_python(const char *module, const char *function, const char *format, ...) {
    char as_tuple[16];
    snprintf(as_tuple, sizeof as_tuple, "(%s)", format);
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(as_tuple, values);
    va_end(values);
    /* The package has imported all its modules already. */
    PyObject *home = arguments ? PyImport_AddModule(module) : NULL;
    PyObject *callable = home ? PyObject_GetAttrString(home, function) : NULL;
    PyObject *answer = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(callable);
    Py_XDECREF(arguments);
    return answer;
}
