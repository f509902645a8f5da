/* A checkpoint in shards, as Hugging Face's libraries save it: a JSON index whose "weight_map" gives the
 * safetensors file of each tensor. */
#pragma once

#include "io/safetensors.h"

typedef struct {
    const char *path;
    tensor_set set; /* Only what the index puts there. */
} shard;

bool is_shard_index(mapped_file file);

/* The shards lie beside the index, and are mapped for as long as `scope`. They come in the order of their
 * names. */
ridge_status read_shards(const char *index_path, mapped_file index, arena *scope, shard **shards,
                         int64_t *count);
