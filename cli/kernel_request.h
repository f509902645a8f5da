/* What `ridge run`, `ridge emit` and `ridge bench --kernel` share: a kernel's file, arguments and options. */
#pragma once

#include "cli/command.h"
#include "compiler/limits.h"
#include "core/tensor.h"

#include <ridge/kernel.h>

typedef struct {
    ridge_kernel_options options; /* Its name is the file's path. */
    ridge_kernel_call call;
    const char *argument_texts[MAX_INPUTS], *constant_texts[MAX_INPUTS];

    /* Set by load_kernel. */
    const char *source;
    ridge_kernel *kernel;
    ridge_kernel_value inputs[MAX_INPUTS]; /* The arguments, then the constants. */
} kernel_request;

#define KERNEL_ARGUMENTS_DOC                                                                                 \
    "An ARG is a number, true or false, a .npy or .png file, or random:512x512 for float32 values from 0 "   \
    "to 1. A number with a point or an exponent is fractional, and any other is whole.\n\n"

/* A child parser, whose input is a request. It takes the file and the ARGs. */
extern const struct argp kernel_parser;

/* Starts `request` and parses the command line, in which an ARG may be a negative number. */
ridge_status parse_kernel_arguments(invocation *call, const struct argp *parser, void *input,
                                    kernel_request *request);

/* Reads the files and creates the kernel. All of it lasts as long as `scope`. */
ridge_status load_kernel(kernel_request *request, arena *scope);

/* The array that a value describes, and its size. One that has no data yet must fit in memory. */
ridge_status value_as_tensor(const ridge_kernel_value *value, tensor *array, int64_t *bytes);
