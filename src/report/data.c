/* The forms that programs read. */
#include "report/report.h"

#include "core/json.h"

/* Timings carry nothing like seventeen digits, but byte counts must stay whole. */
#define NUMBER_FORMAT JSON_REAL_PRECISION(13)

/* One row a line, which keeps a large file small and its diffs readable. */
void report_json(const json_t *results, FILE *out) {
    const char *separator = "{\n";
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)results, key, value) {
        fprintf(out, "%s  \"%s\": ", separator, key);
        separator = ",\n";
        if (json_array_size(value) == 0) {
            json_dumpf(value, out, JSON_ENCODE_ANY | NUMBER_FORMAT);
            continue;
        }
        for (size_t row = 0; row < json_array_size(value); row++) {
            fputs(row ? ",\n    " : "[\n    ", out);
            json_dumpf(json_array_get(value, row), out, NUMBER_FORMAT);
        }
        fputs("\n  ]", out);
    }
    fputs("\n}\n", out);
}

static void write_csv_text(FILE *out, const char *text) {
    bool quoted = strpbrk(text, ",;\"\r\n\t") != NULL;
    fputs(quoted ? "\"" : "", out);
    /* A spreadsheet would run text that starts like this as a formula. */
    fputs(text[0] && strchr("=+-@\t\r", text[0]) ? "'" : "", out);
    for (; *text; text++) {
        fputs(*text == '"' ? "\"" : "", out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

static void write_csv_value(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        write_csv_text(out, json_string_value(value));
    } else if (value && !json_is_null(value)) {
        json_dumpf(value, out, JSON_ENCODE_ANY | NUMBER_FORMAT);
    }
}

enum { WHOLE_VALUE = -1 };

/* Scripts may rely on positions, so new columns go at the end. */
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
#undef FIELD
};

static const char *const csv_machine_fields[] = {"host", "cpu", "compiler", "ridge_version", "date"};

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
