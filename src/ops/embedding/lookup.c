/* The entry point of lookups, which on the host shares a call's bags among threads. */
#include "ops/embedding/faults.h"

#include "core/floats.h"
#include "core/status.h"
#include "ops/embedding/update.h"

enum {
    /* Indices and bags that take about 10 us together with rows of NARROW_ROW, several times what handing out
       a task costs. */
    WORK_PER_THREAD = 2048,
    NARROW_ROW = 32,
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
    const lookup_call *call;
    bool counts_unknown;
    const boundary *boundaries; /* One more than there are tasks. */
    atomic_bool failed;
} lookup_job;

/* The first boundary, from `from` on, with at least `work` indices and bags before it. Bad offsets or lengths
 * give one that is out of order, which `follows` catches. */
static boundary boundary_at_work(const lookup_job *job, boundary from, int64_t work) {
    const ridge_embedding_problem *problem = &job->call->problem;
    if (problem->bag_form == RIDGE_BAG_LENGTHS) {
        for (; from.bag < job->call->bag_total && from.index >= 0 && from.index < work - from.bag;
             from.bag++) {
            from.index = bag_end(job->call, from.bag, from.index);
        }
        return from;
    }
    boundary high = {job->call->bag_total, problem->index_count};
    while (from.bag < high.bag) {
        int64_t middle = from.bag + (high.bag - from.bag) / 2;
        int64_t index =
            problem->bag_form == BAGS_OF_ONE ? middle : integer_at(problem->bags, problem->bag_dtype, middle);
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
    if (job->call->problem.bag_form != RIDGE_BAG_LENGTHS) {
        from.bag = bag - 1;
    }
    for (; from.bag < bag; from.bag++) {
        from.index = bag_end(job->call, from.bag, from.index);
    }
    return from;
}

static bool follows(boundary from, boundary to, int64_t index_limit) {
    return to.index >= from.index && to.index <= index_limit && (to.bag > from.bag || to.index == from.index);
}

/* The row of the feature's output for the run between these two; or -1 if the run would not fit there. */
static int64_t first_output_row(const lookup_job *job, const feature *own, boundary from, boundary end) {
    if (!has_own_rows(job->call, own)) {
        return own->pooling == RIDGE_POOLING_NONE ? from.index : from.bag - own->first_bag;
    }
    const int64_t start = from.bag == own->first_bag ? from.index
                          : own->first_bag ? boundary_at_bag(job, (boundary){0, 0}, own->first_bag).index
                                           : 0;
    const bool fits = start >= 0 && start <= from.index &&
                      (end.bag == own->end_bag ? end.index - start == own->output_rows
                                               : end.index - start <= own->output_rows);
    return fits ? from.index - start : -1;
}

static bool pool_between(const lookup_job *job, boundary from, boundary to) {
    const lookup_call *call = job->call;
    static uint8_t no_rows[1]; /* An output of no rows may be NULL, to which not even 0 can be added. */
    const int64_t size = float_size(call->problem.output_dtype);
    for (feature own = first_feature(call); own.table && from.bag < to.bag; own = next_feature(call, &own)) {
        if (own.end_bag <= from.bag) {
            continue;
        }
        const boundary end = boundary_at_bag(job, from, min_i64(own.end_bag, to.bag));
        const int64_t row = follows(from, end, to.index) ? first_output_row(job, &own, from, end) : -1;
        if (row < 0) {
            return false;
        }
        const bag_run run = {call,
                             own.table,
                             own.pooling,
                             from.bag,
                             end.bag,
                             from.index,
                             end.index,
                             own.output_rows ? own.output + row * own.output_stride * size : no_rows,
                             own.output_stride * size,
                             job->variant->prefetch};
        int64_t unknown_count = 0;
        if (!job->variant->pool(&run, &unknown_count)) {
            return false;
        }
        if (unknown_count > 0 && job->counts_unknown) {
            atomic_fetch_add_explicit(&own.table->unknown_count, unknown_count, memory_order_relaxed);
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

/* Runs the tasks again, with updates held off, if one came while they ran (update.h). */
static ridge_status run_tasks(ridge_context *context, lookup_job *job, int64_t tasks) {
    const lookup_call *call = job->call;
    const change_mark before = mark_changes(call->tables, call->table_count);
    TRY(parallel_for(&context->pool, tasks, lookup_task, job));
    if (job->failed || is_unchanged(call->tables, call->table_count, before)) {
        return RIDGE_OK;
    }
    job->counts_unknown = false;
    hold_updates();
    const ridge_status status = parallel_for(&context->pool, tasks, lookup_task, job);
    release_updates();
    return status;
}

static int64_t count_tasks(const thread_pool *pool, const lookup_call *call, int64_t work) {
    if (pool->threads == 1) {
        return 1;
    }
    int64_t columns = 0;
    for (int64_t i = 0; i < call->table_count; i++) {
        columns += max_i64(call->tables[i]->layout.dim, NARROW_ROW);
    }
    const int64_t each = max_i64(1, call->table_count * NARROW_ROW * WORK_PER_THREAD / max_i64(columns, 1));
    const int64_t threads = threads_for(pool, work, each);
    /* A task starts with none of its rows prefetched, so a thread's further tasks must be longer. */
    return threads == 1
               ? 1
               : min_i64(threads * min_i64(divide_up(work / threads, 8 * each), TASKS_PER_THREAD), MAX_TASKS);
}

static ridge_status lookup_on_host(ridge_context *context, const embedding_variant *variant,
                                   const lookup_call *call) {
    const ridge_embedding_problem *problem = &call->problem;
    boundary boundaries[MAX_TASKS + 1];
    lookup_job job = {variant, call, true, boundaries, false};
    int64_t work = problem->index_count + call->bag_total;
    const int64_t tasks = count_tasks(&context->pool, call, work);
    bool sound = !has_offsets(problem) || integer_at(problem->bags, problem->bag_dtype, 0) == 0;
    boundaries[0] = (boundary){0, 0};
    for (int64_t task = 1; task <= tasks && sound; task++) {
        boundaries[task] = task == tasks
                               ? (boundary){call->bag_total, problem->index_count}
                               : boundary_at_work(&job, boundaries[task - 1], split_point(work, tasks, task));
        sound = follows(boundaries[task - 1], boundaries[task], problem->index_count);
    }
    TRY(sound ? run_tasks(context, &job, tasks) : RIDGE_OK);
    if (sound && !job.failed) {
        return RIDGE_OK;
    }
    TRY(check_bags(call));
    TRY(check_indices(call));
    return fail(RIDGE_INVALID_ARGUMENT, "the indices or the bags changed during the lookup");
}

ridge_status ridge_embedding_lookup(ridge_context *context, ridge_embedding_table *const *tables,
                                    int64_t table_count, const ridge_embedding_problem *problem) {
    ridge_context local;
    context = context_or_local(context, &local);
    lookup_call call;
    TRY(adopt_call(&call, context, tables, table_count, problem));
    const embedding_variant *variant =
        variant_choose(&embedding_variants, context_kind(context), call.problem.variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    if (call.bag_total == 0) {
        /* With no bags, an offset that the host cannot read is not worth a launch. */
        call.problem.bag_form =
            context_place(context) == PLACE_HOST ? call.problem.bag_form : RIDGE_BAG_OFFSETS;
        return check_bags(&call);
    }
    return device_is_host(context->device) ? lookup_on_host(context, variant, &call)
                                           : embedding_lookup_gpu(context, &call);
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
    ridge_embedding_table table;
    borrow_table(&layout, context->device, &table);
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
