/* A workspace's memory, its errors and its growing text. Small allocations are cut from blocks, and nothing
 * is freed until the workspace is released. A *position* is a byte offset in the source, which an error shows
 * as a line, a column and a caret. */
#include "compiler/workspace.h"

#include "core/sanitizer.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64 << 10,
    /* How much of a long line a message shows on each side of the caret. */
    EXCERPT_REACH = 80
};

void workspace_poll(workspace *space) {
    if (space->cancelled && atomic_load_explicit(space->cancelled, memory_order_relaxed)) {
        atomic_store(space->cancelled, false);
        workspace_leave(space, fail(RIDGE_CANCELLED, "cancelled"));
    }
}

void workspace_release(workspace *space) {
    arena_release(&space->blocks);
    space->free_bytes = 0;
}

void refuse(workspace *space, int position, const char *format, ...) {
    char text[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    set_message("%s", text);
    point_message_at(&space->source, position);
    workspace_leave(space, RIDGE_INVALID_ARGUMENT);
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

source_location locate(const source_file *source, int position) {
    source_location location = {1, 1};
    for (const char *at = source->text; at < source->text + position; at++) {
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
            location = (source_location){location.line + 1, 1};
        } else {
            location.column += !continues_character(*at);
        }
    }
    return location;
}

void point_message_at(const source_file *source, int position) {
    if (position == NO_POSITION) {
        prefix_message("%s", source->name);
        return;
    }
    const char *caret = source->text + position;
    const char *start = caret;
    while (start > source->text && caret - start < EXCERPT_REACH && !strchr("\r\n", start[-1])) {
        start--;
    }
    const char *end = caret + min_i64((int64_t)strcspn(caret, "\r\n"), EXCERPT_REACH);
    while (start < caret && continues_character(*start)) {
        start++;
    }
    while (end > caret && continues_character(*end)) {
        end--;
    }
    char line[2 * EXCERPT_REACH + 1] = "";
    char margin[EXCERPT_REACH + 1] = "";
    size_t margin_length = 0;
    for (const char *at = start; at < end; at++) {
        bool is_control = (unsigned char)*at < ' ' && *at != '\t';
        line[at - start] = (char)(is_control ? '?' : *at);
        if (at < caret && !continues_character(*at)) {
            margin[margin_length++] = *at == '\t' ? '\t' : ' ';
        }
    }
    source_location location = locate(source, position);
    set_message("%s:%d:%d: %s\n  %s\n  %s^", source->name, location.line, location.column, ridge_last_error(),
                line, margin);
}

static void *new_block(workspace *space, size_t bytes) {
    void *block = calloc(bytes, 1);
    if (!block) {
        workspace_leave(space, out_of_memory());
    }
    workspace_require(space, arena_defer(&space->blocks, free, block));
    return block;
}

void *workspace_allocate(workspace *space, size_t count, size_t size) {
    size_t bytes = (size_t)round_up((int64_t)(count * size), alignof(max_align_t)) + SANITIZER_GAP;
    if (bytes > BLOCK_BYTES / 4) {
        return new_block(space, count * size);
    }
    if (bytes >= space->free_bytes) {
        space->free_start = new_block(space, BLOCK_BYTES);
        space->free_bytes = BLOCK_BYTES;
        ASAN_POISON_MEMORY_REGION(space->free_start, BLOCK_BYTES);
    }
    ASAN_UNPOISON_MEMORY_REGION(space->free_start, count * size);
    space->free_start += bytes;
    space->free_bytes -= bytes;
    return space->free_start - bytes;
}

void *workspace_grow(workspace *space, void *items, size_t count, size_t size) {
    if (count & (count - 1)) {
        return items;
    }
    void *larger = workspace_allocate(space, count ? 2 * count : 1, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

static char *text_reserve(text_buffer *text, size_t size) {
    if (text->size + size >= text->capacity) {
        text->capacity = 2 * (text->size + size) + 1;
        char *larger = NEW(text->space, char, text->capacity);
        text->data = text->size ? memcpy(larger, text->data, text->size) : larger;
    }
    text->size += size;
    return text->data + text->size - size;
}

void text_append(text_buffer *text, const void *bytes, size_t size) {
    memcpy(text_reserve(text, size), bytes, size);
}

static int formatted_length(const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    return length;
}

void text_print(text_buffer *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)formatted_length(format, arguments);
    vsnprintf(text_reserve(text, length), length + 1, format, arguments);
    va_end(arguments);
}

void text_quote(text_buffer *text, const char *string) {
    text_print(text, string ? "\"" : "null");
    for (const char *at = string; at && *at; at++) {
        bool is_special = (unsigned char)*at < ' ' || *at == '"' || *at == '\\';
        text_print(text, is_special ? "\\u%04x" : "%c", *at);
    }
    text_print(text, "%s", string ? "\"" : "");
}

char *workspace_format(workspace *space, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)formatted_length(format, arguments);
    char *text = NEW(space, char, length + 1);
    vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    return text;
}
