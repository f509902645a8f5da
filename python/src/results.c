#include "core.h"

#include "core/status.h"
#include "io/output.h"

static ridge_status save(const char *path, const char *text, int64_t size, arena *scope) {
    output_file *file = NULL;
    TRY(output_check_name(path, ".json"));
    TRY(output_open(path, scope, &file));
    TRY(output_write(file, text, size));
    return output_commit(file);
}

/* (path, text) */
PyObject *core_save_results(holder *held, PyObject *const *arguments) {
    const char *path = NULL, *text = NULL;
    if (!PyArg_Parse(arguments[0], "y", &path) || !read_text(arguments[1], "the results", &text)) {
        return NULL;
    }
    arena scope = {0};
    ridge_status status = save(path, text, (int64_t)strlen(text), &scope);
    arena_release(&scope);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}
