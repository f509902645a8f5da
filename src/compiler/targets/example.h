#pragma once

#include "compiler/front/syntax.h"
#include "compiler/targets/target.h"

/* For an emitter that lowers the kernel again, with other shapes. */
typedef struct example_call {
    const syntax_tree *tree;
    const kernel_run *run;
    int output_rank;
} example_call;
