/* Results as text: reading and checking them, and writing them. */
#include "bench/results.h"

#include "io/file.h"
#include "io/memory_stream.h"

static const field_spec document_fields[] = {{"complete", FIELD_FLAG}, {0}};
static const field_spec machine_fields[] = {{"host", FIELD_TEXT},          {"cores", FIELD_WHOLE},
                                            {"usable_cores", FIELD_WHOLE}, {"rank", FIELD_WHOLE},
                                            {"ranks", FIELD_WHOLE},        {0}};

static ridge_status check_machine(json_t *machine) {
    TRY(fields_check(machine_fields, machine));
    int64_t rank = json_integer_at(machine, "rank"), ranks = json_integer_at(machine, "ranks");
    return rank >= 0 && rank < max_i64(ranks, 1)
               ? RIDGE_OK
               : fail(RIDGE_BAD_FILE, "it claims to be rank %" PRId64 " of %" PRId64, rank, ranks);
}

static ridge_status check_document(json_t *results) {
    double version = json_number_at(results, "format_version");
    if (version > RESULTS_FORMAT_VERSION) {
        return fail(
            RIDGE_BAD_FILE,
            "these results are in format version %g, and Ridge %s reads up to version %d: use a newer Ridge",
            version, RIDGE_VERSION, RESULTS_FORMAT_VERSION);
    }
    if (json_object_get(results, "benchmarks") && json_object_get(results, "context")) {
        return fail(RIDGE_BAD_FILE,
                    "this is Google Benchmark's format; save Ridge's own with -o or --format json");
    }
    if (version < 1 || !json_is_array(results_rows(results)) || !json_is_object(results_machine(results))) {
        return fail(RIDGE_BAD_FILE, "these are not Ridge's results, which have a \"format_version\", a "
                                    "\"machine\" and a list of \"results\"");
    }
    TRY(fields_check(document_fields, results));
    TRY_IN(check_machine(results_machine(results)), "machine");
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        TRY_IN(row_check(json_array_get(results_rows(results), i)), "results[%zu]", i);
    }
    return RIDGE_OK;
}

ridge_status results_parse(const char *text, size_t size, arena *scope, json_t **results) {
    static const char byte_order_mark[3] = {'\xef', '\xbb', '\xbf'};
    size_t skipped = size >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t error;
    ridge_status status = json_parse(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, results, &error);
    if (status == RIDGE_BAD_FILE) {
        return fail(RIDGE_BAD_FILE, "line %d, column %d: not JSON in UTF-8, or cut short: %s", error.line,
                    error.column, error.text);
    }
    TRY(status);
    TRY(arena_defer(scope, release_json, *results));
    return check_document(*results);
}

ridge_status results_read(const char *path, arena *scope, json_t **results) {
    mapped_file file;
    TRY(file_read(path, INT64_MAX, scope, &file));
    TRY_IN(results_parse((const char *)file.data, (size_t)file.size, scope, results), "%s", path);
    return RIDGE_OK;
}

ridge_status write_json_by_rows(const json_t *document, FILE *out) {
    json_mark mark = json_begin();
    const char *separator = "{\n";
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)document, key, value) {
        json_t *name = json_string(key);
        fprintf(out, "%s  ", separator);
        json_write(name, 0, out);
        json_decref(name);
        fputs(": ", out);
        separator = ",\n";
        if (json_array_size(value) == 0) {
            json_write(value, NUMBER_FORMAT, out);
            continue;
        }
        for (size_t row = 0; row < json_array_size(value); row++) {
            fputs(row ? ",\n    " : "[\n    ", out);
            json_write(json_array_get(value, row), NUMBER_FORMAT, out);
        }
        fputs("\n  ]", out);
    }
    fputs("\n}\n", out);
    return json_check(mark);
}

ridge_status results_to_text(const json_t *results, char **text) {
    memory_stream stream;
    TRY(memory_stream_open(&stream));
    return memory_stream_close(&stream, write_json_by_rows(results, stream.out), text);
}
