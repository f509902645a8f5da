/* The probes' kernels. They all take the same arguments, and the second dimension of the grid is the chunk.
 *
 * WIDTH is the bytes of one access. PIECE is 0 for a walk in order, and otherwise the bytes at each random
 * position, which LANES neighbouring threads take together. DEPTH is the accesses that a thread has in
 * flight. A block's threads times DEPTH make a tile. A launch goes `passes` times over the tiles, so that a
 * chunk small enough for a cache can still keep the whole device busy for longer than a launch takes. */

/* As in gpu.c. */
typedef struct {
    long source, target; /* Offsets in `memory`. */
    long span, visits, accesses;
    ulong region_word; /* The pattern's index at the source, less the seed. */
    long tiles;
} chunk_record;

#define PROBE_PARAMETERS                                                                                     \
    BUFFER(uchar, memory), BUFFER(const chunk_record, chunks), BUFFER(uint, results), ulong seed,            \
        uint value, uint passes
#define BIND_PROBE_PARAMETERS                                                                                \
    BIND(uchar, memory);                                                                                     \
    BIND(const chunk_record, chunks);                                                                        \
    BIND(uint, results);                                                                                     \
    chunk_record chunk = chunks[BLOCK_ID_Y];                                                                 \
    results += 2 * BLOCK_ID_Y

/* A chunk's results: what its runs summed, and what a check found. */
enum { RUN_SUM, CHECK_SUM };

enum { MAX_THREADS = 1024, GATHERERS = 32 };

#if WIDTH == 16
typedef uint4 element;
#define REPEATED(word) make_uint4(word, word, word, word)
#define SUM_OF(loaded) ((loaded).x + (loaded).y + (loaded).z + (loaded).w)
#elif WIDTH == 8
typedef uint2 element;
#define REPEATED(word) make_uint2(word, word)
#define SUM_OF(loaded) ((loaded).x + (loaded).y)
#elif WIDTH == 4
typedef uint element;
#define REPEATED(word) (word)
#define SUM_OF(loaded) (loaded)
#else
typedef uchar element;
#define REPEATED(word) ((uchar)(word))
#define SUM_OF(loaded) (loaded)
#endif

/* These three are pattern.h's. */
FUNCTION ulong pattern_word(ulong index) {
    ulong spread = index * 0x9e3779b97f4a7c15UL;
    return spread ^ spread >> 29;
}

FUNCTION uint random_slot(uint visit, uint slots) {
    uint hash = visit * 0x9e3779b9U;
    return mul_hi_32((hash ^ hash >> 15) * 0x85ebca6bU, slots);
}

FUNCTION uint next_node(uint node, uint nodes, uint mask, uint seed) {
    do {
        node = (node * 0x2c9277b5U + (seed | 1)) & mask;
    } while (node >= nodes);
    return node;
}

FUNCTION void add_over_block(GLOBAL uint *total, LOCAL uint *sums, uint own) {
    sums[THREAD_ID] = own;
    BARRIER();
    if (THREAD_ID < GATHERERS) {
        for (uint other = THREAD_ID + GATHERERS; other < BLOCK_THREADS; other += GATHERERS) {
            own += sums[other];
        }
        sums[THREAD_ID] = own;
    }
    BARRIER();
    if (THREAD_ID == 0) {
        for (uint other = 1; other < GATHERERS && other < BLOCK_THREADS; other++) {
            own += sums[other];
        }
        atomic_add_32(total, own);
    }
}

FUNCTION long piece_start(chunk_record chunk, ulong seed, uint visit) {
    return (long)random_slot((uint)seed + visit, (uint)(chunk.span / (PIECE ? PIECE : 1))) * PIECE;
}

/* Where an access goes, and which of its bytes belong to the piece. */
typedef struct {
    long offset;
    int first, end;
    bool wanted;
} place;

/* A piece that is no multiple of WIDTH is read as the aligned accesses that cover it. They touch no sector
 * that it does not, and take a quarter of the instructions that its words would. */
FUNCTION place locate(chunk_record chunk, ulong seed, long access) {
    place found = {access * WIDTH, 0, WIDTH, access < chunk.accesses};
#if PIECE
    long start = piece_start(chunk, seed, (uint)access / LANES);
    int lane_start = (int)((uint)access % LANES) * WIDTH;
    found.offset = (start & -(long)WIDTH) + lane_start;
    found.first = (int)(start & (WIDTH - 1)) - lane_start;
    found.end = found.first + PIECE;
    found.wanted = found.wanted && found.end > 0;
#endif
    return found;
}

FUNCTION uint sum_within(element loaded, place at) {
#if PIECE % WIDTH
    return (at.first <= 0 ? loaded.x : 0) + (at.first <= 4 && at.end > 4 ? loaded.y : 0) +
           (at.first <= 8 && at.end > 8 ? loaded.z : 0) + (at.end > 12 ? loaded.w : 0);
#else
    return SUM_OF(loaded);
#endif
}

/* Each block takes a run of tiles. */
FUNCTION uint walk(GLOBAL uchar *memory, chunk_record chunk, ulong seed, uint value, uint passes, bool reads,
                   bool writes) {
    uint tiles = (uint)chunk.tiles, total = tiles * passes;
    uint share = total <= BLOCK_COUNT ? 1 : (total + BLOCK_COUNT - 1) / BLOCK_COUNT;
    uint first = BLOCK_ID * share;
    uint tile = first < tiles ? first : first % tiles;
    uint sum = 0;
    for (uint turn = first; turn < first + share && turn < total; turn++) {
        place places[DEPTH];
        element held[DEPTH];
        UNROLL
        for (uint i = 0; i < DEPTH; i++) {
            places[i] =
                locate(chunk, seed, (long)tile * (DEPTH * BLOCK_THREADS) + (i * BLOCK_THREADS + THREAD_ID));
            held[i] = REPEATED(reads ? 0 : value * 0x01010101U);
            if (reads && places[i].wanted) {
                held[i] = *(GLOBAL const element *)(memory + chunk.source + places[i].offset);
            }
        }
        UNROLL
        for (uint i = 0; i < DEPTH; i++) {
            sum += sum_within(held[i], places[i]);
            if (writes && places[i].wanted) {
                *(GLOBAL element *)(memory + chunk.target + places[i].offset) = held[i];
            }
        }
        tile = tile + 1 == tiles ? 0 : tile + 1;
    }
    return sum;
}

KERNEL_OF_ANY_SIZE probe_read(PROBE_PARAMETERS) {
    SHARED uint sums[MAX_THREADS];
    BIND_PROBE_PARAMETERS;
    add_over_block(results + RUN_SUM, sums, walk(memory, chunk, seed, value, passes, true, false));
}

KERNEL_OF_ANY_SIZE probe_write(PROBE_PARAMETERS) {
    BIND_PROBE_PARAMETERS;
    walk(memory, chunk, seed, value, passes, false, true);
}

KERNEL_OF_ANY_SIZE probe_copy(PROBE_PARAMETERS) {
    BIND_PROBE_PARAMETERS;
    walk(memory, chunk, seed, value, passes, true, true);
}

/* One thread. As on the host, a line's first word is the position of the next line's, and the second word of
 * all is where the chase stands. */
KERNEL_OF_ANY_SIZE probe_chase(PROBE_PARAMETERS) {
    BIND_PROBE_PARAMETERS;
    GLOBAL uint *words = (GLOBAL uint *)(memory + chunk.source);
    uint position = words[1];
    for (uint step = 0; step < passes * CHASE_STEPS; step++) {
        position = words[position];
    }
    words[1] = position;
}

/* Each step adds 1 to each chain. A turn is long, since the loop's own instructions take issue slots. */
KERNEL_OF_ANY_SIZE probe_fma(PROBE_PARAMETERS) {
    enum { CHAINS = 8, STEPS_IN_TURN = 32 };
    SHARED uint sums[MAX_THREADS];
    BIND_PROBE_PARAMETERS;
    float one = value != 0;
    float chains[CHAINS];
    UNROLL
    for (uint chain = 0; chain < CHAINS; chain++) {
        chains[chain] = THREAD_ID + chain;
    }
    for (uint turn = 0; turn < passes * (FMA_COUNT / CHAINS / STEPS_IN_TURN); turn++) {
        UNROLL
        for (uint step = 0; step < STEPS_IN_TURN * CHAINS; step++) {
            chains[step % CHAINS] = fma(chains[step % CHAINS], one, one);
        }
    }
    uint count = 0;
    UNROLL
    for (uint chain = 0; chain < CHAINS; chain++) {
        count += (uint)chains[chain] - (THREAD_ID + chain);
    }
    add_over_block(results + RUN_SUM, sums, count);
}

/* The rest is not timed, and shares none of the indexing above. A thread takes CHORES words, nodes or visits.
 */
FUNCTION long chore_number(uint turn) {
    return ((long)BLOCK_ID * CHORES + turn) * BLOCK_THREADS + THREAD_ID;
}

KERNEL_OF_ANY_SIZE write_pattern(PROBE_PARAMETERS) {
    BIND_PROBE_PARAMETERS;
    for (uint turn = 0; turn < CHORES && chore_number(turn) < chunk.span / 8; turn++) {
        long word = chore_number(turn);
        ((GLOBAL ulong *)(memory + chunk.source))[word] = pattern_word(seed + chunk.region_word + word);
    }
}

KERNEL_OF_ANY_SIZE link_nodes(PROBE_PARAMETERS) {
    BIND_PROBE_PARAMETERS;
    GLOBAL uint *words = (GLOBAL uint *)(memory + chunk.source);
    uint nodes = (uint)(chunk.span / (4 * NODE_WORDS)), mask = 1;
    while (mask < nodes) {
        mask = 2 * mask + 1;
    }
    for (uint turn = 0; turn < CHORES && chore_number(turn) < nodes; turn++) {
        uint node = (uint)chore_number(turn);
        words[(long)node * NODE_WORDS] = next_node(node, nodes, mask, (uint)seed) * NODE_WORDS;
        words[(long)node * NODE_WORDS + 1] = 0;
    }
}

typedef enum { RIGHT_SUM, WRONG_VALUES, WRONG_COPIES } finding;

/* Goes by the pattern, a word or a byte at a time, and never by what the source holds. The first thread adds
 * 1, so that a device that runs no kernel at all cannot pass. */
FUNCTION uint verify(GLOBAL const uchar *memory, chunk_record chunk, ulong seed, uint value, finding wanted) {
    const int step = PIECE == 1 ? 1 : 4, length = PIECE ? PIECE : 8;
    uint result = chore_number(0) == 0;
    for (uint turn = 0; turn < CHORES && chore_number(turn) < (PIECE ? chunk.visits : chunk.span / 8);
         turn++) {
        long start = PIECE ? piece_start(chunk, seed, (uint)chore_number(turn)) : 8 * chore_number(turn);
        for (int within = 0; within < length; within += step) {
            long at = start + within;
            uint right = wanted == WRONG_VALUES
                             ? value * 0x01010101U
                             : (uint)(pattern_word(seed + chunk.region_word + (at >> 3)) >> (at & 7) * 8);
            right = step == 1 ? right & 0xff : right;
            GLOBAL const uchar *found = memory + chunk.target + at;
            if (wanted != RIGHT_SUM) {
                result += (step == 1 ? *found : *(GLOBAL const uint *)found) != right;
            } else if (WIDTH == 1) {
                result += (right & 0xff) + (right >> 8 & 0xff) + (right >> 16 & 0xff) + (right >> 24);
            } else {
                result += right;
            }
        }
    }
    return result;
}

KERNEL_OF_ANY_SIZE find_right_sum(PROBE_PARAMETERS) {
    SHARED uint sums[MAX_THREADS];
    BIND_PROBE_PARAMETERS;
    add_over_block(results + CHECK_SUM, sums, verify(memory, chunk, seed, value, RIGHT_SUM));
}

KERNEL_OF_ANY_SIZE count_wrong_values(PROBE_PARAMETERS) {
    SHARED uint sums[MAX_THREADS];
    BIND_PROBE_PARAMETERS;
    add_over_block(results + CHECK_SUM, sums, verify(memory, chunk, seed, value, WRONG_VALUES));
}

KERNEL_OF_ANY_SIZE count_wrong_copies(PROBE_PARAMETERS) {
    SHARED uint sums[MAX_THREADS];
    BIND_PROBE_PARAMETERS;
    add_over_block(results + CHECK_SUM, sums, verify(memory, chunk, seed, value, WRONG_COPIES));
}
