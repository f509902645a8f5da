/* A number argument is not part of a signature, yet knowing roughly how large it is removes checks and allows
 * integer lanes. */
#pragma once

#include "compiler/ir/ir.h"
#include "compiler/passes/interval.h"
#include "core/dtype.h"

static inline bool is_whole_argument(const ir_signature *signature, int input) {
    return input < signature->argument_count && signature->inputs[input].rank == 0 &&
           dtype_is_integer(signature->inputs[input].dtype);
}

/* Ranges around `numbers`, by input, that make the program cheaper; NULL if there are none. */
const range *expect_numbers(workspace *space, const ir_program *lowered, const double *numbers);
