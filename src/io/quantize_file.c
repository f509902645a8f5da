/* Quantizing tables into a file, in bounded memory. Each table is first *planned*, which chooses the rows to
 * keep and so gives the sizes for the header. Its rows then go through a *slice* at a time. A slice is cut
 * into *tasks* for the threads, and a task into *batches* that stay in L1. A *step* is what is done to a
 * batch: measuring its norms, packing its rows, or copying them. */
#include "io/quantize_file.h"

#include "core/status.h"
#include "io/file.h"
#include "io/table_file.h"
#include "ops/embedding/quantize.h"

#include <math.h>
#include <string.h>

enum {
    /* A task has 2^16 floats or more (rows_per_task). */
    TASKS_PER_SLICE = 128,
    SLICE_FLOATS = TASKS_PER_SLICE << 16,
    /* A task goes through all its steps with this many floats at a time, which stay in L1. */
    BATCH_FLOATS = 2048,
    MAPPING_SLICE_ROWS = 1 << 16
};

typedef struct {
    int64_t first_row, row_count;
    float *floats; /* Room for three batches: as read, restored, and sorted. Rows that are repacked use the
                      last two. */
    uint8_t *rows; /* Where its kept rows go. */
    error_total quantizing, pruning;
    ridge_status status;
} slice_task;

typedef struct {
    int64_t first_row, row_count;
    const float *floats;
} row_batch;

typedef struct slice_job {
    ridge_context *context;
    table_recipe *table;
    int64_t dim, row_bytes, batch_rows;
    const uint8_t *keep; /* NULL if every row is kept. */
    float *norms;
    ridge_status (*step)(const struct slice_job *job, slice_task *task, row_batch batch);
    slice_task tasks[TASKS_PER_SLICE];
} slice_job;

static ridge_status measure_norms(const slice_job *job, slice_task *task, row_batch batch) {
    return row_norms(NULL, job->dim, batch.first_row, batch.row_count, batch.floats,
                     job->norms + batch.first_row);
}

static bool is_kept(const slice_job *job, int64_t row) {
    return !job->keep || job->keep[row];
}

/* Fills `sorted` with the kept rows from the front and the others from the back. Returns how many are kept.
 */
static int64_t separate_rows(const slice_job *job, row_batch batch, float *sorted) {
    int64_t kept = 0;
    for (int64_t row = 0; row < batch.row_count; row++) {
        bool keep = is_kept(job, batch.first_row + row);
        int64_t place = keep ? kept : batch.row_count - 1 - (row - kept);
        memcpy(sorted + place * job->dim, batch.floats + row * job->dim, (size_t)job->dim * sizeof *sorted);
        kept += keep;
    }
    return kept;
}

/* Goes a row at a time, to name the first bad one by its number in the whole table. */
static ridge_status explain_batch(const slice_job *job, row_batch batch, uint8_t *packed) {
    for (int64_t row = 0; row < batch.row_count; row++) {
        const float *floats = batch.floats + row * job->dim;
        int64_t number = batch.first_row + row;
        TRY(is_kept(job, number) ? quantize_slice(NULL, job->table->bits, job->dim, number, 1, floats, packed)
                                 : check_row_is_finite(floats, job->dim, number));
    }
    return fail(RIDGE_IO_ERROR, "its file changed while it was read");
}

static ridge_status pack_kept_rows(const slice_job *job, slice_task *task, row_batch batch) {
    const restore_variant *restore = best_restore_variant();
    float *restored = task->floats + job->batch_rows * job->dim;
    float *sorted = restored + job->batch_rows * job->dim;
    const float *given = job->keep ? sorted : batch.floats;
    int64_t kept = job->keep ? separate_rows(job, batch, sorted) : batch.row_count;
    restore->add_errors(given + kept * job->dim, NULL, (batch.row_count - kept) * job->dim, &task->pruning);
    ridge_context one_thread = {.device = job->context->device, .pool.threads = 1};
    if (!isfinite(task->pruning.sum_of_squares) ||
        quantize_slice(&one_thread, job->table->bits, job->dim, 0, kept, given, task->rows) != RIDGE_OK) {
        return explain_batch(job, batch, task->rows);
    }
    restore->dequantize(job->table->bits, job->dim, kept, task->rows, restored);
    restore->add_errors(given, restored, kept * job->dim, &task->quantizing);
    task->rows += kept * job->row_bytes;
    return RIDGE_OK;
}

/* Rows that already have the width that is wanted are not quantized again. */
static ridge_status copy_kept_rows(const slice_job *job, slice_task *task, row_batch batch) {
    for (int64_t i = 0; i < batch.row_count; i++) {
        const float *floats = batch.floats + i * job->dim;
        TRY(check_row_is_finite(floats, job->dim, batch.first_row + i));
        if (is_kept(job, batch.first_row + i)) {
            repack_rows(&job->table->packed, batch.first_row + i, 1, task->rows);
            task->rows += job->row_bytes;
        } else {
            best_restore_variant()->add_errors(floats, NULL, job->dim, &task->pruning);
        }
    }
    return RIDGE_OK;
}

static ridge_status read_floats(const slice_job *job, row_batch batch, float *floats) {
    const table_recipe *table = job->table;
    if (!table->torchrec.weight) {
        return tensor_convert(table->weights, batch.first_row * job->dim, batch.row_count * job->dim,
                              RIDGE_FLOAT32, floats);
    }
    uint8_t *rows = (uint8_t *)(floats + job->batch_rows * job->dim);
    repack_rows(&table->packed, batch.first_row, batch.row_count, rows);
    best_restore_variant()->dequantize(table->packed.bits, job->dim, batch.row_count, rows, floats);
    return RIDGE_OK;
}

/* Leaves the task at the batch that failed, if one does. */
static ridge_status run_batches(const slice_job *job, slice_task *task) {
    const tensor *weights = job->table->weights;
    bool plain = tensor_is_plain(weights, RIDGE_FLOAT32);
    while (task->row_count > 0) {
        int64_t first = task->first_row * job->dim;
        row_batch batch = {task->first_row, min_i64(job->batch_rows, task->row_count),
                           plain ? (const float *)weights->data + first : task->floats};
        TRY(plain ? RIDGE_OK : read_floats(job, batch, task->floats));
        TRY(job->step(job, task, batch));
        task->first_row += batch.row_count;
        task->row_count -= batch.row_count;
    }
    return RIDGE_OK;
}

static void run_task(void *argument, int64_t task) {
    slice_job *job = argument;
    /* On a copy, since neighbouring tasks share cache lines. */
    slice_task mine = job->tasks[task];
    mine.status = run_batches(job, &mine);
    job->tasks[task] = mine;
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
            return run_batches(job, task); /* Again here, since the message stayed with the task's thread. */
        }
        merge_error(&job->table->quantizing, task->quantizing);
        merge_error(&job->table->pruning, task->pruning);
    }
    return RIDGE_OK;
}

/* In Fortran order, the rows are a stretch of each column. */
static void forget_rows(const tensor *weights, int64_t first, int64_t count) {
    int64_t stretches = weights->strides[1] > weights->strides[0] ? weights->shape[1] : 1;
    for (int64_t i = 0; i < stretches; i++) {
        file_forget(weights->data + first * weights->strides[0] + i * weights->strides[1],
                    count * weights->strides[0]);
    }
}

/* Takes the job's step over the whole table, and writes the rows that it packs if there is a `file`. */
static ridge_status run_slices(slice_job *job, output_file *file, arena *scope) {
    const tensor *weights = job->table->weights;
    int64_t task_rows = rows_per_task(job->dim);
    int64_t room =
        min_i64(divide_up(SLICE_FLOATS, task_rows * job->dim), divide_up(weights->shape[0], task_rows));
    int64_t task_floats = round_up(job->batch_rows * (3 * job->dim + 1), CACHE_LINE);
    float *floats = arena_allocate(scope, room * task_floats, sizeof *floats);
    uint8_t *rows = arena_allocate(scope, room * task_rows, job->row_bytes);
    TRY(allocated(floats && rows ? rows : NULL));
    for (int64_t row = 0; row < weights->shape[0];) {
        int64_t first_row = row, task_count = 0, bytes = 0;
        for (; task_count < room && row < weights->shape[0]; task_count++) {
            int64_t count = min_i64(task_rows, weights->shape[0] - row);
            job->tasks[task_count] =
                (slice_task){row, count, floats + task_count * task_floats, rows + bytes};
            bytes += count_kept(job->keep, row, count) * job->row_bytes;
            row += count;
        }
        TRY(run_slice(job, task_count));
        TRY(file ? output_write(file, rows, bytes) : RIDGE_OK);
        forget_rows(weights, first_row, row - first_row);
    }
    return RIDGE_OK;
}

static slice_job job_for(ridge_context *context, table_recipe *table, const uint8_t *keep) {
    int64_t dim = table->dim;
    return (slice_job){
        context, table, dim, ridge_embedding_row_bytes(table->bits, dim), divide_up(BATCH_FLOATS, dim), keep};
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
        return fail(RIDGE_INVALID_ARGUMENT, "it has %" PRId64 " rows, but its mask in %s has the shape %s",
                    row_count, table->mask_source, format_shape(table->mask).text);
    }
    *keep = arena_allocate(scope, row_count, 1);
    TRY(allocated(*keep));
    if (table->mask) {
        TRY_IN(tensor_convert(table->mask, 0, row_count, RIDGE_BOOL, *keep), "its mask in %s",
               table->mask_source);
        return RIDGE_OK;
    }
    arena temporary = {0};
    ridge_status status = keep_by_norm(context, table, *keep, &temporary);
    arena_release(&temporary);
    return status;
}

static ridge_status plan_table(ridge_context *context, table_recipe *table, arena *scope, uint8_t **keep,
                               table_entry *entry) {
    TRY(table->torchrec.weight ? find_torchrec_rows(&table->torchrec, &table->packed) : RIDGE_OK);
    const int64_t row_count = table->weights->shape[0],
                  dim = table->dim = table->torchrec.weight ? table->packed.dim : table->weights->shape[1];
    if (table->padding_index >= row_count) {
        return fail(RIDGE_INVALID_ARGUMENT, "its padding index is %" PRId64 ", but it has %" PRId64 " rows",
                    table->padding_index, row_count);
    }
    TRY(check_row_format(table->bits, dim));
    TRY(table->mask || table->prune_fraction > 0 ? choose_rows(context, table, scope, keep) : RIDGE_OK);
    table->kept_rows = count_kept(*keep, 0, row_count);
    bool pruned = table->kept_rows < row_count;
    *entry = (table_entry){table->name, RIDGE_EMBEDDING_LAYOUT_INIT, pruned};
    entry->layout.bits = table->bits;
    entry->layout.dim = dim;
    entry->layout.padding_index = table->padding_index;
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
    job.step = table->packed.bits == table->bits ? copy_kept_rows : pack_kept_rows;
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
        TRY_IN(plan_table(context, &tables[i], scope, &keep[i], &entries[i]), "%s: table '%s'",
               tables[i].source, tables[i].name);
    }
    TRY(table_file_write_header(file, entries, count));
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(write_mapping(keep[i], entries[i].layout.mapping_count, mapping, file), "table '%s'",
               tables[i].name);
    }
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(write_rows(context, &tables[i], keep[i], file), "%s: table '%s'", tables[i].source,
               tables[i].name);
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
