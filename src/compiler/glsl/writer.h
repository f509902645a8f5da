/* What the files that write a shader share. */
#pragma once

#include "compiler/glsl/glsl.h"
#include "compiler/targets/source_text.h"

typedef struct {
    workspace *space;
    const ir_program *program;
    shader_layout layout;
    text_buffer *text;
    int indent;
    bool uses_doubles, uses_math, has_loops;
} shader_writer;

/* These are doubles, in a uvec2. */
static inline bool is_emulated(ir_type type) {
    return type == IR_WHOLE || type == IR_F64;
}

/* values.c */
const char *glsl_type(ir_type type);
const char *glsl_operand(shader_writer *self, const ir_node *node, int index);
/* Of a lanewise operation or a load. */
const char *glsl_expression(shader_writer *self, const ir_node *node);

/* statements.c */
void write_cell_body(shader_writer *shader);
