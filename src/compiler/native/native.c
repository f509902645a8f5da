/* Native code: plans a kernel, has the LLVM plugin compile the plan, and runs it over the cells. */
#include "compiler/native/native.h"

#include "compiler/llvm/llvm_plugin.h"
#include "compiler/targets/host_tasks.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    native_function functions[NATIVE_PARTS];
    int64_t left_margin, right_margin;
    int tile_width, tile_height;
    int strip_count;
    int64_t strip_ends[IR_TYPE_COUNT];
    double cost; /* Of a cell. */
} native_code;

/* Scalar code may use any instruction that the processor has. */
static const kernel_target *instruction_set(const compile_request *request) {
    return request->target->machine.lanes == 1 ? request->best_host : request->target;
}

static kernel_library library_for(workspace *space, const compile_request *request) {
    number_unit unit = {instruction_set(request)->header.requires != CPU_ANY, true, true};
    return (kernel_library){space, unit, request->lowered->signature->fast_math};
}

static kernel_plan plan_for(kernel_library *library, const compile_request *request) {
    vector_machine machine = request->target->machine;
    /* The other half is for the rows that go past the strip. */
    machine.strip_bytes = cpu_describe()->l2_bytes / 2;
    machine.has_tables = true;
    machine.has_half_divider = request->target->header.requires == CPU_AVX512 && cpu_describe()->is_intel;
    kernel_plan plan = plan_kernel(library, request->lowered, request->numbers, &machine);
    plan.interior = call_library(library, merge_runs(library->space, weave(library->space, plan.interior)));
    plan.packing = plan.packing ? call_library(library, plan.packing) : NULL;
    plan.border = plan.border ? call_library(library, plan.border) : NULL;
    return plan;
}

static native_module module_for(const kernel_plan *plan, const kernel_library *library,
                                const compile_request *request) {
    const kernel_target *target = instruction_set(request);
    int64_t bytes = 0;
    for (int i = 0; i < request->lowered->result_count; i++) {
        bytes += result_bytes(request->lowered, i);
    }
    /* A quarter of the last level, because the inputs need room too and other cores share it. */
    return (native_module){{plan->interior, plan->packing, plan->border},
                           target->header.requires,
                           target == request->best_host,
                           .outgrows_core = bytes >= cpu_describe()->l2_bytes,
                           .outgrows_cache = bytes >= cpu_describe()->l3_bytes / 4,
                           library->functions,
                           library->function_count,
                           library->space->cancelled};
}

static const llvm_plugin *load_llvm(workspace *space) {
    const void *table = NULL;
    workspace_require(
        space,
        plugin_load("llvm",
                    "install llvm-19-dev and build again, or run kernels on the much slower reference device",
                    &table));
    const llvm_plugin *llvm = table;
    const char *problem = llvm->start();
    if (problem) {
        workspace_leave(
            space, fail(RIDGE_UNAVAILABLE,
                        "kernels on the CPU need LLVM %d (%s); get it with `apt install libllvm%d` or "
                        "`conda install -c conda-forge libllvm%d`, or use the much slower reference device",
                        llvm->llvm_version, problem, llvm->llvm_version, llvm->llvm_version));
    }
    return llvm;
}

static void require_output(workspace *space, const void *output, const native_module *module) {
    if (!output) {
        workspace_poll(space);
    }
    workspace_require(space, output ? RIDGE_OK : fail(RIDGE_DEVICE_ERROR, "LLVM: %s", module->error));
}

const void *native_compile(workspace *space, const compile_request *request) {
    const llvm_plugin *llvm = load_llvm(space);
    kernel_library library = library_for(space, request);
    kernel_plan plan = plan_for(&library, request);
    const ir_program *interior = plan.interior;
    native_code *code = arena_allocate(request->keep, 1, sizeof *code);
    workspace_require(space, allocated(code));
    *code = (native_code){.left_margin = plan.left_margin,
                          .right_margin = plan.right_margin,
                          .tile_width = interior->lanes * interior->vectors,
                          .tile_height = interior->rows,
                          .strip_count = interior->strip_count};
    code->cost = ir_region_cost(&interior->body) / (code->tile_width * code->tile_height);
    for (int i = 0; i < code->strip_count; i++) {
        code->strip_ends[i] =
            (i ? code->strip_ends[i - 1] : 0) + round_up(strip_bytes(interior, i), CACHE_LINE);
    }
    native_module module = module_for(&plan, &library, request);
    void *compiled = llvm->compile(&module, code->functions);
    require_output(space, compiled, &module);
    workspace_require(space, arena_defer(request->keep, llvm->release, compiled));
    return code;
}

static bool run_columns(native_function function, native_frame *frame, int64_t start, int64_t end) {
    frame->x_start = (int32_t)start;
    frame->x_end = (int32_t)end;
    return start == end || function(frame) == 0;
}

static bool run_packed(const native_code *code, native_frame *frame, int64_t start, int64_t end) {
    int32_t y_end = frame->y_end;
    for (int64_t x = start; x < end; x += code->tile_width) {
        int64_t right = min_i64(x + code->tile_width, end);
        frame->y_end = frame->y_start + code->tile_height;
        bool is_packed = run_columns(code->functions[NATIVE_PACKING], frame, right - code->tile_width, right);
        frame->y_end = y_end;
        if (!is_packed ||
            !run_columns(code->functions[NATIVE_INTERIOR], frame, right - code->tile_width, right)) {
            return false;
        }
    }
    return true;
}

static bool run_plane(const host_job *job, const cell_box *box, native_frame *frame) {
    const native_code *code = job->code;
    int64_t start = max_i64(box->start[0], code->left_margin);
    int64_t end = min_i64(box->end[0], job->run->lowered->signature->size[0] - code->right_margin);
    /* The borders go last, when the interior has brought their rows into the cache. */
    return (code->strip_count ? run_packed(code, frame, start, end)
                              : run_columns(code->functions[NATIVE_INTERIOR], frame, start, end)) &&
           run_columns(code->functions[NATIVE_BORDER], frame, box->start[0], start) &&
           run_columns(code->functions[NATIVE_BORDER], frame, end, box->end[0]);
}

static ridge_status run_box(const host_job *job, const cell_box *box, const atomic_bool *cancelled,
                            kernel_fault *fault) {
    const native_code *code = job->code;
    const kernel_run *run = job->run;
    native_frame frame = {run->arrays,
                          run->numbers,
                          run->results,
                          .cancelled = cancelled,
                          .fault = fault,
                          .seed = {run->seed[0], run->seed[1]},
                          .y_start = box->start[1],
                          .y_end = box->end[1]};
    uint8_t *strips = NULL;
    if (code->strip_count > 0) {
        strips = aligned_alloc(CACHE_LINE, (size_t)code->strip_ends[code->strip_count - 1]);
        TRY(allocated(strips));
    }
    for (int i = 0; i < code->strip_count; i++) {
        frame.strips[i] = strips + (i ? code->strip_ends[i - 1] : 0);
    }
    frame.z = box->start[2];
    while (frame.z < box->end[2] && run_plane(job, box, &frame)) {
        frame.z++;
    }
    free(strips);
    return RIDGE_OK;
}

ridge_status native_run(const void *compiled, ridge_context *context, const kernel_run *run) {
    const native_code *code = compiled;
    const int64_t *size = run->lowered->signature->size;
    host_job job = {run, code, .grain = {code->tile_width, code->tile_height, 1},
                    .left_margin = code->left_margin, .right_margin = code->right_margin};
    double cost = (double)(size[0] * size[1] * size[2]) * code->cost;
    split_job(&job, &context->pool, cost, code->strip_count ? (int[]){2, 0, 1} : (int[]){2, 1, 0});
    /* Each cut across a column makes one more task pack it, so there are only as many as threads need. */
    if (code->strip_count > 0) {
        job.parts[1] =
            min_i64(job.parts[1], divide_up(4 * (int64_t)context->pool.threads, job.parts[0] * job.parts[2]));
    }
    return run_host_job(&job, &context->pool, run_box);
}

static void emit_native(workspace *space, const compile_request *request, bool as_assembly,
                        text_buffer *text) {
    const llvm_plugin *llvm = load_llvm(space);
    kernel_library library = library_for(space, request);
    kernel_plan plan = plan_for(&library, request);
    native_module module = module_for(&plan, &library, request);
    char *printed = llvm->print(&module, as_assembly);
    require_output(space, printed, &module);
    workspace_require(space, arena_defer(&space->blocks, free, printed));
    text_append(text, printed, strlen(printed));
}

void emit_llvm(workspace *space, const compile_request *request, text_buffer *text) {
    emit_native(space, request, false, text);
}

void emit_assembly(workspace *space, const compile_request *request, text_buffer *text) {
    emit_native(space, request, true, text);
}

void emit_plan(workspace *space, const compile_request *request, text_buffer *text) {
    kernel_library library = library_for(space, request);
    kernel_plan plan = plan_for(&library, request);
    text_print(text, "interior: ");
    ir_print(plan.interior, text);
    if (plan.packing) {
        text_print(text, "\npacking: ");
        ir_print(plan.packing, text);
    }
    if (plan.border) {
        text_print(text, "\nborder, %" PRId64 " columns on the left and %" PRId64 " on the right: ",
                   plan.left_margin, plan.right_margin);
        ir_print(plan.border, text);
    }
}
