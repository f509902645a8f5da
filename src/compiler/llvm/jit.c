/* The plugin's table: builds a module, optimises it, and loads or prints it. Each kernel has a JIT of its
 * own, so that threads compile independently and releasing one frees its code. */
#include "compiler/llvm/background.h"
#include "compiler/llvm/emitter.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const part_names[NATIVE_PARTS] = {"interior", "packing", "border"};

/* Only clean-up, hoisting, and the unrolling that a loop asks for. LLVM's vectorisers are left out, which
 * also keeps the scalar mode scalar. */
static const char passes[] =
    "function(sroa,early-cse,simplifycfg,loop-mssa(licm,loop-rotate,licm),"
    "reassociate,early-cse<memssa>,loop-mssa(licm),loop(indvars),"
    "loop-unroll<O1;no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=0>,adce)";

/* LLVM takes quadratic time in places, above all in the number of branches: minutes for a switch of 1000
 * cases. Past this weight, a program is compiled without optimisation. */
enum { HEAVY_PROGRAM = 12000, BRANCH_WEIGHT = 12 };
/* Up to this weight a compilation takes a fraction of a second, and is not given a thread. */
enum { LIGHT_PROGRAM = 500 };

typedef enum { MAKE_LLVM, MAKE_ASSEMBLY, MAKE_OBJECT } product_kind;

/* Once the programs are emitted it reads nothing of the caller's, so it can be left to finish by itself. */
typedef struct {
    native_module module;
    product_kind wanted;
    bool is_heavy;
    emitter code;
    LLVMTargetMachineRef machine;
    LLVMMemoryBufferRef product;
} build;

static bool complain(native_module *module, const char *message) {
    snprintf(module->error, sizeof module->error, "%s", message);
    return false;
}

static bool succeeded(native_module *module, LLVMErrorRef error) {
    if (error) {
        char *message = llvm.GetErrorMessage(error);
        complain(module, message);
        llvm.DisposeErrorMessage(message);
    }
    return !error;
}

/* For the calls that return true on failure, and may leave a message either way. */
static bool check_message(native_module *module, bool failed, char *message) {
    if (failed) {
        complain(module, message);
    }
    llvm.DisposeMessage(message);
    return !failed;
}

static int weigh(const ir_region *region) {
    int weight = 0;
    FOR_EACH_NODE(node, region) {
        bool branches = ir_region_count(node) > 0 || node->op == IR_CHECK ||
                        (node->op == IR_REMAINDER && ir_is_float(node->type));
        weight += (branches              ? BRANCH_WEIGHT
                   : node->op == IR_JUMP ? node->operand_count
                                         : 1) +
                  weigh(&node->regions[0]) + weigh(&node->regions[1]);
    }
    return weight;
}

static int weight_of(const native_module *module) {
    const ir_program *border = module->programs[NATIVE_BORDER];
    return (int)max_i64(weigh(&module->programs[NATIVE_INTERIOR]->body), border ? weigh(&border->body) : 0);
}

static LLVMTargetMachineRef create_machine(native_module *module, bool is_heavy) {
    char *triple = llvm.GetDefaultTargetTriple();
    char *host = llvm.GetHostCPUName();
    char *features = llvm.GetHostCPUFeatures();
    const char *lesser = module->instructions == CPU_AVX2 ? "skylake"
                         : strstr(triple, "x86")          ? "x86-64"
                                                          : "generic";

    LLVMTargetRef target = NULL;
    LLVMTargetMachineRef machine = NULL;
    char *message = NULL;
    bool failed = llvm.GetTargetFromTriple(triple, &target, &message);
    if (check_message(module, failed, message)) {
        machine = llvm.CreateTargetMachine(
            target, triple, module->is_host_best ? host : lesser, module->is_host_best ? features : "",
            is_heavy ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    }
    llvm.DisposeMessage(triple);
    llvm.DisposeMessage(host);
    llvm.DisposeMessage(features);
    return machine;
}

static bool optimize_module(build *self) {
    native_module *module = &self->module;
    char *message = NULL;
    bool failed = llvm.VerifyModule(self->code.module, LLVMReturnStatusAction, &message);
    if (!check_message(module, failed, message)) {
        return false;
    }
    LLVMPassBuilderOptionsRef options = llvm.CreatePassBuilderOptions();
    LLVMErrorRef error =
        llvm.RunPasses(self->code.module, self->is_heavy ? "function(dce)" : passes, self->machine, options);
    llvm.DisposePassBuilderOptions(options);
    return succeeded(module, error);
}

/* Call end_build whatever this returns. */
static bool begin_build(build *self) {
    native_module *module = &self->module;
    LLVMContextRef context = llvm.ContextCreate();
    self->code = (emitter){module, context, llvm.ModuleCreateWithNameInContext("kernel", context),
                           llvm.CreateBuilderInContext(context)};
    self->machine = create_machine(module, self->is_heavy);
    if (!self->machine) {
        return false;
    }
    char *triple = llvm.GetTargetMachineTriple(self->machine);
    LLVMTargetDataRef layout = llvm.CreateTargetDataLayout(self->machine);
    llvm.SetTarget(self->code.module, triple);
    llvm.SetModuleDataLayout(self->code.module, layout);
    llvm.DisposeTargetData(layout);
    llvm.DisposeMessage(triple);
    for (int i = 0; i < module->function_count; i++) {
        emit_function(&self->code, module->functions[i], NULL);
    }
    for (int part = 0; part < NATIVE_PARTS; part++) {
        if (module->programs[part]) {
            emit_function(&self->code, module->programs[part], part_names[part]);
        }
    }
    return !module->error[0];
}

static void finish_build(void *job) {
    build *self = job;
    if (!optimize_module(self)) {
        return;
    }
    if (self->wanted == MAKE_LLVM) {
        char *printed = llvm.PrintModuleToString(self->code.module);
        self->product = llvm.CreateMemoryBufferWithMemoryRangeCopy(printed, strlen(printed), "");
        llvm.DisposeMessage(printed);
        return;
    }
    char *message = NULL;
    LLVMMemoryBufferRef buffer = NULL;
    bool failed = llvm.TargetMachineEmitToMemoryBuffer(
        self->machine, self->code.module, self->wanted == MAKE_OBJECT ? LLVMObjectFile : LLVMAssemblyFile,
        &message, &buffer);
    self->product = check_message(&self->module, failed, message) ? buffer : NULL;
}

static void end_build(void *job) {
    build *self = job;
    llvm.DisposeMemoryBuffer(self->product);
    llvm.DisposeBuilder(self->code.builder);
    llvm.DisposeModule(self->code.module);
    llvm.ContextDispose(self->code.context);
    llvm.DisposeTargetMachine(self->machine);
    free(self);
}

static LLVMMemoryBufferRef make(native_module *module, product_kind wanted) {
    build *self = malloc(sizeof *self);
    if (!self) {
        complain(module, "out of memory");
        return NULL;
    }
    *self = (build){*module, wanted, weight_of(module) > HEAVY_PROGRAM};
    bool is_begun = begin_build(self);
    if (is_begun && (!module->cancelled || weight_of(module) <= LIGHT_PROGRAM)) {
        finish_build(self);
    } else if (is_begun && !run_unless_cancelled(finish_build, end_build, self, module->cancelled)) {
        complain(module, "cancelled");
        return NULL;
    }
    LLVMMemoryBufferRef product = self->product;
    self->product = NULL;
    complain(module, self->module.error);
    end_build(self);
    return product;
}

static char *print(native_module *module, bool as_assembly) {
    LLVMMemoryBufferRef buffer = make(module, as_assembly ? MAKE_ASSEMBLY : MAKE_LLVM);
    char *text = buffer ? strndup(llvm.GetBufferStart(buffer), llvm.GetBufferSize(buffer)) : NULL;
    llvm.DisposeMemoryBuffer(buffer);
    return text;
}

/* The plugin is loaded privately, so libm is found through its own handle. */
static bool link_libraries(native_module *module, LLVMOrcLLJITRef jit) {
    Dl_info plugin;
    LLVMOrcDefinitionGeneratorRef generator = NULL;
    dladdr((const void *)part_names, &plugin);
    if (!succeeded(module, llvm.OrcCreateDynamicLibrarySearchGeneratorForPath(&generator, plugin.dli_fname, 0,
                                                                              NULL, NULL))) {
        return false;
    }
    llvm.OrcJITDylibAddGenerator(llvm.OrcLLJITGetMainJITDylib(jit), generator);
    return true;
}

static bool load(native_module *module, LLVMOrcLLJITRef jit, LLVMMemoryBufferRef object,
                 native_function *functions) {
    bool is_loaded =
        succeeded(module, llvm.OrcLLJITAddObjectFile(jit, llvm.OrcLLJITGetMainJITDylib(jit), object)) &&
        link_libraries(module, jit);
    for (int part = 0; is_loaded && part < NATIVE_PARTS; part++) {
        LLVMOrcExecutorAddress address = 0;
        is_loaded = !module->programs[part] ||
                    succeeded(module, llvm.OrcLLJITLookup(jit, &address, part_names[part]));
        functions[part] = (native_function)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    }
    return is_loaded;
}

static void release(void *jit) {
    LLVMErrorRef error = llvm.OrcDisposeLLJIT(jit);
    if (error) {
        llvm.ConsumeError(error);
    }
}

static void *compile(native_module *module, native_function functions[NATIVE_PARTS]) {
    LLVMMemoryBufferRef object = make(module, MAKE_OBJECT);
    LLVMOrcLLJITRef jit = NULL;
    if (!object || !succeeded(module, llvm.OrcCreateLLJIT(&jit, NULL))) {
        llvm.DisposeMemoryBuffer(object);
        return NULL;
    }
    if (!load(module, jit, object, functions)) {
        release(jit);
        return NULL;
    }
    return jit;
}

PLUGIN_EXPORT const llvm_plugin ridge_plugin = {PLUGIN_HEADER, RIDGE_LLVM_VERSION, start_llvm, compile, print,
                                                release};
