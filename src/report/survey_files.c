/* Nearly all the time goes to parsing and to freeing what was parsed, so threads do both, in batches. */
#include "report/survey_files.h"

#include "core/limits.h"
#include "core/threads.h"

enum {
    /* Of the files with findings that did not fit in the page, this many are added all the same. */
    MAX_FLAGGED_FILES = 8,
    MAX_READERS = 16,
    FILES_PER_READER = 4
};

typedef struct {
    const char *path;
    arena scope;
    json_t *results;
    ridge_status status;
    char message[MESSAGE_SIZE];
} read_file;

static void read_one(void *batch, int64_t number) {
    read_file *file = (read_file *)batch + number;
    arena_release(&file->scope);
    file->status = file->path ? results_read(file->path, &file->scope, &file->results) : RIDGE_OK;
    snprintf(file->message, sizeof file->message, "%s", ridge_last_error());
}

static ridge_status add_files(survey *all, const char *const *paths, int count, reading_callback before_batch,
                              thread_pool *pool, read_file *batch, int size) {
    for (int first = 0; first < count; first += size) {
        TRY(before_batch(first, count, paths[first]));
        for (int i = 0; i < size; i++) {
            batch[i].path = first + i < count ? paths[first + i] : NULL;
        }
        TRY(parallel_for(pool, size, read_one, batch));
        for (const read_file *file = batch; file < batch + size && file->path; file++) {
            TRY(fail(file->status, "%s", file->message));
            TRY_IN(survey_add(all, file->results, file->path), "%s", file->path);
        }
    }
    return RIDGE_OK;
}

ridge_status survey_files(survey *all, const char *const *paths, int count, double threshold,
                          reading_callback before_batch) {
    thread_pool pool = {.threads = (int32_t)min_i64(default_threads(), min_i64(count, MAX_READERS))};
    int size = (int)min_i64(FILES_PER_READER * (int64_t)pool.threads, count);
    read_file *batch = arena_allocate(all->scope, size, sizeof *batch);
    TRY(allocated(batch));
    ridge_status status = add_files(all, paths, count, before_batch, &pool, batch, size);
    thread_pool_stop(&pool);
    for (int i = 0; i < size; i++) {
        arena_release(&batch[i].scope);
    }
    TRY(status);
    TRY(survey_finish(all, threshold));
    for (size_t i = 0, added = 0; i < json_array_size(all->findings) && added < MAX_FLAGGED_FILES; i++) {
        const char *file = json_text_at(json_array_get(all->findings, i), "file");
        if (file[0] && !survey_has_rows_of(all, file)) {
            json_t *results = NULL;
            TRY(results_read(file, all->scope, &results));
            TRY(survey_keep_rows(all, results, file));
            added++;
        }
    }
    return RIDGE_OK;
}
