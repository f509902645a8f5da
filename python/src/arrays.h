/* Arguments and results, as views. A function that returns false or NULL has set an exception that names the
 * argument. Views last for the length of the call. */
#pragma once

#include "core.h"

#include "core/tensor.h"

/* Before any of the others. */
bool import_numpy(void);

typedef struct {
    tensor view;
    PyObject *array; /* The array that it views, if that is numpy's or is on a GPU. */
} operand;

/* Whatever is not in the form that is asked for is converted to it. A plain form is row-major and aligned. */
typedef enum {
    ANY_ELEMENTS,
    ANY_REALS,
    PLAIN_FLOATS,   /* float32. */
    PLAIN_INTEGERS, /* int32 or int64. */
    PLAIN_NUMBERS   /* Of a type that kernels read. */
} operand_form;

/* Any array, tensor or nested list. */
bool read_operand(holder *held, PyObject *object, const char *name, operand_form form, operand *read);

typedef enum { WILL_WRITE = 1, SEE_NARROW_FLOATS = 2 } view_flags;

/* Returns false, with no exception, for anything that must go through Python. */
bool view_in_place(PyObject *object, const char *name, view_flags flags, operand *read);

/* Every operator has one rule for `out`: it is writable, has the result's type and shape, and does not
 * overlap itself. Its strides may be any, and it may overlap the inputs. A result goes through these four
 * steps. */
typedef struct {
    PyObject *out; /* Or None. */
    operand target, aside;
    bool is_aside;
} result;

bool read_out(holder *held, PyObject *out, result *self);
/* The second half of that, for an `out` that has been viewed. */
bool accept_out(PyObject *out, result *self);
/* Checks `out` against the type and shape of `like`, or makes a new array of them. */
bool shape_result(holder *held, result *self, const operand *like);
/* Where to write: the target, or else a row-major array beside it. A new array is always written in place. */
const tensor *place_result(holder *held, result *self, bool can_write_in_place);
/* Returns a new reference to what the caller should get. */
PyObject *finish_result(const result *self);

/* A `like` with no shape yet. */
static inline void set_like(operand *like, ridge_dtype dtype) {
    tensor_set_dtype(&like->view, dtype);
    like->view.big_endian = false;
    like->array = NULL;
}

/* A new, read-only array of a row-major view, which keeps `owner` alive. */
PyObject *borrow_array(PyObject *owner, const tensor *view);

/* Held, for %R in a message. */
PyObject *shape_of(holder *held, const tensor *view);

/* A number or a sequence of them. Returns how many there are, of which it stores `most`; or -1. */
int read_counts(PyObject *object, int64_t *counts, int most);

/* A function of one of the package's modules. Returns a new reference. */
PyObject *call_python(const char *module, const char *function, const char *format, ...);

/* ---- dlpack.c ---- */

bool view_through_dlpack(PyObject *object, view_flags flags, tensor *view);
/* Of any type, on a GPU. The view lasts as long as the capsule. */
bool view_capsule(PyObject *capsule, const char *name, tensor *view);

/* ---- gpu.c ---- */

typedef enum { READ_FAILED, READ_ON_HOST, READ_ON_GPU } gpu_reading;

/* Views an array that is on a GPU as it lies, and makes its place the call's site. */
gpu_reading read_from_gpu(holder *held, PyObject *object, const char *name, bool is_output, operand *read);
/* Takes over a new reference to an array at the call's site, which may be NULL, and views that. */
bool adopt_gpu_array(holder *held, PyObject *array, const char *name, operand *read);
/* Replaces an operand with a row-major copy, of the type that a converter of ridge._arrays would give. */
bool conform_on_gpu(holder *held, const char *converter, const char *name, operand *read);
bool make_gpu_array(holder *held, const operand *like, operand *made);

/* ---- floats.c ---- */

/* Aligned float32, float16 or bfloat16, with any strides. */
bool read_floats(holder *held, PyObject *object, const char *name, operand *read);

/* In place of read_out and shape_result. The result's type is `dtype`, or else that of `out`, or else that of
 * `like`, where it is left. `source` is the input, whose library a new array of bfloat16 comes from. */
bool shape_float_result(holder *held, PyObject *out, PyObject *dtype, PyObject *source, operand *like,
                        result *self);

/* Whether all axes but the last make one run of evenly spaced, contiguous rows. The stride counts elements.
 */
bool find_row_stride(const tensor *view, int64_t *stride);
