/* The forms that people read: a terminal's and Markdown. */
#include "report/report.h"

#include "core/json.h"
#include "core/text.h"

#include <math.h>
#include <stdarg.h>

/* Consecutive rows of one benchmark on one device. */
typedef struct {
    const json_t *rows;
    size_t first, end;
} row_group;

typedef struct {
    FILE *out;
    text_style style;
} page;

static bool same_field(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool has_number(const json_t *row, const char *key) {
    return json_is_number(json_object_get(row, key));
}

static double bound_of(const json_t *row, const char *key, size_t which) {
    return json_number_value(json_array_get(json_object_get(row, key), which));
}

/* A line of prose, which in Markdown is an item of a list. */
static PRINTF_LIKE(3) void write_line(page to, tint colour, const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fputs(to.style == STYLE_MARKDOWN ? "- " : "", to.out);
    write_text(to.out, to.style, colour, text);
    fputc('\n', to.out);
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

static void set_params(grid *table, const json_t *row) {
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(row, "params"), axis, value) {
        if (json_is_integer(value)) {
            grid_set(table, axis, ALIGN_RIGHT, TINT_NONE, "%lld", json_integer_value(value));
        } else {
            grid_set(table, axis, ALIGN_LEFT, TINT_NONE, "%s", json_string_value(value));
        }
    }
}

static void set_rate(grid *table, const json_t *row, const char *column, const char *key) {
    grid_add_column(table, column, ALIGN_RIGHT);
    if (has_number(row, key)) {
        grid_set(table, column, ALIGN_RIGHT, TINT_NONE, "%s", format_figure(json_number_at(row, key)).text);
    }
}

static void set_times(grid *table, const json_t *row) {
    double median = json_number_at(row, "median_s");
    double spread = (bound_of(row, "interval_s", 1) - bound_of(row, "interval_s", 0)) / 2 / median;
    grid_set(table, "time", ALIGN_RIGHT, TINT_NONE, "%s", format_seconds(median).text);
    grid_set(table, "±", ALIGN_RIGHT, TINT_DIM, "%.1f%%", 100 * spread);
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
        bool suspect = json_is_true(json_object_get(row, "suspect"));
        grid_set(table, "of ceiling", ALIGN_LEFT, suspect ? TINT_WARNING : TINT_NONE, "%3.0f%% %s%s",
                 100 * json_number_at(row, "ceiling_fraction"), json_text_at(row, "ceiling"),
                 suspect ? ", SUSPECT" : "");
    }
}

static void set_speedups(grid *table, const json_t *row) {
    const char *verdict = json_text_at(row, "verdict");
    tint colour = strcmp(verdict, "faster") == 0   ? TINT_GOOD
                  : strcmp(verdict, "slower") == 0 ? TINT_WARNING
                                                   : TINT_DIM;
    grid_add_column(table, "speed-up", ALIGN_RIGHT);
    grid_add_column(table, "95% interval", ALIGN_LEFT);
    if (verdict[0]) {
        grid_set(table, "speed-up", ALIGN_RIGHT, colour, "%sx",
                 format_figure(json_number_at(row, "speedup")).text);
        grid_set(table, "95% interval", ALIGN_LEFT, TINT_DIM, "%s-%s",
                 format_figure(bound_of(row, "speedup_interval", 0)).text,
                 format_figure(bound_of(row, "speedup_interval", 1)).text);
    }
    grid_set(table, "verdict", ALIGN_LEFT, colour, "%s",
             verdict[0] || !has_number(row, "speedup") ? verdict : "baseline");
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
            any_slow |= json_is_true(json_object_get(chunk, "slow"));
        }
        slowest = fmin(slowest, rates[bar]);
    }
    char text[MAX_BARS * sizeof "█"] = "";
    for (int64_t bar = 0, used = 0; bar < shown; bar++) {
        int64_t height = fastest > 0 ? lround(rates[bar] / fastest * (COUNT_OF(bars) - 1)) : 0;
        used += snprintf(text + used, sizeof text - (size_t)used, "%s", bars[height]);
    }
    grid_set(table, "chunk GB/s", ALIGN_RIGHT, TINT_NONE, "%s-%s", format_figure(slowest).text,
             format_figure(fastest).text);
    grid_set(table, "chunks", ALIGN_LEFT, any_slow ? TINT_BAD : TINT_NONE, "%s", text);
}

static bool is_chunk(const json_t *row) {
    return has_number(row, "chunk");
}

static ridge_status write_table(page to, row_group group) {
    grid table = {0};
    for (size_t i = group.first; i < group.end;) {
        const json_t *row = json_array_get(group.rows, i);
        const char *status = json_text_at(row, "status");
        bool ok = strcmp(status, "ok") == 0;
        grid_add_row(&table);
        if (i == group.first || to.style == STYLE_MARKDOWN ||
            !same_field(row, json_array_get(group.rows, i - 1), "case")) {
            set_params(&table, row);
        }
        grid_set(&table, "variant", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(row, "variant"));
        grid_set(&table, "check", ALIGN_LEFT,
                 ok                               ? TINT_GOOD
                 : strcmp(status, "skipped") == 0 ? TINT_DIM
                                                  : TINT_BAD,
                 "%s", status);
        if (ok) {
            set_times(&table, row);
            set_speedups(&table, row);
        }
        row_group chunks = {group.rows, i + 1, i + 1};
        while (chunks.end < group.end && is_chunk(json_array_get(group.rows, chunks.end))) {
            chunks.end++;
        }
        if (chunks.end > chunks.first) {
            set_chunk_bars(&table, chunks);
        }
        i = chunks.end;
    }
    return grid_write(&table, to.style, to.out);
}

/* Why rows have no figures, and which chunks are slow. A reason that repeats is given once. */
static void write_notes(page to, row_group group) {
    const char *last_skip = "";
    for (size_t i = group.first; i < group.end; i++) {
        const json_t *row = json_array_get(group.rows, i);
        const char *reason = json_text_at(row, "reason");
        bool skipped = strcmp(json_text_at(row, "status"), "skipped") == 0;
        if (reason[0] && !(skipped && strcmp(reason, last_skip) == 0)) {
            write_line(to, skipped ? TINT_DIM : TINT_BAD, "%s: %s %s: %s", json_text_at(row, "status"),
                       json_text_at(row, "case"), json_text_at(row, "variant"), reason);
        }
        last_skip = skipped ? reason : last_skip;
        if (json_is_true(json_object_get(row, "slow"))) {
            write_line(to, TINT_BAD, "slow: %s: chunk %" PRId64 ", at %s GB/s", json_text_at(row, "case"),
                       json_integer_at(row, "chunk"), format_figure(json_number_at(row, "gb_per_s")).text);
        }
    }
}

static bool summarised_together(const json_t *a, const json_t *b) {
    return same_field(a, b, "variant") && same_field(a, b, "baseline") && same_field(a, b, "cache") &&
           same_field(a, b, "threads") && json_object_get(b, "verdict") &&
           !json_is_true(json_object_get(b, "peer"));
}

static void write_summary_of(page to, row_group group, const json_t *first) {
    int count = 0, peer_count = 0;
    double log_sum = 0, peer_log_sum = 0, least = INFINITY;
    for (size_t i = group.first; i < group.end; i++) {
        const json_t *row = json_array_get(group.rows, i);
        if (!summarised_together(first, row)) {
            continue;
        }
        if (count++ == 0 && row != first) {
            return; /* An earlier row has had this summary. */
        }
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

static ridge_status write_group(page to, row_group group) {
    const json_t *first = json_array_get(group.rows, group.first);
    char title[MESSAGE_SIZE];
    snprintf(title, sizeof title, "%s/%s on %s", json_text_at(first, "suite"),
             json_text_at(first, "benchmark"), json_text_at(first, "device"));
    fputs(to.style == STYLE_MARKDOWN ? "\n### " : "\n", to.out);
    write_text(to.out, to.style, TINT_BOLD, title);
    fputs(to.style == STYLE_MARKDOWN ? "\n\n" : "\n", to.out);
    TRY(write_table(to, group));
    fputs(to.style == STYLE_MARKDOWN ? "\n" : "", to.out);
    for (size_t i = group.first; i < group.end; i++) {
        const json_t *row = json_array_get(group.rows, i);
        if (summarised_together(row, row)) {
            write_summary_of(to, group, row);
        }
    }
    write_notes(to, group);
    return RIDGE_OK;
}

ridge_status report_tables(const json_t *results, text_style style, FILE *out) {
    page to = {out, style};
    write_machine(to, json_object_get(results, "machine"));
    row_group group = {json_object_get(results, "results"), 0, 0};
    for (; group.end < json_array_size(group.rows); group.first = group.end) {
        const json_t *first = json_array_get(group.rows, group.first);
        const json_t *next = first;
        while (same_field(first, next, "suite") && same_field(first, next, "benchmark") &&
               same_field(first, next, "device")) {
            next = json_array_get(group.rows, ++group.end);
        }
        TRY(write_group(to, group));
    }
    if (!json_is_true(json_object_get(results, "complete"))) {
        fputc('\n', out);
        write_line(to, TINT_WARNING, "The run was interrupted, so these results are incomplete.");
    }
    return RIDGE_OK;
}
