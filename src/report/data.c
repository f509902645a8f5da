/* The forms that programs read. */
#include "report/report.h"

#include "bench/series.h"
#include "core/utf8.h"

static void write_csv_text(FILE *out, const char *text) {
    bool quoted = strpbrk(text, ",;\"\r\n\t") != NULL;
    fputs(quoted ? "\"" : "", out);
    /* A spreadsheet would run text that starts like this as a formula. */
    char first = text[strspn(text, " ")];
    fputs(first && strchr("=+-@\t\r\n", first) ? "'" : "", out);
    for (character next; *text; text += next.length) {
        next = character_at(text);
        if (is_control(next) && !strchr("\t\r\n", *text)) {
            fprintf(out, "\\x%02x", (uint8_t)text[next.length - 1]);
        } else {
            fprintf(out, "%s%.*s", *text == '"' ? "\"" : "", next.length, text);
        }
    }
    fputs(quoted ? "\"" : "", out);
}

static void write_csv_value(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        write_csv_text(out, json_string_value(value));
    } else if (json_is_number(value) || json_is_boolean(value)) {
        json_write(value, NUMBER_FORMAT, out);
    }
}

enum { WHOLE_VALUE = -1 };

static const struct {
    const char *heading, *field;
    int element;
} csv_columns[] = {
#define FIELD(name)                                                                                          \
    { name, name, WHOLE_VALUE }
    FIELD("suite"),
    FIELD("case"),
    FIELD("variant"),
    FIELD("chunk"),
    FIELD("device"),
    FIELD("threads"),
    FIELD("cache"),
    FIELD("status"),
    FIELD("reason"),
    FIELD("max_error"),
    FIELD("tolerance"),
    FIELD("median_s"),
    {"low_s", "interval_s", 0},
    {"high_s", "interval_s", 1},
    FIELD("bytes"),
    FIELD("flops"),
    FIELD("gb_per_s"),
    FIELD("line_gb_per_s"),
    FIELD("gflop_per_s"),
    FIELD("ns_per_item"),
    FIELD("ceiling"),
    FIELD("ceiling_fraction"),
    FIELD("suspect"),
    FIELD("slow"),
    FIELD("baseline"),
    FIELD("speedup"),
    {"speedup_low", "speedup_interval", 0},
    {"speedup_high", "speedup_interval", 1},
    FIELD("verdict"),
    FIELD("best_peer"),
    FIELD("best_peer_speedup"),
    FIELD("memory_ceiling"),
    FIELD("ceiling_gb_per_s"),
    FIELD("ceiling_gflop_per_s"),
    FIELD("throttled"),
    FIELD("cpu_s"),
#undef FIELD
};

static const char *const csv_machine_fields[] = {"host", "cpu", "compiler", "ridge_version", "date", "rank"};

void report_csv(const json_t *results, FILE *out) {
    for (size_t i = 0; i < COUNT_OF(csv_columns); i++) {
        fprintf(out, "%s,", csv_columns[i].heading);
    }
    for (size_t i = 0; i < COUNT_OF(csv_machine_fields); i++) {
        fprintf(out, "%s%c", csv_machine_fields[i], i + 1 < COUNT_OF(csv_machine_fields) ? ',' : '\n');
    }
    size_t number = 0;
    json_t *row = NULL;
    json_array_foreach(json_object_get(results, "results"), number, row) {
        for (size_t i = 0; i < COUNT_OF(csv_columns); i++) {
            const json_t *value = json_object_get(row, csv_columns[i].field);
            int element = csv_columns[i].element;
            write_csv_value(out, element == WHOLE_VALUE ? value : json_array_get(value, (size_t)element));
            fputc(',', out);
        }
        for (size_t i = 0; i < COUNT_OF(csv_machine_fields); i++) {
            write_csv_value(out, json_object_get(json_object_get(results, "machine"), csv_machine_fields[i]));
            fputc(i + 1 < COUNT_OF(csv_machine_fields) ? ',' : '\n', out);
        }
    }
}

/* One of the row's rounds; or, where `round` is -1, their median. */
static json_t *gbench_entry(const result_row *row, int round, int rounds, double seconds) {
    json_t *name = json_sprintf("%s/%s/%s/%s", row->suite, row->case_name, row->device, row->variant);
    json_t *own_name =
        round < 0 && name ? json_sprintf("%s_median", json_string_value(name)) : json_incref(name);
    const json_int_t calls = round < 0 ? rounds : max_i64(row->calls_per_sample, 1);
    /* Only the median CPU time is kept, so each round gets the same ratio of it to the elapsed time. */
    const double cpu_seconds = row->cpu_seconds > 0 ? seconds * row->cpu_seconds / row->time.median : seconds;
    json_t *entry =
        json_pack("{s:o, s:o, s:s, s:i, s:I, s:I, s:o, s:o, s:s}", "name", own_name, "run_name", name,
                  "run_type", round < 0 ? "aggregate" : "iteration", "repetitions", rounds, "threads",
                  (json_int_t)max_i64(row->threads, 0), "iterations", calls, "real_time",
                  json_figure(seconds * 1e9), "cpu_time", json_figure(cpu_seconds * 1e9), "time_unit", "ns");
    if (round < 0) {
        json_put(entry, "aggregate_name", json_string("median"));
        json_put(entry, "aggregate_unit", json_string("time"));
    } else {
        json_put(entry, "repetition_index", json_integer(round));
    }
    const struct {
        const char *name;
        double amount;
    } rates[] = {
        {"bytes_per_second", row->bytes}, {"items_per_second", row->items}, {"flops_per_second", row->flops}};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        if (rates[i].amount > 0) {
            json_put(entry, rates[i].name, json_figure(rates[i].amount / seconds));
        }
    }
    return entry;
}

static void add_repetitions(const result_row *row, json_t *entries) {
    series times;
    series_read(row, &times);
    const int count = series_count(&times);
    for (int i = 0; i < count; i++) {
        json_push(entries, gbench_entry(row, i, count, times.values[i]));
    }
    if (count > 1) {
        json_push(entries, gbench_entry(row, -1, count, row->time.median));
    }
}

/* Rows without a time are left out: that format would give them one of 0, which reads as a great gain. */
ridge_status report_gbench(const json_t *results, FILE *out) {
    const json_t *machine = results_machine(results);
    json_t *entries = json_array();
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        const result_row row = row_at(results_rows(results), i);
        if (row.status == ROW_OK && !row_is_chunk(&row)) {
            add_repetitions(&row, entries);
        }
    }
    json_t *document = json_pack(
        "{s:{s:s, s:s, s:I, s:s, s:s, s:s}, s:o}", "context", "date", json_text_at(machine, "date"),
        "host_name", json_text_at(machine, "host"), "num_cpus", (json_int_t)json_integer_at(machine, "cores"),
        "cpu", json_text_at(machine, "cpu"), "library_build_type", "release", "ridge_version",
        json_text_at(machine, "ridge_version"), "benchmarks", entries);
    if (!document) {
        return out_of_memory();
    }
    ridge_status status = write_json_by_rows(document, out);
    json_decref(document);
    return status;
}
