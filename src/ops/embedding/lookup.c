/* The entry point of lookups: checks the problem, and on the host shares its bags among threads. */
#include "ops/embedding/faults.h"

#include "core/status.h"

enum {
    /* Indices and bags that take about 10 us together, several times what handing out a task costs. */
    WORK_PER_THREAD = 4096,
    /* More tasks than threads, so that stealing evens out tables of different widths. */
    TASKS_PER_THREAD = 8,
    MAX_TASKS = 256
};

/* A place between two bags. */
typedef struct {
    int64_t bag, index;
} boundary;

typedef struct {
    const embedding_variant *variant;
    ridge_embedding_table *const *tables;
    const ridge_embedding_problem *problem;
    int64_t bag_total;
    const boundary *boundaries; /* One more than there are tasks. */
    atomic_bool failed;
} lookup_job;

static ridge_status check_width(ridge_dtype type, const char *name) {
    if (type != RIDGE_INT32 && type != RIDGE_INT64) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is %d; it must be RIDGE_INT32 or RIDGE_INT64", name, type);
    }
    return RIDGE_OK;
}

static ridge_status check_tables(const ridge_context *context, ridge_embedding_table *const *tables,
                                 int64_t table_count, int64_t *width) {
    if (table_count < 1 || table_count > INT32_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT, "table_count is %" PRId64 "; it must be at least 1", table_count);
    }
    TRY(require(tables, "tables"));
    for (int64_t i = 0; i < table_count; i++) {
        if (!tables[i]) {
            return fail(RIDGE_INVALID_ARGUMENT, "tables[%" PRId64 "] is NULL", i);
        }
        if (tables[i]->device->memory_domain != context->device->memory_domain) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "tables[%" PRId64
                        "] was made by a context on %s, and this context on %s cannot reach it",
                        i, tables[i]->device->info.name, context->device->info.name);
        }
        *width += tables[i]->layout.dim;
    }
    return RIDGE_OK;
}

static ridge_status check_problem(ridge_embedding_problem *problem, int64_t table_count, int64_t width) {
    TRY(require_count(problem->batch_size, "batch_size"));
    TRY(require_count(problem->index_count, "index_count"));
    TRY(require_count(problem->positional_weight_count, "positional_weight_count"));
    TRY(check_width(problem->index_dtype, "index_dtype"));
    TRY(check_width(problem->bag_dtype, "bag_dtype"));
    if ((unsigned)problem->bag_form > RIDGE_BAG_LENGTHS) {
        return fail(RIDGE_INVALID_ARGUMENT, "bag_form is %d, which is no ridge_bag_form", problem->bag_form);
    }
    if ((unsigned)problem->pooling > RIDGE_POOLING_MEAN) {
        return fail(RIDGE_INVALID_ARGUMENT, "pooling is %d, which is no ridge_pooling", problem->pooling);
    }
    problem->output_stride = problem->output_stride ? problem->output_stride : width;
    if (problem->output_stride < width) {
        return fail(RIDGE_INVALID_ARGUMENT, "output_stride is %" PRId64 ", less than the %" PRId64 " columns",
                    problem->output_stride, width);
    }
    int64_t floats = 0;
    if (!checked_multiply(problem->batch_size, problem->output_stride, &floats) || floats > INT64_MAX / 16 ||
        problem->index_count > INT64_MAX / 16) {
        return fail(RIDGE_INVALID_ARGUMENT, "batch_size %" PRId64 " or index_count %" PRId64 " is too large",
                    problem->batch_size, problem->index_count);
    }
    bool has_bags = problem->batch_size * table_count > 0 || problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END;
    TRY(has_bags ? require(problem->bags, "bags") : RIDGE_OK);
    TRY(problem->index_count ? require(problem->indices, "indices") : RIDGE_OK);
    TRY(problem->positional_weight_count ? require(problem->weights, "weights") : RIDGE_OK);
    return problem->batch_size ? require(problem->output, "output") : RIDGE_OK;
}

static ridge_status check_apart(const tensor *output, const void *input, int64_t bytes, const char *name) {
    /* Most calls end here, on two comparisons. */
    uintptr_t start = (uintptr_t)output->data,
              end = start + (uintptr_t)(output->shape[0] * output->strides[0]);
    if ((uintptr_t)input >= end || (uintptr_t)input + (uintptr_t)bytes <= start) {
        return RIDGE_OK;
    }
    const tensor read = tensor_of_bytes(input, bytes);
    return tensors_overlap(output, &read) ? fail(RIDGE_INVALID_ARGUMENT, "the output overlaps %s", name)
                                          : RIDGE_OK;
}

static ridge_status check_output_is_apart(const ridge_context *context, ridge_embedding_table *const *tables,
                                          int64_t table_count, const ridge_embedding_problem *problem,
                                          int64_t width) {
    if (!device_is_host(context->device) && context->pointers == RIDGE_POINTERS_HOST) {
        return RIDGE_OK; /* The device reads copies. */
    }
    const tensor output = lookup_output(problem, width);
    int64_t bags = table_count * problem->batch_size + (problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END);
    int64_t weights =
        problem->positional_weight_count ? problem->positional_weight_count : problem->index_count;
    TRY(check_apart(&output, problem->indices, problem->index_count * dtype_size(problem->index_dtype),
                    "the indices"));
    TRY(check_apart(&output, problem->bags, bags * dtype_size(problem->bag_dtype), "the bags"));
    TRY(check_apart(&output, problem->weights, weights * (int64_t)sizeof(float), "the weights"));
    for (int64_t i = 0; i < table_count; i++) {
        const ridge_embedding_layout *layout = &tables[i]->layout;
        TRY(check_apart(&output, layout->rows, layout->row_count * tables[i]->row_bytes, "a table's rows"));
        TRY(check_apart(&output, layout->mapping, layout->mapping_count * (int64_t)sizeof(int32_t),
                        "a table's mapping"));
    }
    return RIDGE_OK;
}

/* The first boundary, from `from` on, with at least `work` indices and bags before it. Bad offsets or lengths
 * give one that is out of order, which `follows` catches. */
static boundary boundary_at_work(const lookup_job *job, boundary from, int64_t work) {
    const ridge_embedding_problem *problem = job->problem;
    if (problem->bag_form == RIDGE_BAG_LENGTHS) {
        for (; from.bag < job->bag_total && from.index >= 0 && from.index < work - from.bag; from.bag++) {
            from.index = bag_end(problem, job->bag_total, from.bag, from.index);
        }
        return from;
    }
    boundary high = {job->bag_total, problem->index_count};
    while (from.bag < high.bag) {
        int64_t middle = from.bag + (high.bag - from.bag) / 2;
        int64_t index = integer_at(problem->bags, problem->bag_dtype, middle);
        if (index < work - middle) {
            from.bag = middle + 1;
        } else {
            high = (boundary){middle, index};
        }
    }
    return high;
}

/* The boundary before `bag`, which lies after `from`. */
static boundary boundary_at_bag(const lookup_job *job, boundary from, int64_t bag) {
    if (job->problem->bag_form != RIDGE_BAG_LENGTHS) {
        from.bag = bag - 1;
    }
    for (; from.bag < bag; from.bag++) {
        from.index = bag_end(job->problem, job->bag_total, from.bag, from.index);
    }
    return from;
}

static bool follows(boundary from, boundary to, int64_t index_limit) {
    return to.index >= from.index && to.index <= index_limit && (to.bag > from.bag || to.index == from.index);
}

static bool pool_between(const lookup_job *job, boundary from, boundary to) {
    const ridge_embedding_problem *problem = job->problem;
    int64_t table = 0;
    int64_t column = 0;
    while (from.bag < to.bag) {
        for (; from.bag >= (table + 1) * problem->batch_size; table++) {
            column += job->tables[table]->layout.dim;
        }
        boundary end = boundary_at_bag(job, from, min_i64((table + 1) * problem->batch_size, to.bag));
        bag_run run = {
            .table = job->tables[table],
            .problem = problem,
            .bag_total = job->bag_total,
            .first_bag = from.bag,
            .end_bag = end.bag,
            .first_index = from.index,
            .end_index = end.index,
            .output =
                problem->output + (from.bag - table * problem->batch_size) * problem->output_stride + column,
            .prefetch = job->variant->prefetch,
        };
        if (!follows(from, end, to.index) || !job->variant->pool(&run)) {
            return false;
        }
        from = end;
    }
    return from.index == to.index;
}

static void lookup_task(void *argument, int64_t task) {
    lookup_job *job = argument;
    if (!pool_between(job, job->boundaries[task], job->boundaries[task + 1])) {
        atomic_store(&job->failed, true);
    }
}

static ridge_status lookup_on_host(ridge_context *context, const embedding_variant *variant,
                                   ridge_embedding_table *const *tables, int64_t table_count,
                                   const ridge_embedding_problem *problem) {
    boundary boundaries[MAX_TASKS + 1];
    lookup_job job = {variant, tables, problem, table_count * problem->batch_size, boundaries, false};
    int64_t work = problem->index_count + job.bag_total;
    int64_t tasks = 1;
    if (threads_for(&context->pool, work, WORK_PER_THREAD) > 1) {
        int64_t wanted = min_i64((int64_t)context->pool.threads * TASKS_PER_THREAD, MAX_TASKS);
        tasks = min_i64(wanted, work / WORK_PER_THREAD);
    }
    bool sound =
        problem->bag_form == RIDGE_BAG_LENGTHS || integer_at(problem->bags, problem->bag_dtype, 0) == 0;
    boundaries[0] = (boundary){0, 0};
    for (int64_t task = 1; task <= tasks && sound; task++) {
        boundaries[task] = task == tasks
                               ? (boundary){job.bag_total, problem->index_count}
                               : boundary_at_work(&job, boundaries[task - 1], split_point(work, tasks, task));
        sound = follows(boundaries[task - 1], boundaries[task], problem->index_count);
    }
    if (sound) {
        TRY(parallel_for(&context->pool, tasks, lookup_task, &job));
    }
    if (sound && !job.failed) {
        return RIDGE_OK;
    }
    TRY(check_bags(problem, job.bag_total));
    TRY(check_indices(tables, table_count, problem));
    return fail(RIDGE_INVALID_ARGUMENT, "the indices or the bags changed during the lookup");
}

ridge_status ridge_embedding_lookup(ridge_context *context, ridge_embedding_table *const *tables,
                                    int64_t table_count, const ridge_embedding_problem *problem) {
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_embedding_problem checked = RIDGE_EMBEDDING_PROBLEM_INIT;
    int64_t width = 0;
    TRY(adopt_struct(&checked, sizeof checked, problem, "problem"));
    TRY(check_tables(context, tables, table_count, &width));
    TRY(check_problem(&checked, table_count, width));
    const embedding_variant *variant =
        variant_choose(&embedding_variants, context_kind(context), checked.variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    bool on_host = device_is_host(context->device);
    if (checked.batch_size == 0) {
        /* With no bags, an offset that the host cannot read is not worth a launch. */
        bool readable = on_host || context->pointers == RIDGE_POINTERS_HOST;
        checked.bag_form = readable ? checked.bag_form : RIDGE_BAG_OFFSETS;
        return check_bags(&checked, 0);
    }
    TRY(check_output_is_apart(context, tables, table_count, &checked, width));
    return on_host ? lookup_on_host(context, variant, tables, table_count, &checked)
                   : embedding_lookup_gpu(context, tables, table_count, &checked, width);
}

ridge_status ridge_embedding_lookup_flat(int32_t bits, int64_t dim, const void *rows, int64_t row_count,
                                         const int32_t *mapping, int64_t mapping_count,
                                         const int64_t *indices, int64_t index_count, const int64_t *offsets,
                                         int64_t bag_count, const float *weights, ridge_pooling pooling,
                                         float *output) {
    ridge_embedding_layout given = {sizeof given, bits, dim, rows, row_count, mapping, mapping_count, -1};
    ridge_embedding_layout layout;
    TRY(adopt_layout(&layout, &given));
    ridge_context local;
    ridge_context *context = context_or_local(NULL, &local);
    ridge_embedding_table table = borrow_table(&layout, context->device);
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.batch_size = bag_count;
    problem.indices = indices;
    problem.index_count = index_count;
    problem.bags = offsets;
    problem.weights = weights;
    problem.pooling = pooling;
    problem.output = output;
    return ridge_embedding_lookup(context, (ridge_embedding_table *const[]){&table}, 1, &problem);
}
