#include "io/memory_stream.h"

#include "core/status.h"

#include <stdlib.h>
#include <string.h>

/* Not open_memstream, which drops what it has no memory for without setting the stream's error flag. */
static ssize_t append(void *cookie, const char *bytes, size_t count) {
    memory_stream *stream = cookie;
    if (stream->size + count >= stream->capacity) {
        size_t capacity = 2 * (stream->size + count);
        char *larger = realloc(stream->text, capacity);
        if (!larger) {
            return 0;
        }
        stream->text = larger;
        stream->capacity = capacity;
    }
    memcpy(stream->text + stream->size, bytes, count);
    stream->size += count;
    stream->text[stream->size] = '\0';
    return (ssize_t)count;
}

ridge_status memory_stream_open(memory_stream *stream) {
    *stream = (memory_stream){.text = calloc(1, 1), .capacity = 1};
    stream->out = stream->text ? fopencookie(stream, "w", (cookie_io_functions_t){.write = append}) : NULL;
    if (!stream->out) {
        free(stream->text);
        return out_of_memory();
    }
    return RIDGE_OK;
}

ridge_status memory_stream_close(memory_stream *stream, ridge_status status, char **text) {
    bool whole = !ferror(stream->out);
    whole &= fclose(stream->out) == 0;
    if (status != RIDGE_OK || !whole) {
        free(stream->text);
        return status != RIDGE_OK ? status : out_of_memory();
    }
    *text = stream->text;
    return RIDGE_OK;
}
