#include "io/memory_stream.h"

#include "core/status.h"

#include <stdlib.h>

ridge_status memory_stream_open(memory_stream *stream) {
    *stream = (memory_stream){0};
    stream->out = open_memstream(&stream->text, &stream->size);
    return stream->out ? RIDGE_OK : fail(RIDGE_OUT_OF_MEMORY, "out of memory");
}

ridge_status memory_stream_close(memory_stream *stream, ridge_status status, char **text) {
    bool whole = !ferror(stream->out);
    whole &= fclose(stream->out) == 0;
    if (status != RIDGE_OK || !whole) {
        free(stream->text);
        return status != RIDGE_OK ? status : fail(RIDGE_OUT_OF_MEMORY, "out of memory");
    }
    *text = stream->text;
    return RIDGE_OK;
}
