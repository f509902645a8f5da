/* The tensors that `ridge quantize` may take tables from. */
#pragma once

#include "io/quantize_file.h"

/* In the order of the files. Each has its name, its tensor and its source. */
typedef struct {
    table_recipe *tables;
    int64_t count;
} candidate_list;

/* An input is a .npy file, a safetensors file, or the index of several. None may be `output`. */
ridge_status read_candidates(const char *const *inputs, int count, const char *output, arena *scope,
                             candidate_list *all);

bool can_be_table(const table_recipe *candidate);

/* On standard error, ahead of a message. */
void list_candidates(const candidate_list *all);
