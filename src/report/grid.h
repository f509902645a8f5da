/* A table of text, written for a terminal or as Markdown. Whatever its cells hold stays text. */
#pragma once

#include "core/memory.h"

#include <jansson.h>
#include <stdio.h>

typedef enum { STYLE_PLAIN, STYLE_COLOUR, STYLE_MARKDOWN } text_style;
typedef enum { TINT_NONE, TINT_BOLD, TINT_DIM, TINT_GOOD, TINT_BAD, TINT_WARNING } tint;
typedef enum { ALIGN_LEFT, ALIGN_RIGHT } alignment;

/* A column appears with its first cell, so one that no row needs takes no room. Start from `{0}`. */
typedef struct {
    json_t *columns, *rows;
    bool failed;
} grid;

void grid_add_row(grid *table);
/* Fixes a column's place before any cell does. It is still left out if it stays empty. */
void grid_add_column(grid *table, const char *column, alignment align);
/* Sets a cell of the last row. */
void grid_set(grid *table, const char *column, alignment align, tint colour, const char *format, ...)
    PRINTF_LIKE(5);

/* Gives a column a heading other than its name. */
void grid_rename(grid *table, const char *column, const char *heading);
/* Adds a row that is one line of text, with no regard for the columns. Not for Markdown. */
void grid_add_line(grid *table, tint colour, const char *text);

/* In characters. */
int grid_width(const grid *table, text_style style);
void grid_release(grid *table);

/* Writes the table and releases it. */
ridge_status grid_write(grid *table, text_style style, FILE *out);

/* Where text for people goes. */
typedef struct {
    FILE *out;
    text_style style;
    int width; /* That tables try to fit; 0 for USUAL_WIDTH. */
} page;

enum { USUAL_WIDTH = 120 };

/* A line of prose, which in Markdown is an item of a list. */
void write_line(page to, tint colour, const char *format, ...) PRINTF_LIKE(3);
/* After an empty line. */
void write_heading(page to, const char *format, ...) PRINTF_LIKE(2);

/* Writes `text` with control characters, and in Markdown its markup, made harmless. */
void write_text(FILE *out, text_style style, tint colour, const char *text);
