/* Nearly all the time goes to parsing and to freeing what was parsed, so threads do both, in batches. */
#include "report/survey_files.h"

#include "core/limits.h"
#include "core/threads.h"
#include "report/comparison.h"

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

/* Two files are an old run and a new one, unless they are ranks of one launch. */
static ridge_status compare_files(survey *all, const read_file pair[2]) {
    if (json_integer_at(results_machine(pair[0].results), "rank") !=
        json_integer_at(results_machine(pair[1].results), "rank")) {
        return RIDGE_OK;
    }
    comparison_options options = USUAL_COMPARISON;
    options.old_name = pair[0].path;
    options.new_name = pair[1].path;
    const ridge_status status =
        comparison_make(pair[0].results, pair[1].results, &options, all->scope, &all->comparison);
    if (status == RIDGE_BAD_FILE) { /* A file that cannot be compared can still be shown. */
        all->comparison =
            arena_json(all->scope, json_pack("{s:b, s:s, s:[o], s:[], s:[]}", "passed", false, "summary",
                                             "The files cannot be compared", "problems",
                                             json_any_text(ridge_last_error()), "warnings", "cases"));
        return allocated(all->comparison);
    }
    TRY(status);
    char summary[MESSAGE_SIZE];
    comparison_summarize(all->comparison, summary);
    json_mark mark = json_begin();
    json_put(all->comparison, "summary", json_string(summary));
    return json_check(mark);
}

ridge_status survey_files(survey *all, const char *const *paths, int count, double threshold,
                          reading_callback before_batch) {
    thread_pool pool = {.threads = (int32_t)min_i64(default_threads(), min_i64(count, MAX_READERS))};
    int size = (int)min_i64(FILES_PER_READER * (int64_t)pool.threads, count);
    read_file *batch = arena_allocate(all->scope, size, sizeof *batch);
    TRY(allocated(batch));
    ridge_status status = add_files(all, paths, count, before_batch, &pool, batch, size);
    thread_pool_stop(&pool);
    status = status == RIDGE_OK && count == 2 ? compare_files(all, batch) : status;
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
