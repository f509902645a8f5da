/* Lookups on a GPU, with the CPU's bits. A team of 32 threads pools one bag. First each thread resolves a few
 * indices, and the team packs the survivors into a queue; then each thread adds up its own columns of those
 * rows, in order, with several rows' loads in flight.
 *
 * The build defines BITS; EACH, the columns of one thread, which divides the dimension; ALIGNED, if rows and
 * their trailers start on multiples of 4 bytes; ROW, a type for row numbers; TEAMS in a block; and TABLES in
 * a launch. A team is a warp on CUDA. OpenCL 1.2 has none, so there it is a whole block. */

#define TEAM 32
#define INDICES_EACH 4
#define QUEUE (TEAM * INDICES_EACH)
#define WORDS ((EACH * BITS + 31) / 32)
#define ROWS_IN_FLIGHT (!ALIGNED ? 2 : WORDS > 1 ? 4 : 8)

/* These mirror lookup_gpu.c. */
enum { ROUTE_DIRECT, ROUTE_RANKS, ROUTE_MAPPING };
enum { FORM_OFFSETS, FORM_OFFSETS_WITH_END, FORM_LENGTHS };
enum { FAULT_START = 1, FAULT_BAG, FAULT_INDEX, FAULT_MAPPING };

typedef struct {
    long rows_at, route_at; /* Bytes from the launch's first table's. */
    long index_limit, row_count, padding_index;
    int dim, route, number, column;
} table_facts;

typedef struct {
    long batch_size, table_count, index_count, positional_weight_count, output_stride;
    int wide_indices, wide_bags, form, mean, weighted, wide_stores;
    table_facts tables[TABLES];
} lookup_facts;

#ifdef __CUDACC__
#define TEAM_BARRIER() __syncwarp()
FUNCTION uint team_vote(bool mine, uint lane, LOCAL uint *votes) {
    return __ballot_sync(0xffffffff, mine);
}
#else
#define TEAM_BARRIER() BARRIER()
FUNCTION uint team_vote(bool mine, uint lane, LOCAL uint *votes) {
    if (lane == 0) {
        *votes = 0;
    }
    BARRIER();
    if (mine) {
        atomic_or(votes, 1U << lane);
    }
    BARRIER();
    uint all = *votes;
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
    uint scale, bias; /* Below 8 bits, both are in `scale`. */
} row_share;

FUNCTION row_share load_share(GLOBAL const uchar *share, int trailer) {
    row_share loaded;
    UNROLL
    for (int word = 0; word < WORDS; word++) {
        loaded.words[word] = load_bytes(share + 4 * word, WORDS > 1 ? 4 : (EACH * BITS + 7) / 8);
    }
    loaded.scale = BITS <= 8 ? load_bytes(share + trailer, 4) : 0;
    loaded.bias = BITS == 8 ? load_bytes(share + trailer + 4, 4) : 0;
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

FUNCTION void add_share(float *sums, row_share share, int first_bit, float weight) {
    float scale = weight, bias = 0;
    if (BITS <= 8) {
        scale = weight * (BITS == 8 ? as_float(share.scale) : float_from_half((ushort)share.scale));
        bias = weight * (BITS == 8 ? as_float(share.bias) : float_from_half((ushort)(share.scale >> 16)));
    }
    UNROLL
    for (int i = 0; i < EACH; i++) {
        uint word = share.words[i * BITS / 32] >> (EACH * BITS < 8 ? first_bit : 0);
        sums[i] = fma(scale, element_of(word, i * BITS % 32), BITS <= 8 ? sums[i] + bias : sums[i]);
    }
}

FUNCTION void add_rows(float *sums, GLOBAL const uchar *rows, int dim, int column, LOCAL const ROW *queue,
                       LOCAL const float *weights, int count, bool weighted) {
    int code_bytes = (dim * BITS + 7) / 8;
    uint row_bytes = code_bytes + (BITS < 8 ? 4 : BITS == 8 ? 8 : 0);
    GLOBAL const uchar *first_share = rows + column * BITS / 8;
    for (int first = 0; first < count; first += ROWS_IN_FLIGHT) {
        row_share shares[ROWS_IN_FLIGHT];
        UNROLL
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            ROW row = queue[min(first + i, count - 1)];
            shares[i] = load_share(first_share + (ulong)row * row_bytes, code_bytes - column * BITS / 8);
        }
        UNROLL
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            if (first + i < count) {
                add_share(sums, shares[i], column * BITS % 8, weighted ? weights[first + i] : 1.0f);
            }
        }
    }
}

FUNCTION void store_sums(GLOBAL float *output, const float *sums, float factor, bool wide) {
    UNROLL
    for (int i = 0; i < EACH; i++) {
        if (EACH < 4 || !wide) {
            output[i] = sums[i] * factor;
        } else if (i % 4 == 3) {
            *(GLOBAL float4 *)(output + i - 3) = make_float4(sums[i - 3] * factor, sums[i - 2] * factor,
                                                             sums[i - 1] * factor, sums[i] * factor);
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

KERNEL_FOR_BLOCKS(TEAM *TEAMS, 6)
pool_bags(BUFFER(const uchar, rows), BUFFER(const uchar, routes), BUFFER(const int, indices),
          BUFFER(const int, bags), BUFFER(const float, weights), BUFFER(float, output), BUFFER(long, fault),
          const lookup_facts facts) {
    BIND(const uchar, rows);
    BIND(const uchar, routes);
    BIND(const int, indices);
    BIND(const int, bags);
    BIND(const float, weights);
    BIND(float, output);
    BIND(long, fault);
    SHARED ROW queues[TEAMS][QUEUE];
    SHARED float queued_weights[TEAMS][QUEUE];
    SHARED uint votes[1];
    uint team = THREAD_ID / TEAM, lane = THREAD_ID % TEAM;
    const table_facts table = facts.tables[TABLES > 1 ? BLOCK_ID_Y : 0];
    long sample = (long)BLOCK_ID * TEAMS + team;
    if (TEAMS > 1 && sample >= facts.batch_size) {
        return;
    }

    long bag = table.number * facts.batch_size + sample;
    bool is_last = bag + 1 == facts.table_count * facts.batch_size;
    long start = integer_at(bags, facts.wide_bags, bag);
    long end = is_last && facts.form == FORM_OFFSETS ? facts.index_count
                                                     : integer_at(bags, facts.wide_bags, bag + 1);
    if (bag == 0 && start != 0) {
        report(fault, FAULT_START, start, 0, 0, 0, 0, 0);
        start = end = 0;
    } else if (start < 0 || start > facts.index_count) {
        start = end = 0; /* An earlier bag reports it. */
    } else if (end < start || end > facts.index_count || (is_last && end != facts.index_count) ||
               (facts.positional_weight_count && end - start > facts.positional_weight_count)) {
        report(fault, FAULT_BAG, facts.form, bag, start, end, facts.index_count,
               facts.positional_weight_count);
        start = end = 0;
    }

    for (int tile = 0; tile < table.dim; tile += TEAM * EACH) {
        int column = tile + lane * EACH;
        float sums[EACH] = {0};
        long length = end - start;
        for (long first = start; first < end; first += QUEUE) {
            int here = min(end - first, (long)QUEUE);
            /* All the indices are requested, then all their routes, before any is waited for. */
            long index[INDICES_EACH];
            uint2 route[INDICES_EACH];
            UNROLL
            for (int i = 0; i < INDICES_EACH; i++) {
                index[i] = i * TEAM + lane < here
                               ? integer_at(indices, facts.wide_indices, first + i * TEAM + lane)
                               : -1;
            }
            UNROLL
            for (int i = 0; i < INDICES_EACH; i++) {
                route[i] = (ulong)index[i] < table.index_limit
                               ? load_route(routes + table.route_at, table.route, index[i])
                               : make_uint2(0, 0);
            }
            int count = 0;
            UNROLL
            for (int i = 0; i < INDICES_EACH; i++) {
                long position = first + i * TEAM + lane;
                bool in_range = (ulong)index[i] < table.index_limit;
                long row = in_range && index[i] != table.padding_index
                               ? row_of(route[i], table.route, index[i])
                               : -1;
                if (!in_range && i * TEAM + lane < here) {
                    report(fault, FAULT_INDEX, facts.table_count > 1 ? table.number : -1, sample,
                           position - start, position, index[i], table.index_limit);
                } else if ((ulong)(row + 1) > table.row_count) {
                    report(fault, FAULT_MAPPING, index[i], row, table.row_count, 0, 0, 0);
                    row = -1;
                }
                uint kept = team_vote(row >= 0, lane, votes);
                int place = count + popcount(kept & ((1U << lane) - 1));
                if (row >= 0) {
                    queues[team][place] = row;
                    if (facts.weighted) {
                        queued_weights[team][place] =
                            weights[facts.positional_weight_count ? position - start : position];
                    }
                }
                count += popcount(kept);
                if (facts.mean && table.padding_index >= 0) {
                    length -= popcount(team_vote(index[i] == table.padding_index, lane, votes));
                }
            }
            TEAM_BARRIER();
            if (column < table.dim && facts.weighted) {
                add_rows(sums, rows + table.rows_at, table.dim, column, queues[team], queued_weights[team],
                         count, true);
            } else if (column < table.dim) {
                add_rows(sums, rows + table.rows_at, table.dim, column, queues[team], queued_weights[team],
                         count, false);
            }
            TEAM_BARRIER();
        }
        if (column < table.dim) {
            store_sums(output + sample * facts.output_stride + table.column + column, sums,
                       facts.mean && length > 0 ? 1.0f / (float)length : 1.0f, facts.wide_stores);
        }
    }
}
