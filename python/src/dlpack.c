/* DLPack 1.3's C exchange interface, which PyTorch has from 2.10. It describes a tensor without running any
 * Python, which would take longer than a small product does. Tensors that it cannot serve go the slow way. */
#include "core.h"

enum { DLPACK_MAJOR_VERSION = 1, DLPACK_CPU = 1, DLPACK_INTEGER = 0, DLPACK_FLOAT = 2, MAX_RANK = 8 };

typedef struct {
    char *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* In elements. */
    uint64_t byte_offset;
} dlpack_tensor;

typedef struct {
    uint32_t major_version, minor_version;
    void *older_interface, *allocate, *export_owned, *import_owned;
    int (*describe)(void *object, dlpack_tensor *tensor);
} dlpack_interface;

static const dlpack_interface *interface_of(PyObject *object) {
    static PyObject *attribute;
    attribute = attribute ? attribute : PyUnicode_InternFromString("__dlpack_c_exchange_api__");
    PyObject *capsule = attribute ? PyObject_GetAttr((PyObject *)Py_TYPE(object), attribute) : NULL;
    const dlpack_interface *interface = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    return interface && interface->major_version == DLPACK_MAJOR_VERSION && interface->describe ? interface : NULL;
}

static int numpy_type_of(const dlpack_tensor *tensor) {
    if (tensor->lanes != 1 || (tensor->bits != 32 && tensor->bits != 64)) {
        return NPY_NOTYPE;
    }
    if (tensor->type_code == DLPACK_FLOAT) {
        return tensor->bits == 32 ? NPY_FLOAT32 : NPY_FLOAT64;
    }
    return tensor->type_code != DLPACK_INTEGER ? NPY_NOTYPE : tensor->bits == 32 ? NPY_INT32 : NPY_INT64;
}

static PyObject *make_view(PyObject *object) {
    const dlpack_interface *interface = interface_of(object);
    dlpack_tensor tensor;
    if (!interface || interface->describe(object, &tensor) != 0 || tensor.device_type != DLPACK_CPU ||
        !tensor.data || !tensor.strides || tensor.rank > MAX_RANK || numpy_type_of(&tensor) == NPY_NOTYPE) {
        return NULL;
    }
    npy_intp strides[MAX_RANK];
    bool has_unit_stride = false;
    for (int axis = 0; axis < tensor.rank; axis++) {
        strides[axis] = tensor.strides[axis] * (tensor.bits / 8);
        has_unit_stride |= tensor.strides[axis] == 1;
    }
    /* PyTorch negates z.conj().imag lazily, which DLPack cannot say. Such a view has no unit stride. */
    if (!has_unit_stride) {
        return NULL;
    }
    PyObject *view = PyArray_New(&PyArray_Type, tensor.rank, tensor.shape, numpy_type_of(&tensor), strides,
                                 tensor.data + tensor.byte_offset, 0, NPY_ARRAY_WRITEABLE, NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(object)) != 0) {
        Py_CLEAR(view);
    }
    return view;
}

PyObject *view_through_dlpack(PyObject *object) {
    PyObject *view = make_view(object);
    if (!view) {
        PyErr_Clear();
    }
    return view;
}
