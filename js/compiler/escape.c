/* In place of src/compiler/escape.c: here a stage is left by a JavaScript exception. */
#include "compiler/workspace.h"

#define IMPORTED(name) __attribute__((import_module("host"), import_name(#name)))

/* Calls `stage`, and returns when that does or when it calls `unwind`. */
IMPORTED(attempt) void attempt(void (*stage)(workspace *space, void *job), workspace *space, void *job);
IMPORTED(unwind) _Noreturn void unwind(void);

ridge_status workspace_try(workspace *space, void (*stage)(workspace *space, void *job), void *job) {
    space->status = RIDGE_OK;
    attempt(stage, space, job);
    return space->status;
}

void workspace_leave(workspace *space, ridge_status status) {
    space->status = status;
    unwind();
}
