/* Leaving a stage. WebAssembly has no setjmp, so js/compiler/escape.c takes this file's place there. */
#include "compiler/workspace.h"
#include "core/text.h"

#include <setjmp.h>

ridge_status workspace_try(workspace *space, void (*stage)(workspace *space, void *job), void *job) {
    const locale_t host_locale = use_plain_locale();
    jmp_buf escape;
    space->escape = &escape;
    space->status = RIDGE_OK;
    if (setjmp(escape) == 0) {
        stage(space, job);
    }
    space->escape = NULL;
    uselocale(host_locale);
    return space->status;
}

void workspace_leave(workspace *space, ridge_status status) {
    space->status = status;
    longjmp(*(jmp_buf *)space->escape, 1);
}
