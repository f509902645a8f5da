/* The forms that people read: a terminal's and Markdown. */
#include "report/report.h"

#include "core/text.h"
#include "report/axes.h"
#include "report/judged.h"
#include "report/modes.h"

/* Ways to lay a table out, each narrower than the one before. */
typedef enum { AXES_IN_COLUMNS, AXES_ON_LINES, WITHOUT_SPEEDUP_INTERVAL, WITHOUT_INTERVALS, LAYOUTS } layout;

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

static void set_rate(grid *table, const char *column, double rate) {
    grid_add_column(table, column, ALIGN_RIGHT);
    if (!isnan(rate)) {
        grid_set(table, column, ALIGN_RIGHT, TINT_NONE, "%s", format_figure(rate).text);
    }
}

/* Such as "76% of 104 GFLOP/s" or "40% of 31.0 GB/s DRAM". */
static void set_share(grid *table, const result_row *row) {
    const bool is_arithmetic = same_text(row->ceiling, "arithmetic"), is_suspect = row->suspect == FLAG_TRUE;
    const double rate = is_arithmetic ? row->ceiling_gflop_per_s : row->ceiling_gb_per_s;
    char figure[64] = "";
    if (rate > 0) {
        snprintf(figure, sizeof figure, " of %s %s", format_figure(rate).text,
                 is_arithmetic ? "GFLOP/s" : "GB/s");
    }
    const bool has_name = !is_arithmetic || !figure[0];
    grid_add_column(table, "ceiling", ALIGN_LEFT);
    if (!isnan(row->ceiling_fraction)) {
        grid_set(table, "ceiling", ALIGN_LEFT, is_suspect ? TINT_WARNING : TINT_NONE, "%3.0f%%%s%s%s%s",
                 100 * row->ceiling_fraction, figure, has_name ? " " : "", has_name ? row->ceiling : "",
                 is_suspect ? ", SUSPECT" : "");
    }
}

static void set_times(grid *table, const result_row *row, layout form) {
    grid_set(table, "time", ALIGN_RIGHT, TINT_NONE, "%s", format_seconds(row->time.median).text);
    if (form < WITHOUT_INTERVALS) {
        grid_set(table, "±", ALIGN_RIGHT, TINT_DIM, "%.1f%%", 100 * relative_margin(row->time));
    }
    if (form < WITHOUT_INTERVALS && row->counts[COUNT_CYCLES] > 0 &&
        !isnan(row->counts[COUNT_INSTRUCTIONS])) {
        grid_set(table, "IPC", ALIGN_RIGHT, TINT_DIM, "%.2f",
                 row->counts[COUNT_INSTRUCTIONS] / row->counts[COUNT_CYCLES]);
    }
    if (!isnan(row->ns_per_item)) {
        char column[64];
        snprintf(column, sizeof column, "ns/%s", row->item);
        set_rate(table, column, row->ns_per_item);
    }
    set_rate(table, "GB/s", row->gb_per_s);
    set_rate(table, "line GB/s", form < WITHOUT_INTERVALS ? row->line_gb_per_s : NAN);
    set_rate(table, "GFLOP/s", row->gflop_per_s);
    set_share(table, row);
}

static void set_speedups(grid *table, const result_row *row, layout form) {
    const tint colour = same_text(row->verdict, "faster")   ? TINT_GOOD
                        : same_text(row->verdict, "slower") ? TINT_WARNING
                                                            : TINT_DIM;
    grid_add_column(table, "speed-up", ALIGN_RIGHT);
    grid_add_column(table, "95% interval", ALIGN_LEFT);
    if (row->verdict[0]) {
        grid_set(table, "speed-up", ALIGN_RIGHT, colour, "%sx", format_figure(row->speedup.median).text);
    }
    if (row->verdict[0] && form < WITHOUT_SPEEDUP_INTERVAL) {
        grid_set(table, "95% interval", ALIGN_LEFT, TINT_DIM, "%s-%s", format_figure(row->speedup.low).text,
                 format_figure(row->speedup.high).text);
    }
    grid_set(table, "verdict", ALIGN_LEFT, colour, "%s",
             row->verdict[0] || isnan(row->speedup.median) ? row->verdict : "baseline");
    grid_add_column(table, "vs best peer", ALIGN_RIGHT);
    if (!isnan(row->best_peer_speedup.median)) {
        grid_set(table, "vs best peer", ALIGN_RIGHT, TINT_NONE, "%sx",
                 format_figure(row->best_peer_speedup.median).text);
    }
}

/* One bar for each chunk, or for the slowest of each run of neighbours where there are many. */
static void set_chunk_bars(grid *table, row_list chunks) {
    enum { MAX_BARS = 40 };
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int64_t count = (int64_t)chunks.count;
    int64_t shown = min_i64(count, MAX_BARS);
    double rates[MAX_BARS];
    double slowest = INFINITY, fastest = 0;
    bool any_slow = false;
    for (int64_t bar = 0; bar < shown; bar++) {
        rates[bar] = INFINITY;
        for (int64_t i = split_point(count, shown, bar); i < split_point(count, shown, bar + 1); i++) {
            const double rate = fmax(chunks.rows[i]->gb_per_s, 0);
            rates[bar] = fmin(rates[bar], rate);
            fastest = fmax(fastest, rate);
            any_slow |= chunks.rows[i]->slow == FLAG_TRUE;
        }
        slowest = fmin(slowest, rates[bar]);
    }
    char text[MAX_BARS * sizeof "█"] = "";
    for (int64_t bar = 0, used = 0; bar < shown; bar++) {
        size_t tallest = COUNT_OF(bars) - 1;
        int64_t height = fastest > 0 ? lround(rates[bar] / fastest * (double)tallest) : 0;
        used += snprintf(text + used, sizeof text - (size_t)used, "%s", bars[height]);
    }
    grid_set(table, "chunk GB/s", ALIGN_RIGHT, TINT_NONE, "%s-%s", format_figure(slowest).text,
             format_figure(fastest).text);
    grid_set(table, "chunks", ALIGN_LEFT, any_slow ? TINT_BAD : TINT_NONE, "%s", text);
}

static grid make_table(row_list group, const json_t *fixed, text_style style, layout form) {
    grid table = {0};
    for (size_t i = 0; i < group.count;) {
        const result_row *row = group.rows[i];
        bool new_case = i == 0 || !same_text(row->case_name, group.rows[i - 1]->case_name);
        bool on_lines = form >= AXES_ON_LINES && json_object_size(row->params) > json_object_size(fixed);
        if (new_case && on_lines) {
            grid_add_line(&table, TINT_NONE, list_axes(row->params, fixed).text);
        }
        grid_add_row(&table);
        if (!on_lines && (new_case || style == STYLE_MARKDOWN)) {
            set_axes(&table, row->params, fixed);
        }
        grid_set(&table, "variant", ALIGN_LEFT, TINT_NONE, "%s%s", on_lines ? "  " : "", row->variant);
        grid_set(&table, "check", ALIGN_LEFT,
                 row->status == ROW_OK ? TINT_GOOD
                 : row_has_failed(row) ? TINT_BAD
                                       : TINT_DIM,
                 "%s", row_status_name(row->status));
        if (row->status == ROW_OK) {
            set_times(&table, row, form);
            set_speedups(&table, row, form);
        }
        row_list chunks = {group.rows + ++i, 0};
        for (; i < group.count && row_is_chunk(group.rows[i]); i++) {
            chunks.count++;
        }
        if (chunks.count > 0) {
            set_chunk_bars(&table, chunks);
        }
    }
    return table;
}

/* In the first layout that fits, or else the narrowest. Markdown is laid out by whatever shows it. */
static ridge_status write_table(page to, row_list group, const json_t *fixed) {
    for (layout form = AXES_IN_COLUMNS;; form++) {
        grid table = make_table(group, fixed, to.style, form);
        if (to.style == STYLE_MARKDOWN || form + 1 == LAYOUTS ||
            grid_width(&table, to.style) <= (to.width ? to.width : USUAL_WIDTH)) {
            return grid_write(&table, to.style, to.out);
        }
        grid_release(&table);
    }
}

/* Whether `text` is there, and is not yet among what has been `said`. */
static bool is_news(const char *text, json_t *said) {
    if (!text || !text[0] || json_object_get(said, text)) {
        return false;
    }
    json_put(said, text, json_true());
    return true;
}

/* Why rows have no figures, and which chunks are slow. A reason that repeats is given once. */
static void write_notes(page to, row_list group) {
    const char *last_skip = "";
    json_t *said = json_object();
    for (size_t i = 0; i < group.count; i++) {
        const result_row *row = group.rows[i];
        const bool skipped = !row_has_failed(row);
        if (row->reason[0] && !(skipped && same_text(row->reason, last_skip))) {
            write_line(to, skipped ? TINT_DIM : TINT_BAD, "%s: %s%s%s: %s", row_status_name(row->status),
                       row->case_name, row->variant[0] ? " " : "", row->variant, row->reason);
        }
        if (is_news(row->note, said)) {
            write_line(to, TINT_DIM, "%s: %s", row->variant, row->note);
        }
        for (size_t number = 0; number < json_array_size(row->warnings); number++) {
            const char *warning = json_string_value(json_array_get(row->warnings, number));
            if (is_news(warning, said)) {
                write_line(to, TINT_WARNING, "warning: %s: %s", row->case_name, warning);
            }
        }
        last_skip = skipped ? row->reason : last_skip;
        if (row->throttled == FLAG_TRUE && !row_is_chunk(row)) {
            write_line(to, TINT_WARNING, "throttled: %s %s: %s", row->case_name, row->variant,
                       row->throttle_reason);
        }
        if (row->slow == FLAG_TRUE) {
            write_line(to, TINT_BAD, "slow: %s: chunk %" PRId64 ", at %s GB/s", row->case_name, row->chunk,
                       format_figure(row->gb_per_s).text);
        }
    }
    json_decref(said);
}

static void write_summary(page to, row_list alike) {
    const result_row *first = alike.rows[0];
    double log_sum = 0, peer_log_sum = 0, least = INFINITY;
    for (size_t i = 0; i < alike.count; i++) {
        log_sum += log(alike.rows[i]->speedup.median);
        least = fmin(least, alike.rows[i]->speedup.median);
        peer_log_sum += log(alike.rows[i]->best_peer_speedup.median);
    }
    char against_peers[64] = "";
    if (!isnan(peer_log_sum)) {
        snprintf(against_peers, sizeof against_peers, ", %.2fx the best peer",
                 exp(peer_log_sum / (double)alike.count));
    }
    write_line(to, TINT_BOLD,
               "%s, %s, %" PRId64 " thread%s: %sx %s (least %sx)%s; geometric mean of %zu cases",
               first->variant, first->cache, max_i64(first->threads, 0), first->threads == 1 ? "" : "s",
               format_figure(exp(log_sum / (double)alike.count)).text, first->baseline,
               format_figure(least).text, against_peers, alike.count);
}

static json_t *summary_of(const result_row *row) {
    return row->verdict[0] && row->peer != FLAG_TRUE
               ? json_sprintf("%s\n%s\n%s\n%" PRId64, row->variant, row->baseline, row->cache, row->threads)
               : json_null();
}

static ridge_status write_summaries(page to, row_list group) {
    arena scope = {0};
    row_list *sets = NULL;
    size_t count = 0;
    const ridge_status status = group_rows(group, summary_of, &scope, &sets, &count);
    for (size_t i = 0; status == RIDGE_OK && i < count; i++) {
        if (sets[i].count > 1) {
            write_summary(to, sets[i]);
        }
    }
    arena_release(&scope);
    return status;
}

static ridge_status write_group(page to, row_list group) {
    const result_row *first = group.rows[0];
    json_t *fixed = fixed_axes(group);
    write_heading(to, "%s/%s on %s%s%s", first->suite, first->benchmark, first->device,
                  json_object_size(fixed) ? ", with " : "", list_axes(fixed, NULL).text);
    ridge_status status = write_table(to, group, fixed);
    json_decref(fixed);
    TRY(status);
    fputs(to.style == STYLE_MARKDOWN ? "\n" : "", to.out);
    TRY(write_summaries(to, group));
    write_notes(to, group);
    return RIDGE_OK;
}

static bool share_a_table(const result_row *a, const result_row *b) {
    return same_text(a->suite, b->suite) && same_text(a->benchmark, b->benchmark) &&
           same_text(a->device, b->device);
}

static ridge_status write_groups(page to, const json_t *results, arena *scope) {
    row_list all;
    TRY(list_rows(results, scope, &all));
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && share_a_table(all.rows[first], all.rows[end])) {
            end++;
        }
        TRY(is_in_table_of_modes(all.rows[first], to)
                ? RIDGE_OK
                : write_group(to, (row_list){all.rows + first, end - first}));
    }
    return write_table_of_modes(all, scope, to);
}

/* Inputs differ from run to run, so a wrong row may need its seed to be seen again. */
static void write_seed(page to, const json_t *results) {
    if (any_row_has_failed(results_rows(results)) && json_is_number(json_object_get(results, "seed"))) {
        fputc('\n', to.out);
        write_line(to, TINT_DIM, "The inputs came from seed %.0f.", json_number_at(results, "seed"));
    }
}

ridge_status report_tables(const json_t *results, page to) {
    arena scope = {0};
    write_machine(to, results_machine(results));
    const ridge_status status = write_groups(to, results, &scope);
    arena_release(&scope);
    TRY(status);
    TRY(write_winners(results, to));
    write_seed(to, results);
    judged_write(to, results);
    if (!json_flag_at(results, "complete")) {
        fputc('\n', to.out);
        write_line(to, TINT_WARNING, "The run was interrupted, so these results are incomplete.");
    }
    return RIDGE_OK;
}
