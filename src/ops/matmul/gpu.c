/* Launches the kernels of matmul.cl, on every kind of GPU, and that of pipelined.cu. matmul.cl defines the
 * terms. */
#include "ops/matmul/variants.h"

#include "core/status.h"

#include <stdio.h>

extern const char matmul_cl[];
extern const char pipelined_cu[];

enum { ELEMENT_THREADS = 256, MAX_BATCH_A_LAUNCH = 65535 /* CUDA's limit on a grid's second axis. */ };

typedef struct {
    int block_rows, block_columns, slice_depth, thread_rows, thread_columns;
} tiling;

static const tiling large_tiling = {128, 128, 8, 8, 8};
static const tiling small_tiling = {64, 64, 16, 4, 4};
/* A CPU saves a thread's registers at every barrier. On PoCL at 1024 this is 1.5x the small tiling and 7x the
 * large. */
static const tiling processor_tiling = {32, 64, 32, 4, 16};

static int64_t tile_count(const tiling *tiles, const matmul_product *product) {
    return divide_up(product->m, tiles->block_rows) * divide_up(product->n, tiles->block_columns);
}

typedef struct {
    uint32_t parts;
    int64_t depth;
} split;

/* Cuts the depth so that there are about `wanted_blocks`, where a whole product makes `blocks`. That number
 * is not the device's own, so the order of the sums depends on the shape alone, and is alike on every GPU. */
static split choose_split(const device *gpu, const matmul_product *product, int64_t blocks,
                          int64_t wanted_blocks) {
    enum { LEAST_DEPTH = 256, DEPTH_UNIT = 128, MOST_PARTS = 256, BLOCKS_FOR_PROCESSOR = 8 };
    wanted_blocks = gpu->info.is_processor ? BLOCKS_FOR_PROCESSOR : wanted_blocks;
    const int64_t parts = min_i64(
        min_i64(wanted_blocks / (blocks * product->batch_count), product->k / LEAST_DEPTH), MOST_PARTS);
    if (parts < 2) {
        return (split){1, product->k};
    }
    const int64_t depth = round_up(divide_up(product->k, parts), DEPTH_UNIT);
    return (split){(uint32_t)divide_up(product->k, depth), depth};
}

static split split_for_tiles(const device *gpu, const matmul_product *product) {
    enum { WANTED_BLOCKS = 384 };
    return choose_split(gpu, product, tile_count(&small_tiling, product), WANTED_BLOCKS);
}

/* On a GPU, large tiles, unless they would leave multiprocessors idle or lie half outside the matrix. */
static const tiling *choose_tiling(const device *gpu, const matmul_product *product, split cut) {
    if (gpu->info.is_processor) {
        return &processor_tiling;
    }
    bool fills_tiles = min_i64(product->m, product->n) > small_tiling.block_rows;
    bool fills_device =
        tile_count(&large_tiling, product) * product->batch_count * cut.parts >= gpu->info.processors;
    return fills_tiles && fills_device ? &large_tiling : &small_tiling;
}

/* A build of matmul.cl. */
typedef struct {
    char text[256];
} program_defines;

static program_defines define_program(const matmul_product *product, const char *shape) {
    program_defines defines;
    snprintf(defines.text, sizeof defines.text,
             "-DDOUBLES=%d -DTRANSPOSE_A=%d -DTRANSPOSE_B=%d -DELEMENT_THREADS=%d %s",
             product->dtype == RIDGE_FLOAT64, product->transpose_a, product->transpose_b, ELEMENT_THREADS,
             shape);
    return defines;
}

static program_defines define_tiles(const matmul_product *product, const tiling *tiles) {
    char shape[128];
    snprintf(shape, sizeof shape,
             "-DBLOCK_ROWS=%d -DBLOCK_COLUMNS=%d -DSLICE_DEPTH=%d -DTHREAD_ROWS=%d -DTHREAD_COLUMNS=%d",
             tiles->block_rows, tiles->block_columns, tiles->slice_depth, tiles->thread_rows,
             tiles->thread_columns);
    return define_program(product, shape);
}

static ridge_status launch_batch(device *gpu, const matmul_product *product, split cut,
                                 kernel_launch launch) {
    const matmul_scalar alpha = scalar_of(product->dtype, product->alpha),
                        beta = scalar_of(product->dtype, product->beta);
    for (int64_t first = 0; first < product->batch_count; first += MAX_BATCH_A_LAUNCH) {
        const kernel_argument arguments[] = {
            BUFFER_ARGUMENT(product->a + bytes_in(product, first * product->stride_a)),
            BUFFER_ARGUMENT(product->b + bytes_in(product, first * product->stride_b)),
            BUFFER_ARGUMENT(product->c + bytes_in(product, first * product->stride_c)),
            VALUE_ARGUMENT(product->m),
            VALUE_ARGUMENT(product->n),
            VALUE_ARGUMENT(product->k),
            VALUE_ARGUMENT(product->lda),
            VALUE_ARGUMENT(product->ldb),
            VALUE_ARGUMENT(product->ldc),
            VALUE_ARGUMENT(product->stride_a),
            VALUE_ARGUMENT(product->stride_b),
            VALUE_ARGUMENT(product->stride_c),
            {&alpha, (size_t)bytes_in(product, 1)},
            {&beta, (size_t)bytes_in(product, 1)},
            VALUE_ARGUMENT(cut.parts),
            VALUE_ARGUMENT(cut.depth),
        };
        launch.arguments = arguments;
        launch.argument_count = COUNT_OF(arguments);
        /* Only a small batch is ever split. */
        launch.blocks[1] = min_i64(product->batch_count - first, MAX_BATCH_A_LAUNCH) * cut.parts;
        TRY(gpu->backend->launch(gpu, &launch));
    }
    return RIDGE_OK;
}

static ridge_status launch_parts(ridge_context *context, const matmul_product *product, split cut,
                                 kernel_launch launch, const program_defines *adder, arena *scope) {
    device *gpu = context->device;
    matmul_product partial = *product;
    partial.alpha = 1;
    partial.beta = 0;
    partial.ldc = product->n;
    partial.stride_c = product->m * product->n;
    TRY(context_queued_scratch(context, scope,
                               bytes_in(product, partial.stride_c * product->batch_count * cut.parts),
                               (void **)&partial.c));
    const float alpha = (float)product->alpha, beta = (float)product->beta;
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(partial.c), BUFFER_ARGUMENT(product->c),  VALUE_ARGUMENT(product->m),
        VALUE_ARGUMENT(product->n), VALUE_ARGUMENT(product->ldc), VALUE_ARGUMENT(product->stride_c),
        VALUE_ARGUMENT(alpha),      VALUE_ARGUMENT(beta),         VALUE_ARGUMENT(cut.parts),
    };
    kernel_launch addition = {NULL,
                              {divide_up(partial.stride_c, ELEMENT_THREADS), product->batch_count},
                              ELEMENT_THREADS,
                              arguments,
                              COUNT_OF(arguments)};
    TRY(device_kernel(gpu, matmul_cl, adder->text, "add_parts", &addition.kernel));
    TRY(launch_batch(gpu, &partial, cut, launch));
    return gpu->backend->launch(gpu, &addition);
}

/* `adder` is any build of matmul.cl for floats. The caller's own saves compiling another. */
static ridge_status launch_product(ridge_context *context, const matmul_product *product, split cut,
                                   kernel_launch launch, program_defines adder) {
    if (cut.parts == 1) {
        return launch_batch(context->device, product, cut, launch);
    }
    arena scope = {0};
    ridge_status status = launch_parts(context, product, cut, launch, &adder, &scope);
    arena_release(&scope);
    return status;
}

ridge_status matmul_naive(ridge_context *context, const matmul_product *product) {
    kernel_launch launch = {.blocks = {divide_up(product->m * product->n, ELEMENT_THREADS)},
                            .block_threads = ELEMENT_THREADS};
    TRY(device_kernel(context->device, matmul_cl, define_tiles(product, &small_tiling).text, "naive",
                      &launch.kernel));
    return launch_batch(context->device, product, (split){1, product->k}, launch);
}

static bool is_thin(const matmul_product *product) {
    enum { MOST_FEW = 8 };
    return min_i64(product->m, product->n) <= MOST_FEW;
}

static ridge_status multiply_thin(ridge_context *context, const matmul_product *product) {
    enum { THREADS = 128, WANTED_BLOCKS = 1024 };
    const bool few_columns = product->n < product->m;
    const int64_t count = min_i64(product->m, product->n);
    /* Along the wide operand's contiguous axis, neighbouring threads cover 512 or 256 bytes. */
    const int across = (few_columns ? !product->transpose_a : product->transpose_b) ? THREADS / 32 : 16;
    char shape[128];
    snprintf(shape, sizeof shape, "-DFEW=%d -DFEW_COLUMNS=%d -DTHIN_ACROSS=%d -DTHIN_DOWN=%d",
             count == 1   ? 1
             : count <= 4 ? 4
                          : 8,
             few_columns, across, THREADS / across);
    const program_defines defines = define_program(product, shape);
    kernel_launch launch = {.blocks = {divide_up(max_i64(product->m, product->n), INT64_C(4) * across)},
                            .block_threads = THREADS};
    TRY(device_kernel(context->device, matmul_cl, defines.text, "thin", &launch.kernel));
    const split cut = choose_split(context->device, product, launch.blocks[0], WANTED_BLOCKS);
    return launch_product(context, product, cut, launch, defines);
}

static kernel_launch launch_for(const tiling *tiles, const matmul_product *product) {
    return (kernel_launch){.blocks = {tile_count(tiles, product)},
                           .block_threads = tiles->block_rows / tiles->thread_rows *
                                            (tiles->block_columns / tiles->thread_columns)};
}

ridge_status matmul_tiled(ridge_context *context, const matmul_product *product) {
    if (is_thin(product)) {
        return multiply_thin(context, product);
    }
    const split cut = split_for_tiles(context->device, product);
    const tiling *tiles = choose_tiling(context->device, product, cut);
    const program_defines defines = define_tiles(product, tiles);
    kernel_launch launch = launch_for(tiles, product);
    TRY(device_kernel(context->device, matmul_cl, defines.text, "tiled", &launch.kernel));
    return launch_product(context, product, cut, launch, defines);
}

typedef struct {
    tiling tiles;
    int stages, resident_blocks;
    double speed; /* An estimate, with every multiprocessor busy, as a share of the best one's. */
} pipeline;

static const pipeline pipelines[] = {
    {{128, 256, 8, 8, 16}, 3, 1, 1},
    {{128, 128, 8, 8, 8}, 3, 2, 0.9},
    {{64, 64, 16, 4, 8}, 3, 4, 0.7},
};

/* The one with which the busiest multiprocessor finishes first. */
static const pipeline *choose_pipeline(const device *gpu, const matmul_product *product, split cut) {
    const pipeline *best = NULL;
    double best_time = 0;
    for (const pipeline *next = pipelines; next < pipelines + COUNT_OF(pipelines); next++) {
        int64_t tiles_each = divide_up(tile_count(&next->tiles, product) * product->batch_count * cut.parts,
                                       gpu->info.processors);
        double time = (double)tiles_each * next->tiles.block_rows * next->tiles.block_columns / next->speed;
        if (!best || time < best_time) {
            best = next;
            best_time = time;
        }
    }
    return best;
}

static bool moves_by_fours(const void *data, stored_matrices stored) {
    return (uintptr_t)data % (4 * sizeof(float)) == 0 &&
           (stored.columns | stored.leading | stored.stride) % 4 == 0;
}

ridge_status matmul_pipelined(ridge_context *context, const matmul_product *product) {
    if (is_thin(product)) {
        return multiply_thin(context, product);
    }
    const split cut = split_for_tiles(context->device, product);
    const pipeline *chosen = choose_pipeline(context->device, product, cut);
    const bool wide_c = cut.parts > 1 ? product->n % 4 == 0 : moves_by_fours(product->c, stored_c(product));
    const tiling *tiles = &chosen->tiles;
    char defines[320];
    snprintf(defines, sizeof defines,
             "-DBLOCK_ROWS=%d -DBLOCK_COLUMNS=%d -DSLICE_DEPTH=%d -DTHREAD_ROWS=%d -DTHREAD_COLUMNS=%d "
             "-DSTAGES=%d "
             "-DRESIDENT_BLOCKS=%d -DALONG_DEPTH_A=%d -DALONG_DEPTH_B=%d -DWIDE_A=%d -DWIDE_B=%d -DWIDE_C=%d "
             "-DDEPTH=%s",
             tiles->block_rows, tiles->block_columns, tiles->slice_depth, tiles->thread_rows,
             tiles->thread_columns, chosen->stages, chosen->resident_blocks, !product->transpose_a,
             product->transpose_b, product->transpose_a && moves_by_fours(product->a, stored_a(product)),
             !product->transpose_b && moves_by_fours(product->b, stored_b(product)), wide_c,
             product->k > INT32_MAX ? "long" : "int");
    kernel_launch launch = launch_for(tiles, product);
    TRY(device_kernel(context->device, pipelined_cu, defines, "pipelined", &launch.kernel));
    return launch_product(context, product, cut, launch, define_tiles(product, &small_tiling));
}

ridge_status matmul_pack_on_gpu(ridge_context *context, const matmul_product *product, void *packed,
                                int64_t width) {
    device *gpu = context->device;
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(product->b), BUFFER_ARGUMENT(packed),      VALUE_ARGUMENT(product->k),
        VALUE_ARGUMENT(product->n),  VALUE_ARGUMENT(product->ldb), VALUE_ARGUMENT(width),
    };
    kernel_launch launch = {.blocks = {divide_up(product->k * width, ELEMENT_THREADS)},
                            .block_threads = ELEMENT_THREADS,
                            .arguments = arguments,
                            .argument_count = COUNT_OF(arguments)};
    TRY(device_kernel(gpu, matmul_cl, define_tiles(product, &small_tiling).text, "pack", &launch.kernel));
    return gpu->backend->launch(gpu, &launch);
}
