#include "io/quantize_file.h"

#include "core/status.h"
#include "io/table_file.h"
#include "ops/embedding/quantize.h"

#include <math.h>

/* A task is about 256 KB of floats, so a slice is 32 MB. */
enum { TASKS_PER_SLICE = 128, MAPPING_SLICE_ROWS = 1 << 16 };

typedef struct {
    int64_t first_row, row_count;
    float *floats; /* Room for the task's rows, and one more. */
    uint8_t *rows; /* Where its kept rows go. */
    error_total quantizing, pruning;
    ridge_status status;
} slice_task;

typedef struct slice_job {
    ridge_context *context;
    table_recipe *table;
    int64_t dim, row_bytes;
    const uint8_t *keep; /* NULL if every row is kept. */
    float *norms;
    ridge_status (*step)(const struct slice_job *job, slice_task *task);
    slice_task tasks[TASKS_PER_SLICE];
} slice_job;

static ridge_status load_floats(const slice_job *job, const slice_task *task, const float **floats) {
    const tensor *weights = job->table->weights;
    if (tensor_is_plain(weights, RIDGE_FLOAT32)) {
        *floats = (const float *)weights->data + task->first_row * job->dim;
        return RIDGE_OK;
    }
    *floats = task->floats;
    return tensor_convert(weights, task->first_row * job->dim, task->row_count * job->dim, RIDGE_FLOAT32,
                          task->floats);
}

static ridge_status measure_norms(const slice_job *job, slice_task *task) {
    const float *floats = NULL;
    TRY(load_floats(job, task, &floats));
    return row_norms(NULL, job->dim, task->first_row, task->row_count, floats, job->norms + task->first_row);
}

/* `stored` is NULL for a row that was pruned. */
static void add_error(error_total *total, const float *given, const float *stored, int64_t dim) {
    for (int64_t column = 0; column < dim; column++) {
        double error = fabs((double)given[column] - (stored ? stored[column] : 0));
        total->sum_of_squares += error * error;
        total->largest = error > total->largest ? error : total->largest;
    }
}

static bool is_kept(const slice_job *job, int64_t row) {
    return !job->keep || job->keep[row];
}

static ridge_status pack_kept_rows(const slice_job *job, slice_task *task) {
    const float *floats = NULL;
    TRY(load_floats(job, task, &floats));
    ridge_context one_thread = {.device = job->context->device, .pool.threads = 1};
    float *restored = task->floats + task->row_count * job->dim;
    uint8_t *out = task->rows;
    for (int64_t row = 0, end = 0; row < task->row_count; row = end) {
        bool kept = is_kept(job, task->first_row + row);
        while (end < task->row_count && is_kept(job, task->first_row + end) == kept) {
            end++;
        }
        if (!kept) {
            add_error(&task->pruning, floats + row * job->dim, NULL, (end - row) * job->dim);
            continue;
        }
        TRY(quantize_slice(&one_thread, job->table->bits, job->dim, task->first_row + row, end - row,
                           floats + row * job->dim, out));
        for (; row < end; row++, out += job->row_bytes) {
            dequantize_row(job->table->bits, job->dim, out, restored);
            add_error(&task->quantizing, floats + row * job->dim, restored, job->dim);
        }
    }
    return RIDGE_OK;
}

static void run_task(void *argument, int64_t task) {
    slice_job *job = argument;
    job->tasks[task].status = job->step(job, &job->tasks[task]);
}

static int64_t count_kept(const uint8_t *keep, int64_t first, int64_t count) {
    int64_t kept = keep ? 0 : count;
    for (int64_t row = first; keep && row < first + count; row++) {
        kept += keep[row] != 0;
    }
    return kept;
}

static void merge_error(error_total *total, error_total part) {
    total->sum_of_squares += part.sum_of_squares;
    total->largest = fmax(total->largest, part.largest);
}

static ridge_status run_slice(slice_job *job, int64_t task_count) {
    TRY(parallel_for(&job->context->pool, task_count, run_task, job));
    for (slice_task *task = job->tasks; task < job->tasks + task_count; task++) {
        if (task->status != RIDGE_OK) {
            return job->step(job, task); /* Its message stayed with its thread. */
        }
        merge_error(&job->table->quantizing, task->quantizing);
        merge_error(&job->table->pruning, task->pruning);
    }
    return RIDGE_OK;
}

/* Takes the job's step over the whole table, and writes the rows that it packs if there is a `file`. */
static ridge_status run_slices(slice_job *job, output_file *file, arena *scope) {
    const tensor *weights = job->table->weights;
    int64_t task_rows = rows_per_task(job->dim);
    int64_t room = min_i64(TASKS_PER_SLICE, divide_up(weights->shape[0], task_rows));
    float *floats = arena_allocate(scope, room * (task_rows + 1) * job->dim, sizeof *floats);
    uint8_t *rows = arena_allocate(scope, room * task_rows, job->row_bytes);
    TRY(allocated(floats && rows ? rows : NULL));
    for (int64_t row = 0; row < weights->shape[0];) {
        int64_t first_row = row, task_count = 0, bytes = 0;
        for (; task_count < room && row < weights->shape[0]; task_count++) {
            int64_t count = min_i64(task_rows, weights->shape[0] - row);
            job->tasks[task_count] =
                (slice_task){row, count, floats + task_count * (task_rows + 1) * job->dim, rows + bytes};
            bytes += count_kept(job->keep, row, count) * job->row_bytes;
            row += count;
        }
        TRY(run_slice(job, task_count));
        TRY(file ? output_write(file, rows, bytes) : RIDGE_OK);
        file_forget(weights->data + first_row * weights->strides[0], (row - first_row) * weights->strides[0]);
    }
    return RIDGE_OK;
}

static slice_job job_for(ridge_context *context, table_recipe *table, const uint8_t *keep) {
    int64_t dim = table->weights->shape[1];
    return (slice_job){context, table, dim, ridge_embedding_row_bytes(table->bits, dim), keep};
}

static ridge_status keep_by_norm(ridge_context *context, table_recipe *table, uint8_t *keep, arena *scope) {
    slice_job job = job_for(context, table, NULL);
    job.step = measure_norms;
    job.norms = arena_allocate(scope, table->weights->shape[0], sizeof *job.norms);
    TRY(allocated(job.norms));
    TRY(run_slices(&job, NULL, scope));
    keep_largest(job.norms, table->weights->shape[0], table->prune_fraction, keep);
    return RIDGE_OK;
}

static ridge_status choose_rows(ridge_context *context, table_recipe *table, arena *scope, uint8_t **keep) {
    int64_t row_count = table->weights->shape[0];
    if (table->mask && (table->mask->rank != 1 || table->mask->shape[0] != row_count)) {
        return fail(RIDGE_INVALID_ARGUMENT, "it has %" PRId64 " rows, but its mask has the shape %s",
                    row_count, format_shape(table->mask).text);
    }
    *keep = arena_allocate(scope, row_count, 1);
    TRY(allocated(*keep));
    if (table->mask) {
        TRY_IN(tensor_convert(table->mask, 0, row_count, RIDGE_BOOL, *keep), "its mask");
        return RIDGE_OK;
    }
    arena temporary = {0};
    ridge_status status = keep_by_norm(context, table, *keep, &temporary);
    arena_release(&temporary);
    return status;
}

static ridge_status plan_table(ridge_context *context, table_recipe *table, arena *scope, uint8_t **keep,
                               table_entry *entry) {
    int64_t row_count = table->weights->shape[0], dim = table->weights->shape[1];
    TRY(check_row_format(table->bits, dim));
    TRY(table->mask || table->prune_fraction > 0 ? choose_rows(context, table, scope, keep) : RIDGE_OK);
    table->kept_rows = count_kept(*keep, 0, row_count);
    bool pruned = table->kept_rows < row_count;
    *entry = (table_entry){table->name, RIDGE_EMBEDDING_LAYOUT_INIT, pruned};
    entry->layout.bits = table->bits;
    entry->layout.dim = dim;
    entry->layout.row_count = table->kept_rows;
    entry->layout.mapping_count = pruned ? row_count : 0;
    table->bytes = table->kept_rows * ridge_embedding_row_bytes(table->bits, dim) +
                   entry->layout.mapping_count * (int64_t)sizeof(int32_t);
    return RIDGE_OK;
}

static ridge_status write_mapping(const uint8_t *keep, int64_t row_count, int32_t *buffer,
                                  output_file *file) {
    int64_t kept = 0;
    for (int64_t row = 0; row < row_count; row += MAPPING_SLICE_ROWS) {
        int64_t count = min_i64(MAPPING_SLICE_ROWS, row_count - row);
        TRY(map_kept_rows(keep + row, count, buffer, &kept));
        TRY(output_write(file, buffer, count * (int64_t)sizeof *buffer));
    }
    return RIDGE_OK;
}

static ridge_status write_rows(ridge_context *context, table_recipe *table, const uint8_t *keep,
                               output_file *file) {
    slice_job job = job_for(context, table, keep);
    job.step = pack_kept_rows;
    arena scope = {0};
    ridge_status status = run_slices(&job, file, &scope);
    arena_release(&scope);
    return status;
}

static ridge_status write_tables(ridge_context *context, table_recipe *tables, int64_t count,
                                 output_file *file, arena *scope) {
    table_entry *entries = arena_allocate(scope, count, sizeof *entries);
    uint8_t **keep = arena_allocate(scope, count, sizeof *keep);
    int32_t *mapping = arena_allocate(scope, MAPPING_SLICE_ROWS, sizeof *mapping);
    TRY(allocated(entries && keep ? mapping : NULL));
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(plan_table(context, &tables[i], scope, &keep[i], &entries[i]), "table '%s'", tables[i].name);
    }
    TRY(table_file_write_header(file, entries, count));
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(write_mapping(keep[i], entries[i].layout.mapping_count, mapping, file), "table '%s'",
               tables[i].name);
    }
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(write_rows(context, &tables[i], keep[i], file), "table '%s'", tables[i].name);
    }
    return RIDGE_OK;
}

ridge_status quantize_to_file(ridge_context *context, table_recipe *tables, int64_t count,
                              output_file *file) {
    arena scope = {0};
    ridge_status status = write_tables(context, tables, count, file, &scope);
    arena_release(&scope);
    return status;
}
