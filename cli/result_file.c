#include "cli/result_file.h"

#include "cli/command.h"
#include "cli/inputs.h"
#include "core/limits.h"
#include "core/text.h"
#include "io/arrays.h"

#include <sys/stat.h>
#include <unistd.h>

ridge_status lay_out_in_memory(tensor *array, int64_t *bytes) {
    TRY(tensor_lay_out(array, false, bytes));
    int64_t available = available_memory();
    if (*bytes > available) {
        return fail(RIDGE_OUT_OF_MEMORY, "%s of shape %s needs %s of memory, and %s is available",
                    array->type_name, format_shape(array).text, format_bytes((double)*bytes).text,
                    format_bytes((double)available).text);
    }
    return RIDGE_OK;
}

ridge_status allocate_array(tensor *array, arena *scope, void **elements) {
    int64_t bytes = 0;
    TRY(lay_out_in_memory(array, &bytes));
    array->data = *elements = arena_allocate(scope, bytes, 1);
    return allocated(*elements);
}

ridge_status check_spares(const char *output, const char *input) {
    struct stat written, read;
    bool is_same = output && input && stat(output, &written) == 0 && stat(input, &read) == 0 &&
                   S_ISREG(read.st_mode) && written.st_dev == read.st_dev && written.st_ino == read.st_ino;
    return is_same ? fail(RIDGE_INVALID_ARGUMENT, "-o %s would replace the input %s", output, input)
                   : RIDGE_OK;
}

ridge_status open_for_array(const char *path, const tensor *array, arena *scope, output_file **file) {
    TRY(check_array_output(path, array));
    return output_open(path, scope, file);
}

ridge_status open_beside_printing(const char *path, const char *extensions, arena *scope,
                                  output_file **file) {
    TRY(output_check_name(path, extensions));
    TRY(output_open(path, scope, file));
    if (output_is_stdout(*file)) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    return RIDGE_OK;
}

ridge_status commit_result(output_file *file) {
    TRY(check_interrupted());
    TRY(inputs_check());
    return output_commit(file);
}
