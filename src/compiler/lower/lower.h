/* A syntax tree and the signature of a call to scalar IR. */
#pragma once

#include "compiler/front/syntax.h"
#include "compiler/ir/ir.h"

/* The program means exactly what the kernel does, and is not optimised. It borrows the signature. */
ir_program *lower_kernel(workspace *space, const syntax_tree *tree, const ir_signature *signature);

/* The same for a function of the library, as library/library.h describes them. It borrows `function` too. */
ir_program *lower_function(workspace *space, const syntax_tree *tree, const ir_signature *signature,
                           const ir_function *function);
