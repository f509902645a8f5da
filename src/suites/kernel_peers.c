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
    const char *name; /* Of the variant and of its plugin. */
    const plain_c_plugin *plugin;
} plain_c;

static ridge_status load_plain_c(const ridge_call *call) {
    plain_c *self = call->data;
    return plugin_load(self->name, PEERS_CURE, (const void **)&self->plugin);
}

static ridge_status run_plain_c(const ridge_call *call) {
    const plain_c *self = call->data;
    run_workload_loops(self->spec, self->plugin->run, call, call->outputs[0]);
    return RIDGE_OK;
}

static ridge_status add_plain_c(ridge_case *bench_case, const workload_case *spec, const char *name) {
    plain_c *state = ridge_case_allocate(bench_case, sizeof *state);
    TRY(allocated(state));
    *state = (plain_c){spec, name};
    ridge_case_variant(bench_case, RIDGE_VARIANT(.name = name, .prepare = load_plain_c, .run = run_plain_c,
                                                 .data = state, .peer = true));
    return RIDGE_OK;
}

static json_t *pack_extents(const int64_t *extents, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count && extents[i] >= 0; i++) {
        json_push(list, json_integer(extents[i]));
    }
    return list;
}

/* What peers/gpujs/worker.mjs needs to know. From malloc. */
static char *describe_for_gpujs(const kernel_case *kernel) {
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
    char *job = describe_for_gpujs(kernel);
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

ridge_status add_kernel_peers(ridge_case *bench_case, const workload_case *spec) {
    if (strcmp(ridge_context_device(ridge_case_context(bench_case)), "cpu") != 0) {
        return RIDGE_OK;
    }
    TRY(add_plain_c(bench_case, spec, "plain-c"));
    TRY(cpu_has(CPU_AVX512) ? add_plain_c(bench_case, spec, "plain-c-avx2") : RIDGE_OK);
    arena scope = {0};
    ridge_status status = add_node_modes(bench_case, &spec->kernel, &scope);
    arena_release(&scope);
    return status;
}
