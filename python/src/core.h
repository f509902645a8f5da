/* ridge._core: the library, for arrays and tensors. Its functions take every argument by position; defaults,
 * docstrings and whatever is not on a hot path are in the Python modules above it. */
#pragma once

#define Py_LIMITED_API 0x030b0000

#include <Python.h>

#include <errno.h>
#include <ridge/ridge.h>
#include <stdlib.h>
#include <string.h>

/* ---- module.c ---- */

enum { HELD_INLINE = 12 };

/* The references that a call acquires, which are dropped when it returns. */
typedef struct {
    PyObject *objects[HELD_INLINE];
    int count;
    PyObject *overflow;  /* A list, once `objects` is full. */
    PyObject *site;      /* A ridge._gpu.Site, once the call has read an array on a GPU. */
    const char *on_host; /* The name of an array of the call's that is in host memory. */
} holder;

/* Takes over a new reference, and returns it. NULL passes through. */
void *hold(holder *held, void *object);

/* Uninitialised memory for the length of the call. */
void *held_memory(holder *held, Py_ssize_t count, size_t size);

/* A function of the module. The number of its arguments is already checked. */
typedef PyObject *core_function(holder *held, PyObject *const *arguments);

/* Raises the exception for a failed status, with the library's message. Returns whether all is well. */
bool succeeded(ridge_status status);

/* Raises ValueError, and returns false. */
#define refuse(...) (PyErr_Format(PyExc_ValueError, __VA_ARGS__), false)

/* None gives NULL. Returns false, with an exception, for anything else but a string. */
bool read_text(PyObject *object, const char *name, const char **text);

/* ---- contexts.c ---- */

typedef struct context_slot context_slot;

typedef struct {
    ridge_context *context;
    context_slot *slot;
    PyThreadState *thread; /* NULL if the GIL was kept. */
    bool interruptible, must_wait;
} native_call;

typedef enum {
    CALL_BRIEF, /* A microsecond or so. On the host it keeps the GIL, which can take far longer to get back.
                 */
    CALL_USUAL,
    CALL_LONG /* Ctrl-C cancels it. */
} call_length;

/* Between these two the GIL may be released, and call->context is the caller's alone. Both return false with
 * an exception; if the first does, do not call the second. */
bool native_begin(native_call *call, PyObject *device_name, call_length length);
/* The same for an operator. It runs where its arrays are if that is a GPU, and then `device_name` must be
 * that GPU or, unless the call has a `resident` such as "the table", "cpu". On the host it runs on PyTorch's
 * threads, if their number is not None. */
bool native_begin_operator(native_call *call, const holder *held, PyObject *device_name, const char *resident,
                           PyObject *pytorch_threads, call_length length);
bool native_end(native_call *call, ridge_status status);

core_function core_set_threads, core_get_threads, core_borrow_threads, core_synchronize;
core_function core_row_bytes, core_quantize, core_dequantize, core_keep_by_norm, core_prune;
core_function core_create_layer, core_describe_layer, core_read_layer, core_view_packed, core_unpack_layer,
    core_linear;
core_function core_create_table, core_update_table, core_count_unknown, core_repack, core_lookup,
    core_load_tables, core_save_tables;
core_function core_matmul, core_repeat;
core_function core_create_kernel, core_run_kernel, core_emit_kernel;
core_function core_bench, core_check_answer, core_format_results, core_save_results;
