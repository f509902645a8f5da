/* Chooses a method, blocks and tasks from the shape and the caches. No size is special. */
#include "ops/matmul/plan.h"

enum {
    /* Multiplications of whole vectors that take about 2 us, several times what handing out a task costs. */
    WORK_PER_THREAD = 12 << 10,
    /* Those of about 1 ms. Tasks beyond one a thread even out busy cores, but move data between their caches.
     */
    WORK_PER_EXTRA_TASK = 4 << 20,
    TASKS_PER_THREAD = 8,
    /* Reading a vector from beyond L1 takes about as long as multiplying this many. */
    READ_COST = 8,
    /* Bounds the scratch memory for a transposed A or C. Each task copies B anew, so not much less. */
    MAX_TASK_SIDE = 2048,
    MIN_EXTRA_TASK_ROWS = 512,
    /* A is read once for this many columns. With 128 to 512 a large product's speed stays within 3%. */
    BLOCK_COLUMNS = 256,
    NARROW_BLOCK_COLUMNS = 64,
    /* With 256 columns in all, narrow blocks lost 10%; with 768 of every side, they gained 1-5%. */
    MIN_SIDE_FOR_NARROW_BLOCKS = 768,
    /* Of a B that comes from memory, a block this deep was fastest for 16 and 32 rows of A, one twice as deep
     * for 64 rows, and an ordinary one for 128. */
    SHALLOW_DEPTH = 32,
    SHALLOW_BLOCK_ROWS = 96,
    /* Bounds the scratch memory for a transposed A. */
    MAX_TRANSPOSED_DEPTH = 512,
    L1_WAY_FLOATS = 1024,
    /* Copying a strip of A for 8 panels gained nothing. */
    PANELS_TO_REPAY_COPY = 12
};

/* A batch that shares its B, and whose A and C follow on without a gap, is one tall product. */
static void merge_batch(ridge_matmul_problem *problem) {
    if (problem->stride_b == 0 && !problem->transpose_a && problem->stride_a == problem->m * problem->lda &&
        problem->stride_c == problem->m * problem->ldc) {
        problem->m *= problem->batch_count;
        problem->batch_count = 1;
    }
}

/* Whether to transpose the thin matrix and the result, and so spare the large matrix. */
static bool is_better_transposed(const matmul_kernels *kernels, const ridge_matmul_problem *problem) {
    int64_t thin = min_i64(problem->m, problem->n);
    int64_t wide = max_i64(problem->m, problem->n);
    bool large_is_transposed = problem->m < problem->n ? problem->transpose_b : problem->transpose_a;
    return large_is_transposed && !problem->packed_b && thin <= 4 * (int64_t)kernels->lanes &&
           2 * thin * (problem->k + wide) < wide * problem->k;
}

static void transpose_problem(matmul_plan *plan) {
    const ridge_matmul_problem given = plan->problem;
    ridge_matmul_problem *problem = &plan->problem;
    problem->m = given.n;
    problem->n = given.m;
    problem->a = given.b;
    problem->b = given.a;
    problem->lda = given.ldb;
    problem->ldb = given.lda;
    problem->stride_a = given.stride_b;
    problem->stride_b = given.stride_a;
    problem->transpose_a = !given.transpose_b;
    problem->transpose_b = !given.transpose_a;
    /* A contiguous vector is its own transpose. */
    plan->transpose_c = given.m > 1 && given.ldc > 1;
    if (!plan->transpose_c) {
        problem->ldc = problem->n;
    }
}

static void choose_method(matmul_plan *plan) {
    ridge_matmul_problem *problem = &plan->problem;
    if (problem->transpose_a && problem->lda == 1) {
        problem->transpose_a = false;
        problem->lda = problem->k;
    }
    plan->method = BY_TILES;
    if (problem->packed_b) {
        return;
    }
    if (suits_dots(plan->kernels, problem->n, problem->k)) {
        plan->method = BY_DOTS;
        if (!problem->transpose_b && problem->ldb == 1) {
            problem->transpose_b = true;
            problem->ldb = problem->k;
        }
    } else if (problem->m == 1 && !problem->transpose_b && problem->n > plan->kernels->panel_width) {
        plan->method = BY_ROW;
    }
}

/* The size of equal pieces of `total`, none much larger than `limit`. */
static int64_t even_piece(int64_t total, int64_t limit, int64_t unit) {
    return total <= limit ? total : round_up(divide_up(total, divide_up(total, max_i64(limit, unit))), unit);
}

static int64_t floats_in(int64_t bytes) {
    return bytes / (int64_t)sizeof(float);
}

static bool rows_of_b_are_aligned(const matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    uint64_t floats = (uintptr_t)problem->b / sizeof(float) | (uint64_t)(problem->ldb | problem->stride_b);
    return (floats & (uint64_t)(plan->kernels->lanes - 1)) == 0;
}

static void set_block(matmul_plan *plan, int64_t depth, int64_t floats) {
    const int64_t width = plan->kernels->panel_width;
    plan->block_depth = even_piece(plan->problem.k, depth, LINE_FLOATS);
    plan->block_columns = max_i64(floats / (plan->block_depth * width), 1) * width;
}

static bool is_shallow(const matmul_plan *plan) {
    return plan->block_depth <= 2 * SHALLOW_DEPTH;
}

/* A deep block of one wide panel makes a quarter of the trips through C, but reads A four times as often.
 * That gained about 5% on Zen 5. It is unmeasured on Intel, whose L3 gives a core much less bandwidth. */
static bool suits_narrow_blocks(const matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    return plan->kernels->panel_width == NARROW_BLOCK_COLUMNS && !cpu_describe()->is_intel &&
           !problem->transpose_a &&
           min_i64(problem->m, min_i64(problem->n, problem->k)) >= MIN_SIDE_FOR_NARROW_BLOCKS;
}

static void choose_tile_blocks(matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    const cpu_description *cpu = cpu_describe();
    const int64_t l1 = floats_in(cpu->l1_bytes), l2 = floats_in(cpu->l2_bytes);
    const int64_t m = problem->m, n = problem->n, k = problem->k;
    const int64_t columns = min_i64(round_up(n, LINE_FLOATS), BLOCK_COLUMNS);
    const bool in_place = !problem->transpose_b && !problem->packed_b;
    const bool b_is_far = k * n > l2 / 2;
    const bool waits_for_b = b_is_far && m <= BLOCK_COLUMNS;
    if (waits_for_b && problem->transpose_b) {
        /* Long runs of few columns, which the processor's own prefetcher follows. */
        set_block(plan, min_i64(l2 / 2 / m, l2 / 4 / NARROW_BLOCK_COLUMNS), l2 / 4);
    } else if (waits_for_b && in_place && m <= SHALLOW_BLOCK_ROWS && n > NARROW_BLOCK_COLUMNS) {
        /* Likewise of few rows. A deeper block would save trips through C, but C is small. */
        int64_t depth = m <= SHALLOW_BLOCK_ROWS / 2 ? SHALLOW_DEPTH : 2 * SHALLOW_DEPTH;
        set_block(plan, depth, depth * BLOCK_COLUMNS);
    } else if (suits_narrow_blocks(plan)) {
        set_block(plan, l2 / 2 / NARROW_BLOCK_COLUMNS, 0); /* The narrowest block is one panel. */
    } else {
        /* The rest of L2 is for A and C on their way through, and for the next block of B. */
        int64_t depth = (waits_for_b ? l2 / 4 : l2 / 2) / columns;
        set_block(plan, depth, b_is_far && m <= 2 * BLOCK_COLUMNS ? l2 / 4 : l2 / 2);
    }

    /* Loads that straddle cache lines, and rows so far apart that they crowd into few sets of the cache, slow
     * each strip. A copy pays from the fifth strip on; from the third if a panel's row is a single line, or
     * if straddling loads miss L2. */
    const bool aligned = rows_of_b_are_aligned(plan);
    /* A shallow block is meant to stay in L1, and these rows would all fall in half of its sets or fewer. */
    const bool crowds_l1 = b_is_far && is_shallow(plan) && problem->ldb % (2 * BLOCK_COLUMNS) == 0;
    const bool serves_in_place =
        !crowds_l1 && plan->block_depth * problem->ldb <= (aligned ? l2 / 2 : l1 / 2);
    const bool pays_sooner = plan->kernels->panel_width <= LINE_FLOATS || (b_is_far && !aligned);
    const int64_t strips_without_copy = pays_sooner ? 2 : 4;
    plan->copy_b = in_place && !serves_in_place && m > strips_without_copy * TILE_ROWS;
    /* One strip reads B as fast as memory gives it, and one vector reads A as fast, with no time to spare. */
    plan->prefetch_b = b_is_far && !problem->transpose_b && m > TILE_ROWS;
    plan->prefetch_a_and_c = m * (k + n) > l2 / 2 && n > plan->kernels->lanes && !is_shallow(plan);
    /* These rows all fall in one set of L1, and unless it has ways to spare, the panels push them out.
     * Copying them gained 3-6% on Zen 3. */
    plan->copy_a =
        !problem->transpose_a && problem->lda % L1_WAY_FLOATS == 0 && l1 / L1_WAY_FLOATS < 2 * TILE_ROWS &&
        !is_shallow(plan) &&
        min_i64(n, plan->block_columns) >= PANELS_TO_REPAY_COPY * (int64_t)plan->kernels->panel_width;

    /* Each strip takes a few floats from every row of a transposed A, so all of that has to stay near. */
    plan->transposed_tiles = problem->transpose_a && k * (problem->lda + max_i64(n, problem->ldb)) <= l1;
    if (plan->transposed_tiles) {
        plan->copy_b = plan->prefetch_a_and_c = false;
    }
}

static void choose_blocks(matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    const cpu_description *cpu = cpu_describe();
    switch (plan->method) {
    case BY_TILES:
        choose_tile_blocks(plan);
        break;
    case BY_ROW: /* The row of C stays in L1. */
        plan->block_depth = min_i64(problem->k, MAX_TASK_SIDE);
        plan->block_columns = round_up(floats_in(cpu->l1_bytes) / 2, plan->kernels->panel_width);
        plan->prefetch_b = problem->k * problem->n > floats_in(cpu->l2_bytes);
        break;
    case BY_DOTS: /* The columns of B stay in L2. */
        plan->block_depth = even_piece(problem->k, floats_in(cpu->l2_bytes) / 4 / problem->n, LINE_FLOATS);
        plan->block_columns = plan->kernels->panel_width;
        plan->prefetch_a_and_c = !problem->transpose_a && problem->m * problem->k > floats_in(cpu->l2_bytes);
        break;
    }
    if (problem->transpose_a) {
        plan->block_depth =
            even_piece(problem->k, min_i64(plan->block_depth, MAX_TRANSPOSED_DEPTH), LINE_FLOATS);
    }
}

static int64_t work_of(const matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    double m = (double)problem->m, n = (double)problem->n;
    double work = (m * n + READ_COST * (m + n)) * (double)problem->k * (double)problem->batch_count /
                  plan->kernels->lanes;
    return work < 0x1p62 ? (int64_t)work : INT64_MAX;
}

/* Cuts each result into at most `parts` rectangles, so that the largest takes the least time. */
static void choose_grid(matmul_plan *plan, int64_t parts) {
    const int64_t width = plan->kernels->panel_width;
    const int64_t strips = divide_up(plan->problem.m, TILE_ROWS);
    const int64_t panel_count = divide_up(plan->problem.n, width);
    int64_t least = INT64_MAX;
    for (int64_t across = 1; across <= min_i64(parts, panel_count); across++) {
        int64_t down = min_i64(parts / across, strips);
        int64_t rows = divide_up(strips, down) * TILE_ROWS;
        int64_t columns = min_i64(divide_up(panel_count, across) * width, plan->problem.n);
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
    const ridge_matmul_problem *problem = &plan->problem;
    /* On Zen 3, one row of A went 15% slower through runs of B that were half as long. */
    const int64_t min_columns = plan->method == BY_ROW ? MAX_TASK_SIDE
                                : is_shallow(plan)     ? MAX_TASK_SIDE / 2
                                                       : plan->block_columns;
    const int64_t across = problem->transpose_a ? 1 : divide_up(problem->n, plan->column_parts * min_columns);
    if (across > 1 && plan->column_parts * across * plan->kernels->panel_width <= problem->n) {
        plan->column_parts *= min_i64(across, pieces);
    } else {
        plan->row_parts *= max_i64(1, min_i64(pieces, problem->m / (plan->row_parts * MIN_EXTRA_TASK_ROWS)));
    }
}

static void choose_tasks(const thread_pool *pool, matmul_plan *plan) {
    const ridge_matmul_problem *problem = &plan->problem;
    const int64_t work = pool->threads > 1 ? work_of(plan) : 0;
    plan->threads = threads_for(pool, work, WORK_PER_THREAD);
    plan->batch_parts = plan->row_parts = plan->column_parts = 1;
    if (plan->threads > 1) {
        plan->batch_parts = min_i64(problem->batch_count, (int64_t)plan->threads * TASKS_PER_THREAD);
        choose_grid(plan, plan->threads / greatest_common_divisor(plan->threads, plan->batch_parts));
        int64_t wanted = min_i64((int64_t)plan->threads * TASKS_PER_THREAD, work / WORK_PER_EXTRA_TASK);
        refine_grid(plan, max_i64(1, wanted / (plan->batch_parts * plan->row_parts * plan->column_parts)));
    }
    if (problem->m > MAX_TASK_SIDE) {
        plan->row_parts *= divide_up(problem->m, plan->row_parts * MAX_TASK_SIDE);
    }
    if (problem->n > MAX_TASK_SIDE && plan->transpose_c) {
        plan->column_parts *= divide_up(problem->n, plan->column_parts * MAX_TASK_SIDE);
    }
    plan->threads = (int32_t)min_i64(plan->threads, plan->batch_parts * plan->row_parts * plan->column_parts);
}

void matmul_plan_for(const thread_pool *pool, const matmul_kernels *kernels,
                     const ridge_matmul_problem *problem, matmul_plan *plan) {
    plan->kernels = kernels;
    plan->problem = *problem;
    plan->transpose_c = plan->transposed_tiles = plan->copy_a = plan->copy_b = plan->prefetch_b =
        plan->prefetch_a_and_c = false;
    merge_batch(&plan->problem);
    if (is_better_transposed(kernels, &plan->problem)) {
        transpose_problem(plan);
    }
    choose_method(plan);
    choose_blocks(plan);
    choose_tasks(pool, plan);
}
