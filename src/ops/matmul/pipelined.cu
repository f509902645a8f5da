/* Matrix multiply in plain float32 on CUDA. Asynchronous copies keep STAGES slices of A and B on
 * their way to shared memory, with no registers spent on them, while each thread multiplies the fragments of
 * one step and loads those of the next.
 *
 * The build defines the tiling; DEPTH, a type that holds k; ALONG_DEPTH_A and _B, for an operand whose
 * neighbours in memory differ in k; and WIDE_A, _B and _C, for one that can be moved 16 bytes at a time. */

/* A warp is 4 x 8 threads. A thread's cells are 4 x 4 squares, spread so that the warp's loads are
 * contiguous. */
constexpr int LANE_ROWS = 4, LANE_COLUMNS = 8;
constexpr int WARP_COLUMNS = BLOCK_COLUMNS / (LANE_COLUMNS * THREAD_COLUMNS);
constexpr int THREADS = BLOCK_ROWS / THREAD_ROWS * (BLOCK_COLUMNS / THREAD_COLUMNS);
/* Makes a warp's transposing copies, 8 steps by 4 lines, fall in 32 different banks. */
constexpr int PADDING = 4;
/* Blocks run down this many rows of tiles before moving across, so that those running together share L2. */
constexpr int GROUP_ROWS = 8;

#if __CUDA_ARCH__ >= 800
template <int BYTES>
FUNCTION void copy_or_zero(uint to, const float *from, bool present) {
    if (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                     "r"(present ? 16 : 0));
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(from),
                     "r"(present ? 4 : 0));
    }
}

FUNCTION void end_group_of_copies() {
    asm volatile("cp.async.commit_group;");
}

template <int GROUPS>
FUNCTION void wait_for_all_but() {
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS) : "memory");
}
#else
/* Older GPUs copy through registers. */
template <int BYTES>
FUNCTION void copy_or_zero(uint to, const float *from, bool present) {
    for (int i = 0; i < BYTES / 4; i++) {
        ((float *)__cvta_shared_to_generic(to))[i] = present ? from[i] : 0;
    }
}

FUNCTION void end_group_of_copies() {
}
template <int GROUPS>
FUNCTION void wait_for_all_but() {
}
#endif

/* Brings slices of one operand to shared memory as [step][line], where a line is a row of A or a column of B.
 * Lines past the edge repeat the last ones, whose products are never stored. Steps past k are zero. */
template <int LINES, bool ALONG_DEPTH, bool WIDE>
struct operand {
    static constexpr int PITCH = LINES + PADDING;
    static constexpr int SLICE = SLICE_DEPTH * PITCH;
    static constexpr int WIDTH = WIDE && !ALONG_DEPTH ? 4 : 1;
    /* The block covers a slice in passes of this many lines by this many steps. */
    static constexpr int PASS_LINES = ALONG_DEPTH               ? THREADS / 8
                                      : THREADS * WIDTH < LINES ? THREADS * WIDTH
                                                                : LINES;
    static constexpr int PASS_STEPS = THREADS * WIDTH / PASS_LINES;
    static_assert(LINES % PASS_LINES == 0 && SLICE_DEPTH % PASS_STEPS == 0,
                  "passes must cover a slice exactly");

    const float *next[LINES / PASS_LINES];
    long step_stride;
    uint target;
    int step;

    __device__ operand(const float *data, long leading, long first_line, long line_count, float *shared) {
        int line = ALONG_DEPTH ? THREAD_ID / PASS_STEPS : THREAD_ID * WIDTH % PASS_LINES;
        step = ALONG_DEPTH ? THREAD_ID % PASS_STEPS : THREAD_ID * WIDTH / PASS_LINES;
        step_stride = ALONG_DEPTH ? 1 : leading;
        target = __cvta_generic_to_shared(shared + step * PITCH + line);
        UNROLL
        for (int pass = 0; pass < LINES / PASS_LINES; pass++) {
            long source_line = min(first_line + line + pass * PASS_LINES, line_count - WIDTH);
            next[pass] = data + source_line * (ALONG_DEPTH ? leading : 1) + step * step_stride;
        }
    }

    __device__ void fetch(int stage, DEPTH steps_left) {
        UNROLL
        for (int pass = 0; pass < LINES / PASS_LINES; pass++) {
            UNROLL
            for (int down = 0; down < SLICE_DEPTH; down += PASS_STEPS) {
                copy_or_zero<4 * WIDTH>(target + 4 * (stage * SLICE + down * PITCH + pass * PASS_LINES),
                                        next[pass] + down * step_stride, step + down < steps_left);
            }
            next[pass] += SLICE_DEPTH * step_stride;
        }
    }
};

template <int COUNT, int LANES>
FUNCTION void load_fragment(float (&fragment)[COUNT], const float *shared) {
    UNROLL
    for (int i = 0; i < COUNT; i += 4) {
        *(float4 *)&fragment[i] = *(const float4 *)(shared + i * LANES);
    }
}

FUNCTION void store_square_row(float *c, const float *sums, long columns_left, float alpha, float beta) {
    float4 result = make_float4(alpha * sums[0], alpha * sums[1], alpha * sums[2], alpha * sums[3]);
    if (WIDE_C && columns_left >= 4) {
        if (beta != 0) {
            float4 old = *(float4 *)c;
            result = make_float4(fmaf(beta, old.x, result.x), fmaf(beta, old.y, result.y),
                                 fmaf(beta, old.z, result.z), fmaf(beta, old.w, result.w));
        }
        *(float4 *)c = result;
        return;
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        if (i < columns_left) {
            c[i] = beta != 0 ? fmaf(beta, c[i], alpha * sums[i]) : alpha * sums[i];
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    pipelined(const float *a, const float *b, float *c, long m, long n, long k, long lda, long ldb, long ldc,
              long stride_a, long stride_b, long stride_c, float alpha, float beta, uint parts,
              long part_depth) {
    typedef operand<BLOCK_ROWS, ALONG_DEPTH_A, WIDE_A> operand_a;
    typedef operand<BLOCK_COLUMNS, ALONG_DEPTH_B, WIDE_B> operand_b;
    __shared__ __align__(16) float slices_a[STAGES * operand_a::SLICE], slices_b[STAGES * operand_b::SLICE];

    uint tile_rows = (m + BLOCK_ROWS - 1) / BLOCK_ROWS,
         tile_columns = (n + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
    ulong group_size = (ulong)GROUP_ROWS * tile_columns;
    uint group_row = BLOCK_ID / group_size * GROUP_ROWS, in_group = BLOCK_ID % group_size;
    uint group_height = min(tile_rows - group_row, GROUP_ROWS);
    long first_row = (long)(group_row + in_group % group_height) * BLOCK_ROWS;
    long first_column = (long)(in_group / group_height) * BLOCK_COLUMNS;
    /* A split product is laid out as in matmul.cl. */
    long first_step = BLOCK_ID_Y % parts * part_depth;
    a += BLOCK_ID_Y / parts * stride_a + first_step * (ALONG_DEPTH_A ? 1 : lda);
    b += BLOCK_ID_Y / parts * stride_b + first_step * (ALONG_DEPTH_B ? 1 : ldb);
    k = min(k - first_step, part_depth);
    operand_a source_a(a, lda, first_row, m, slices_a);
    operand_b source_b(b, ldb, first_column, n, slices_b);

    int warp = THREAD_ID / 32, lane = THREAD_ID % 32;
    /* Neighbouring lanes pair up along both axes, which lets a load serve each half of a warp in one go. */
    int row = warp / WARP_COLUMNS * LANE_ROWS * THREAD_ROWS + 4 * (lane / 16 * 2 + lane % 2);
    int column = warp % WARP_COLUMNS * LANE_COLUMNS * THREAD_COLUMNS + 4 * (lane / 2 % 8);

    DEPTH unfetched = k;
    auto fetch = [&](int stage) {
        source_a.fetch(stage, unfetched);
        source_b.fetch(stage, unfetched);
        end_group_of_copies();
        unfetched -= SLICE_DEPTH;
    };
    auto wait_for_oldest = [] {
        wait_for_all_but<STAGES - 2>();
        __syncthreads();
    };
    alignas(16) float fragments_a[2][THREAD_ROWS], fragments_b[2][THREAD_COLUMNS];
    auto load_step = [&](int stage, int step) {
        load_fragment<THREAD_ROWS, LANE_ROWS>(fragments_a[step % 2], slices_a + stage * operand_a::SLICE +
                                                                         step * operand_a::PITCH + row);
        load_fragment<THREAD_COLUMNS, LANE_COLUMNS>(
            fragments_b[step % 2], slices_b + stage * operand_b::SLICE + step * operand_b::PITCH + column);
    };

    UNROLL
    for (int stage = 0; stage < STAGES - 1; stage++) {
        fetch(stage);
    }
    wait_for_oldest();
    load_step(0, 0);
    float sums[THREAD_ROWS][THREAD_COLUMNS] = {};
    int stage = 0, spent = STAGES - 1;
    for (DEPTH left = k; left > 0; left -= SLICE_DEPTH) {
        fetch(spent);
        UNROLL
        for (int step = 0; step < SLICE_DEPTH; step++) {
            if (step == SLICE_DEPTH - 1) {
                wait_for_oldest();
                spent = stage;
                stage = stage == STAGES - 1 ? 0 : stage + 1;
            }
            load_step(stage, (step + 1) % SLICE_DEPTH);
            UNROLL
            for (int i = 0; i < THREAD_ROWS; i++) {
                UNROLL
                for (int across = 0; across < THREAD_COLUMNS; across++) {
                    /* Back and forth, so that each multiply shares an operand with the one before. */
                    int j = i % 2 ? THREAD_COLUMNS - 1 - across : across;
                    sums[i][j] = fmaf(fragments_a[step % 2][i], fragments_b[step % 2][j], sums[i][j]);
                }
            }
        }
    }
    wait_for_all_but<0>();

    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++) {
        long c_row = first_row + row + i / 4 * 4 * LANE_ROWS + i % 4;
        UNROLL
        for (int j = 0; j < THREAD_COLUMNS; j += 4) {
            long c_column = first_column + column + j * LANE_COLUMNS;
            if (c_row < m) {
                store_square_row(c + BLOCK_ID_Y * stride_c + c_row * ldc + c_column, &sums[i][j],
                                 n - c_column, alpha, beta);
            }
        }
    }
}
