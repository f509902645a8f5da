/* Lookups. MODE is one for all tables, or a tuple. PARTS is None, or (batch size, output) for each table. */
#include "tables.h"

enum {
    TABLES,
    INDICES,
    OFFSETS,
    LENGTHS,
    WITH_END,
    WEIGHTS,
    POSITIONAL,
    MODE,
    OUT,
    VARIANT,
    DTYPE,
    NAMES,
    PARTS,
    PYTORCH_THREADS
};

typedef struct {
    PyObject *capsules;
    ridge_embedding_table **tables;
    Py_ssize_t table_count;
    int64_t width, bag_entries;
    PyObject *device;
    operand indices, bags, weights;
    ridge_embedding_problem problem;
    ridge_embedding_feature *features; /* The problem's. */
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

static bool bags_from_rows(holder *held, lookup *job) {
    const tensor *indices = &job->indices.view;
    ridge_embedding_problem *problem = &job->problem;
    if (indices->rank != 2) {
        return refuse(
            "indices has the shape %R; without offsets or lengths it must be 2-D, a row for each bag",
            shape_of(held, indices));
    }
    problem->batch_size = indices->shape[0];
    if (indices->place == PLACE_DEVICE) {
        PyObject *offsets = call_python("ridge._gpu", "even_offsets", "Oll", held->site, indices->shape[0],
                                        indices->shape[1]);
        if (!adopt_gpu_array(held, offsets, "offsets", &job->bags)) {
            return false;
        }
        problem->bags = job->bags.view.data;
        problem->bag_dtype = job->bags.view.dtype;
        return true;
    }
    int64_t *lengths = held_memory(held, indices->shape[0], sizeof *lengths);
    for (int64_t bag = 0; lengths && bag < indices->shape[0]; bag++) {
        lengths[bag] = indices->shape[1];
    }
    problem->bags = lengths;
    problem->bag_form = RIDGE_BAG_LENGTHS;
    return lengths != NULL;
}

/* Leaves the number of bags over all tables in batch_size. */
static bool read_bags(holder *held, PyObject *const *arguments, lookup *job) {
    const tensor *indices = &job->indices.view, *bags = &job->bags.view;
    ridge_embedding_problem *problem = &job->problem;
    bool by_lengths = arguments[LENGTHS] != Py_None;
    if (!by_lengths && arguments[OFFSETS] == Py_None && problem->pooling == RIDGE_POOLING_NONE &&
        job->table_count == 1 && arguments[POSITIONAL] == Py_False) {
        return true;
    }
    if (by_lengths == (arguments[OFFSETS] != Py_None)) {
        return by_lengths ? refuse("give offsets or lengths, not both") : bags_from_rows(held, job);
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
    static const char *const names[] = {"sum", "mean", "max", "none"};
    for (size_t i = 0; i < COUNT_OF(names) && PyUnicode_Check(mode); i++) {
        if (PyUnicode_CompareWithASCIIString(mode, names[i]) == 0) {
            *pooling = (ridge_pooling)i;
            return true;
        }
    }
    return refuse("mode is %R; it must be 'sum', 'mean', 'max' or 'none'", mode);
}

static bool read_modes(holder *held, PyObject *modes, lookup *job) {
    job->features = NULL;
    if (!PyTuple_Check(modes)) {
        return read_mode(modes, &job->problem.pooling);
    }
    if (PyTuple_Size(modes) != job->table_count) {
        return refuse("there are %zd modes for %zd features", PyTuple_Size(modes), job->table_count);
    }
    job->problem.features = job->features = held_memory(held, job->table_count, sizeof *job->features);
    for (Py_ssize_t i = 0; job->features && i < job->table_count; i++) {
        job->features[i] = (ridge_embedding_feature){0};
        if (!read_mode(PyTuple_GetItem(modes, i), &job->features[i].pooling)) {
            return false;
        }
    }
    return job->features != NULL;
}

static bool read_names(holder *held, PyObject *given, lookup *job) {
    if (given == Py_None) {
        return true;
    }
    const char **names = held_memory(held, job->table_count, sizeof *names);
    for (Py_ssize_t i = 0; names && i < job->table_count; i++) {
        /* A table whose key is not text goes by its number. */
        if (!(names[i] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(given, i), NULL))) {
            PyErr_Clear();
        }
    }
    return (job->problem.names = names) != NULL;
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
                    (problem->bags &&
                     reaches(output, problem->bags, job->bag_entries * dtype_size(problem->bag_dtype))) ||
                    (problem->weights && spans_overlap(output, &job->weights.view));
    for (Py_ssize_t i = 0; i < job->table_count && !overlaps; i++) {
        const ridge_embedding_layout *layout = &handle_at(job, i)->layout;
        overlaps = reaches(output, layout->rows, handle_at(job, i)->row_bytes) ||
                   reaches(output, (const void *)layout->mapping,
                           layout->mapping_count * (int64_t)sizeof *layout->mapping);
    }
    return overlaps;
}

/* With no pooling, the result has the shape of the indices and one more axis. */
static bool describe_result(const lookup *job, operand *like) {
    tensor *view = &like->view;
    set_like(like, RIDGE_FLOAT32);
    if (job->problem.pooling != RIDGE_POOLING_NONE) {
        view->rank = 2;
        view->shape[0] = job->problem.batch_size;
        view->shape[1] = job->width;
        return true;
    }
    if (job->indices.view.rank == MAX_RANK) {
        return refuse("indices has %d dimensions; with no pooling the limit is %d", MAX_RANK, MAX_RANK - 1);
    }
    view->rank = job->indices.view.rank + 1;
    memcpy(view->shape, job->indices.view.shape, (size_t)job->indices.view.rank * sizeof *view->shape);
    view->shape[view->rank - 1] = handle_at(job, 0)->layout.dim;
    return true;
}

/* Rows may have gaps between them, as in a slice of a wider matrix. */
static bool place_output(holder *held, PyObject *const *arguments, lookup *job, result *pooled) {
    ridge_embedding_problem *problem = &job->problem;
    if (problem->batch_size % job->table_count != 0) {
        return refuse("%zd bags cannot be shared equally among %zd features", problem->batch_size,
                      job->table_count);
    }
    problem->batch_size /= job->table_count;
    operand like;
    if (!describe_result(job, &like) ||
        !shape_float_result(held, arguments[OUT], arguments[DTYPE], arguments[INDICES], &like, pooled)) {
        return false;
    }
    const bool fits =
        pooled->out == Py_None || (find_row_stride(&pooled->target.view, &problem->output_stride) &&
                                   !overlaps_an_input(job, &pooled->target.view));
    const tensor *target = place_result(held, pooled, fits);
    if (!target) {
        return false;
    }
    problem->output = (float *)target->data;
    problem->output_dtype = like.view.dtype;
    problem->output_stride = fits ? problem->output_stride : 0;
    for (int64_t i = 0, column = 0; job->features && i < job->table_count;
         column += handle_at(job, i++)->layout.dim) {
        job->features[i].batch_size = problem->batch_size;
        job->features[i].output = (void *)(target->data + column * target->element_size);
        job->features[i].output_stride = problem->output_stride ? problem->output_stride : job->width;
    }
    return true;
}

/* Python has made these outputs, each contiguous and of its table's dimension. */
static bool place_parts(holder *held, PyObject *parts, lookup *job) {
    int64_t bags = 0;
    for (Py_ssize_t i = 0; i < job->table_count; i++) {
        ridge_embedding_feature *own = &job->features[i];
        PyObject *array = NULL;
        operand output;
        if (!PyArg_ParseTuple(PyTuple_GetItem(parts, i), "lO", &own->batch_size, &array) ||
            !read_floats(held, array, "an output", &output)) {
            return false;
        }
        own->output = (void *)output.view.data;
        own->index_count = output.view.shape[0];
        job->problem.output_dtype = output.view.dtype;
        bags += own->batch_size;
    }
    return bags == job->problem.batch_size ||
           refuse("there are %zd bags, and the batch sizes add up to %zd", job->problem.batch_size, bags);
}

PyObject *core_lookup(holder *held, PyObject *const *arguments) {
    lookup job; /* Clearing its views would show in a tiny lookup. */
    ridge_embedding_problem *problem = &job.problem;
    *problem = (ridge_embedding_problem)RIDGE_EMBEDDING_PROBLEM_INIT;
    if (!read_operand(held, arguments[INDICES], "indices", PLAIN_INTEGERS, &job.indices) ||
        !read_tables(held, arguments[TABLES], &job) || !read_modes(held, arguments[MODE], &job) ||
        !read_bags(held, arguments, &job) || !read_names(held, arguments[NAMES], &job) ||
        !read_text(arguments[VARIANT], "variant", &problem->variant)) {
        return NULL;
    }
    job.bag_entries = problem->batch_size + (problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END);
    problem->indices = job.indices.view.data;
    problem->index_dtype = job.indices.view.dtype;
    problem->index_count = tensor_count(&job.indices.view);
    const bool has_parts = arguments[PARTS] != Py_None;
    result pooled;
    native_call call;
    if (!read_weights(held, arguments, &job) ||
        !(has_parts ? place_parts(held, arguments[PARTS], &job)
                    : place_output(held, arguments, &job, &pooled)) ||
        !native_begin_operator(&call, held, job.device, "the table", arguments[PYTORCH_THREADS],
                               CALL_USUAL) ||
        !native_end(&call, ridge_embedding_lookup(call.context, job.tables, job.table_count, problem))) {
        return NULL;
    }
    return has_parts ? Py_NewRef(Py_None) : finish_result(&pooled);
}
