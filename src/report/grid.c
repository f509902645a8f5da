#include "report/grid.h"

#include "core/json.h"

#include <stdarg.h>

static const char *const tint_codes[] = {"0", "1", "2", "32", "1;31", "33"};

/* Writes to `out` unless it is NULL, and returns the width in characters. */
static int escape(FILE *out, text_style style, const char *text) {
    int width = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        char piece[8] = {(char)*at};
        bool is_c1_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        if (*at < ' ' || *at == 0x7f || is_c1_control) {
            at += is_c1_control;
            snprintf(piece, sizeof piece, "\\x%02x", *at);
        } else if (style == STYLE_MARKDOWN && strchr("\\`*_[]<>|&~$#@!", *at)) {
            snprintf(piece, sizeof piece, "\\%c", *at);
        }
        width += (piece[0] & 0xc0) == 0x80 ? 0 : (int)strlen(piece);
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

void grid_add_row(grid *table) {
    table->rows = table->rows ? table->rows : json_array();
    table->failed |= json_array_append_new(table->rows, json_object()) != 0;
}

void grid_add_column(grid *table, const char *column, alignment align) {
    table->columns = table->columns ? table->columns : json_object();
    if (!json_object_get(table->columns, column)) {
        table->failed |= json_object_set_new_nocheck(table->columns, column, json_integer(align)) != 0;
    }
}

void grid_set(grid *table, const char *column, alignment align, tint colour, const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    grid_add_column(table, column, align);
    json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
    json_t *cell = json_pack("{s:o, s:i}", "text", json_any_text(text), "tint", colour);
    table->failed |= json_object_set_new_nocheck(row, column, cell) != 0;
}

typedef struct {
    const char *name;
    alignment align;
    int width;
} column_layout;

static int lay_out(const grid *table, text_style style, column_layout *columns) {
    int count = 0;
    const char *name = NULL;
    json_t *align = NULL;
    json_object_foreach(table->columns, name, align) {
        int width = 0;
        for (size_t row = 0; row < json_array_size(table->rows); row++) {
            const json_t *cell = json_object_get(json_array_get(table->rows, row), name);
            width = (int)max_i64(width, escape(NULL, style, json_text_at(cell, "text")));
        }
        if (width > 0) {
            width = (int)max_i64(max_i64(width, escape(NULL, style, name)), style == STYLE_MARKDOWN ? 3 : 1);
            columns[count++] = (column_layout){name, (alignment)json_integer_value(align), width};
        }
    }
    return count;
}

/* The heading, if `row` is NULL. */
static void write_row(FILE *out, text_style style, const column_layout *columns, int count,
                      const json_t *row) {
    int owed = 0; /* Spaces are written only before text, so no line ends in them. */
    for (int i = 0; i < count; i++) {
        const json_t *cell = json_object_get(row, columns[i].name);
        const char *text = row ? json_text_at(cell, "text") : columns[i].name;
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
        owed += (columns[i].align == ALIGN_LEFT ? padding : 0) + (style == STYLE_MARKDOWN ? 1 : 2);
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
    json_decref(table->columns);
    json_decref(table->rows);
    *table = (grid){0};
    return sound ? RIDGE_OK : fail(RIDGE_OUT_OF_MEMORY, "out of memory");
}
