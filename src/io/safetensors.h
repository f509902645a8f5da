/* Safetensors: an 8-byte length, a JSON header of that length, and the tensors' bytes. */
#pragma once

#include "core/tensor.h"
#include "io/file.h"
#include "io/output.h"

#include <jansson.h>

typedef struct {
    const char *name;
    tensor array;
} named_tensor;

typedef struct {
    named_tensor *tensors; /* Sorted by name. */
    int64_t count;
    const json_t *metadata; /* An object of strings, or NULL. */
} tensor_set;

bool safetensors_has_magic(mapped_file file);

/* The arrays point into the file; names and metadata live in `scope`. */
ridge_status safetensors_parse(mapped_file file, arena *scope, tensor_set *set);

/* Reads only a file's header. `*metadata` is NULL unless it is safetensors, and has some. */
ridge_status safetensors_peek(const char *path, arena *scope, const json_t **metadata);

/* NULL if there is none. */
const tensor *tensor_set_find(const tensor_set *set, const char *name);

/* Writes the header for row-major tensors whose bytes the caller then writes in the same order. */
ridge_status safetensors_write_header(output_file *file, const named_tensor *tensors, int64_t count,
                                      json_t *metadata);
