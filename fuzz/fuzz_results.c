/* A results file, or a JSON list of several: each in every format, all in one report, and two compared. */
#include "fuzzing.h"

#include "core/random.h"
#include "io/memory_stream.h"
#include "report/comparison.h"
#include "report/html.h"
#include "report/report.h"

#include <math.h>

enum { MAX_FILES = 4 };

static void expect_json(const char *text, size_t size) {
    json_t *value = json_loadb(text, size, 0, NULL);
    EXPECT(value);
    json_decref(value);
}

/* Nothing in a file may give orders to a terminal, or break the encoding of what is printed. */
static void expect_plain_text(const char *text) {
    EXPECT(!strpbrk(text, "\033\r\b") && !strstr(text, "\xc2\x9b"));
    json_t *utf8 = json_string(text);
    EXPECT(utf8);
    json_decref(utf8);
}

/* The page's data must be one JSON value that nothing ends early. */
static void expect_sound_page(const char *html) {
    const char *data = strstr(html, "{\"files\":");
    const char *end = strchr(data, '<');
    EXPECT(strncmp(end, "</script>", strlen("</script>")) == 0);
    expect_json(data, (size_t)(end - data));
}

static void check_format(const json_t *results, report_format format, arena *scope) {
    char *text = NULL;
    json_t *again = NULL;
    EXPECT_OK(report_to_text(results, format, &text));
    if (format == FORMAT_JSON) {
        EXPECT_OK(results_parse(text, strlen(text), scope, &again));
        EXPECT(json_array_size(results_rows(again)) == json_array_size(results_rows(results)));
    } else if (format == FORMAT_GBENCH) {
        expect_json(text, strlen(text));
    } else if (format != FORMAT_CSV) {
        expect_plain_text(text);
    }
    free(text);
}

static void check_report(json_t *const *files, int count, arena *scope) {
    survey *all = NULL;
    EXPECT_OK(survey_create(scope, &all));
    for (int i = 0; i < count; i++) {
        EXPECT_OK(survey_add(all, files[i], arena_format(scope, "%d.json", i)));
    }
    EXPECT_OK(survey_finish(all, USUAL_OUTLIER_PERCENT / 100.0));
    char *html = NULL;
    EXPECT_OK(html_to_text(all, &html));
    expect_sound_page(html);
    free(html);
}

static void check_comparison(const json_t *old, const json_t *new, arena *scope) {
    comparison_options options = {.threshold = 0.05, .drift = NAN, .old_name = "old", .new_name = "new"};
    json_t *comparison = NULL;
    ridge_status status = comparison_make(old, new, &options, scope, &comparison);
    EXPECT(status == RIDGE_OK || strstr(ridge_last_error(), "a second row"));
    if (status != RIDGE_OK) {
        return;
    }
    memory_stream stream;
    char *text = NULL;
    EXPECT_OK(memory_stream_open(&stream));
    EXPECT_OK(comparison_write(comparison, (page){stream.out, STYLE_PLAIN}));
    EXPECT_OK(memory_stream_close(&stream, comparison_write(comparison, (page){stream.out, STYLE_MARKDOWN}),
                                  &text));
    expect_plain_text(text);
    free(text);
}

static bool parse(const char *text, size_t size, arena *scope, json_t **results) {
    ridge_status status = results_parse(text, size, scope, results);
    EXPECT(status == RIDGE_OK || status == RIDGE_BAD_FILE);
    return status == RIDGE_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    arena scope = {0};
    json_t *files[MAX_FILES];
    json_t *list = size > 0 && data[0] == '[' ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    int count = !list && parse((const char *)data, size, &scope, files);
    for (size_t i = 0; i < json_array_size(list) && count < MAX_FILES; i++) {
        char *text = json_dumps(json_array_get(list, i), JSON_ENCODE_ANY);
        count += parse(text, strlen(text), &scope, &files[count]);
        free(text);
    }
    json_decref(list);
    if (count > 0) {
        for (report_format format = FORMAT_TABLE; format < FORMAT_HTML; format++) {
            check_format(files[0], format, &scope);
        }
        check_report(files, count, &scope);
        check_comparison(files[0], files[count - 1], &scope);
    }
    arena_release(&scope);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t random = seed;
    size_t changed = random_below(&random, 8) > 0 ? mutate_json(data, size, room, &random) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, room);
}
