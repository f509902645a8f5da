/* Laying out tables and lines of text. A grid's cells are kept as JSON, by the names of their columns, until
 * it is written and the widths are known. All text is *escaped* on its way out, so that neither a terminal
 * nor Markdown acts on it. */
#include "report/grid.h"

#include "core/json.h"
#include "core/utf8.h"

#include <stdarg.h>

enum { COLUMN_GAP = 2 };

static const char *const tint_codes[] = {"0", "1", "2", "32", "1;31", "33"};

/* Besides its markup, GitHub makes links of bare addresses. */
static bool is_markup(const char *text, const char *at) {
    return strchr("\\`*_[]<>|&~$#@!", *at) || strncmp(at, "://", 3) == 0 ||
           (at - text >= 3 && strncasecmp(at - 3, "www.", 4) == 0);
}

/* Writes to `out` unless it is NULL, and returns the width in characters. Bytes that are no UTF-8, as at the
 * end of text that was cut, are shown as control characters are. */
static int escape(FILE *out, text_style style, const char *text) {
    int width = 0;
    for (const char *at = text; *at;) {
        char piece[8] = "\\";
        character next = character_at(at);
        if (is_control(next)) {
            width += snprintf(piece, sizeof piece, "\\x%02x", (uint8_t)at[next.length - 1]);
        } else {
            bool is_escaped = style == STYLE_MARKDOWN && is_markup(text, at);
            memcpy(piece + is_escaped, at, (size_t)next.length);
            width += 1 + is_escaped;
        }
        at += next.length;
        if (out) {
            fputs(piece, out);
        }
    }
    return width;
}

void write_text(FILE *out, text_style style, tint colour, const char *text) {
    bool tinted = style == STYLE_COLOUR && colour != TINT_NONE;
    if (tinted) {
        fprintf(out, "\033[%sm", tint_codes[colour]);
    }
    escape(out, style, text);
    if (tinted) {
        fputs("\033[0m", out);
    }
}

#define FORMAT_INTO(text, format)                                                                            \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    vsnprintf(text, sizeof(text), format, arguments);                                                        \
    va_end(arguments)

void write_line(page to, tint colour, const char *format, ...) {
    char text[MESSAGE_SIZE];
    FORMAT_INTO(text, format);
    fputs(to.style == STYLE_MARKDOWN ? "- " : "", to.out);
    write_text(to.out, to.style, colour, text);
    fputc('\n', to.out);
}

void write_heading(page to, const char *format, ...) {
    char text[MESSAGE_SIZE];
    FORMAT_INTO(text, format);
    fputs(to.style == STYLE_MARKDOWN ? "\n### " : "\n", to.out);
    write_text(to.out, to.style, TINT_BOLD, text);
    fputs(to.style == STYLE_MARKDOWN ? "\n\n" : "\n", to.out);
}

void grid_add_line(grid *table, tint colour, const char *text) {
    table->rows = table->rows ? table->rows : json_array();
    table->failed |= json_array_append_new(table->rows, json_pack("[oi]", json_any_text(text), colour)) != 0;
}

void grid_add_row(grid *table) {
    table->rows = table->rows ? table->rows : json_array();
    table->failed |= json_array_append_new(table->rows, json_object()) != 0;
}

void grid_add_column(grid *table, const char *column, alignment align) {
    table->columns = table->columns ? table->columns : json_object();
    if (!json_object_get(table->columns, column)) {
        json_t *layout = json_pack("{s:o, s:i}", "heading", json_any_text(column), "align", align);
        table->failed |= json_object_set_new_nocheck(table->columns, column, layout) != 0;
    }
}

void grid_rename(grid *table, const char *column, const char *heading) {
    table->failed |=
        json_object_set_new(json_object_get(table->columns, column), "heading", json_any_text(heading)) != 0;
}

void grid_set(grid *table, const char *column, alignment align, tint colour, const char *format, ...) {
    char text[MESSAGE_SIZE];
    FORMAT_INTO(text, format);
    grid_add_column(table, column, align);
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    json_t *cell = json_pack("{s:o, s:i}", "text", json_any_text(text), "tint", colour);
    table->failed |= json_object_set_new_nocheck(row, column, cell) != 0;
}

typedef struct {
    const char *name, *heading;
    alignment align;
    int width;
} column_layout;

/* 0 for a column with nothing in it. */
static int column_width(const grid *table, text_style style, const char *name) {
    int64_t width = 0;
    for (size_t row = 0; row < json_array_size(table->rows); row++) {
        const json_t *cell = json_object_get(json_array_get(table->rows, row), name);
        width = max_i64(width, escape(NULL, style, json_text_at(cell, "text")));
    }
    int heading = escape(NULL, style, json_text_at(json_object_get(table->columns, name), "heading"));
    return width == 0 ? 0 : (int)max_i64(max_i64(width, heading), style == STYLE_MARKDOWN ? 3 : 1);
}

int grid_width(const grid *table, text_style style) {
    int total = 0;
    const char *name = NULL;
    json_t *layout = NULL;
    json_object_foreach(table->columns, name, layout) {
        int width = column_width(table, style, name);
        total += width + (width > 0 && total > 0 ? COLUMN_GAP : 0);
    }
    return total;
}

static int lay_out(const grid *table, text_style style, column_layout *columns) {
    int count = 0;
    const char *name = NULL;
    json_t *layout = NULL;
    json_object_foreach(table->columns, name, layout) {
        columns[count] =
            (column_layout){name, json_text_at(layout, "heading"),
                            (alignment)json_integer_at(layout, "align"), column_width(table, style, name)};
        count += columns[count].width > 0;
    }
    return count;
}

/* The heading, if `row` is NULL. */
static void write_row(FILE *out, text_style style, const column_layout *columns, int count,
                      const json_t *row) {
    if (json_is_array(row)) {
        write_text(out, style, (tint)json_integer_value(json_array_get(row, 1)),
                   json_string_value(json_array_get(row, 0)));
        fputc('\n', out);
        return;
    }
    int owed = 0; /* Spaces are written only before text, so no line ends in them. */
    for (int i = 0; i < count; i++) {
        const json_t *cell = json_object_get(row, columns[i].name);
        const char *text = row ? json_text_at(cell, "text") : columns[i].heading;
        int padding = columns[i].width - escape(NULL, style, text);
        if (style == STYLE_MARKDOWN) {
            fprintf(out, "%*s|", owed, "");
            owed = 1;
        }
        owed += columns[i].align == ALIGN_RIGHT ? padding : 0;
        if (text[0]) {
            fprintf(out, "%*s", owed, "");
            write_text(out, style, row ? (tint)json_integer_at(cell, "tint") : TINT_DIM, text);
            owed = 0;
        }
        owed += (columns[i].align == ALIGN_LEFT ? padding : 0) + (style == STYLE_MARKDOWN ? 1 : COLUMN_GAP);
    }
    if (style == STYLE_MARKDOWN) {
        fprintf(out, "%*s|", owed, "");
    }
    fputc('\n', out);
}

static void write_markdown_rule(FILE *out, const column_layout *columns, int count) {
    for (int i = 0; i < count; i++) {
        fputs("| ", out);
        for (int dash = 1; dash < columns[i].width; dash++) {
            fputc('-', out);
        }
        fputs(columns[i].align == ALIGN_RIGHT ? ": " : "- ", out);
    }
    fputs("|\n", out);
}

void grid_release(grid *table) {
    json_decref(table->columns);
    json_decref(table->rows);
    *table = (grid){0};
}

ridge_status grid_write(grid *table, text_style style, FILE *out) {
    column_layout *columns = memory_allocate((int64_t)(json_object_size(table->columns) * sizeof *columns));
    bool sound = columns && !table->failed;
    if (sound && table->rows) {
        int count = lay_out(table, style, columns);
        write_row(out, style, columns, count, NULL);
        if (style == STYLE_MARKDOWN) {
            write_markdown_rule(out, columns, count);
        }
        for (size_t row = 0; row < json_array_size(table->rows); row++) {
            write_row(out, style, columns, count, json_array_get(table->rows, row));
        }
    }
    memory_release(columns);
    grid_release(table);
    return sound ? RIDGE_OK : out_of_memory();
}
