#include "report/modes.h"

#include "core/text.h"
#include "report/grouping.h"

typedef struct {
    char text[256];
} mode_name;

bool is_in_table_of_modes(const json_t *row, page to) {
    return to.style == STYLE_MARKDOWN && strcmp(json_text_at(row, "suite"), "kernels") == 0;
}

static bool agree(const json_t *a, const json_t *b, const char *key) {
    return strcmp(json_text_at(a, key), json_text_at(b, key)) == 0;
}

static mode_name name_mode(const json_t *row) {
    const char *device = json_text_at(row, "device");
    bool is_cpu = strcmp(device, "cpu") == 0;
    mode_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s",
             !is_cpu                     ? device
             : json_flag_at(row, "peer") ? ""
                                         : "native",
             is_cpu && json_flag_at(row, "peer") ? "" : " ", json_text_at(row, "variant"));
    return name;
}

/* One for all devices, so that a row's speed-ups can be compared: that of the first device that has one. */
static const json_t *find_baseline(const json_t *workload) {
    const json_t *first = NULL;
    size_t index = 0;
    json_t *row = NULL;
    json_array_foreach(workload, index, row) {
        if (!first && row_is(row, ROW_OK)) {
            first = row;
        }
        if (row_is(row, ROW_OK) && *json_text_at(row, "baseline")) {
            first = row;
            break;
        }
    }
    json_array_foreach(workload, index, row) {
        if (first && agree(row, first, "device") && row_is(row, ROW_OK) &&
            strcmp(json_text_at(row, "variant"), json_text_at(first, "baseline")) == 0) {
            return row;
        }
    }
    return first;
}

static void set_cell(grid *table, const json_t *row, const json_t *baseline) {
    if (!row_is(row, ROW_OK)) {
        grid_set(table, name_mode(row).text, ALIGN_RIGHT, row_has_failed(row) ? TINT_BAD : TINT_NONE, "%s",
                 json_text_at(row, "status"));
        return;
    }
    /* On the baseline's own device the two were timed in the same rounds, which gives a better ratio. */
    double seconds = json_number_at(row, "median_s");
    bool is_paired = agree(row, baseline, "device") && json_is_number(json_object_get(row, "speedup"));
    double speedup =
        is_paired ? json_number_at(row, "speedup") : json_number_at(baseline, "median_s") / seconds;
    grid_set(table, name_mode(row).text, ALIGN_RIGHT, TINT_NONE, "%s (%sx)", format_seconds(seconds).text,
             format_figure(speedup).text);
}

/* Adds one row for a workload's rows, and notes what its speed-ups are over. */
static void add_workload(grid *table, const json_t *workload, json_t *baselines) {
    const json_t *baseline = find_baseline(workload);
    size_t index = 0;
    json_t *row = NULL;
    grid_add_row(table);
    grid_set(table, "workload", ALIGN_LEFT, TINT_NONE, "%s",
             json_text_at(json_array_get(workload, 0), "case"));
    json_array_foreach(workload, index, row) {
        set_cell(table, row, baseline);
    }
    if (baseline) {
        json_put(baselines, name_mode(baseline).text, json_true());
    }
}

static void write_notes(const json_t *rows, json_t *baselines, page to) {
    char names[512] = "";
    const char *name = NULL;
    size_t index = 0;
    json_t *item = NULL;
    json_object_foreach(baselines, name, item) {
        append_to_list(names, sizeof names, name);
    }
    fputc('\n', to.out);
    if (names[0]) {
        write_line(to, TINT_NONE, "Median times, with speed-ups over %s.", names);
    }
    json_t *said = json_object();
    json_array_foreach(rows, index, item) {
        const char *note = json_text_at(item, row_is(item, ROW_OK) ? "note" : "reason");
        if (is_in_table_of_modes(item, to) && row_has_failed(item)) {
            write_line(to, TINT_BAD, "%s, %s: %s", json_text_at(item, "case"), name_mode(item).text, note);
        } else if (is_in_table_of_modes(item, to) && note[0] && !json_object_get(said, note)) {
            json_put(said, note, json_true());
            write_line(to, TINT_NONE, "%s%s", row_is(item, ROW_OK) ? "" : "Skipped: ", note);
        }
    }
    json_decref(said);
}

ridge_status write_table_of_modes(const json_t *rows, page to) {
    grid table = {0};
    size_t index = 0;
    json_t *row = NULL;
    json_t *baselines = json_object(), *workloads = json_object();
    ridge_status status = RIDGE_OK;
    grid_add_column(&table, "workload", ALIGN_LEFT);
    json_array_foreach(rows, index, row) {
        if (status != RIDGE_OK || !is_in_table_of_modes(row, to)) {
            continue;
        }
        status = add_to_group(workloads, row, (const char *const[]){"case", NULL});
        if (json_flag_at(row, "peer")) {
            grid_add_column(&table, name_mode(row).text, ALIGN_RIGHT);
        }
    }
    const char *key = NULL;
    json_t *workload = NULL;
    json_object_foreach(workloads, key, workload) {
        add_workload(&table, workload, baselines);
    }
    if (status == RIDGE_OK && json_object_size(workloads) > 0) {
        write_heading(to, "kernels");
        status = grid_write(&table, to.style, to.out);
        write_notes(rows, baselines, to);
    } else {
        grid_release(&table);
    }
    json_decref(baselines);
    json_decref(workloads);
    return status;
}
