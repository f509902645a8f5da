#include "compiler/llvm/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#if defined(__x86_64__)
#define PROCESSOR "X86"
#else
#define PROCESSOR "AArch64"
#endif

llvm_functions llvm;
static char problem[512];

static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function) {
        snprintf(problem, sizeof problem, "%s", dlerror());
    }
    return function;
}

static void load(void) {
    void *library = dlopen(RIDGE_LLVM_FILE, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        snprintf(problem, sizeof problem, "%s", dlerror());
        return;
    }
#define FIND(name) llvm.name = find(library, "LLVM" #name);
    FOR_EACH_LLVM_FUNCTION(FIND)
    static const char *const steps[] = {
        "LLVMInitialize" PROCESSOR "TargetInfo", "LLVMInitialize" PROCESSOR "Target",
        "LLVMInitialize" PROCESSOR "TargetMC", "LLVMInitialize" PROCESSOR "AsmPrinter"};
    for (size_t i = 0; i < sizeof steps / sizeof *steps && !problem[0]; i++) {
        void (*step)(void) = find(library, steps[i]);
        if (step) {
            step();
        }
    }
}

const char *start_llvm(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return problem[0] ? problem : NULL;
}
