/* A comparison for people: for a terminal, or in Markdown for a pull request. */
#include "report/comparison.h"

#include "core/text.h"

/* In the order shown. A pull request folds away those that are no news. */
static const struct {
    const char *name;
    tint colour;
    bool is_news;
} verdicts[] = {
    {"wrong", TINT_BAD, true},       {"error", TINT_BAD, true},    {"slower", TINT_BAD, true},
    {"missing", TINT_WARNING, true}, {"faster", TINT_GOOD, true},  {"fixed", TINT_GOOD, true},
    {"new", TINT_NONE, true},        {"removed", TINT_NONE, true}, {"inconclusive", TINT_WARNING, false},
    {"same", TINT_DIM, false},       {"skipped", TINT_DIM, false},
};

static void set_time(grid *table, const json_t *entry, const char *column, const char *key) {
    double seconds = json_number_at(entry, key);
    grid_set(table, column, ALIGN_RIGHT, TINT_NONE, "%s", seconds > 0 ? format_seconds(seconds).text : "");
}

static double percent_longer(double speedup) {
    return 100 * (1 / speedup - 1);
}

static void add_case(grid *table, const json_t *entry, tint colour) {
    grid_add_row(table);
    grid_set(table, "verdict", ALIGN_LEFT, colour, "%s", json_text_at(entry, "verdict"));
    grid_set(table, "case", ALIGN_LEFT, TINT_NONE, "%s/%s", json_text_at(entry, "suite"),
             json_text_at(entry, "case"));
    grid_set(table, "variant", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(entry, "variant"));
    grid_set(table, "device", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(entry, "device"));
    set_time(table, entry, "old", "old_s");
    set_time(table, entry, "new", "new_s");
    if (json_number_at(entry, "speedup") > 0) {
        const estimate speedup = row_read(entry).speedup; /* An entry uses a row's keys for it. */
        grid_set(table, "time", ALIGN_RIGHT, colour, "%+.1f%%", percent_longer(speedup.median));
        grid_set(table, "95% interval", ALIGN_LEFT, TINT_DIM, "%+.1f%% to %+.1f%%",
                 percent_longer(speedup.high), percent_longer(speedup.low));
    }
    if (json_object_get(entry, "drift")) {
        grid_set(table, "drift", ALIGN_RIGHT, TINT_DIM, "%.0f%%", 100 * json_number_at(entry, "drift"));
    }
}

/* Prints each piece of advice once, with the number of cases that it is for. */
static void write_advice(const json_t *comparison, page to) {
    json_t *counts = json_object(), *entry = NULL;
    size_t number = 0;
    json_array_foreach(json_object_get(comparison, "cases"), number, entry) {
        const char *advice = json_text_at(entry, "advice");
        if (advice[0]) {
            json_put(counts, advice, json_integer(json_integer_at(counts, advice) + 1));
        }
    }
    const char *advice = NULL;
    json_object_foreach(counts, advice, entry) {
        write_line(to, TINT_WARNING, "%lld inconclusive: %s", json_integer_value(entry), advice);
    }
    json_decref(counts);
}

static void write_reasons(const json_t *comparison, page to) {
    size_t number = 0;
    json_t *entry = NULL;
    json_array_foreach(json_object_get(comparison, "cases"), number, entry) {
        const char *outcome = json_text_at(entry, "verdict");
        if (json_text_at(entry, "reason")[0] && strcmp(outcome, "skipped") != 0) {
            const char *variant = json_text_at(entry, "variant");
            write_line(to, TINT_BAD, "%s: %s/%s%s%s: %s", outcome, json_text_at(entry, "suite"),
                       json_text_at(entry, "case"), variant[0] ? " " : "", variant,
                       json_text_at(entry, "reason"));
        }
    }
    json_array_foreach(json_object_get(comparison, "problems"), number, entry) {
        write_line(to, TINT_BAD, "%s", json_string_value(entry));
    }
    json_array_foreach(json_object_get(comparison, "warnings"), number, entry) {
        write_line(to, TINT_WARNING, "warning: %s", json_string_value(entry));
    }
}

static ridge_status write_folded(grid *table, FILE *out) {
    if (!table->rows) {
        return RIDGE_OK;
    }
    fprintf(out, "\n<details><summary>%zu more, with no clear change</summary>\n\n",
            json_array_size(table->rows));
    ridge_status status = grid_write(table, STYLE_MARKDOWN, out);
    fputs("\n</details>\n", out);
    return status;
}

static bool has_verdict(const json_t *entry, size_t kind) {
    return strcmp(json_text_at(entry, "verdict"), verdicts[kind].name) == 0;
}

void comparison_summarize(const json_t *comparison, char summary[MESSAGE_SIZE]) {
    const json_t *cases = json_object_get(comparison, "cases");
    char counts[256] = "";
    for (size_t kind = 0; kind < COUNT_OF(verdicts); kind++) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(cases); i++) {
            count += has_verdict(json_array_get(cases, i), kind);
        }
        char item[48];
        snprintf(item, sizeof item, "%zu %s", count, verdicts[kind].name);
        if (count > 0) {
            append_to_list(counts, sizeof counts, item);
        }
    }
    snprintf(summary, MESSAGE_SIZE, "%s at a %g%% threshold: %s",
             json_flag_at(comparison, "passed") ? "Passed" : "Failed",
             100 * json_number_at(comparison, "threshold"), counts[0] ? counts : "no cases");
}

ridge_status comparison_write(const json_t *comparison, page to) {
    bool is_markdown = to.style == STYLE_MARKDOWN;
    grid shown = {0}, folded = {0};
    for (size_t kind = 0; kind < COUNT_OF(verdicts); kind++) {
        size_t number = 0;
        json_t *entry = NULL;
        json_array_foreach(json_object_get(comparison, "cases"), number, entry) {
            if (has_verdict(entry, kind)) {
                add_case(is_markdown && !verdicts[kind].is_news ? &folded : &shown, entry,
                         verdicts[kind].colour);
            }
        }
    }
    bool passed = json_flag_at(comparison, "passed");
    char summary[MESSAGE_SIZE];
    comparison_summarize(comparison, summary);
    if (is_markdown) {
        fprintf(to.out, "### %s\n\n", summary);
    }
    ridge_status status = grid_write(&shown, to.style, to.out);
    fputc('\n', to.out);
    json_mark mark = json_begin();
    write_advice(comparison, to);
    write_reasons(comparison, to);
    status = status == RIDGE_OK ? json_check(mark) : status;
    if (!is_markdown) {
        write_line(to, passed ? TINT_BOLD : TINT_BAD, "%s", summary);
    }
    ridge_status folded_status = write_folded(&folded, to.out);
    return status == RIDGE_OK ? folded_status : status;
}
