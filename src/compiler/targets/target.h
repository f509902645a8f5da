/* What the compiler needs from a place that code can run in, or be written for. registry.c lists them. */
#pragma once

#include "compiler/targets/plan.h"
#include "core/variant.h"

#include <ridge/context.h>

typedef struct kernel_target kernel_target;

typedef struct {
    const kernel_target *target;
    const ir_program *lowered;          /* It outlives the code. */
    const range *numbers;               /* By input: what the number arguments will be. NULL if anything. */
    struct device *device;              /* NULL on the host, and when only emitting. */
    bool is_aligned;                    /* Every array on the device will start at a multiple of 16 bytes. */
    arena *keep;                        /* Released with the code. The workspace is released at once. */
    const kernel_target *best_host;     /* What this processor can do. */
    const struct example_call *example; /* Only when emitting. */
} compile_request;

typedef struct {
    const source_file *source;
    const ir_program *lowered;
    const void *arrays[MAX_INPUTS]; /* By input, as are the numbers. */
    double numbers[MAX_INPUTS];
    void *const *results;
    uint32_t seed[2];
} kernel_run;

struct kernel_target {
    variant_header header;
    vector_machine machine;
    /* NULL for a target that runs the lowered program itself. */
    const void *(*compile)(workspace *space, const compile_request *request);
    /* The output has at least one cell. Several threads may run the same host code. */
    ridge_status (*run)(const void *code, ridge_context *context, const kernel_run *run);
    bool takes_stages; /* See passes/stages.h. */
};

int64_t input_bytes(const ir_input *input);
int64_t result_bytes(const ir_program *program, int result);
/* The name of each result, and the shape of one cell's part of it. */
void print_results_as_json(text_buffer *text, const ir_program *program);

/* RIDGE_OK for FAULT_NONE; otherwise the error, with its message. */
ridge_status explain_fault(const kernel_run *run, const kernel_fault *fault);
/* The same message without the place in the source. */
ridge_status describe_fault(const kernel_fault *fault, int64_t max_iterations);
