/* Scalar IR to a fragment shader in GLSL ES 3.00, and running that on a device with textures.
 *
 * Memory is rows of 32-bit words. All the input arrays lie one after another in one texture, so neither their
 * number nor their shapes meet a limit of the driver. A cell's results, a word for each component and two for
 * a double, fill as many texels as they need, and a fragment draws one texel. */
#pragma once

#include "compiler/targets/shader_plan.h"
#include "compiler/targets/target.h"

#include <ridge/kernel.h>

/* A list of texels, folded into rows. */
typedef struct {
    int64_t texels;
    int width_bits;
    int64_t width, height;
} folded_list;

folded_list fold_list(int64_t texels);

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

/* The shader for WebGL2, and its layout as JSON: see web_shader.c. */
void describe_glsl(workspace *space, const compile_request *request, shader_packing packing,
                   text_buffer *code, text_buffer *layout);

const void *glsl_compile(workspace *space, const compile_request *request);
ridge_status glsl_run(const void *code, ridge_context *context, const kernel_run *run);
void emit_glsl(workspace *space, const compile_request *request, text_buffer *text);
