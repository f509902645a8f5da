/* The tables of TorchRec's quantized checkpoints. Each is a uint8 matrix, called embedding_bags.TABLE.weight
 * or embeddings.TABLE.weight. It holds whole TBE rows, or else their codes alone, beside TABLE.weight_qscale
 * and TABLE.weight_qbias. A checkpoint says neither how many bits a code has, nor how much of a row is
 * padding. */
#pragma once

#include "core/tensor.h"
#include "ops/embedding/repack.h"

#define TORCHREC_SCALES "_qscale"
#define TORCHREC_BIASES "_qbias"

bool is_torchrec_table(const char *name, const tensor *array);

typedef struct {
    const tensor *weight, *scales, *biases; /* The last two may be NULL. */
    int32_t bits;
    bool is_sure_of_bits; /* Otherwise rows that look wider are refused. */
    int64_t dim;          /* 0 to have it worked out, where that can be done. */
} torchrec_table;

ridge_status find_torchrec_rows(const torchrec_table *table, row_parts *rows);
