/* C = alpha op(A) op(B) + beta C. BLOCK_ID_Y is the matrix of the batch.
 *
 * A product with too few results to fill a GPU is *split*: its depth, k, is cut into `parts` of `part_depth`.
 * BLOCK_ID_Y then counts the parts of each matrix in turn, each has a C of its own in scratch memory, and
 * `add_parts` adds those up in order.
 *
 * The host defines DOUBLES, TRANSPOSE_A, TRANSPOSE_B and ELEMENT_THREADS, and the shape of either `tiled` or
 * `thin`, which are only for floats. */

#if DOUBLES
#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef double real;
#else
typedef float real;
#endif

#define PROBLEM                                                                                              \
    BUFFER(const real, a), BUFFER(const real, b), BUFFER(real, c), long m, long n, long k, long lda,         \
        long ldb, long ldc, long stride_a, long stride_b, long stride_c, real alpha, real beta, uint parts,  \
        long part_depth

FUNCTION real blend(real alpha, real sum, real beta, GLOBAL const real *old) {
    return beta == 0 ? alpha * sum : fma(beta, *old, alpha * sum);
}

/* A thread for each element of C. */
KERNEL(ELEMENT_THREADS) naive(PROBLEM) {
    BIND(const real, a);
    BIND(const real, b);
    BIND(real, c);
    const long element = (long)BLOCK_ID * ELEMENT_THREADS + THREAD_ID;
    const long row = element / n, column = element % n;
    if (row >= m) {
        return;
    }
    a += BLOCK_ID_Y * stride_a + (TRANSPOSE_A ? row : row * lda);
    b += BLOCK_ID_Y * stride_b + (TRANSPOSE_B ? column * ldb : column);
    c += BLOCK_ID_Y * stride_c + row * ldc + column;
    real sum = 0;
    for (long step = 0; step < k; step++) {
        sum = fma(a[TRANSPOSE_A ? step * lda : step], b[TRANSPOSE_B ? step : step * ldb], sum);
    }
    *c = blend(alpha, sum, beta, c);
}

/* Copies op(B) into rows of `width` elements. */
KERNEL(ELEMENT_THREADS)
pack(BUFFER(const real, b), BUFFER(real, packed), long k, long n, long ldb, long width) {
    BIND(const real, b);
    BIND(real, packed);
    const long element = (long)BLOCK_ID * ELEMENT_THREADS + THREAD_ID;
    const long row = element / width, column = element % width;
    if (row < k) {
        packed[element] = column >= n ? 0 : b[TRANSPOSE_B ? column * ldb + row : row * ldb + column];
    }
}

#if !DOUBLES

/* A thread for each element of C. */
KERNEL(ELEMENT_THREADS)
add_parts(BUFFER(const float, sums), BUFFER(float, c), long m, long n, long ldc, long stride_c, float alpha,
          float beta, uint parts) {
    BIND(const float, sums);
    BIND(float, c);
    const long element = (long)BLOCK_ID * ELEMENT_THREADS + THREAD_ID;
    if (element >= m * n) {
        return;
    }
    sums += (long)BLOCK_ID_Y * parts * m * n + element;
    c += BLOCK_ID_Y * stride_c + element / n * ldc + element % n;
    float sum = sums[0];
    for (uint part = 1; part < parts; part++) {
        sum += sums[part * m * n];
    }
    *c = blend(alpha, sum, beta, c);
}

/* Moves a, b and c to this block's matrix and part, and leaves that part's depth in k. */
#define FIND_OWN_PART()                                                                                      \
    const long first_step = BLOCK_ID_Y % parts * part_depth;                                                 \
    a += BLOCK_ID_Y / parts * stride_a + first_step * (TRANSPOSE_A ? lda : 1);                               \
    b += BLOCK_ID_Y / parts * stride_b + first_step * (TRANSPOSE_B ? 1 : ldb);                               \
    c += BLOCK_ID_Y * stride_c;                                                                              \
    k = min(k - first_step, part_depth)

/* Whether every row starts at a multiple of 16 bytes. */
FUNCTION bool is_aligned(GLOBAL const float *matrix, long leading) {
    return (ulong)matrix % 16 == 0 && leading % 4 == 0;
}

/* Only the first `count` floats exist. The others are 0, which adds nothing to a sum. */
FUNCTION float4 read_part(GLOBAL const float *matrix, long offset, long count) {
    return make_float4(count > 0 ? matrix[offset] : 0.0f, count > 1 ? matrix[offset + 1] : 0.0f,
                       count > 2 ? matrix[offset + 2] : 0.0f, count > 3 ? matrix[offset + 3] : 0.0f);
}

FUNCTION void spread(float4 quad, float *floats) {
    floats[0] = quad.x;
    floats[1] = quad.y;
    floats[2] = quad.z;
    floats[3] = quad.w;
}

#endif

#ifdef FEW

/* ---- A product with at most FEW rows or, if FEW_COLUMNS, columns. Its speed is that of reading the other,
 * *wide* operand once. A *line* is a column of a wide B or a row of a wide A, and a *quad* is four floats.
 *
 * A thread reads patches of 4 lines by 4 steps of the depth. A block's THIN_ACROSS x THIN_DOWN threads lie so
 * that neighbours read neighbouring quads. At the end the sums of the THIN_DOWN threads are added in order.
 * ---- */

#define THIN_THREADS (THIN_ACROSS * THIN_DOWN)
#define WIDE_ALONG_DEPTH (FEW_COLUMNS ? !TRANSPOSE_A : TRANSPOSE_B)
#define FEW_ALONG_DEPTH (FEW_COLUMNS ? TRANSPOSE_B : !TRANSPOSE_A)

/* Reads patch[line][step]. `whole` says that all of it exists, in aligned quads. */
FUNCTION void read_patch(GLOBAL const float *corner, long leading, long lines_left, long depth_left,
                         bool whole, float patch[4][4]) {
    const long rows = WIDE_ALONG_DEPTH ? lines_left : depth_left;
    const long columns = WIDE_ALONG_DEPTH ? depth_left : lines_left;
    UNROLL
    for (int row = 0; row < 4; row++) {
        float quad[4];
        spread(whole ? *(GLOBAL const float4 *)(corner + row * leading)
                     : read_part(corner, row * leading, row < rows ? columns : 0),
               quad);
        UNROLL
        for (int i = 0; i < 4; i++) {
            patch[WIDE_ALONG_DEPTH ? row : i][WIDE_ALONG_DEPTH ? i : row] = quad[i];
        }
    }
}

FUNCTION void add_patch(float patch[4][4], GLOBAL const float *few, long leading, int count, long depth_left,
                        bool whole, float sums[FEW][4]) {
    UNROLL
    for (int row = 0; row < FEW; row++) {
        /* Rows past the last repeat it, and their sums are never stored. */
        GLOBAL const float *first = few + min(row, count - 1) * (FEW_ALONG_DEPTH ? leading : 1);
        float factors[4];
        if (FEW_ALONG_DEPTH && whole) {
            spread(*(GLOBAL const float4 *)first, factors);
        } else {
            UNROLL
            for (int step = 0; step < 4; step++) {
                factors[step] =
                    whole || step < depth_left ? first[step * (FEW_ALONG_DEPTH ? 1 : leading)] : 0;
            }
        }
        UNROLL
        for (int i = 0; i < 16; i++) {
            sums[row][i % 4] = fma(factors[i / 4], patch[i % 4][i / 4], sums[row][i % 4]);
        }
    }
}

KERNEL(THIN_THREADS) thin(PROBLEM) {
    /* The extra float spreads the threads' stores over the banks. */
    SHARED float gathered[THIN_DOWN][FEW * THIN_ACROSS * 4 + 1];
    BIND(const float, a);
    BIND(const float, b);
    BIND(float, c);
    FIND_OWN_PART();
    const int count = (int)(FEW_COLUMNS ? n : m);
    const long few_leading = FEW_COLUMNS ? ldb : lda, leading = FEW_COLUMNS ? lda : ldb;
    const uint across = WIDE_ALONG_DEPTH ? THREAD_ID / THIN_DOWN : THREAD_ID % THIN_ACROSS;
    const uint down = WIDE_ALONG_DEPTH ? THREAD_ID % THIN_DOWN : THREAD_ID / THIN_ACROSS;
    const long first_line = (long)BLOCK_ID * THIN_ACROSS * 4, lines = FEW_COLUMNS ? m : n;
    const long lines_left = lines - first_line - 4 * across;
    GLOBAL const float *few = FEW_COLUMNS ? b : a;
    GLOBAL const float *wide =
        (FEW_COLUMNS ? a : b) + (first_line + 4 * across) * (WIDE_ALONG_DEPTH ? leading : 1);
    const bool has_quads = lines_left >= 4 && is_aligned(wide, leading) &&
                           (!FEW_ALONG_DEPTH || is_aligned(few, count > 1 ? few_leading : 0));

    float sums[FEW][4] = {{0}}, patch[4][4];
    long step = 4 * down;
#define ADD_PATCH(whole)                                                                                     \
    read_patch(wide + step * (WIDE_ALONG_DEPTH ? 1 : leading), leading, lines_left, k - step, whole, patch); \
    add_patch(patch, few + step * (FEW_ALONG_DEPTH ? 1 : few_leading), few_leading, count, k - step, whole,  \
              sums)
    for (; has_quads && step + 4 <= k; step += 4 * THIN_DOWN) {
        ADD_PATCH(true);
    }
    for (; lines_left > 0 && step < k; step += 4 * THIN_DOWN) {
        ADD_PATCH(false);
    }

    UNROLL
    for (int i = 0; i < FEW * 4; i++) {
        gathered[down][(i / 4 * THIN_ACROSS + across) * 4 + i % 4] = sums[i / 4][i % 4];
    }
    BARRIER();
    for (int cell = THREAD_ID; cell < count * THIN_ACROSS * 4; cell += THIN_THREADS) {
        const long row = cell / (THIN_ACROSS * 4), line = first_line + cell % (THIN_ACROSS * 4);
        float sum = gathered[0][cell];
        for (int other = 1; other < THIN_DOWN; other++) {
            sum += gathered[other][cell];
        }
        if (line < lines) {
            GLOBAL float *result = c + (FEW_COLUMNS ? line * ldc + row : row * ldc + line);
            *result = blend(alpha, sum, beta, result);
        }
    }
}

#elif !DOUBLES

/* ---- A block makes BLOCK_ROWS x BLOCK_COLUMNS of C, and takes the depth in slices of SLICE_DEPTH.
 *
 * Its threads bring a slice of A and of B into shared memory, a quad (four floats) at a time, and each then
 * adds to its own THREAD_ROWS x THREAD_COLUMNS sums in registers. There is room for two slices, so the next
 * is on its way while one is used, and one barrier a slice is enough. A and B are handled alike: each has the
 * depth and a side, which is A's rows or B's columns. In shared memory the side is contiguous. ---- */

#define THREADS_ACROSS (BLOCK_COLUMNS / THREAD_COLUMNS)
#define THREADS_DOWN (BLOCK_ROWS / THREAD_ROWS)
#define TILED_THREADS (THREADS_ACROSS * THREADS_DOWN)
/* How many quads of a slice each thread brings. */
#define QUADS_OF(side) ((side)*SLICE_DEPTH / 4 / TILED_THREADS)
/* One more quad than needed spreads the transposing stores over the banks. */
#define QUADS_A_STEP(side) ((side) / 4 + 1)

/* `slice` is the slice's first element, from which the matrix goes on for `side_left` and `depth_left`. */
FUNCTION void fetch_slice(GLOBAL const float *slice, long leading, long side_left, long depth_left, uint side,
                          bool along_depth, float4 *quads) {
    const uint quads_a_row = (along_depth ? SLICE_DEPTH : side) / 4;
    const long rows = along_depth ? side_left : depth_left, columns = along_depth ? depth_left : side_left;
    const bool whole = side_left >= side && depth_left >= SLICE_DEPTH && is_aligned(slice, leading);
    UNROLL
    for (uint i = 0; i < QUADS_OF(side); i++) {
        const uint quad = THREAD_ID + i * TILED_THREADS;
        const uint row = quad / quads_a_row, column = quad % quads_a_row * 4;
        if (whole) {
            quads[i] = *(GLOBAL const float4 *)(slice + row * leading + column);
        } else {
            quads[i] = read_part(slice, row * leading + column, row < rows ? columns - column : 0);
        }
    }
}

FUNCTION void share_slice(const float4 *quads, uint side, bool along_depth, LOCAL float4 *slice) {
    const uint quads_a_row = (along_depth ? SLICE_DEPTH : side) / 4;
    UNROLL
    for (uint i = 0; i < QUADS_OF(side); i++) {
        const uint quad = THREAD_ID + i * TILED_THREADS;
        const uint row = quad / quads_a_row, column = quad % quads_a_row;
        if (along_depth) {
            LOCAL float *first = (LOCAL float *)(slice + 4 * column * QUADS_A_STEP(side)) + row;
            first[0] = quads[i].x;
            first[4 * QUADS_A_STEP(side)] = quads[i].y;
            first[8 * QUADS_A_STEP(side)] = quads[i].z;
            first[12 * QUADS_A_STEP(side)] = quads[i].w;
        } else {
            slice[row * QUADS_A_STEP(side) + column] = quads[i];
        }
    }
}

/* A thread's quads are interleaved with its neighbours', so that together they read consecutive addresses. */
FUNCTION void add_slice(LOCAL const float4 *a, LOCAL const float4 *b,
                        float sums[THREAD_ROWS][THREAD_COLUMNS]) {
    UNROLL
    for (int step = 0; step < SLICE_DEPTH; step++) {
        float left[THREAD_ROWS], right[THREAD_COLUMNS];
        UNROLL
        for (int i = 0; i < THREAD_ROWS / 4; i++) {
            spread(a[step * QUADS_A_STEP(BLOCK_ROWS) + i * THREADS_DOWN], left + 4 * i);
        }
        UNROLL
        for (int j = 0; j < THREAD_COLUMNS / 4; j++) {
            spread(b[step * QUADS_A_STEP(BLOCK_COLUMNS) + j * THREADS_ACROSS], right + 4 * j);
        }
        UNROLL
        for (int i = 0; i < THREAD_ROWS; i++) {
            UNROLL
            for (int j = 0; j < THREAD_COLUMNS; j++) {
                sums[i][j] = fma(left[i], right[j], sums[i][j]);
            }
        }
    }
}

FUNCTION void write_quad(GLOBAL float *c, long offset, long count, const float *sums, float alpha,
                         float beta) {
    if (count >= 4 && beta == 0 && (ulong)(c + offset) % 16 == 0) {
        *(GLOBAL float4 *)(c + offset) =
            make_float4(alpha * sums[0], alpha * sums[1], alpha * sums[2], alpha * sums[3]);
        return;
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        if (i < count) {
            c[offset + i] = blend(alpha, sums[i], beta, c + offset + i);
        }
    }
}

KERNEL(TILED_THREADS) tiled(PROBLEM) {
    SHARED float4 a_slices[2][SLICE_DEPTH * QUADS_A_STEP(BLOCK_ROWS)];
    SHARED float4 b_slices[2][SLICE_DEPTH * QUADS_A_STEP(BLOCK_COLUMNS)];
    BIND(const float, a);
    BIND(const float, b);
    BIND(float, c);
    const uint blocks_across = (uint)((n + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS);
    const long first_row = (long)(BLOCK_ID / blocks_across) * BLOCK_ROWS;
    const long first_column = (long)(BLOCK_ID % blocks_across) * BLOCK_COLUMNS;
    const long rows = m - first_row, columns = n - first_column;
    FIND_OWN_PART();
    a += TRANSPOSE_A ? first_row : first_row * lda;
    b += TRANSPOSE_B ? first_column * ldb : first_column;
    c += first_row * ldc + first_column;
    const uint down = THREAD_ID / THREADS_ACROSS, across = THREAD_ID % THREADS_ACROSS;

    float sums[THREAD_ROWS][THREAD_COLUMNS] = {{0}};
    float4 a_quads[QUADS_OF(BLOCK_ROWS)], b_quads[QUADS_OF(BLOCK_COLUMNS)];
    fetch_slice(a, lda, rows, k, BLOCK_ROWS, !TRANSPOSE_A, a_quads);
    fetch_slice(b, ldb, columns, k, BLOCK_COLUMNS, TRANSPOSE_B, b_quads);
    int turn = 0;
    for (long depth_left = k - SLICE_DEPTH; depth_left > -SLICE_DEPTH; depth_left -= SLICE_DEPTH) {
        share_slice(a_quads, BLOCK_ROWS, !TRANSPOSE_A, a_slices[turn]);
        share_slice(b_quads, BLOCK_COLUMNS, TRANSPOSE_B, b_slices[turn]);
        BARRIER();
        a += SLICE_DEPTH * (TRANSPOSE_A ? lda : 1);
        b += SLICE_DEPTH * (TRANSPOSE_B ? 1 : ldb);
        fetch_slice(a, lda, rows, depth_left, BLOCK_ROWS, !TRANSPOSE_A, a_quads);
        fetch_slice(b, ldb, columns, depth_left, BLOCK_COLUMNS, TRANSPOSE_B, b_quads);
        add_slice(a_slices[turn] + down, b_slices[turn] + across, sums);
        turn ^= 1;
    }

    UNROLL
    for (int i = 0; i < THREAD_ROWS; i++) {
        const int row = (i / 4 * THREADS_DOWN + down) * 4 + i % 4;
        UNROLL
        for (int j = 0; j < THREAD_COLUMNS; j += 4) {
            const int column = j * THREADS_ACROSS + 4 * across;
            write_quad(c, row * ldc + column, row < rows ? columns - column : 0, sums[i] + j, alpha, beta);
        }
    }
}

#endif
