/* The forms that people read: a terminal's and Markdown. */
#include "report/report.h"

#include "core/text.h"
#include "report/grouping.h"
#include "report/judged.h"
#include "report/modes.h"

/* Consecutive rows of one benchmark on one device. */
typedef struct {
    const json_t *rows;
    size_t first, end;
} row_group;

/* Ways to lay a table out, each narrower than the one before. */
typedef enum { AXES_IN_COLUMNS, AXES_ON_LINES, WITHOUT_SPEEDUP_INTERVAL, WITHOUT_INTERVALS, LAYOUTS } layout;

/* Two that both lack it are the same too. */
static bool same_field(const json_t *a, const json_t *b, const char *key) {
    return json_object_get(a, key) == json_object_get(b, key) ||
           json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool has_number(const json_t *row, const char *key) {
    return json_is_number(json_object_get(row, key));
}

static void write_machine(page to, const json_t *machine) {
    write_line(to, TINT_NONE, "Ridge %s, built by %s, on %s: %s, %" PRId64 " usable cores, load %.2f",
               json_text_at(machine, "ridge_version"), json_text_at(machine, "compiler"),
               json_text_at(machine, "host"), json_text_at(machine, "cpu"),
               json_integer_at(machine, "usable_cores"), json_number_at(machine, "load"));
    size_t number = 0;
    json_t *device = NULL;
    json_array_foreach(json_object_get(machine, "devices"), number, device) {
        write_line(to, TINT_NONE, "%s: %s (%s), %s of memory, %s of cache", json_text_at(device, "name"),
                   json_text_at(device, "model"), json_text_at(device, "driver"),
                   format_bytes(json_number_at(device, "memory_bytes")).text,
                   format_bytes(json_number_at(device, "cache_bytes")).text);
    }
}

/* The axes that have one value throughout the group. The caller owns the object. */
static json_t *fixed_axes(row_group group) {
    const json_t *first = json_object_get(json_array_get(group.rows, group.first), "params");
    json_t *fixed = json_object();
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)first, axis, value) {
        bool same = true;
        for (size_t i = group.first; i < group.end && same; i++) {
            same = same_field(first, json_object_get(json_array_get(group.rows, i), "params"), axis);
        }
        if (same) {
            json_put(fixed, axis, json_incref(value));
        }
    }
    return fixed;
}

typedef struct {
    char text[MESSAGE_SIZE / 2];
} long_text;

static long_text axis_value(const json_t *value) {
    long_text result;
    if (json_is_number(value)) {
        snprintf(result.text, sizeof result.text, "%.19Lg",
                 json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value));
    } else {
        snprintf(result.text, sizeof result.text, "%s",
                 json_is_string(value) ? json_string_value(value) : "");
    }
    return result;
}

/* "bits=4 dim=64", of the axes that are not in `except`. */
static long_text list_axes(const json_t *params, const json_t *except) {
    long_text list = {""};
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)params, axis, value) {
        size_t used = strlen(list.text);
        if (!json_object_get(except, axis)) {
            snprintf(list.text + used, sizeof list.text - used, "%s%s=%s", used ? " " : "", axis,
                     axis_value(value).text);
        }
    }
    return list;
}

static void set_axes(grid *table, const json_t *params, const json_t *fixed) {
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)params, axis, value) {
        if (json_object_get(fixed, axis)) {
            continue;
        }
        /* A name of its own, since an axis may be called "time" or "variant". */
        char column[256];
        snprintf(column, sizeof column, "axis %s", axis);
        grid_set(table, column, json_is_number(value) ? ALIGN_RIGHT : ALIGN_LEFT, TINT_NONE, "%s",
                 axis_value(value).text);
        grid_rename(table, column, axis);
    }
}

static void set_rate(grid *table, const json_t *row, const char *column, const char *key) {
    grid_add_column(table, column, ALIGN_RIGHT);
    if (has_number(row, key)) {
        grid_set(table, column, ALIGN_RIGHT, TINT_NONE, "%s", format_figure(json_number_at(row, key)).text);
    }
}

static void set_times(grid *table, const json_t *row, layout form) {
    estimate time = row_estimate(row, "median_s", "interval_s");
    grid_set(table, "time", ALIGN_RIGHT, TINT_NONE, "%s", format_seconds(time.median).text);
    if (form < WITHOUT_INTERVALS) {
        grid_set(table, "±", ALIGN_RIGHT, TINT_DIM, "%.1f%%", 100 * relative_margin(time));
    }
    if (form < WITHOUT_INTERVALS && json_number_at(row, "cycles") > 0 && has_number(row, "instructions")) {
        grid_set(table, "IPC", ALIGN_RIGHT, TINT_DIM, "%.2f",
                 json_number_at(row, "instructions") / json_number_at(row, "cycles"));
    }
    if (has_number(row, "ns_per_item")) {
        char column[64];
        snprintf(column, sizeof column, "ns/%s", json_text_at(row, "item"));
        set_rate(table, row, column, "ns_per_item");
    }
    set_rate(table, row, "GB/s", "gb_per_s");
    set_rate(table, row, "line GB/s", "line_gb_per_s");
    set_rate(table, row, "GFLOP/s", "gflop_per_s");
    grid_add_column(table, "of ceiling", ALIGN_LEFT);
    if (has_number(row, "ceiling_fraction")) {
        bool suspect = json_flag_at(row, "suspect");
        grid_set(table, "of ceiling", ALIGN_LEFT, suspect ? TINT_WARNING : TINT_NONE, "%3.0f%% %s%s",
                 100 * json_number_at(row, "ceiling_fraction"), json_text_at(row, "ceiling"),
                 suspect ? ", SUSPECT" : "");
    }
}

static void set_speedups(grid *table, const json_t *row, layout form) {
    const char *outcome = json_text_at(row, "verdict");
    tint colour = strcmp(outcome, "faster") == 0   ? TINT_GOOD
                  : strcmp(outcome, "slower") == 0 ? TINT_WARNING
                                                   : TINT_DIM;
    grid_add_column(table, "speed-up", ALIGN_RIGHT);
    grid_add_column(table, "95% interval", ALIGN_LEFT);
    estimate speedup = row_estimate(row, "speedup", "speedup_interval");
    if (outcome[0]) {
        grid_set(table, "speed-up", ALIGN_RIGHT, colour, "%sx", format_figure(speedup.median).text);
    }
    if (outcome[0] && form < WITHOUT_SPEEDUP_INTERVAL) {
        grid_set(table, "95% interval", ALIGN_LEFT, TINT_DIM, "%s-%s", format_figure(speedup.low).text,
                 format_figure(speedup.high).text);
    }
    grid_set(table, "verdict", ALIGN_LEFT, colour, "%s",
             outcome[0] || !has_number(row, "speedup") ? outcome : "baseline");
    grid_add_column(table, "vs best peer", ALIGN_RIGHT);
    if (has_number(row, "best_peer_speedup")) {
        grid_set(table, "vs best peer", ALIGN_RIGHT, TINT_NONE, "%sx",
                 format_figure(json_number_at(row, "best_peer_speedup")).text);
    }
}

/* One bar for each chunk, or for the slowest of each run of neighbours where there are many. */
static void set_chunk_bars(grid *table, row_group chunks) {
    enum { MAX_BARS = 40 };
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int64_t count = (int64_t)(chunks.end - chunks.first);
    int64_t shown = min_i64(count, MAX_BARS);
    double rates[MAX_BARS];
    double slowest = INFINITY, fastest = 0;
    bool any_slow = false;
    for (int64_t bar = 0; bar < shown; bar++) {
        rates[bar] = INFINITY;
        for (int64_t i = split_point(count, shown, bar); i < split_point(count, shown, bar + 1); i++) {
            const json_t *chunk = json_array_get(chunks.rows, chunks.first + (size_t)i);
            rates[bar] = fmin(rates[bar], json_number_at(chunk, "gb_per_s"));
            fastest = fmax(fastest, json_number_at(chunk, "gb_per_s"));
            any_slow |= json_flag_at(chunk, "slow");
        }
        slowest = fmin(slowest, rates[bar]);
    }
    char text[MAX_BARS * sizeof "█"] = "";
    for (int64_t bar = 0, used = 0; bar < shown; bar++) {
        size_t tallest = COUNT_OF(bars) - 1;
        int64_t height = fastest > 0 ? lround(fmax(rates[bar], 0) / fastest * (double)tallest) : 0;
        used += snprintf(text + used, sizeof text - (size_t)used, "%s", bars[height]);
    }
    grid_set(table, "chunk GB/s", ALIGN_RIGHT, TINT_NONE, "%s-%s", format_figure(slowest).text,
             format_figure(fastest).text);
    grid_set(table, "chunks", ALIGN_LEFT, any_slow ? TINT_BAD : TINT_NONE, "%s", text);
}

static grid make_table(row_group group, const json_t *fixed, text_style style, layout form) {
    grid table = {0};
    for (size_t i = group.first; i < group.end;) {
        const json_t *row = json_array_get(group.rows, i);
        const json_t *params = json_object_get(row, "params");
        bool new_case = i == group.first || !same_field(row, json_array_get(group.rows, i - 1), "case");
        bool on_lines = form >= AXES_ON_LINES && json_object_size(params) > json_object_size(fixed);
        if (new_case && on_lines) {
            grid_add_line(&table, TINT_NONE, list_axes(params, fixed).text);
        }
        grid_add_row(&table);
        if (!on_lines && (new_case || style == STYLE_MARKDOWN)) {
            set_axes(&table, params, fixed);
        }
        grid_set(&table, "variant", ALIGN_LEFT, TINT_NONE, "%s%s", on_lines ? "  " : "",
                 json_text_at(row, "variant"));
        grid_set(&table, "check", ALIGN_LEFT,
                 row_is(row, ROW_OK)   ? TINT_GOOD
                 : row_has_failed(row) ? TINT_BAD
                                       : TINT_DIM,
                 "%s", json_text_at(row, "status"));
        if (row_is(row, ROW_OK)) {
            set_times(&table, row, form);
            set_speedups(&table, row, form);
        }
        row_group chunks = {group.rows, i + 1, i + 1};
        while (chunks.end < group.end && row_is_chunk(json_array_get(group.rows, chunks.end))) {
            chunks.end++;
        }
        if (chunks.end > chunks.first) {
            set_chunk_bars(&table, chunks);
        }
        i = chunks.end;
    }
    return table;
}

/* In the first layout that fits, or else the narrowest. Markdown is laid out by whatever shows it. */
static ridge_status write_table(page to, row_group group, const json_t *fixed) {
    for (layout form = AXES_IN_COLUMNS;; form++) {
        grid table = make_table(group, fixed, to.style, form);
        if (to.style == STYLE_MARKDOWN || form + 1 == LAYOUTS ||
            grid_width(&table, to.style) <= (to.width ? to.width : USUAL_WIDTH)) {
            return grid_write(&table, to.style, to.out);
        }
        grid_release(&table);
    }
}

/* `noted` has what was already said. */
static void write_warnings(page to, const json_t *row, json_t *noted) {
    size_t number = 0;
    json_t *warning = NULL;
    json_array_foreach(json_object_get(row, "warnings"), number, warning) {
        const char *text = json_string_value(warning);
        if (text && !json_object_get(noted, text)) {
            json_put(noted, text, json_true());
            write_line(to, TINT_WARNING, "warning: %s: %s", json_text_at(row, "case"), text);
        }
    }
}

/* Why rows have no figures, and which chunks are slow. A reason that repeats is given once. */
static void write_notes(page to, row_group group) {
    const char *last_skip = "";
    json_t *noted = json_object();
    for (size_t i = group.first; i < group.end; i++) {
        const json_t *row = json_array_get(group.rows, i);
        const char *reason = json_text_at(row, "reason");
        bool skipped = !row_has_failed(row);
        if (reason[0] && !(skipped && strcmp(reason, last_skip) == 0)) {
            write_line(to, skipped ? TINT_DIM : TINT_BAD, "%s: %s %s: %s", json_text_at(row, "status"),
                       json_text_at(row, "case"), json_text_at(row, "variant"), reason);
        }
        const char *note = json_text_at(row, "note");
        if (note[0] && !json_object_get(noted, note)) {
            json_put(noted, note, json_true());
            write_line(to, TINT_DIM, "%s: %s", json_text_at(row, "variant"), note);
        }
        write_warnings(to, row, noted);
        last_skip = skipped ? reason : last_skip;
        if (json_flag_at(row, "throttled") && !row_is_chunk(row)) {
            write_line(to, TINT_WARNING, "throttled: %s %s: %s", json_text_at(row, "case"),
                       json_text_at(row, "variant"), json_text_at(row, "throttle_reason"));
        }
        if (json_flag_at(row, "slow")) {
            write_line(to, TINT_BAD, "slow: %s: chunk %" PRId64 ", at %s GB/s", json_text_at(row, "case"),
                       json_integer_at(row, "chunk"), format_figure(json_number_at(row, "gb_per_s")).text);
        }
    }
    json_decref(noted);
}

static void write_summary_of(page to, const json_t *rows) {
    const json_t *first = json_array_get(rows, 0);
    int count = (int)json_array_size(rows), peer_count = 0;
    double log_sum = 0, peer_log_sum = 0, least = INFINITY;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        log_sum += log(json_number_at(row, "speedup"));
        least = fmin(least, json_number_at(row, "speedup"));
        if (has_number(row, "best_peer_speedup")) {
            peer_count++;
            peer_log_sum += log(json_number_at(row, "best_peer_speedup"));
        }
    }
    if (count < 2) {
        return;
    }
    char against_peers[64] = "";
    if (peer_count == count) {
        snprintf(against_peers, sizeof against_peers, ", %.2fx the best peer", exp(peer_log_sum / count));
    }
    int64_t threads = json_integer_at(first, "threads");
    write_line(to, TINT_BOLD,
               "%s, %s, %" PRId64 " thread%s: %sx %s (least %sx)%s; geometric mean of %d cases",
               json_text_at(first, "variant"), json_text_at(first, "cache"), threads, threads == 1 ? "" : "s",
               format_figure(exp(log_sum / count)).text, json_text_at(first, "baseline"),
               format_figure(least).text, against_peers, count);
}

static ridge_status write_summaries(page to, row_group group) {
    static const char *const alike_in[] = {"variant", "baseline", "cache", "threads", NULL};
    json_t *sets = json_object();
    ridge_status status = RIDGE_OK;
    for (size_t i = group.first; i < group.end && status == RIDGE_OK; i++) {
        json_t *row = json_array_get(group.rows, i);
        bool counts = json_text_at(row, "verdict")[0] && !json_flag_at(row, "peer");
        status = counts ? add_to_group(sets, row, alike_in) : RIDGE_OK;
    }
    const char *key = NULL;
    json_t *rows = NULL;
    json_object_foreach(sets, key, rows) {
        write_summary_of(to, rows);
    }
    json_decref(sets);
    return status;
}

static ridge_status write_group(page to, row_group group) {
    const json_t *first = json_array_get(group.rows, group.first);
    json_t *fixed = fixed_axes(group);
    write_heading(to, "%s/%s on %s%s%s", json_text_at(first, "suite"), json_text_at(first, "benchmark"),
                  json_text_at(first, "device"), json_object_size(fixed) ? ", with " : "",
                  list_axes(fixed, NULL).text);
    ridge_status status = write_table(to, group, fixed);
    json_decref(fixed);
    TRY(status);
    fputs(to.style == STYLE_MARKDOWN ? "\n" : "", to.out);
    TRY(write_summaries(to, group));
    write_notes(to, group);
    return RIDGE_OK;
}

/* Inputs differ from run to run, so a wrong row may need its seed to be seen again. */
static void write_seed(page to, const json_t *results) {
    if (any_row_has_failed(results_rows(results)) && has_number(results, "seed")) {
        fputc('\n', to.out);
        write_line(to, TINT_DIM, "The inputs came from seed %.0f.", json_number_at(results, "seed"));
    }
}

ridge_status report_tables(const json_t *results, page to) {
    write_machine(to, results_machine(results));
    row_group group = {json_object_get(results, "results"), 0, 0};
    for (; group.end < json_array_size(group.rows); group.first = group.end) {
        const json_t *first = json_array_get(group.rows, group.first);
        const json_t *next = first;
        while (next && same_field(first, next, "suite") && same_field(first, next, "benchmark") &&
               same_field(first, next, "device")) {
            next = json_array_get(group.rows, ++group.end);
        }
        TRY(is_in_table_of_modes(first, to) ? RIDGE_OK : write_group(to, group));
    }
    TRY(write_table_of_modes(group.rows, to));
    write_seed(to, results);
    judged_write(to, results);
    if (!json_flag_at(results, "complete")) {
        fputc('\n', to.out);
        write_line(to, TINT_WARNING, "The run was interrupted, so these results are incomplete.");
    }
    return RIDGE_OK;
}
