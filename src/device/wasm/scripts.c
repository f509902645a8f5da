#include "device/wasm/node.h"

#include <string.h>

extern const char wasm_engine_mjs[];

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Exports, and the script's one import of the engine, are dropped, each from the start of its line. */
char *join_with_engine(arena *scope, const char *script) {
    char *joined = arena_allocate(scope, (int64_t)(strlen(wasm_engine_mjs) + strlen(script)) + 2, 1);
    char *end = joined;
    for (int part = 0; joined && part < 2; part++) {
        for (const char *line = part ? script : wasm_engine_mjs; *line;) {
            line += starts_with(line, "export ") ? strlen("export ") : 0;
            size_t length = strcspn(line, "\n");
            length += line[length] == '\n';
            if (!starts_with(line, "import { Engine")) {
                end = mempcpy(end, line, length);
            }
            line += length;
        }
        *end++ = part ? '\0' : '\n';
    }
    return joined;
}
