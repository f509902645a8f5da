/* Adding the peers of kernel_peers.h to a case as variants. The *loops* of plain C and ISPC come from
 * plugins, and run in this process. Numba and gpu.js are *workers*: other processes that time themselves, and
 * that get the workload's description as an argument. */
#include "suites/kernel_peers.h"

#include "core/cpu.h"
#include "core/json.h"
#include "suites/suites.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

void run_workload_loops(const workload_case *spec, void (*loop)(workload_id, const loop_call *),
                        const ridge_call *call, float *output) {
    loop_call step = {spec->size, ridge_context_threads(call->context)};
    for (int i = 0, arrays = 0, numbers = 0; i < spec->kernel.call.argument_count; i++) {
        if (spec->kernel.inputs[i].rank > 0) {
            step.arrays[arrays] = call->inputs[arrays];
            arrays++;
        } else {
            step.numbers[numbers++] = (float)spec->kernel.inputs[i].number;
        }
    }
    for (int64_t left = spec->kernel.steps; left > 0; left--) {
        step.output = left % 2 ? output : spec->between_steps;
        loop(spec->workload, &step);
        step.arrays[0] = step.output;
    }
}

typedef struct {
    const workload_case *spec;
    const char *plugin_name;
    const loops_plugin *plugin;
} loops_peer;

static ridge_status load_loops(const ridge_call *call) {
    loops_peer *self = call->data;
    return plugin_load(self->plugin_name, PEERS_CURE, (const void **)&self->plugin);
}

static ridge_status run_loops(const ridge_call *call) {
    const loops_peer *self = call->data;
    run_workload_loops(self->spec, self->plugin->run, call, call->outputs[0]);
    return RIDGE_OK;
}

static ridge_status add_loops(ridge_case *bench_case, loops_peer peer, const char *name, int32_t threads) {
    loops_peer *state = ridge_case_allocate(bench_case, sizeof *state);
    TRY(allocated(state));
    *state = peer;
    ridge_case_variant(bench_case, RIDGE_VARIANT(.name = name, .prepare = load_loops, .run = run_loops,
                                                 .data = state, .threads = threads, .peer = true));
    return RIDGE_OK;
}

/* For AVX2, at both of its widths. */
static ridge_status add_ispc(ridge_case *bench_case, const workload_case *spec) {
    bool is_fast = spec->kernel.options.fast_math;
    TRY(add_loops(bench_case, (loops_peer){spec, is_fast ? "ispc-8-fast" : "ispc-8"}, "ispc-8", 1));
    return add_loops(bench_case, (loops_peer){spec, is_fast ? "ispc-16-fast" : "ispc-16"}, "ispc-16", 1);
}

static json_t *pack_extents(const int64_t *extents, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count && extents[i] >= 0; i++) {
        json_push(list, json_integer(extents[i]));
    }
    return list;
}

/* From malloc. */
static char *describe_for_worker(const kernel_case *kernel) {
    json_mark mark = json_begin();
    json_t *arguments = json_array();
    json_t *constants = json_object();
    for (int64_t i = 0; i < kernel->call.argument_count + kernel->call.constant_count; i++) {
        const ridge_kernel_value *input = &kernel->inputs[i];
        json_t *value = input->rank > 0 ? pack_extents(input->shape, input->rank) : json_real(input->number);
        if (input->name) {
            json_put(constants, input->name, value);
        } else {
            json_push(arguments, value);
        }
    }
    json_t *job = json_pack("{s:s, s:o, s:o, s:o, s:I}", "source", kernel->source, "output",
                            pack_extents(kernel->call.output, 3), "arguments", arguments, "constants",
                            constants, "steps", (json_int_t)kernel->steps);
    char *text = json_check(mark) == RIDGE_OK ? json_to_text(job, JSON_COMPACT) : NULL;
    json_decref(job);
    return text;
}

static ridge_status lack_gpujs(const ridge_call *call) {
    return fail(RIDGE_UNAVAILABLE, "gpu.js is not installed; " PEERS_CURE);
}

/* Linux takes at most 128 KB in one argument of a command. */
enum { MODULE_PIECE_BYTES = 100000, MAX_MODULE_PIECES = 8 };

/* The kernel as `ridge emit --target wasm` writes it, cut into arguments for the worker. */
static ridge_status emit_module(const kernel_case *spec, arena *scope, const char **pieces) {
    ridge_kernel_call call = spec->call;
    call.arguments = spec->inputs;
    call.constants = spec->inputs + call.argument_count;
    ridge_kernel *kernel = NULL;
    char *text = NULL;
    int64_t size = 0;
    TRY(ridge_kernel_create(spec->source, &spec->options, &kernel));
    ridge_status status = ridge_kernel_emit(kernel, &call, "wasm", &text, &size);
    ridge_kernel_destroy(kernel);
    if (size > (int64_t)MODULE_PIECE_BYTES * MAX_MODULE_PIECES) {
        status = fail(RIDGE_UNAVAILABLE, "the kernel's module is too long for a command line");
    }
    for (int64_t at = 0; status == RIDGE_OK && at < size; at += MODULE_PIECE_BYTES) {
        *pieces = arena_format(scope, "%.*s", MODULE_PIECE_BYTES, text + at);
        status = allocated(*pieces++);
    }
    free(text);
    return status;
}

/* Ridge's module runs in the same worker as gpu.js, and is timed in the same way. */
static ridge_status add_node_modes(ridge_case *bench_case, const kernel_case *kernel, arena *scope) {
    enum { MODE = 3, JOB, MODULE };
    static const char *const modes[] = {"gpujs-cpu",          "gpujs-wasm",    "gpujs-wasm-simd",
                                        "gpujs-wasm-threads", "module-scalar", "module-simd",
                                        "module-simd-threads"};
    static const char note[] =
        "gpujs and module (Ridge's ES module) are whole calls in Node, from arrays to a "
        "fresh result; the others leave their arrays in place.";
    char script[PATH_MAX];
    TRY(plugin_path("gpujs-worker.mjs", script, sizeof script));
    char *job = describe_for_worker(kernel);
    TRY(job ? arena_defer(scope, free, job) : out_of_memory());
    const char *command[MODULE + MAX_MODULE_PIECES + 1] = {"node", "--no-liftoff", script, NULL, job};
    bool is_installed = access(script, R_OK) == 0;
    TRY(is_installed ? emit_module(kernel, scope, command + MODULE) : RIDGE_OK);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        ridge_variant variant = *RIDGE_VARIANT(.name = modes[i], .threads = !strstr(modes[i], "threads"),
                                               .peer = true, .note = note);
        command[MODE] = modes[i];
        if (is_installed) {
            variant.worker = command;
        } else {
            variant.prepare = variant.run = lack_gpujs;
        }
        ridge_case_variant(bench_case, &variant);
    }
    return RIDGE_OK;
}

static ridge_status lack_numba(const ridge_call *call) {
    return fail(RIDGE_UNAVAILABLE, "Numba is not installed; " PEERS_CURE);
}

static ridge_status add_numba(ridge_case *bench_case, const workload_case *spec, arena *scope) {
    char python[PATH_MAX], script[PATH_MAX];
    TRY(plugin_path("numba-python", python, sizeof python));
    TRY(plugin_path("numba-worker.py", script, sizeof script));
    char *job = describe_for_worker(&spec->kernel);
    TRY(job ? arena_defer(scope, free, job) : out_of_memory());
    const char *command[] = {
        python, script, workloads[spec->workload].name, spec->kernel.options.fast_math ? "fast" : "exact",
        job,    NULL};
    ridge_variant variant = *RIDGE_VARIANT(.name = "numba", .threads = 1, .peer = true);
    if (access(python, X_OK) == 0) {
        variant.worker = command;
    } else {
        variant.prepare = variant.run = lack_numba;
    }
    ridge_case_variant(bench_case, &variant);
    return RIDGE_OK;
}

static ridge_status add_peers(ridge_case *bench_case, const workload_case *spec, arena *scope) {
    const workload *work = &workloads[spec->workload];
    TRY(add_loops(bench_case, (loops_peer){spec, "plain-c"}, "plain-c", 0));
    TRY(cpu_has(CPU_AVX512) ? add_loops(bench_case, (loops_peer){spec, "plain-c-avx2"}, "plain-c-avx2", 0)
                            : RIDGE_OK);
    TRY(work->meets_compilers && cpu_has(CPU_AVX2) ? add_ispc(bench_case, spec) : RIDGE_OK);
    TRY(work->meets_compilers ? add_numba(bench_case, spec, scope) : RIDGE_OK);
    return work->meets_gpujs ? add_node_modes(bench_case, &spec->kernel, scope) : RIDGE_OK;
}

ridge_status add_kernel_peers(ridge_case *bench_case, const workload_case *spec) {
    if (strcmp(ridge_context_device(ridge_case_context(bench_case)), "cpu") != 0) {
        return RIDGE_OK;
    }
    arena scope = {0};
    ridge_status status = add_peers(bench_case, spec, &scope);
    arena_release(&scope);
    return status;
}
