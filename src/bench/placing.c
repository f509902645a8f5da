#include "bench/placing.h"

#include "bench/ceiling.h"
#include "core/text.h"

/* A static copy of a name from a reply, since the rows outlive the reply. */
static const char *lasting_name(const char *name) {
    static const char *const names[] = {"L1", "L2", "L3", "DRAM", "random", "arithmetic"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++) {
        if (same_text(name, names[i])) {
            return names[i];
        }
    }
    return "";
}

static void set_ceiling(result_row *row, const ridge_work *work, const ceiling *found) {
    /* A chunk stands for its share of the case's work. */
    const double seconds = row->time.median * (row_is_chunk(row) ? work->bytes / row->bytes : 1);
    row->reason = "";
    row->ceiling = lasting_name(found->name);
    row->ceiling_fraction = found->seconds / seconds;
    row->suspect = flag_of(ceiling_is_suspect(found, seconds));
    row->ceiling_gflop_per_s = found->flops_per_second / 1e9;
    row->memory_ceiling = lasting_name(found->memory_name);
    row->ceiling_gb_per_s = found->memory_name ? work->bytes / found->memory_seconds / 1e9 : NAN;
}

static bool is_among(const result_row *row, int64_t threads) {
    return row->status == ROW_OK && row->threads == threads;
}

static ridge_status apply(case_record *record, int64_t threads, const json_t *reply, arena *scope) {
    const ceiling_demand demand = demand_unpack(record->demand);
    const ceiling found = ceiling_unpack(json_object_get(reply, "ceiling"));
    const ceiling limit = ceiling_unpack(json_object_get(reply, "limit"));
    for (int64_t i = 0; i < record->row_count; i++) {
        result_row *row = &record->rows[i];
        if (is_among(row, threads) && !row_is_chunk(row) && ceiling_is_impossible(&limit, row->time.median)) {
            set_message("it ran at %s times its device's %s ceiling, so either the stated work or the "
                        "variant is wrong",
                        format_figure(limit.seconds / row->time.median).text, limit.name);
            TRY(record_refuse(record, i, ROW_WRONG, scope));
        } else if (is_among(row, threads)) {
            set_ceiling(row, &demand.work, &found);
        }
    }
    return RIDGE_OK;
}

/* A ceiling from an earlier launch still stands. */
static ridge_status explain_absence(const case_record *record, int64_t threads, arena *scope) {
    const char *reason = arena_format(scope, "no ceiling could be measured: %s", ridge_last_error());
    TRY(allocated(reason));
    for (result_row *row = record->rows; row < record->rows + record->row_count; row++) {
        if (is_among(row, threads) && !row_is_chunk(row) && !row->ceiling[0]) {
            row->reason = reason;
        }
    }
    return RIDGE_OK;
}

/* The variants with one count of threads share a ceiling, and the fastest of them may put it in doubt. */
static ridge_status place_threads(const placing *self, case_record *record, int64_t threads) {
    double fastest = INFINITY;
    for (const result_row *row = record->rows; row < record->rows + record->row_count; row++) {
        fastest = is_among(row, threads) && !row_is_chunk(row) ? fmin(fastest, row->time.median) : fastest;
    }
    json_t *reply = NULL;
    ridge_status status = supervisor_ask(
        self->runner,
        json_pack("{s:s, s:O, s:s, s:I, s:f, s:O, s:I, s:b}", "do", "place", "demand", record->demand,
                  "device", json_text_at(record->job, "device"), "threads", (json_int_t)threads, "seconds",
                  fastest, "rates", self->rates, "launch", (json_int_t)self->launch, "final", self->is_final),
        &reply);
    if (json_object_get(reply, "rates") &&
        json_object_update(self->rates, json_object_get(reply, "rates")) != 0) {
        status = out_of_memory();
    }
    if (status != RIDGE_CANCELLED) {
        status = status == RIDGE_OK ? apply(record, threads, reply, self->runner->scope)
                                    : explain_absence(record, threads, self->runner->scope);
    }
    json_decref(reply);
    return status;
}

ridge_status place_rows(const placing *self, case_record *record) {
    const ceiling_demand demand = demand_unpack(record->demand);
    int64_t placed[MAX_VARIANTS];
    for (int count = 0; demand.work.bytes > 0 || demand.work.flops > 0; count++) {
        const result_row *next = NULL;
        for (const result_row *row = record->rows; row < record->rows + record->row_count && !next; row++) {
            next = row->status == ROW_OK ? row : NULL;
            for (int i = 0; i < count; i++) {
                next = placed[i] == row->threads ? NULL : next;
            }
        }
        if (!next) {
            break;
        }
        placed[count] = next->threads;
        TRY(place_threads(self, record, placed[count]));
    }
    return RIDGE_OK;
}
