/* What probes put in memory, and where they go at random. memory.cl has the same functions. */
#pragma once

#include "core/base.h"
#include "core/random.h"

/* The `index`th 8 bytes of the memory. Cheap, since it is written and checked at the speed of DRAM, and
 * different everywhere, so that a wrong address shows. */
static inline uint64_t pattern_word(uint64_t index) {
    uint64_t spread = index * GOLDEN_RATIO_64;
    return spread ^ spread >> 29;
}

/* Uniform from 0 to slots - 1, with replacement, as the rows of a table are looked up. */
static inline uint32_t random_slot(uint32_t visit, uint32_t slots) {
    uint32_t hash = visit * 0x9e3779b9U;
    hash = (hash ^ hash >> 15) * 0x85ebca6bU;
    return (uint32_t)((uint64_t)hash * slots >> 32);
}

/* One cycle through all the nodes, with no stride for a prefetcher to learn. A linear congruential generator
 * of full period modulo a power of two steps on until it is back in range, so each link is found without the
 * others. `mask` is that power less one. */
static inline uint32_t next_node(uint32_t node, uint32_t nodes, uint32_t mask, uint32_t seed) {
    do {
        node = (node * 0x2c9277b5U + (seed | 1)) & mask;
    } while (node >= nodes);
    return node;
}

static inline uint32_t node_mask(uint32_t nodes) {
    return UINT32_MAX >> __builtin_clz(nodes);
}

/* Where a chase that starts at node 0 stands after `steps`. */
static inline uint32_t node_after(int64_t steps, uint32_t nodes, uint32_t seed) {
    uint32_t node = 0;
    for (int64_t step = steps % nodes; step > 0; step--) {
        node = next_node(node, nodes, node_mask(nodes), seed);
    }
    return node;
}
