/* The index of a checkpoint in shards. The stored table files lie beside it, and serve as the shards. */
#include "fuzzing.h"

#include "core/random.h"
#include "io/checkpoint.h"

#define FOLDER RIDGE_SOURCE_DIR "/tests/stored/"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const mapped_file index = {data, (int64_t)size};
    arena scope = {0};
    shard *shards = NULL;
    int64_t count = 0;
    if (is_shard_index(index) &&
        read_shards(FOLDER "index.json", index, &scope, &shards, &count) == RIDGE_OK) {
        EXPECT(count > 0);
        for (const shard *each = shards; each < shards + count; each++) {
            EXPECT(strncmp(each->path, FOLDER, strlen(FOLDER)) == 0 && !strstr(each->path, "/../"));
            for (int64_t i = 0; i < each->set.count; i++) {
                EXPECT(tensor_set_find(&each->set, each->set.tensors[i].name) == &each->set.tensors[i].array);
            }
        }
    }
    arena_release(&scope);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t random = seed;
    size_t changed = random_below(&random, 2) ? mutate_json(data, size, room, &random) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, room);
}
