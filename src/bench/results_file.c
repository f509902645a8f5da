/* Results as text: reading and checking them, and writing them. */
#include "bench/results.h"

#include "core/text.h"
#include "io/file.h"
#include "io/memory_stream.h"

typedef enum { FIELD_TEXT, FIELD_WHOLE, FIELD_NUMBER, FIELD_FLAG, FIELD_NUMBERS, FIELD_OBJECT } field_type;

/* The fields that decide what a report or a comparison says. Any may be absent or null, but one of another
 * type would be read as 0 or as empty. */
typedef struct {
    const char *name;
    field_type type;
} known_field;

static const known_field document_fields[] = {{"complete", FIELD_FLAG}};
static const known_field machine_fields[] = {{"host", FIELD_TEXT},
                                             {"cores", FIELD_WHOLE},
                                             {"usable_cores", FIELD_WHOLE},
                                             {"rank", FIELD_WHOLE},
                                             {"ranks", FIELD_WHOLE}};
static const known_field row_fields[] = {{"params", FIELD_OBJECT},
                                         {"threads", FIELD_WHOLE},
                                         {"chunk", FIELD_WHOLE},
                                         {"reason", FIELD_TEXT},
                                         {"median_s", FIELD_NUMBER},
                                         {"cpu_s", FIELD_NUMBER},
                                         {"interval_s", FIELD_NUMBERS},
                                         {"samples_s", FIELD_NUMBERS},
                                         {"bytes", FIELD_NUMBER},
                                         {"flops", FIELD_NUMBER},
                                         {"gb_per_s", FIELD_NUMBER},
                                         {"gflop_per_s", FIELD_NUMBER},
                                         {"ceiling_fraction", FIELD_NUMBER},
                                         {"speedup", FIELD_NUMBER},
                                         {"speedup_interval", FIELD_NUMBERS},
                                         {"peer", FIELD_FLAG},
                                         {"slow", FIELD_FLAG},
                                         {"suspect", FIELD_FLAG},
                                         {"throttled", FIELD_FLAG}};

static bool has_type(const json_t *value, field_type type) {
    double number = json_number_value(value);
    switch (type) {
    case FIELD_TEXT:
        return json_is_string(value);
    case FIELD_WHOLE:
        return json_is_number(value) && number == trunc(number) && fabs(number) <= INT32_MAX;
    case FIELD_NUMBER:
        return json_is_number(value);
    case FIELD_FLAG:
        return json_is_boolean(value);
    case FIELD_OBJECT:
        return json_is_object(value);
    default:
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (!json_is_number(json_array_get(value, i)) && !json_is_null(json_array_get(value, i))) {
                return false;
            }
        }
        return json_is_array(value);
    }
}

static ridge_status check_fields(json_t *object, const known_field *fields, size_t count) {
    static const char *const type_names[] = {"text",          "a whole number",    "a number",
                                             "true or false", "a list of numbers", "an object"};
    for (const known_field *field = fields; field < fields + count; field++) {
        const json_t *value = json_object_get(object, field->name);
        if (value && !json_is_null(value) && !has_type(value, field->type)) {
            return fail(RIDGE_BAD_FILE, "its \"%s\" is not %s", field->name, type_names[field->type]);
        }
        /* A data frame turns 3 into 3.0 in a column that has gaps. */
        if (field->type == FIELD_WHOLE && json_is_real(value) &&
            json_object_set_new(object, field->name, json_integer((json_int_t)json_real_value(value))) != 0) {
            return out_of_memory();
        }
    }
    return RIDGE_OK;
}

static ridge_status check_machine(json_t *machine) {
    TRY(check_fields(machine, machine_fields, COUNT_OF(machine_fields)));
    int64_t rank = json_integer_at(machine, "rank"), ranks = json_integer_at(machine, "ranks");
    return rank >= 0 && rank < max_i64(ranks, 1)
               ? RIDGE_OK
               : fail(RIDGE_BAD_FILE, "it claims to be rank %" PRId64 " of %" PRId64, rank, ranks);
}

static ridge_status check_row(json_t *row) {
    static const char *const names[] = {"suite", "case", "variant", "device", "status"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!json_is_string(json_object_get(row, names[i]))) {
            return fail(RIDGE_BAD_FILE, "its \"%s\" is missing, or is not text", names[i]);
        }
    }
    int status = 0;
    TRY(blame_file(
        parse_choice(json_text_at(row, "status"), "its status", "ok,wrong,skipped,error", &status)));
    if (status == ROW_OK && !(json_number_at(row, "median_s") > 0)) {
        return fail(RIDGE_BAD_FILE, "it is ok, but its \"median_s\" is not a positive number");
    }
    TRY(check_fields(row, row_fields, COUNT_OF(row_fields)));
    if (!json_is_string(json_object_get(row, "benchmark"))) {
        const char *name = json_text_at(row, "case");
        return json_object_set_new(row, "benchmark", json_stringn(name, strcspn(name, "/"))) == 0
                   ? RIDGE_OK
                   : out_of_memory();
    }
    return RIDGE_OK;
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
    TRY(check_fields(results, document_fields, COUNT_OF(document_fields)));
    TRY_IN(check_machine(results_machine(results)), "machine");
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        TRY_IN(check_row(json_array_get(results_rows(results), i)), "results[%zu]", i);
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
