#include "report/modes.h"

#include "core/text.h"

typedef struct {
    char text[256];
} mode_name;

bool is_in_table_of_modes(const result_row *row, page to) {
    return to.style == STYLE_MARKDOWN && same_text(row->suite, "kernels");
}

static mode_name name_mode(const result_row *row) {
    const bool is_cpu = same_text(row->device, "cpu");
    mode_name name;
    if (is_cpu && row->peer == FLAG_TRUE) {
        snprintf(name.text, sizeof name.text, "%s", row->variant);
    } else {
        snprintf(name.text, sizeof name.text, "%s %s", is_cpu ? "native" : row->device, row->variant);
    }
    return name;
}

/* All devices share one baseline, so that a row's speed-ups can be compared. It is that of the first device
 * that has one. */
static const result_row *find_baseline(row_list workload) {
    const result_row *first = NULL;
    for (size_t i = 0; i < workload.count; i++) {
        const result_row *row = workload.rows[i];
        first = row->status == ROW_OK && (!first || (row->baseline[0] && !first->baseline[0])) ? row : first;
    }
    for (size_t i = 0; first && i < workload.count; i++) {
        const result_row *row = workload.rows[i];
        if (row->status == ROW_OK && same_text(row->device, first->device) &&
            same_text(row->variant, first->baseline)) {
            return row;
        }
    }
    return first;
}

static void set_cell(grid *table, const result_row *row, const result_row *baseline) {
    if (row->status != ROW_OK || !baseline) {
        grid_set(table, name_mode(row).text, ALIGN_RIGHT, row_has_failed(row) ? TINT_BAD : TINT_NONE, "%s",
                 row_status_name(row->status));
        return;
    }
    /* On the baseline's own device the two were timed in the same rounds, which gives a better ratio. */
    const bool is_paired = same_text(row->device, baseline->device) && !isnan(row->speedup.median);
    const double speedup = is_paired ? row->speedup.median : baseline->time.median / row->time.median;
    grid_set(table, name_mode(row).text, ALIGN_RIGHT, TINT_NONE, "%s (%sx)",
             format_seconds(row->time.median).text, format_figure(speedup).text);
}

/* Adds one row for a workload's rows, and notes what its speed-ups are over. */
static void add_workload(grid *table, row_list workload, json_t *baselines) {
    const result_row *baseline = find_baseline(workload);
    grid_add_row(table);
    grid_set(table, "workload", ALIGN_LEFT, TINT_NONE, "%s", workload.rows[0]->case_name);
    for (size_t i = 0; i < workload.count; i++) {
        set_cell(table, workload.rows[i], baseline);
    }
    if (baseline) {
        json_put(baselines, name_mode(baseline).text, json_true());
    }
}

static void write_notes(row_list all, json_t *baselines, page to) {
    char names[512] = "";
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(baselines, name, unused) {
        append_to_list(names, sizeof names, name);
    }
    fputc('\n', to.out);
    if (names[0]) {
        write_line(to, TINT_NONE, "Median times, with speed-ups over %s.", names);
    }
    json_t *said = json_object();
    for (size_t i = 0; i < all.count; i++) {
        const result_row *row = all.rows[i];
        const char *note = row->status == ROW_OK ? row->note : row->reason;
        if (is_in_table_of_modes(row, to) && row_has_failed(row)) {
            write_line(to, TINT_BAD, "%s, %s: %s", row->case_name, name_mode(row).text, note);
        } else if (is_in_table_of_modes(row, to) && note[0] && !json_object_get(said, note)) {
            json_put(said, note, json_true());
            write_line(to, TINT_NONE, "%s%s", row->status == ROW_OK ? "" : "Skipped: ", note);
        }
    }
    json_decref(said);
}

static json_t *workload_of(const result_row *row) {
    return same_text(row->suite, "kernels") ? json_string(row->case_name) : json_null();
}

ridge_status write_table_of_modes(row_list all, arena *scope, page to) {
    row_list *workloads = NULL;
    size_t count = 0;
    TRY(to.style == STYLE_MARKDOWN ? group_rows(all, workload_of, scope, &workloads, &count) : RIDGE_OK);
    if (count == 0) {
        return RIDGE_OK;
    }
    json_t *baselines = arena_json(scope, json_object());
    TRY(allocated(baselines));
    grid table = {0};
    grid_add_column(&table, "workload", ALIGN_LEFT);
    for (size_t i = 0; i < all.count; i++) {
        if (is_in_table_of_modes(all.rows[i], to) && all.rows[i]->peer == FLAG_TRUE) {
            grid_add_column(&table, name_mode(all.rows[i]).text, ALIGN_RIGHT);
        }
    }
    for (size_t i = 0; i < count; i++) {
        add_workload(&table, workloads[i], baselines);
    }
    write_heading(to, "kernels");
    TRY(grid_write(&table, to.style, to.out));
    write_notes(all, baselines, to);
    return RIDGE_OK;
}
