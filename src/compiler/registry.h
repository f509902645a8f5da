#pragma once

#include "compiler/targets/target.h"

typedef struct {
    const char *name;
    void (*emit)(workspace *space, const compile_request *request, text_buffer *text);
    bool shows_stages;
} kernel_emitter;

extern const variant_table kernel_targets;
/* NULL, with the message set, if there is none. */
const kernel_emitter *find_emitter(const char *name);
