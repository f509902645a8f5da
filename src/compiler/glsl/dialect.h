/* How GLSL ES spells a kernel. What is not an operator or a function of its own is in shader_basics.glsl. */
#pragma once

#include "compiler/glsl/glsl.h"
#include "compiler/targets/printer.h"

/* The printer that the dialect is given must be the first member of one of these. */
typedef struct {
    c_printer printer;
    shader_layout layout;
} shader_writer;

extern const c_dialect glsl_dialect;

/* Puts the components of an IR_STORE into the shader's `texels`, from word number `place` on. */
void print_texel_words(const c_printer *self, const ir_node *node, int place);

/* `what` names the list in the refusal. */
folded_list fold_or_refuse(workspace *space, double texels, const char *what);
