#include "device/cuda/compiler.h"

#include "core/status.h"

#include <pthread.h>
#include <string.h>

extern const char prelude_cl[];

enum { MAX_OPTIONS = 64 };

typedef struct {
    const compiler_library *library;
    void *program;
    arena *scope;
} compilation;

static ridge_status check(const compilation *job, int result) {
    return result == 0 ? RIDGE_OK
                       : fail(RIDGE_DEVICE_ERROR, "the GPU's compiler failed: %s",
                              job->library->GetErrorString(result));
}

static ridge_status fetch(const compilation *job, int (*get_size)(void *, size_t *),
                          int (*get)(void *, char *), const void **bytes, size_t *size) {
    TRY(check(job, get_size(job->program, size)));
    char *buffer = arena_allocate(job->scope, (int64_t)*size + 1, 1);
    TRY(allocated(buffer));
    *bytes = buffer;
    return *size ? check(job, get(job->program, buffer)) : RIDGE_OK;
}

static ridge_status build(const compilation *job, char *options, gpu_binary *binary) {
    const compiler_library *library = job->library;
    const char *words[MAX_OPTIONS];
    int count = 0;
    for (const char *word; count < MAX_OPTIONS && (word = strsep(&options, " "));) {
        words[count] = word;
        count += word[0] != '\0';
    }
    int result = library->CompileProgram(job->program, count, words);
    size_t log_size = 0;
    TRY(fetch(job, library->GetProgramLogSize, library->GetProgramLog, (const void **)&binary->log,
              &log_size));
    if (result != 0) {
        return fail(RIDGE_DEVICE_ERROR, "the build failed (%s):\n%s", library->GetErrorString(result),
                    binary->log);
    }
    return fetch(job, library->GetCodeSize, library->GetCode, &binary->code, &binary->size);
}

static ridge_status compile(compilation job, const char *source, const char *options, gpu_binary *binary) {
    char *text = arena_format(job.scope, "%s\n#line 1\n%s", prelude_cl, source);
    char *words = arena_format(job.scope, "%s", options);
    TRY(allocated(text ? words : NULL));
    TRY(check(&job, job.library->CreateProgram(&job.program, text, "kernel.cu", 0, NULL, NULL)));
    ridge_status status = build(&job, words, binary);
    job.library->DestroyProgram(&job.program);
    return status;
}

/* A build takes a large part of a second, and every context and GPU of a process wants the same programs. */
enum { RECENT_PROGRAMS = 128 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recent_program {
    arena scope;
    const char *source, *options;
    gpu_binary binary;
} recent[RECENT_PROGRAMS];

static ridge_status copy_binary(gpu_binary from, arena *scope, gpu_binary *to) {
    void *code = arena_allocate(scope, (int64_t)from.size + 1, 1);
    const char *log = arena_format(scope, "%s", from.log);
    TRY(allocated(code ? log : NULL));
    *to = (gpu_binary){memcpy(code, from.code, from.size), from.size, log};
    return RIDGE_OK;
}

static ridge_status recall(const char *source, const char *options, arena *scope, gpu_binary *binary) {
    for (const struct recent_program *known = recent; known < recent + RECENT_PROGRAMS; known++) {
        if (known->binary.code && strcmp(known->options, options) == 0 &&
            strcmp(known->source, source) == 0) {
            return copy_binary(known->binary, scope, binary);
        }
    }
    return RIDGE_OK;
}

/* Without memory for it, the program is just not remembered. */
static void remember(const char *source, const char *options, gpu_binary binary) {
    static unsigned count;
    struct recent_program *oldest = &recent[count++ % RECENT_PROGRAMS];
    arena_release(&oldest->scope);
    oldest->binary.code = NULL;
    oldest->source = arena_format(&oldest->scope, "%s", source);
    oldest->options = arena_format(&oldest->scope, "%s", options);
    if (oldest->source && oldest->options) {
        copy_binary(binary, &oldest->scope, &oldest->binary);
    }
}

ridge_status compile_with(const compiler_library *library, const char *source, const char *options,
                          arena *scope, gpu_binary *binary) {
    *binary = (gpu_binary){0};
    pthread_mutex_lock(&lock);
    ridge_status status = recall(source, options, scope, binary);
    pthread_mutex_unlock(&lock);
    if (status != RIDGE_OK || binary->code) {
        return status;
    }
    TRY(compile((compilation){library, .scope = scope}, source, options, binary));
    pthread_mutex_lock(&lock);
    remember(source, options, *binary);
    pthread_mutex_unlock(&lock);
    return RIDGE_OK;
}
