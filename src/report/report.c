#include "report/report.h"

#include "core/text.h"
#include "io/memory_stream.h"
#include "report/html.h"

#include <ridge/bench.h>

static ridge_status write_page(const json_t *results, FILE *out) {
    arena scope = {0};
    survey *alone = NULL;
    ridge_status status = survey_create(&scope, &alone);
    status = status == RIDGE_OK ? survey_add(alone, results, "") : status;
    status = status == RIDGE_OK ? survey_finish(alone, USUAL_OUTLIER_PERCENT / 100.0) : status;
    status = status == RIDGE_OK ? html_write(alone, out) : status;
    arena_release(&scope);
    return status;
}

static ridge_status write_as(const json_t *results, report_format format, page to) {
    switch (format) {
    case FORMAT_CSV:
        report_csv(results, to.out);
        return RIDGE_OK;
    case FORMAT_JSON:
        return write_json_by_rows(results, to.out);
    case FORMAT_GBENCH:
        return report_gbench(results, to.out);
    case FORMAT_HTML:
        return write_page(results, to.out);
    default:
        return report_tables(results, to);
    }
}

ridge_status report_write(const json_t *results, report_format format, page to) {
    json_mark mark = json_begin();
    TRY(write_as(results, format, to));
    return json_check(mark);
}

ridge_status report_to_text(const json_t *results, report_format format, char **text) {
    memory_stream stream;
    TRY(memory_stream_open(&stream));
    page to = {stream.out, format == FORMAT_MARKDOWN ? STYLE_MARKDOWN : STYLE_PLAIN};
    return memory_stream_close(&stream, report_write(results, format, to), text);
}

ridge_status ridge_results_format(const char *results, const char *format, char **text) {
    TRY(require(text, "text"));
    *text = NULL;
    TRY(require(results, "results"));
    TRY(require(format, "format"));
    int chosen = 0;
    TRY(parse_choice(format, "format", REPORT_FORMATS, &chosen));
    arena scope = {0};
    json_t *document = NULL;
    const locale_t host_locale = use_plain_locale();
    ridge_status status = results_parse(results, strlen(results), &scope, &document);
    status = status == RIDGE_OK ? report_to_text(document, chosen, text) : status;
    uselocale(host_locale);
    arena_release(&scope);
    return status;
}
