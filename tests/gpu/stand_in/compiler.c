/* A test double for NVRTC and for hipRTC, whose "machine code" is the path of a library that compile.py has
 * built for the CPU. */
#include "stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SUCCESS = 0, COMPILATION_FAILED = 6, MAX_OUTPUT = 1 << 16 };

typedef struct {
    int source; /* A file. */
    char output[MAX_OUTPUT];
} program;

#define EXPORT_AS(name, function) STAND_IN_API __typeof__(function)(name) __attribute__((alias(#function)));
#define EXPORT(name) EXPORT_AS(nvrtc##name, name) EXPORT_AS(hiprtc##name, name)

static int CreateProgram(program **made, const char *source, const char *name, int header_count,
                         const char *const *headers, const char *const *header_names) {
    *made = calloc(1, sizeof **made);
    (*made)->source = memfd_create(name, 0);
    return dprintf((*made)->source, "%s", source) > 0 ? SUCCESS : COMPILATION_FAILED;
}

static int CompileProgram(program *self, int count, const char *const *options) {
    char command[4096];
    int length = snprintf(command, sizeof command, "%s /proc/self/fd/%d", COMPILE_COMMAND, self->source);
    for (int i = 0; i < count; i++) {
        length += snprintf(command + length, sizeof command - (size_t)length, " '%s'", options[i]);
    }
    snprintf(command + length, sizeof command - (size_t)length, " 2>&1");
    FILE *compiler = popen(command, "r"); // NOLINT(cert-env33-c)
    if (!compiler) {
        return COMPILATION_FAILED;
    }
    self->output[fread(self->output, 1, sizeof self->output - 1, compiler)] = '\0';
    return pclose(compiler) == 0 ? SUCCESS : COMPILATION_FAILED;
}

static int DestroyProgram(program **self) {
    close((*self)->source);
    free(*self);
    return SUCCESS;
}

/* The output is both the log and the code. */
static int GetProgramLogSize(const program *self, size_t *size) {
    *size = strlen(self->output) + 1;
    return SUCCESS;
}

static int GetProgramLog(const program *self, char *log) {
    memcpy(log, self->output, strlen(self->output) + 1);
    return SUCCESS;
}

static const char *GetErrorString(int result) {
    return "the stand-in compiler failed";
}

static int Version(int *major, int *minor) {
    *major = 12;
    *minor = 0;
    return SUCCESS;
}

static const int architectures[] = {75, 80, 90};

static int GetNumSupportedArchs(int *count) {
    *count = sizeof architectures / sizeof *architectures;
    return SUCCESS;
}

static int GetSupportedArchs(int *all) {
    memcpy(all, architectures, sizeof architectures);
    return SUCCESS;
}

// clang-format off
EXPORT(CreateProgram) EXPORT(CompileProgram) EXPORT(DestroyProgram) EXPORT(GetProgramLogSize)
EXPORT(GetProgramLog) EXPORT(GetErrorString) EXPORT(Version) EXPORT(GetNumSupportedArchs)
EXPORT(GetSupportedArchs)
EXPORT_AS(nvrtcGetCUBINSize, GetProgramLogSize) EXPORT_AS(nvrtcGetCUBIN, GetProgramLog)
EXPORT_AS(nvrtcGetPTXSize, GetProgramLogSize) EXPORT_AS(nvrtcGetPTX, GetProgramLog)
EXPORT_AS(hiprtcGetCodeSize, GetProgramLogSize) EXPORT_AS(hiprtcGetCode, GetProgramLog)
