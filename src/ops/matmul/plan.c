/* Chooses a method, blocks and tasks from the shape and the caches. No size is special. */
#include "ops/matmul/plan.h"

enum {
    /* Multiplications of whole vectors that take about 2 us, several times what handing out a task costs. */
    WORK_PER_THREAD = 12 << 10,
    /* The multiplications of about 1 ms. Tasks beyond one a thread even out busy cores, but move data between
     * their caches. */
    WORK_PER_EXTRA_TASK = 4 << 20,
    TASKS_PER_THREAD = 8,
    /* Reading a vector from beyond L1 takes about as long as multiplying this many. */
    READ_COST = 8,
    /* Bounds the scratch memory for a transposed A or C. Each task copies B anew, so not much less. */
    MAX_TASK_SIDE = 2048,
    MIN_EXTRA_TASK_ROWS = 512,
    /* A is read once for this many bytes of B's rows. */
    BLOCK_ROW_BYTES = 1024,
    NARROW_BLOCK_ROW_BYTES = 256,
    /* With no more rows of A than this, the tiles wait for a B that comes from beyond L2. */
    FEW_ROWS = 256,
    /* Narrow blocks repay their extra reads of A only if every side is this long. */
    MIN_SIDE_FOR_NARROW_BLOCKS = 768,
    /* For a B that comes from memory, the fewer the rows of A, the shallower the best block. */
    SHALLOW_DEPTH = 32,
    SHALLOW_BLOCK_ROWS = 96,
    /* Bounds the scratch memory for a transposed A. */
    MAX_TRANSPOSED_DEPTH = 512,
    L1_WAY_BYTES = 4096,
    /* Copying a strip of A pays only if this many panels read it. */
    PANELS_TO_REPAY_COPY = 12
};

/* A batch that shares its B, and whose A and C follow on without a gap, is one tall product. */
static void merge_batch(matmul_product *product) {
    if (product->stride_b == 0 && !product->transpose_a && product->stride_a == product->m * product->lda &&
        product->stride_c == product->m * product->ldc) {
        product->m *= product->batch_count;
        product->batch_count = 1;
    }
}

/* Whether to transpose the thin matrix and the result, and so spare the large matrix. */
static bool is_better_transposed(const matmul_kernels *kernels, const matmul_product *product) {
    int64_t thin = min_i64(product->m, product->n);
    int64_t wide = max_i64(product->m, product->n);
    bool large_is_transposed = product->m < product->n ? product->transpose_b : product->transpose_a;
    return large_is_transposed && !product->packed_b && thin <= 4 * (int64_t)kernels->lanes &&
           2 * thin * (product->k + wide) < wide * product->k;
}

static void transpose_product(matmul_plan *plan) {
    const matmul_product given = plan->product;
    matmul_product *product = &plan->product;
    product->m = given.n;
    product->n = given.m;
    product->a = given.b;
    product->b = given.a;
    product->lda = given.ldb;
    product->ldb = given.lda;
    product->stride_a = given.stride_b;
    product->stride_b = given.stride_a;
    product->transpose_a = !given.transpose_b;
    product->transpose_b = !given.transpose_a;
    plan->is_transposed = true;
    /* A contiguous vector is its own transpose. */
    plan->transpose_c = given.m > 1 && given.ldc > 1;
    if (!plan->transpose_c) {
        product->ldc = product->n;
    }
}

static void choose_method(matmul_plan *plan) {
    matmul_product *product = &plan->product;
    if (product->transpose_a && product->lda == 1) {
        product->transpose_a = false;
        product->lda = product->k;
    }
    plan->method = BY_TILES;
    if (product->packed_b) {
        plan->method = product->m == 1 && product->n > plan->kernels->panel_width ? BY_ROW : BY_TILES;
    } else if (suits_dots(plan->kernels, product->n, product->k)) {
        plan->method = BY_DOTS;
        if (!product->transpose_b && product->ldb == 1) {
            product->transpose_b = true;
            product->ldb = product->k;
        }
    } else if (product->m == 1 && !product->transpose_b && product->n > plan->kernels->panel_width) {
        plan->method = BY_ROW;
    }
}

/* The size of equal pieces of `total`, none much larger than `limit`. */
static int64_t even_piece(int64_t total, int64_t limit, int64_t unit) {
    return total <= limit ? total : round_up(divide_up(total, divide_up(total, max_i64(limit, unit))), unit);
}

static int64_t elements_in(const matmul_plan *plan, int64_t bytes) {
    return (int64_t)((uint64_t)bytes >> __builtin_ctz((unsigned)plan->kernels->size));
}

static bool rows_of_b_are_aligned(const matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    uint64_t elements =
        (uint64_t)elements_in(plan, (intptr_t)product->b) | (uint64_t)(product->ldb | product->stride_b);
    return (elements & (uint64_t)(plan->kernels->lanes - 1)) == 0;
}

static void set_block(matmul_plan *plan, int64_t depth, int64_t elements) {
    const int64_t width = plan->kernels->panel_width;
    plan->block_depth = even_piece(plan->product.k, depth, plan->kernels->line);
    plan->block_columns = max_i64(elements / (plan->block_depth * width), 1) * width;
}

static bool is_shallow(const matmul_plan *plan) {
    return plan->block_depth <= 2 * SHALLOW_DEPTH;
}

/* A deep block of one wide panel makes a quarter of the trips through C, but reads A four times as often.
 * That pays on AMD's cores. It is unmeasured on Intel's, whose L3 gives a core much less bandwidth. */
static bool suits_narrow_blocks(const matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    return plan->kernels->panel_width == elements_in(plan, NARROW_BLOCK_ROW_BYTES) &&
           !cpu_describe()->is_intel && !product->transpose_a &&
           min_i64(product->m, min_i64(product->n, product->k)) >= MIN_SIDE_FOR_NARROW_BLOCKS;
}

static void choose_tile_blocks(matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    const cpu_description *cpu = cpu_describe();
    const int64_t l1 = elements_in(plan, cpu->l1_bytes), l2 = elements_in(plan, cpu->l2_bytes);
    const int64_t m = product->m, n = product->n, k = product->k;
    const int64_t wide = elements_in(plan, BLOCK_ROW_BYTES),
                  narrow = elements_in(plan, NARROW_BLOCK_ROW_BYTES);
    const int64_t way = elements_in(plan, L1_WAY_BYTES);
    const int64_t columns = min_i64(round_up(n, plan->kernels->line), wide);
    const bool in_place = !product->transpose_b && !product->packed_b;
    const bool b_is_far = k * n > l2 / 2;
    const bool waits_for_b = b_is_far && m <= FEW_ROWS;
    if (waits_for_b && product->transpose_b) {
        /* Long runs of few columns, which the processor's own prefetcher follows. */
        set_block(plan, min_i64(l2 / 2 / m, l2 / 4 / narrow), l2 / 4);
    } else if (waits_for_b && in_place && m <= SHALLOW_BLOCK_ROWS && n > narrow) {
        /* Long runs of few rows of B. A deeper block would save trips through C, but C is small. */
        int64_t depth = m <= SHALLOW_BLOCK_ROWS / 2 ? SHALLOW_DEPTH : 2 * SHALLOW_DEPTH;
        set_block(plan, depth, depth * wide);
    } else if (suits_narrow_blocks(plan)) {
        set_block(plan, l2 / 2 / narrow, 0); /* The narrowest block is one panel. */
    } else {
        /* The rest of L2 is for A and C on their way through, and for the next block of B. */
        int64_t depth = (waits_for_b ? l2 / 4 : l2 / 2) / columns;
        set_block(plan, depth, b_is_far && m <= 2 * FEW_ROWS ? l2 / 4 : l2 / 2);
    }

    /* Loads that straddle cache lines, and rows so far apart that they crowd into few sets of the cache, slow
     * each strip. A copy pays from the fifth strip on; from the third if a panel's row is a single line, or
     * if straddling loads miss L2. */
    const bool aligned = rows_of_b_are_aligned(plan);
    /* A panel's rows would fall in so few sets of L1 that they push out A, and what is prefetched. */
    const bool crowds_l1 = b_is_far && product->ldb % (2 * wide) == 0;
    const bool serves_in_place =
        !crowds_l1 && plan->block_depth * product->ldb <= (aligned ? l2 / 2 : l1 / 2);
    const bool pays_sooner = plan->kernels->panel_width <= plan->kernels->line || (b_is_far && !aligned);
    const int64_t strips_without_copy = pays_sooner ? 2 : 4;
    plan->copy_b = in_place && !serves_in_place && m > strips_without_copy * TILE_ROWS;
    /* One strip reads B as fast as memory gives it, and one vector reads A as fast, with no time to spare. */
    plan->prefetch_b = b_is_far && !product->transpose_b && m > TILE_ROWS;
    plan->prefetch_a_and_c = m * (k + n) > l2 / 2 && n > plan->kernels->lanes && !is_shallow(plan);
    /* These rows all fall in one set of L1, and unless it has ways to spare, the panels push them out. */
    plan->copy_a =
        !product->transpose_a && product->lda % way == 0 && l1 / way < 2 * TILE_ROWS && !is_shallow(plan) &&
        min_i64(n, plan->block_columns) >= PANELS_TO_REPAY_COPY * (int64_t)plan->kernels->panel_width;

    /* Each strip takes a few elements from every row of a transposed A, so all of that has to stay near. */
    plan->transposed_tiles = product->transpose_a && k * (product->lda + max_i64(n, product->ldb)) <= l1;
    if (plan->transposed_tiles) {
        plan->copy_b = plan->prefetch_a_and_c = false;
    }
}

static void choose_blocks(matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    const cpu_description *cpu = cpu_describe();
    switch (plan->method) {
    case BY_TILES:
        choose_tile_blocks(plan);
        break;
    case BY_ROW: /* The row of C stays in L1. */
        plan->block_depth = min_i64(product->k, MAX_TASK_SIDE);
        plan->block_columns = round_up(elements_in(plan, cpu->l1_bytes) / 2, plan->kernels->panel_width);
        plan->prefetch_b = product->k * product->n > elements_in(plan, cpu->l2_bytes);
        break;
    case BY_DOTS: /* The columns of B stay in L2. */
        plan->block_depth =
            even_piece(product->k, elements_in(plan, cpu->l2_bytes) / 4 / product->n, plan->kernels->line);
        plan->block_columns = plan->kernels->panel_width;
        plan->prefetch_a_and_c =
            !product->transpose_a && product->m * product->k > elements_in(plan, cpu->l2_bytes);
        break;
    }
    if (product->transpose_a) {
        plan->block_depth =
            even_piece(product->k, min_i64(plan->block_depth, MAX_TRANSPOSED_DEPTH), plan->kernels->line);
    }
}

static int64_t work_of(const matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    double m = (double)product->m, n = (double)product->n;
    double work = (m * n + READ_COST * (m + n)) * (double)product->k * (double)product->batch_count /
                  plan->kernels->lanes;
    return work < 0x1p62 ? (int64_t)work : INT64_MAX;
}

/* Cuts each result into at most `parts` rectangles, so that the largest takes the least time. */
static void choose_grid(matmul_plan *plan, int64_t parts) {
    const int64_t width = plan->kernels->panel_width;
    const int64_t strips = divide_up(plan->product.m, TILE_ROWS);
    const int64_t panel_count = divide_up(plan->product.n, width);
    int64_t least = INT64_MAX;
    for (int64_t across = 1; across <= min_i64(parts, panel_count); across++) {
        int64_t down = min_i64(parts / across, strips);
        int64_t rows = divide_up(strips, down) * TILE_ROWS;
        int64_t columns = min_i64(divide_up(panel_count, across) * width, plan->product.n);
        int64_t cost = rows * columns + READ_COST * (rows + 2 * columns);
        if (cost < least) {
            least = cost;
            plan->row_parts = down;
            plan->column_parts = across;
        }
    }
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Cuts each rectangle into up to `pieces`, where that costs next to nothing: between blocks, which share no
 * work unless A is transposed, or else into long runs of rows. */
static void refine_grid(matmul_plan *plan, int64_t pieces) {
    const matmul_product *product = &plan->product;
    /* One row of A needs long runs of B, for the processor's prefetcher to follow. */
    const int64_t min_columns = plan->method == BY_ROW ? MAX_TASK_SIDE
                                : is_shallow(plan)     ? MAX_TASK_SIDE / 2
                                                       : plan->block_columns;
    const int64_t across = product->transpose_a ? 1 : divide_up(product->n, plan->column_parts * min_columns);
    if (across > 1 && plan->column_parts * across * plan->kernels->panel_width <= product->n) {
        plan->column_parts *= min_i64(across, pieces);
    } else {
        plan->row_parts *= max_i64(1, min_i64(pieces, product->m / (plan->row_parts * MIN_EXTRA_TASK_ROWS)));
    }
}

static void choose_tasks(const thread_pool *pool, matmul_plan *plan) {
    const matmul_product *product = &plan->product;
    const int64_t work = pool->threads > 1 ? work_of(plan) : 0;
    plan->threads = threads_for(pool, work, WORK_PER_THREAD);
    plan->batch_parts = plan->row_parts = plan->column_parts = 1;
    if (plan->threads > 1) {
        plan->batch_parts = min_i64(product->batch_count, (int64_t)plan->threads * TASKS_PER_THREAD);
        choose_grid(plan, plan->threads / greatest_common_divisor(plan->threads, plan->batch_parts));
        int64_t wanted = min_i64((int64_t)plan->threads * TASKS_PER_THREAD, work / WORK_PER_EXTRA_TASK);
        refine_grid(plan, max_i64(1, wanted / (plan->batch_parts * plan->row_parts * plan->column_parts)));
    }
    if (product->m > MAX_TASK_SIDE) {
        plan->row_parts *= divide_up(product->m, plan->row_parts * MAX_TASK_SIDE);
    }
    if (product->n > MAX_TASK_SIDE && plan->transpose_c) {
        plan->column_parts *= divide_up(product->n, plan->column_parts * MAX_TASK_SIDE);
    }
    plan->threads = (int32_t)min_i64(plan->threads, plan->batch_parts * plan->row_parts * plan->column_parts);
}

void matmul_plan_for(const thread_pool *pool, const matmul_kernels *kernels, const matmul_product *product,
                     matmul_plan *plan) {
    plan->kernels = kernels;
    plan->product = *product;
    plan->is_transposed = plan->transpose_c = plan->transposed_tiles = plan->copy_a = plan->copy_b =
        plan->prefetch_b = plan->prefetch_a_and_c = false;
    merge_batch(&plan->product);
    if (is_better_transposed(kernels, &plan->product)) {
        transpose_product(plan);
    }
    choose_method(plan);
    choose_blocks(plan);
    choose_tasks(pool, plan);
}
