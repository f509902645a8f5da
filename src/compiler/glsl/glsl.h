/* Scalar IR to a fragment shader in GLSL ES 3.00, and running that on a device with textures.
 *
 * Memory is rows of 32-bit words. All the input arrays lie one after another in one texture, so neither their
 * number nor their shapes meet a limit of the driver. A cell's results, a word for each component and two for
 * a double, fill as many texels as they need, and a fragment draws one texel. */
#pragma once

#include "compiler/targets/target.h"

#include <ridge/kernel.h>

/* A list of texels, folded into rows. */
typedef struct {
    int64_t texels;
    int width_bits;
    int64_t width, height;
} folded_list;

folded_list fold_list(int64_t texels);

/* The shader's `numbers`: the seed; PROBE_TRIPS and 0, which its compiler must not know; and each argument.
 */
enum { NUMBER_SEED, NUMBER_OPAQUE, NUMBER_INPUTS };
enum { PROBE_TRIPS = 3 };

/* A fault is drawn as its position in the source times FAULT_CODES, plus a fault_kind or this. */
enum { FAULT_LOOPS_CUT = FAULT_KINDS, FAULT_CODES };

typedef struct {
    folded_list inputs, cells;
    int64_t input_starts[MAX_INPUTS];                /* In words. */
    int result_starts[RIDGE_KERNEL_MAX_RESULTS + 1]; /* In a cell's words. */
    int texel_words, cell_texels;
    bool takes_float[MAX_INPUTS]; /* Other number arguments are doubles. */
    bool can_fault;
} shader_layout;

/* Without the #version line. */
shader_layout write_shader(workspace *space, const compile_request *request, text_buffer *text);

const void *glsl_compile(workspace *space, const compile_request *request);
ridge_status glsl_run(const void *code, ridge_context *context, const kernel_run *run);
void emit_glsl(workspace *space, const compile_request *request, text_buffer *text);
