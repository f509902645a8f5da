#include "report/html.h"

#include "io/memory_stream.h"

extern const char report_html[], report_css[];
extern const char report_model_mjs[], report_plot_mjs[], report_devices_mjs[], report_benchmarks_mjs[],
    report_table_mjs[], report_summary_mjs[], report_navigation_mjs[], report_main_mjs[];

static const struct {
    const char *name, *text;
} modules[] = {{"model", report_model_mjs},           {"plot", report_plot_mjs},
               {"devices", report_devices_mjs},       {"benchmarks", report_benchmarks_mjs},
               {"table", report_table_mjs},           {"summary", report_summary_mjs},
               {"navigation", report_navigation_mjs}, {"main", report_main_mjs}};

/* An import map in which each module's URL holds its own text, so that the page is one file. */
static void write_modules(FILE *out) {
    for (size_t i = 0; i < COUNT_OF(modules); i++) {
        fprintf(out, "%s\n\"#%s\": \"data:text/javascript;charset=utf-8,", i ? "," : "", modules[i].name);
        for (const uint8_t *byte = (const uint8_t *)modules[i].text; *byte; byte++) {
            const bool is_plain = *byte >= ' ' && *byte <= '~' && !strchr("%#?<\"\\", *byte);
            fprintf(out, is_plain ? "%c" : "%%%02X", *byte);
        }
        fputc('"', out);
    }
}

/* With no '<' in it, nothing in the data can end its element. In JSON one can only be inside a string. */
static int write_data(const char *text, size_t size, void *out) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<') {
            fputs_unlocked("\\u003c", out);
        } else {
            fputc_unlocked(text[i], out);
        }
    }
    return 0;
}

/* The groups in which several devices were compared. */
static json_t *fleet_of(const survey *self) {
    json_t *fleet = json_array();
    const char *key = NULL;
    json_t *group = NULL;
    json_object_foreach(self->groups, key, group) {
        if (json_object_get(group, "median") && !json_object_get(group, "chunks")) {
            json_t *shown = json_object(), *value = NULL;
            const char *field = NULL;
            json_object_foreach(group, field, value) {
                if (strcmp(field, "margins") != 0 && strcmp(field, "bests") != 0 &&
                    strcmp(field, "losses") != 0) {
                    json_put(shown, field, json_incref(value));
                }
            }
            json_push(fleet, shown);
        }
    }
    return fleet;
}

/* Copies the page up to `marker`, and returns what follows it. */
static const char *write_until(const char *text, const char *marker, FILE *out) {
    const char *found = strstr(text, marker);
    fwrite(text, 1, (size_t)(found - text), out);
    return found + strlen(marker);
}

ridge_status html_write(const survey *self, FILE *out) {
    json_mark mark = json_begin();
    json_t *data =
        json_pack("{s:I, s:o, s:O, s:O, s:o, s:O, s:O*}", "files", (json_int_t)self->files, "threshold",
                  json_figure(self->threshold), "findings", self->findings, "members", self->members, "fleet",
                  fleet_of(self), "runs", self->runs, "comparison", self->comparison);
    if (!data) {
        return out_of_memory();
    }
    const char *rest = write_until(report_html, "/*STYLE*/", out);
    fputs(report_css, out);
    rest = write_until(rest, "/*DATA*/", out);
    bool is_whole = json_dump_callback(data, write_data, out, JSON_COMPACT | JSON_REAL_PRECISION(5)) == 0;
    rest = write_until(rest, "/*MODULES*/", out);
    write_modules(out);
    fputs(rest, out);
    json_decref(data);
    return is_whole ? json_check(mark) : out_of_memory();
}

ridge_status html_to_text(const survey *self, char **text) {
    memory_stream stream;
    TRY(memory_stream_open(&stream));
    return memory_stream_close(&stream, html_write(self, stream.out), text);
}
