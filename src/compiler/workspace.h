/* What every stage of the compiler works in: memory that is freed all at once, and a way out.
 *
 * A stage that meets a bad program, a limit or the end of memory does not return: `refuse` jumps back to
 * workspace_try. That is safe because stages own nothing but workspace memory, and it keeps error paths out
 * of the recursive code. */
#pragma once

#include "core/memory.h"
#include "core/status.h"

#include <stdatomic.h>

typedef struct {
    const char *name;
    const char *text; /* Positions are byte offsets into it. */
} source_file;

enum { NO_POSITION = -1 };

/* Start from `workspace space = {.source = ...};`. */
typedef struct {
    source_file source;
    atomic_bool *cancelled; /* A context's flag, or NULL. */
    arena blocks;
    uint8_t *free_start;
    size_t free_bytes;
    void *escape; /* See escape.c. */
    ridge_status status;
} workspace;

ridge_status workspace_try(workspace *space, void (*stage)(workspace *space, void *job), void *job);
void workspace_release(workspace *space);

/* Leaves the stage with `status` and the current message. */
_Noreturn void workspace_leave(workspace *space, ridge_status status);

static inline void workspace_require(workspace *space, ridge_status status) {
    if (status != RIDGE_OK) {
        workspace_leave(space, status);
    }
}

/* Leaves the stage, and clears the flag, if the work has been cancelled. */
void workspace_poll(workspace *space);

/* Leaves the stage with RIDGE_INVALID_ARGUMENT and a message that points into the source. */
_Noreturn void refuse(workspace *space, int position, const char *format, ...) PRINTF_LIKE(3);

typedef struct {
    int line, column; /* From 1. Columns count characters. */
} source_location;

source_location locate(const source_file *source, int position);
/* Turns the current message into "name:line:column: message", with the line and a caret below. */
void point_message_at(const source_file *source, int position);

/* Zeroed memory. */
void *workspace_allocate(workspace *space, size_t count, size_t size);
#define NEW(space, type, count) ((type *)workspace_allocate(space, (size_t)(count), sizeof(type)))

/* An array of `count` items that has room for one more. It doubles whenever `count` is a power of two. */
void *workspace_grow(workspace *space, void *items, size_t count, size_t size);
#define APPEND(space, items, count, item)                                                                    \
    ((items) = workspace_grow(space, items, (size_t)(count), sizeof(__typeof__(*(items)))),                  \
     (items)[count] = (item), (count)++)

char *workspace_format(workspace *space, const char *format, ...) PRINTF_LIKE(2);

/* Growing text or bytes, always followed by a zero. Start from `text_buffer text = {space};`. */
typedef struct {
    workspace *space;
    char *data;
    size_t size, capacity;
} text_buffer;

void text_append(text_buffer *text, const void *bytes, size_t size);
void text_print(text_buffer *text, const char *format, ...) PRINTF_LIKE(2);
/* As a string of JSON and of JavaScript; or `null` for NULL. */
void text_quote(text_buffer *text, const char *string);
