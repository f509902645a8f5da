/* A binary for any sizes has several versions of the kernel, and a call takes the first whose bounds it is
 * within:
 *
 *   1. one that speculates (passes/speculate.h), is tiled, and expects sizes and whole numbers small enough
 *      for their products to fit integer lanes;
 *   2. one for any sizes, which is also where the first retreats to;
 *   3. with vectors: a scalar one, for outputs narrower than a vector. */
#include "compiler/wasm/any_size.h"

#include "compiler/lower/lower.h"
#include "compiler/passes/expected.h"
#include "compiler/passes/speculate.h"
#include "compiler/wasm/assemble.h"

#include <math.h>
#include <string.h>

enum {
    /* (y * width + x) * 4 fits an integer lane. */
    MODEST_SIDE = 1 << 14,
    /* And so do the four channels of x, with a little added. */
    MODEST_LENGTH = 1 << 28,
    /* The most that a call may have on an axis, as in the C API. */
    ANY_LENGTH = 2000000000,
    CHANNELS = 4
};

/* ---- Signatures ---- */

typedef struct {
    const syntax_tree *tree;
    const ir_signature *signature;
} lowering_trial;

static void try_lowering(workspace *space, void *argument) {
    const lowering_trial *trial = argument;
    lower_kernel(space, trial->tree, trial->signature);
}

static bool can_lower(workspace *space, const syntax_tree *tree, const ir_signature *signature) {
    workspace attempt = {space->source};
    ridge_status status = workspace_try(&attempt, try_lowering, &(lowering_trial){tree, signature});
    workspace_release(&attempt);
    workspace_require(space, status == RIDGE_OUT_OF_MEMORY ? status : RIDGE_OK);
    return status == RIDGE_OK;
}

static ir_signature *editable(workspace *space, const ir_signature *signature, ir_input **inputs) {
    ir_signature *copy = NEW(space, ir_signature, 1);
    *copy = *signature;
    copy->inputs = *inputs = NEW(space, ir_input, MAX_INPUTS);
    memcpy(*inputs, signature->inputs, (size_t)signature->input_count * sizeof **inputs);
    return copy;
}

/* The call's, with symbolic extents. An axis stays fixed if the kernel copies along it, as `return
 * image[y][x]` does. */
static const ir_signature *open_signature(workspace *space, const compile_request *request) {
    ir_input *inputs = NULL;
    ir_signature *signature = editable(space, request->lowered->signature, &inputs);
    signature->size_limit = ANY_LENGTH;
    for (int axis = 0; axis < request->example->output_rank; axis++) {
        signature->size[axis] = SYMBOLIC;
    }
    for (ir_input *input = inputs; input < inputs + signature->argument_count; input++) {
        input->extent_limit = ANY_LENGTH;
        for (int axis = 0; axis < input->rank; axis++) {
            int64_t given = input->shape[axis];
            input->shape[axis] = SYMBOLIC;
            input->shape[axis] = can_lower(space, request->example->tree, signature) ? SYMBOLIC : given;
        }
    }
    return signature;
}

/* A list of anything may be long, whatever the example. A side is modest if the example's was. */
static int32_t expected_limit(const int64_t *example, int rank) {
    bool is_modest = rank > 1;
    for (int axis = 0; axis < rank; axis++) {
        is_modest &= example[axis] <= MODEST_SIDE;
    }
    return is_modest ? MODEST_SIDE : MODEST_LENGTH;
}

/* What the first version expects. A short last axis is taken for the channels of a pixel or a point. */
static const ir_signature *expected_signature(workspace *space, const compile_request *request,
                                              const ir_signature *open, range *numbers) {
    const ir_signature *example = request->lowered->signature;
    ir_input *inputs = NULL;
    ir_signature *signature = editable(space, open, &inputs);
    signature->size_limit = expected_limit(example->size, request->example->output_rank);
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_input *given = &example->inputs[i];
        bool has_channels =
            given->rank > 1 && given->shape[given->rank - 1] <= CHANNELS && given->shape[0] > CHANNELS;
        if (has_channels) {
            inputs[i].shape[given->rank - 1] = given->shape[given->rank - 1];
        }
        inputs[i].extent_limit = expected_limit(given->shape, given->rank - has_channels);
        double number = request->example->run->numbers[i];
        double limit = fabs(number) <= MODEST_SIDE ? MODEST_SIDE : MODEST_LENGTH;
        numbers[i] = (range){number < 0 ? -limit : 0, limit};
    }
    return signature;
}

open_kernel lower_for_any_size(workspace *space, const compile_request *request) {
    const syntax_tree *tree = request->example->tree;
    const ir_signature *open = open_signature(space, request);
    range *numbers = NEW(space, range, MAX_INPUTS);
    const ir_program *expected = lower_kernel(space, tree, expected_signature(space, request, open, numbers));
    return (open_kernel){lower_kernel(space, tree, open),
                         speculate(space, optimize(space, expected, &(assumptions){numbers})), numbers};
}

/* ---- Versions ---- */

/* For each argument, the least and the most of each extent, or of a whole number. */
static void print_bounds(text_buffer *text, const ir_signature *signature, const range *numbers) {
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_input *input = &signature->inputs[i];
        text_print(text, "%s[", i ? "," : "");
        for (int axis = 0; axis < input->rank; axis++) {
            int64_t extent = input->shape[axis];
            text_print(text, "%s[%" PRId64 ",%" PRId64 "]", axis ? "," : "", max_i64(extent, 0),
                       extent == SYMBOLIC ? input->extent_limit : extent);
        }
        if (is_whole_argument(signature, i)) {
            range allowed = numbers ? numbers[i] : range_of_dtype(input->dtype);
            text_print(text, "[%.17g,%.17g]", allowed.low, allowed.high);
        }
        text_print(text, "]");
    }
}

static wasm_version add_bounded(wasm_assembly *assembly, const kernel_plan *plan, const range *numbers,
                                const wasm_function *retreat) {
    const ir_signature *signature = plan->interior->signature;
    wasm_version version = add_version(assembly, plan, retreat);
    text_buffer text = {assembly->module.space};
    text_print(&text, "{%s,\"largestSize\":%d,\"bounds\":[", version.description, signature->size_limit);
    print_bounds(&text, signature, numbers);
    text_print(&text, "]}");
    return (wasm_version){version.interior, text.data};
}

wasm_binary build_for_any_size(workspace *space, const open_kernel *kernel, bool has_simd,
                               text_buffer *build) {
    wasm_assembly assembly = start_assembly(space, kernel->open->signature);
    kernel_plan fast = plan_for_wasm(&assembly, kernel->speculative, kernel->numbers, has_simd);
    /* Untiled, so that it can take over any tile. */
    ir_program *scalar = optimize(space, kernel->open, &(assumptions){0});
    kernel_plan general = {.interior = vectorize(space, scalar, fast.interior->lanes)};
    wasm_version any = add_bounded(&assembly, &general, NULL, NULL);
    text_print(build, "\"versions\":[%s,%s",
               add_bounded(&assembly, &fast, kernel->numbers, any.interior).description, any.description);
    if (general.interior->lanes > 1) {
        text_print(build, ",%s",
                   add_bounded(&assembly, &(kernel_plan){.interior = scalar}, NULL, NULL).description);
    }
    wasm_binary binary = encode_module(&assembly.module);
    text_print(build, "],\"scratchBytes\":%" PRId64 ",\"memoryFlagsAt\":%zu", assembly.scratch_bytes,
               binary.memory_flags_at);
    return binary;
}
