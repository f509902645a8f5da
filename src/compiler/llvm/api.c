#include "compiler/llvm/api.h"

#include "core/symbols.h"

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

#define WANT(name) {"LLVM" #name, &llvm.name},

/* Opened here and not by symbols_load, so that the search follows this plugin's own run path. */
static void load(void) {
    void (*steps[4])(void) = {NULL};
    const wanted_symbol wanted[] = {{"LLVMInitialize" PROCESSOR "TargetInfo", &steps[0]},
                                    {"LLVMInitialize" PROCESSOR "Target", &steps[1]},
                                    {"LLVMInitialize" PROCESSOR "TargetMC", &steps[2]},
                                    {"LLVMInitialize" PROCESSOR "AsmPrinter", &steps[3]},
                                    FOR_EACH_LLVM_FUNCTION(WANT){NULL}};
    void *library = dlopen(RIDGE_LLVM_FILE, RTLD_LAZY | RTLD_LOCAL);
    if (!library || symbols_find(dlsym, library, wanted)) {
        snprintf(problem, sizeof problem, "%s", dlerror());
        return;
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        steps[i]();
    }
}

const char *start_llvm(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return problem[0] ? problem : NULL;
}
