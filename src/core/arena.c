#include "core/memory.h"
#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct arena_entry {
    struct arena_entry *previous;
    void (*release)(void *);
    void *resource;
} arena_entry;

ridge_status arena_defer(arena *scope, void (*release)(void *), void *resource) {
    arena_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        release(resource);
        return out_of_memory();
    }
    *entry = (arena_entry){scope->last, release, resource};
    scope->last = entry;
    return RIDGE_OK;
}

void *arena_allocate(arena *scope, int64_t count, int64_t size) {
    int64_t bytes = 0;
    if (!checked_multiply(count, size, &bytes)) {
        set_message("cannot allocate %" PRId64 " elements of %" PRId64 " bytes", count, size);
        return NULL;
    }
    void *block = memory_allocate(bytes);
    return block && arena_defer(scope, memory_release, block) == RIDGE_OK ? block : NULL;
}

char *arena_format(arena *scope, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        set_message("out of memory");
        return NULL;
    }
    return arena_defer(scope, free, text) == RIDGE_OK ? text : NULL;
}

void arena_release(arena *scope) {
    while (scope->last) {
        arena_entry *entry = scope->last;
        scope->last = entry->previous;
        entry->release(entry->resource);
        free(entry);
    }
}
