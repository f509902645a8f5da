#include "tables.h"

enum { TABLES, INDICES, OFFSETS, LENGTHS, WITH_END, WEIGHTS, POSITIONAL, MODE, OUT, VARIANT };

typedef struct {
    ridge_embedding_table **tables;
    Py_ssize_t table_count;
    npy_intp width;
    PyObject *device;
    ridge_embedding_problem problem;
} lookup;

static bool read_tables(holder *held, PyObject *capsules, lookup *job) {
    job->table_count = PyTuple_Size(capsules);
    if (job->table_count == 0) {
        return refuse("a lookup needs at least one table");
    }
    job->tables = held_memory(held, job->table_count, sizeof *job->tables);
    for (Py_ssize_t i = 0; job->tables && i < job->table_count; i++) {
        const table_handle *handle = PyCapsule_GetPointer(PyTuple_GetItem(capsules, i), TABLE_CAPSULE);
        if (!handle) {
            return false;
        }
        job->tables[i] = handle->table;
        job->width += handle->dim;
        job->device = handle->device;
    }
    return job->tables != NULL;
}

static bool bags_from_rows(holder *held, PyArrayObject *indices, ridge_embedding_problem *problem) {
    if (PyArray_NDIM(indices) != 2) {
        return refuse(
            "indices has the shape %R; without offsets or lengths it must be 2-D, a row for each bag",
            shape_of(held, indices));
    }
    int64_t *lengths = held_memory(held, PyArray_DIM(indices, 0), sizeof *lengths);
    for (npy_intp bag = 0; lengths && bag < PyArray_DIM(indices, 0); bag++) {
        lengths[bag] = PyArray_DIM(indices, 1);
    }
    problem->bags = lengths;
    problem->bag_form = RIDGE_BAG_LENGTHS;
    problem->batch_size = PyArray_DIM(indices, 0);
    return lengths != NULL;
}

/* Leaves the number of bags over all tables in batch_size. */
static bool read_bags(holder *held, PyObject *const *arguments, PyArrayObject *indices, lookup *job) {
    ridge_embedding_problem *problem = &job->problem;
    bool by_lengths = arguments[LENGTHS] != Py_None;
    if (by_lengths == (arguments[OFFSETS] != Py_None)) {
        return by_lengths ? refuse("give offsets or lengths, not both")
                          : bags_from_rows(held, indices, problem);
    }
    const char *name = by_lengths ? "lengths" : "offsets";
    int with_end = by_lengths ? 0 : PyObject_IsTrue(arguments[WITH_END]);
    PyArrayObject *bags =
        with_end < 0 ? NULL : integer_array(held, arguments[by_lengths ? LENGTHS : OFFSETS], name);
    if (!bags) {
        return false;
    }
    bool row_for_each_table =
        by_lengths && PyArray_NDIM(bags) == 2 && PyArray_DIM(bags, 0) == job->table_count;
    if (PyArray_NDIM(indices) != 1 || (PyArray_NDIM(bags) != 1 && !row_for_each_table)) {
        return refuse("indices has the shape %R and %s has %R; both must be 1-D", shape_of(held, indices),
                      name, shape_of(held, bags));
    }
    problem->bags = PyArray_DATA(bags);
    problem->bag_dtype = dtype_of(bags);
    problem->bag_form = by_lengths ? RIDGE_BAG_LENGTHS
                        : with_end ? RIDGE_BAG_OFFSETS_WITH_END
                                   : RIDGE_BAG_OFFSETS;
    problem->batch_size = PyArray_SIZE(bags) - with_end;
    return problem->batch_size >= 0 || refuse("offsets is empty, and must end with the number of indices");
}

static bool read_mode(PyObject *mode, ridge_pooling *pooling) {
    bool is_text = PyUnicode_Check(mode);
    if (is_text && PyUnicode_CompareWithASCIIString(mode, "sum") == 0) {
        return true;
    }
    *pooling = RIDGE_POOLING_MEAN;
    return (is_text && PyUnicode_CompareWithASCIIString(mode, "mean") == 0) ||
           refuse("mode is %R; it must be 'sum' or 'mean'", mode);
}

static bool read_weights(holder *held, PyObject *const *arguments, PyArrayObject *output,
                         ridge_embedding_problem *problem) {
    int positional = PyObject_IsTrue(arguments[POSITIONAL]);
    if (positional < 0 || arguments[WEIGHTS] == Py_None) {
        return positional == 0 || (positional > 0 && refuse("positional needs weights"));
    }
    PyArrayObject *weights = float_array(held, arguments[WEIGHTS], "weights", NPY_ARRAY_C_CONTIGUOUS);
    if (!weights || !(weights = apart_from(held, weights, output))) {
        return false;
    }
    npy_intp count = PyArray_SIZE(weights);
    problem->weights = PyArray_DATA(weights);
    problem->positional_weight_count = positional ? count : 0;
    return count == problem->index_count || (positional && count > 0) ||
           refuse("there are %zd weights for %zd indices", count, problem->index_count);
}

/* Rows may have gaps between them, as in a slice of a wider matrix. */
static bool read_output(PyArrayObject *output, lookup *job) {
    job->problem.output = PyArray_DATA(output);
    if (PyArray_ISCARRAY(output)) {
        return true;
    }
    job->problem.output_stride = PyArray_STRIDE(output, 0) / (npy_intp)sizeof(float);
    return (PyArray_ISALIGNED(output) && job->problem.output_stride >= job->width &&
            (job->width == 1 || PyArray_STRIDE(output, 1) == sizeof(float))) ||
           refuse("each row of out must be contiguous and aligned");
}

PyObject *core_lookup(holder *held, PyObject *const *arguments) {
    lookup job = {.problem = RIDGE_EMBEDDING_PROBLEM_INIT};
    ridge_embedding_problem *problem = &job.problem;
    PyArrayObject *indices = integer_array(held, arguments[INDICES], "indices");
    if (!indices || !read_tables(held, arguments[TABLES], &job) ||
        !read_bags(held, arguments, indices, &job) || !read_mode(arguments[MODE], &problem->pooling) ||
        !read_text(arguments[VARIANT], "variant", &problem->variant)) {
        return NULL;
    }
    if (problem->batch_size % job.table_count != 0) {
        return PyErr_Format(PyExc_ValueError, "%zd bags cannot be shared equally among %zd features",
                            problem->batch_size, job.table_count);
    }
    problem->batch_size /= job.table_count;
    problem->indices = PyArray_DATA(indices);
    problem->index_dtype = dtype_of(indices);
    problem->index_count = PyArray_SIZE(indices);
    PyArrayObject *output =
        float_output(held, arguments[OUT], 2, (npy_intp[]){problem->batch_size, job.width});
    native_call call;
    return output && read_output(output, &job) && read_weights(held, arguments, output, problem) &&
                   native_begin(&call, job.device, CALL_USUAL) &&
                   native_end(&call,
                              ridge_embedding_lookup(call.context, job.tables, job.table_count, problem))
               ? result_of(output, arguments[OUT])
               : NULL;
}
