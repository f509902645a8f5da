/* Opening array files by what they hold, whatever they are called. Messages name the file. */
#pragma once

#include "io/safetensors.h"

/* What the one array of a .npy file is called in a set. */
#define NPY_TENSOR_NAME "weight"
/* What a result that has no name is called in a safetensors file. */
#define LONE_RESULT_NAME "output"

/* A .npy or safetensors file. Everything stays valid as long as `scope`. */
ridge_status parse_tensor_set(mapped_file file, arena *scope, tensor_set *set);
/* The same, mapped. */
ridge_status read_tensor_set(const char *path, arena *scope, tensor_set *set, bool *is_npy);

/* A .npy file, or a safetensors file with one tensor. */
ridge_status read_array(const char *path, arena *scope, tensor *array);

/* Whether a file of this name can hold the array's type. */
ridge_status check_array_output(const char *path, const tensor *array);

/* Writes a row-major array: as safetensors if the file's name says so, and otherwise as .npy. */
ridge_status write_array(output_file *file, const tensor *array);
