/* A caller's description of a call, checked and put into the compiler's terms. */
#pragma once

#include "compiler/targets/target.h"

#include <ridge/kernel.h>

/* This struct points into itself, so it cannot be copied. */
typedef struct {
    ridge_kernel_call given;
    int output_rank;
    ir_signature signature;
    ir_input inputs[MAX_INPUTS];
    kernel_run run; /* Only the arrays and the numbers. */
} checked_call;

ridge_status check_kernel_options(const ridge_kernel_options *options);
ridge_status check_kernel_call(const ridge_kernel_options *options, const ridge_kernel_call *given,
                               checked_call *call);
/* Checks that the arrays exist, and that the results overlap nothing. */
ridge_status check_kernel_memory(const kernel_run *run, int64_t result_count);

/* Of two calls of one kernel. */
bool same_signature(const ir_signature *a, const ir_signature *b);
const ir_signature *copy_signature(workspace *space, const ir_signature *signature);
