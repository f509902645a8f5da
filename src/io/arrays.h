/* Opening array files by what they hold, whatever they are called. Messages name the file. */
#pragma once

#include "io/safetensors.h"

/* What the one array of a .npy file is called in a set. */
#define NPY_TENSOR_NAME "weight"

/* A .npy or safetensors file. Everything stays valid as long as `scope`. `is_npy` may be NULL. */
ridge_status read_tensor_set(const char *path, arena *scope, tensor_set *set, bool *is_npy);

/* A .npy file, or a safetensors file with one tensor. */
ridge_status read_array(const char *path, arena *scope, tensor *array);

/* Writes a row-major array as .npy. */
ridge_status write_array(output_file *file, const tensor *array);
