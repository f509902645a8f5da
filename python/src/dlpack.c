/* DLPack. Arrays on a GPU come in its capsules. Tensors on the host use its C exchange interface, which
 * PyTorch has from 2.10. It describes a tensor without running any Python, which would take longer than a
 * small product does. Tensors that it cannot serve go the slow way. */
#include "arrays.h"

#include <stdio.h>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#else
/* Debian has the header in libdlpack-dev, but pip cannot ask for it. */
enum { kDLCPU = 1, kDLInt = 0, kDLUInt = 1, kDLFloat = 2, kDLBfloat = 4 };
typedef struct {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;
#endif

/* The start of DLPack 1.3's DLPackExchangeAPI, which is newer than the packaged headers. */
typedef struct {
    uint32_t major_version, minor_version;
    void *older_interface, *allocate, *export_owned, *import_owned;
    int (*describe)(void *object, DLTensor *tensor);
} exchange_interface;

enum { KNOWN_MAJOR_VERSION = 1 };

/* For each type that has been seen, its interface in a capsule, or None. */
static const exchange_interface *interface_of(PyObject *type) {
    static PyObject *known;
    known = known ? known : PyDict_New();
    PyObject *capsule = known ? PyDict_GetItemWithError(known, type) : NULL;
    if (known && !capsule && !PyErr_Occurred()) {
        PyObject *found =
            call_python("ridge._arrays", "exchange_capsule", "Os", type, "__dlpack_c_exchange_api__");
        capsule = found && PyDict_SetItem(known, type, found) == 0 ? found : NULL;
        Py_XDECREF(found);
    }
    const exchange_interface *interface =
        capsule && capsule != Py_None ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    return interface && interface->major_version == KNOWN_MAJOR_VERSION && interface->describe ? interface : NULL;
}

static bool is_false(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_False;
}

/* DLPack cannot say that PyTorch negates a tensor lazily, as it does z.conj().imag, or records its history.
 */
static bool is_only_its_elements(PyObject *object, bool is_written) {
    static PyObject *is_neg, *requires_grad;
    is_neg = is_neg ? is_neg : PyUnicode_InternFromString("is_neg");
    requires_grad = requires_grad ? requires_grad : PyUnicode_InternFromString("requires_grad");
    return is_neg && requires_grad && is_false(PyObject_CallMethodObjArgs(object, is_neg, NULL)) &&
           (!is_written || is_false(PyObject_GetAttr(object, requires_grad)));
}

static ridge_dtype dtype_of(const DLTensor *described, view_flags flags) {
    if (described->dtype.lanes == 1 && described->dtype.bits == 16 && (flags & SEE_NARROW_FLOATS)) {
        return described->dtype.code == kDLFloat    ? RIDGE_FLOAT16
               : described->dtype.code == kDLBfloat ? RIDGE_BFLOAT16
                                                    : DTYPE_OPAQUE;
    }
    if (described->dtype.lanes != 1 || (described->dtype.bits != 32 && described->dtype.bits != 64)) {
        return DTYPE_OPAQUE;
    }
    if (described->dtype.code == kDLFloat) {
        return described->dtype.bits == 32 ? RIDGE_FLOAT32 : RIDGE_FLOAT64;
    }
    return described->dtype.code != kDLInt ? DTYPE_OPAQUE
           : described->dtype.bits == 32   ? RIDGE_INT32
                                           : RIDGE_INT64;
}

bool view_through_dlpack(PyObject *object, view_flags flags, tensor *view) {
    const exchange_interface *interface = interface_of((PyObject *)Py_TYPE(object));
    DLTensor described;
    if (!interface || interface->describe(object, &described) != 0 ||
        described.device.device_type != kDLCPU || !described.data || !described.strides ||
        described.ndim > MAX_RANK || dtype_of(&described, flags) == DTYPE_OPAQUE ||
        !is_only_its_elements(object, flags & WILL_WRITE)) {
        PyErr_Clear();
        return false;
    }
    tensor_set_dtype(view, dtype_of(&described, flags));
    view->data = (const uint8_t *)described.data + described.byte_offset;
    view->big_endian = false;
    view->place = PLACE_HOST;
    view->rank = described.ndim;
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = described.shape[axis];
        view->strides[axis] = described.strides[axis] * view->element_size;
    }
    return true;
}

static ridge_dtype any_dtype_of(const DLTensor *described) {
    enum { BOOL_CODE = 6 }; /* Newer than the packaged headers. */
    const int code = described->dtype.code;
    if (code == kDLBfloat) {
        return described->dtype.bits == 16 ? RIDGE_BFLOAT16 : DTYPE_OPAQUE;
    }
    const dtype_kind kind = code == kDLInt      ? KIND_SIGNED
                            : code == kDLUInt   ? KIND_UNSIGNED
                            : code == kDLFloat  ? KIND_FLOAT
                            : code == BOOL_CODE ? KIND_BOOL
                                                : KIND_OPAQUE;
    return kind == KIND_OPAQUE ? DTYPE_OPAQUE : dtype_of_kind(kind, described->dtype.bits / 8);
}

/* The capsule is not renamed, so its own destructor tells the array's library that Ridge is done. */
bool view_capsule(PyObject *capsule, const char *name, tensor *view) {
    const DLTensor *described = PyCapsule_GetPointer(capsule, "dltensor");
    if (!described) {
        return false;
    }
    if (described->ndim > MAX_RANK) {
        return refuse("%s has %d dimensions; the limit is %d", name, described->ndim, MAX_RANK);
    }
    if (described->dtype.lanes != 1 || described->dtype.bits % 8 != 0) {
        return refuse("%s has elements that are not whole bytes", name);
    }
    tensor_set_dtype(view, any_dtype_of(described));
    if (view->dtype == DTYPE_OPAQUE) { /* So that two such types can be told apart. */
        snprintf(view->type_name, sizeof view->type_name, "DLPack %d/%d", described->dtype.code,
                 described->dtype.bits);
    }
    view->element_size = described->dtype.bits / 8;
    view->data = (const uint8_t *)((uintptr_t)described->data + described->byte_offset);
    view->big_endian = false;
    view->place = PLACE_DEVICE;
    view->rank = described->ndim;
    int64_t dense_stride = 1;
    for (int axis = view->rank - 1; axis >= 0; dense_stride *= view->shape[axis--]) {
        view->shape[axis] = described->shape[axis];
        view->strides[axis] =
            (described->strides ? described->strides[axis] : dense_stride) * view->element_size;
    }
    /* A GPU faults on a misaligned access, after which it is of no more use to the process. */
    return view->dtype == DTYPE_OPAQUE || (uintptr_t)view->data % (uint64_t)view->element_size == 0 ||
           refuse("%s is not aligned to its elements", name);
}
