#include "tables.h"

enum { TABLES, INDICES, OFFSETS, LENGTHS, WITH_END, WEIGHTS, POSITIONAL, MODE, OUT, VARIANT };

typedef struct {
    PyObject *capsules;
    ridge_embedding_table **tables;
    Py_ssize_t table_count;
    int64_t width;
    PyObject *device;
    operand indices, bags, weights;
    ridge_embedding_problem problem;
} lookup;

static const table_handle *handle_at(const lookup *job, Py_ssize_t number) {
    return PyCapsule_GetPointer(PyTuple_GetItem(job->capsules, number), TABLE_CAPSULE);
}

static bool read_tables(holder *held, PyObject *capsules, lookup *job) {
    job->capsules = capsules;
    job->width = 0;
    job->table_count = PyTuple_Size(capsules);
    if (job->table_count == 0) {
        return refuse("a lookup needs at least one table");
    }
    job->tables = held_memory(held, job->table_count, sizeof *job->tables);
    for (Py_ssize_t i = 0; job->tables && i < job->table_count; i++) {
        const table_handle *handle = handle_at(job, i);
        if (!handle) {
            return false;
        }
        job->tables[i] = handle->table;
        job->width += handle->layout.dim;
        job->device = handle->device;
    }
    return job->tables != NULL;
}

static bool bags_from_rows(holder *held, const tensor *indices, ridge_embedding_problem *problem) {
    if (indices->rank != 2) {
        return refuse(
            "indices has the shape %R; without offsets or lengths it must be 2-D, a row for each bag",
            shape_of(held, indices));
    }
    int64_t *lengths = held_memory(held, indices->shape[0], sizeof *lengths);
    for (int64_t bag = 0; lengths && bag < indices->shape[0]; bag++) {
        lengths[bag] = indices->shape[1];
    }
    problem->bags = lengths;
    problem->bag_form = RIDGE_BAG_LENGTHS;
    problem->batch_size = indices->shape[0];
    return lengths != NULL;
}

/* Leaves the number of bags over all tables in batch_size. */
static bool read_bags(holder *held, PyObject *const *arguments, lookup *job) {
    const tensor *indices = &job->indices.view, *bags = &job->bags.view;
    ridge_embedding_problem *problem = &job->problem;
    bool by_lengths = arguments[LENGTHS] != Py_None;
    if (by_lengths == (arguments[OFFSETS] != Py_None)) {
        return by_lengths ? refuse("give offsets or lengths, not both")
                          : bags_from_rows(held, indices, problem);
    }
    const char *name = by_lengths ? "lengths" : "offsets";
    int with_end = by_lengths ? 0 : PyObject_IsTrue(arguments[WITH_END]);
    if (with_end < 0 ||
        !read_operand(held, arguments[by_lengths ? LENGTHS : OFFSETS], name, PLAIN_INTEGERS, &job->bags)) {
        return false;
    }
    bool row_for_each_table = by_lengths && bags->rank == 2 && bags->shape[0] == job->table_count;
    if (indices->rank != 1 || (bags->rank != 1 && !row_for_each_table)) {
        return refuse("indices has the shape %R and %s has %R; both must be 1-D", shape_of(held, indices),
                      name, shape_of(held, bags));
    }
    problem->bags = bags->data;
    problem->bag_dtype = bags->dtype;
    problem->bag_form = by_lengths ? RIDGE_BAG_LENGTHS
                        : with_end ? RIDGE_BAG_OFFSETS_WITH_END
                                   : RIDGE_BAG_OFFSETS;
    problem->batch_size = tensor_count(bags) - with_end;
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

static bool read_weights(holder *held, PyObject *const *arguments, lookup *job) {
    ridge_embedding_problem *problem = &job->problem;
    int positional = PyObject_IsTrue(arguments[POSITIONAL]);
    if (positional < 0 || arguments[WEIGHTS] == Py_None) {
        return positional == 0 || (positional > 0 && refuse("positional needs weights"));
    }
    if (!read_operand(held, arguments[WEIGHTS], "weights", PLAIN_FLOATS, &job->weights)) {
        return false;
    }
    int64_t count = tensor_count(&job->weights.view);
    problem->weights = (const float *)job->weights.view.data;
    problem->positional_weight_count = positional ? count : 0;
    return count == problem->index_count || (positional && count > 0) ||
           refuse("there are %zd weights for %zd indices", count, problem->index_count);
}

static bool reaches(const tensor *output, const void *data, int64_t bytes) {
    const tensor read = tensor_of_bytes(data, bytes);
    return spans_overlap(output, &read);
}

static bool overlaps_an_input(const lookup *job, const tensor *output) {
    const ridge_embedding_problem *problem = &job->problem;
    bool overlaps = spans_overlap(output, &job->indices.view) ||
                    reaches(output, problem->bags,
                            (problem->batch_size * job->table_count + 1) * dtype_size(problem->bag_dtype)) ||
                    (problem->weights && spans_overlap(output, &job->weights.view));
    for (Py_ssize_t i = 0; i < job->table_count && !overlaps; i++) {
        const ridge_embedding_layout *layout = &handle_at(job, i)->layout;
        overlaps = reaches(output, layout->rows,
                           layout->row_count * ridge_embedding_row_bytes(layout->bits, layout->dim)) ||
                   reaches(output, (const void *)layout->mapping,
                           layout->mapping_count * (int64_t)sizeof *layout->mapping);
    }
    return overlaps;
}

/* Rows may have gaps between them, as in a slice of a wider matrix. */
static bool can_write_in_place(const lookup *job, const tensor *output) {
    return tensor_is_native(output, RIDGE_FLOAT32) && output->strides[1] == sizeof(float) &&
           output->strides[0] >= job->width * (int64_t)sizeof(float) && !overlaps_an_input(job, output);
}

static bool place_output(holder *held, PyObject *out, lookup *job, result *pooled) {
    operand like;
    set_like(&like, RIDGE_FLOAT32);
    like.view.rank = 2;
    like.view.shape[0] = job->problem.batch_size;
    like.view.shape[1] = job->width;
    const tensor *target =
        read_out(held, out, pooled) && shape_result(held, pooled, &like)
            ? place_result(held, pooled, out == Py_None || can_write_in_place(job, &pooled->target.view))
            : NULL;
    if (target) {
        job->problem.output = (float *)target->data;
        job->problem.output_stride = target->shape[0] > 1 ? target->strides[0] / (int64_t)sizeof(float) : 0;
    }
    return target;
}

PyObject *core_lookup(holder *held, PyObject *const *arguments) {
    lookup job; /* Clearing its views would show in a tiny lookup. */
    ridge_embedding_problem *problem = &job.problem;
    *problem = (ridge_embedding_problem)RIDGE_EMBEDDING_PROBLEM_INIT;
    if (!read_operand(held, arguments[INDICES], "indices", PLAIN_INTEGERS, &job.indices) ||
        !read_tables(held, arguments[TABLES], &job) || !read_bags(held, arguments, &job) ||
        !read_mode(arguments[MODE], &problem->pooling) ||
        !read_text(arguments[VARIANT], "variant", &problem->variant)) {
        return NULL;
    }
    if (problem->batch_size % job.table_count != 0) {
        return PyErr_Format(PyExc_ValueError, "%zd bags cannot be shared equally among %zd features",
                            problem->batch_size, job.table_count);
    }
    problem->batch_size /= job.table_count;
    problem->indices = job.indices.view.data;
    problem->index_dtype = job.indices.view.dtype;
    problem->index_count = tensor_count(&job.indices.view);
    result pooled;
    native_call call;
    return read_weights(held, arguments, &job) && place_output(held, arguments[OUT], &job, &pooled) &&
                   native_begin(&call, job.device, CALL_USUAL) &&
                   native_end(&call,
                              ridge_embedding_lookup(call.context, job.tables, job.table_count, problem))
               ? finish_result(&pooled)
               : NULL;
}
