/* Lookups on a GPU, with the CPU's bits. A *team* of threads pools one bag. First each thread resolves a few
 * indices, and the team packs the survivors into a queue; then each thread adds up its own columns of those
 * rows, in order, with several rows' loads in flight.
 *
 * The build defines BITS; EACH, the columns of one thread, which divides the dimension; ALIGNMENT, which is
 * 1, or else the 4, 8 or 16 bytes that a thread may load at once; TBE, if scales come first; ROW, a type for
 * row numbers; POOLING, in which a mean is a sum; the output's DTYPE; TEAM, the 32 or 64 threads of a wave;
 * TEAMS in a block; and TABLES in a launch. OpenCL 1.2 has no waves, so there a team is a whole block. */

#define ALIGNED (ALIGNMENT > 1)
#define INDICES_EACH 4
#define QUEUE (TEAM * INDICES_EACH)
#define WORDS ((EACH * BITS + 31) / 32)
#define HALF_AFFINE (BITS < 8 || TBE)
#define ROWS_IN_FLIGHT (!ALIGNED ? 2 : WORDS > 1 ? 4 : 8)

/* These mirror lookup_gpu.c. */
enum { ROUTE_DIRECT, ROUTE_RANKS, ROUTE_MAPPING };
enum { FORM_OFFSETS, FORM_OFFSETS_WITH_END, FORM_LENGTHS, FORM_BAGS_OF_ONE };
enum { POOLING_MAX = 2, POOLING_NONE };
enum { FAULT_START = 1, FAULT_BAG, FAULT_INDEX, FAULT_INDEX_COUNT, FAULT_MAPPING };

typedef struct {
    long rows_at, route_at, output_at, unknown_count_at; /* Bytes from the launch's first table's. */
    long index_limit, row_count, padding_index, unknown_index;
    long first_bag, batch_size, output_stride;
    long own_rows; /* The rows of an output that has_own_rows, or else -1. */
    int dim, row_stride, route, number, unknown, mean;
} table_facts;

typedef struct {
    long bag_total, index_count, positional_weight_count;
    int wide_indices, wide_bags, form, weighted, has_many_tables;
    table_facts tables[TABLES];
} lookup_facts;

/* A bit for each thread of a team. */
#if TEAM == 64
typedef ulong team_mask;
#define count_votes(votes) (popcount((uint)(votes)) + popcount((uint)((votes) >> 32)))
#else
typedef uint team_mask;
#define count_votes(votes) popcount(votes)
#endif

#if defined(__HIP__)
/* A wave runs in step, so only the order of its accesses needs keeping. */
FUNCTION void team_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

FUNCTION team_mask team_vote(bool mine, uint lane, LOCAL uint *votes) {
    return __ballot(mine);
}
#elif !defined(__OPENCL_VERSION__)
#define team_barrier() __syncwarp()
FUNCTION team_mask team_vote(bool mine, uint lane, LOCAL uint *votes) {
    return __ballot_sync(0xffffffff, mine);
}
#else
#define team_barrier() BARRIER()
FUNCTION team_mask team_vote(bool mine, uint lane, LOCAL uint *votes) {
    if (lane < TEAM / 32) {
        votes[lane] = 0;
    }
    BARRIER();
    if (mine) {
        atomic_or(votes + lane / 32, 1U << lane % 32);
    }
    BARRIER();
    team_mask all = TEAM == 64 ? (ulong)votes[TEAM / 64] << 32 | votes[0] : votes[0];
    BARRIER();
    return all;
}
#endif

/* The first to claim the record fills it. */
FUNCTION void report(GLOBAL long *fault, uint kind, long a, long b, long c, long d, long e, long f) {
    if (atomic_compare_swap_32(fault, 0, kind) == 0) {
        fault[1] = a;
        fault[2] = b;
        fault[3] = c;
        fault[4] = d;
        fault[5] = e;
        fault[6] = f;
    }
}

FUNCTION long integer_at(GLOBAL const int *array, int wide, long position) {
    return wide ? ((GLOBAL const long *)array)[position] : array[position];
}

FUNCTION uint load_bytes(GLOBAL const uchar *at, int count) {
    if (ALIGNED && count > 1) {
        return count == 2 ? *(GLOBAL const ushort *)at : *(GLOBAL const uint *)at;
    }
    uint value = 0;
    UNROLL
    for (int i = 0; i < count; i++) {
        value |= (uint)at[i] << 8 * i;
    }
    return value;
}

/* One thread's share of a row. */
typedef struct {
    uint words[WORDS];
    uint scale, bias; /* Two float16 are both in `scale`. */
} row_share;

FUNCTION row_share load_share(GLOBAL const uchar *share, int to_affine) {
    row_share loaded;
    UNROLL
    for (int word = 0; word < WORDS; word += ALIGNED ? ALIGNMENT / 4 : 1) {
#if ALIGNMENT == 16
        const uint4 four = ((GLOBAL const uint4 *)share)[word / 4];
        loaded.words[word] = four.x;
        loaded.words[word + 1] = four.y;
        loaded.words[word + 2] = four.z;
        loaded.words[word + 3] = four.w;
#elif ALIGNMENT == 8
        const uint2 two = ((GLOBAL const uint2 *)share)[word / 2];
        loaded.words[word] = two.x;
        loaded.words[word + 1] = two.y;
#else
        loaded.words[word] = load_bytes(share + 4 * word, WORDS > 1 ? 4 : (EACH * BITS + 7) / 8);
#endif
    }
    loaded.scale = BITS <= 8 ? load_bytes(share + to_affine, 4) : 0;
    loaded.bias = BITS == 8 && !HALF_AFFINE ? load_bytes(share + to_affine + 4, 4) : 0;
    return loaded;
}

FUNCTION float element_of(uint word, int shift) {
#if BITS == 32
    return as_float(word);
#elif BITS == 16
    return float_from_half((ushort)(word >> shift));
#else
    /* Under the exponent at which the code's lowest bit is worth 1, it needs no shift and no conversion. */
    uint exponent = (uint)(127 + 23 - shift % 16) << 23;
    uint code = (shift < 16 ? word : word >> 16) & ((1U << BITS) - 1) << shift % 16;
    return as_float(exponent | code) - as_float(exponent);
#endif
}

FUNCTION float greater_of(float so_far, float next) {
    return next > so_far || next != next ? next : so_far;
}

FUNCTION void add_share(float *sums, row_share share, int first_bit, float weight) {
    float scale = weight, bias = 0;
    if (BITS <= 8) {
        scale = weight * (!HALF_AFFINE ? as_float(share.scale) : float_from_half((ushort)share.scale));
        bias = weight * (!HALF_AFFINE ? as_float(share.bias) : float_from_half((ushort)(share.scale >> 16)));
    }
    UNROLL
    for (int i = 0; i < EACH; i++) {
        uint word = share.words[i * BITS / 32] >> (EACH * BITS < 8 ? first_bit : 0);
        float element = element_of(word, i * BITS % 32);
        sums[i] = POOLING == POOLING_MAX
                      ? greater_of(sums[i], BITS <= 8 ? fma(scale, element, bias) : element)
                      : fma(scale, element, BITS <= 8 ? sums[i] + bias : sums[i]);
    }
}

FUNCTION void add_rows(float *sums, GLOBAL const uchar *rows, int dim, uint row_stride, int column,
                       LOCAL const ROW *queue, LOCAL const float *weights, int count, bool weighted) {
    int share_at = 4 * TBE + column * BITS / 8, affine_at = TBE ? 0 : (dim * BITS + 7) / 8;
    for (int first = 0; first < count; first += ROWS_IN_FLIGHT) {
        row_share shares[ROWS_IN_FLIGHT];
        UNROLL
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            ROW row = queue[min(first + i, count - 1)];
            shares[i] = load_share(rows + share_at + (ulong)row * row_stride, affine_at - share_at);
        }
        UNROLL
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            if (first + i < count) {
                add_share(sums, shares[i], column * BITS % 8, weighted ? weights[first + i] : 1.0f);
            }
        }
    }
}

FUNCTION void store_results(GLOBAL uchar *output, const float *results) {
    bool wide = DTYPE == DTYPE_FLOAT32 && EACH >= 4 && (ulong)output % 16 == 0;
    UNROLL
    for (int i = 0; i < EACH; i++) {
        if (!wide) {
            store_float(DTYPE, output, i, results[i]);
        } else if (i % 4 == 3) {
            ((GLOBAL float4 *)output)[i / 4] =
                make_float4(results[i - 3], results[i - 2], results[i - 1], results[i]);
        }
    }
}

/* For an index that is in range: a rank word, or a mapping value in .x. */
FUNCTION uint2 load_route(GLOBAL const uchar *route, int kind, long index) {
    if (kind == ROUTE_RANKS) {
        return ((GLOBAL const uint2 *)route)[index >> 5];
    }
    return make_uint2(kind == ROUTE_MAPPING ? ((GLOBAL const uint *)route)[index] : 0, 0);
}

/* The stored row, or -1 for one that is pruned. */
FUNCTION long row_of(uint2 route, int kind, long index) {
    uint bit = 1U << (index & 31);
    if (kind == ROUTE_RANKS) {
        return route.x & bit ? (long)(route.y + popcount(route.x & (bit - 1))) : -1;
    }
    return kind == ROUTE_MAPPING ? (int)route.x : index;
}

/* What a team works with. */
typedef struct {
    GLOBAL const uchar *rows, *route;
    GLOBAL const int *indices;
    GLOBAL const float *weights;
    GLOBAL long *unknown_count, *fault;
    LOCAL ROW *queue;
    LOCAL float *queued_weights;
    LOCAL uint *votes;
    uint lane;
    int wide_indices;
    bool weighted, positional;
    long table_in_faults, bag_in_faults, bag_start;
} team_state;

/* Packs the survivors among up to QUEUE indices into the queue, and returns how many they are. Takes the
 * indices that are skipped off `*length`. */
FUNCTION int resolve(team_state team, table_facts table, long first, int here, bool counts_unknown,
                     long *length) {
    /* All the indices are requested, then all their routes, before any is waited for. */
    long index[INDICES_EACH];
    uint2 route[INDICES_EACH];
    UNROLL
    for (int i = 0; i < INDICES_EACH; i++) {
        index[i] = i * TEAM + team.lane < here
                       ? integer_at(team.indices, team.wide_indices, first + i * TEAM + team.lane)
                       : -1;
    }
    UNROLL
    for (int i = 0; i < INDICES_EACH; i++) {
        if (table.unknown && (ulong)index[i] >= table.index_limit && i * TEAM + team.lane < here) {
            index[i] = table.unknown_index;
            if (counts_unknown) {
                atomic_add_64(team.unknown_count, 1);
            }
        }
        route[i] = (ulong)index[i] < table.index_limit ? load_route(team.route, table.route, index[i])
                                                       : make_uint2(0, 0);
    }
    int count = 0;
    UNROLL
    for (int i = 0; i < INDICES_EACH; i++) {
        long position = first + i * TEAM + team.lane;
        bool is_here = i * TEAM + team.lane < here, in_range = (ulong)index[i] < table.index_limit;
        bool is_counted = in_range && index[i] != table.padding_index;
        long row = is_counted ? row_of(route[i], table.route, index[i]) : -1;
        if (is_here && !in_range && !table.unknown) {
            report(team.fault, FAULT_INDEX, team.table_in_faults, team.bag_in_faults,
                   position - team.bag_start, position, index[i], table.index_limit);
        } else if ((ulong)(row + 1) > table.row_count) {
            report(team.fault, FAULT_MAPPING, index[i], row, table.row_count, 0, 0, 0);
            row = -1;
        }
        team_mask kept = team_vote(row >= 0, team.lane, team.votes);
        int place = count + count_votes(kept & (((team_mask)1 << team.lane) - 1));
        if (row >= 0) {
            team.queue[place] = row;
            if (team.weighted) {
                team.queued_weights[place] =
                    team.weights[team.positional ? position - team.bag_start : position];
            }
        }
        count += count_votes(kept);
        if ((table.mean || POOLING == POOLING_MAX) && (table.padding_index >= 0 || table.unknown)) {
            team_mask skipped = team_vote(is_here && !is_counted, team.lane, team.votes);
            *length -= count_votes(skipped);
        }
    }
    return count;
}

/* One row of the output, from the indices between `start` and `end`. */
FUNCTION void pool(team_state team, table_facts table, long start, long end, GLOBAL uchar *output) {
    for (int tile = 0; tile < table.dim; tile += TEAM * EACH) {
        int column = tile + team.lane * EACH;
        float sums[EACH];
        UNROLL
        for (int i = 0; i < EACH; i++) {
            sums[i] = as_float(POOLING == POOLING_MAX ? 0xff800000u : 0u);
        }
        long length = end - start, survivors = 0;
        for (long first = start; first < end; first += QUEUE) {
            int count = resolve(team, table, first, min(end - first, (long)QUEUE), tile == 0, &length);
            survivors += count;
            team_barrier();
            if (column < table.dim && team.weighted) {
                add_rows(sums, team.rows, table.dim, table.row_stride, column, team.queue,
                         team.queued_weights, count, true);
            } else if (column < table.dim) {
                add_rows(sums, team.rows, table.dim, table.row_stride, column, team.queue,
                         team.queued_weights, count, false);
            }
            team_barrier();
        }
        float factor = table.mean && length > 0 ? 1.0f / (float)length : 1.0f;
        UNROLL
        for (int i = 0; i < EACH; i++) {
            sums[i] = POOLING != POOLING_MAX              ? sums[i] * factor
                      : survivors < length || length == 0 ? greater_of(sums[i], 0)
                                                          : sums[i];
        }
        if (column < table.dim) {
            store_results(output + column * (DTYPE == DTYPE_FLOAT32 ? 4 : 2), sums);
        }
    }
}

/* Where a bag starts, or the indices end. */
FUNCTION long offset_of(GLOBAL const int *bags, int wide, int form, long bag, long bag_total,
                        long index_count) {
    return form == FORM_BAGS_OF_ONE                   ? bag
           : form == FORM_OFFSETS && bag == bag_total ? index_count
                                                      : integer_at(bags, wide, bag);
}

KERNEL_FOR_BLOCKS(TEAM *TEAMS, POOLING == POOLING_NONE ? 4 : 6)
pool_bags(BUFFER(const uchar, rows), BUFFER(const uchar, routes), BUFFER(const int, indices),
          BUFFER(const int, bags), BUFFER(const float, weights), BUFFER(uchar, output),
          BUFFER(uchar, unknown_counts), BUFFER(long, fault), const lookup_facts facts) {
    BIND(const uchar, rows);
    BIND(const uchar, routes);
    BIND(const int, indices);
    BIND(const int, bags);
    BIND(const float, weights);
    BIND(uchar, output);
    BIND(uchar, unknown_counts);
    BIND(long, fault);
    SHARED ROW queues[TEAMS][QUEUE];
    SHARED float queued_weights[TEAMS][QUEUE];
    SHARED uint votes[TEAM / 32];
    uint own = THREAD_ID / TEAM;
    const table_facts table = facts.tables[TABLES > 1 ? BLOCK_ID_Y : 0];
    long sample = (long)BLOCK_ID * TEAMS + own;
    if ((TEAMS > 1 || TABLES > 1) && sample >= table.batch_size) {
        return;
    }

#define OFFSET_OF(bag) offset_of(bags, facts.wide_bags, facts.form, bag, facts.bag_total, facts.index_count)
    long bag = table.first_bag + sample, start = OFFSET_OF(bag), end = OFFSET_OF(bag + 1);
    long table_in_faults = facts.has_many_tables ? table.number : -1;
    if (bag == 0 && start != 0) {
        report(fault, FAULT_START, start, 0, 0, 0, 0, 0);
        start = end = 0;
    } else if (start < 0 || start > facts.index_count) {
        start = end = 0; /* An earlier bag reports it. */
    } else if (end < start || end > facts.index_count ||
               (bag + 1 == facts.bag_total && end != facts.index_count) ||
               (facts.positional_weight_count && end - start > facts.positional_weight_count)) {
        report(fault, FAULT_BAG, facts.form, bag, start, end, facts.index_count,
               facts.positional_weight_count);
        start = end = 0;
    }
    long first_index = 0;
    if (POOLING == POOLING_NONE && table.own_rows >= 0) {
        first_index = OFFSET_OF(table.first_bag);
        long found = (ulong)OFFSET_OF(table.first_bag + table.batch_size) - first_index;
        if (found != table.own_rows) {
            report(fault, FAULT_INDEX_COUNT, table_in_faults, table.own_rows, found, 0, 0, 0);
        }
        /* If this bag is outside the table's, some bag ends before it starts, and reports that. */
        end = first_index >= 0 && start >= first_index && end - first_index <= table.own_rows ? end : start;
    }

    const team_state team = {rows + table.rows_at,
                             routes + table.route_at,
                             indices,
                             weights,
                             (GLOBAL long *)(unknown_counts + table.unknown_count_at),
                             fault,
                             queues[own],
                             queued_weights[own],
                             votes,
                             THREAD_ID % TEAM,
                             facts.wide_indices,
                             facts.weighted != 0,
                             facts.positional_weight_count != 0,
                             table_in_faults,
                             facts.form == FORM_BAGS_OF_ONE ? -1 : sample,
                             start};
    long row_bytes = table.output_stride * (DTYPE == DTYPE_FLOAT32 ? 4 : 2);
    if (POOLING != POOLING_NONE) {
        pool(team, table, start, end, output + table.output_at + sample * row_bytes);
    }
    for (long position = start; POOLING == POOLING_NONE && position < end; position++) {
        pool(team, table, position, position + 1,
             output + table.output_at + (position - first_index) * row_bytes);
    }
}
