/* Launches the kernels of matmul.cl, on CUDA and OpenCL alike, and that of pipelined.cu. */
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

/* On a GPU, large tiles, unless they would leave multiprocessors idle or lie half outside the matrix. */
static const tiling *choose_tiling(const device *gpu, const matmul_product *product) {
    if (gpu->info.is_processor) {
        return &processor_tiling;
    }
    bool fills_tiles = min_i64(product->m, product->n) > small_tiling.block_rows;
    bool fills_device = tile_count(&large_tiling, product) * product->batch_count >= gpu->info.processors;
    return fills_tiles && fills_device ? &large_tiling : &small_tiling;
}

static ridge_status find_kernel(device *gpu, const char *name, const matmul_product *product,
                                const tiling *tiles, void **kernel) {
    char defines[256];
    snprintf(defines, sizeof defines,
             "-DDOUBLES=%d -DTRANSPOSE_A=%d -DTRANSPOSE_B=%d -DELEMENT_THREADS=%d -DBLOCK_ROWS=%d "
             "-DBLOCK_COLUMNS=%d "
             "-DSLICE_DEPTH=%d -DTHREAD_ROWS=%d -DTHREAD_COLUMNS=%d",
             product->dtype == RIDGE_FLOAT64, product->transpose_a, product->transpose_b, ELEMENT_THREADS,
             tiles->block_rows, tiles->block_columns, tiles->slice_depth, tiles->thread_rows,
             tiles->thread_columns);
    return device_kernel(gpu, matmul_cl, defines, name, kernel);
}

static ridge_status launch_batch(device *gpu, const matmul_product *product, kernel_launch launch) {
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
        };
        launch.arguments = arguments;
        launch.argument_count = COUNT_OF(arguments);
        launch.blocks[1] = min_i64(product->batch_count - first, MAX_BATCH_A_LAUNCH);
        TRY(gpu->backend->launch(gpu, &launch));
    }
    return RIDGE_OK;
}

ridge_status matmul_naive(ridge_context *context, const matmul_product *product) {
    kernel_launch launch = {.blocks = {divide_up(product->m * product->n, ELEMENT_THREADS)},
                            .block_threads = ELEMENT_THREADS};
    TRY(find_kernel(context->device, "naive", product, &small_tiling, &launch.kernel));
    return launch_batch(context->device, product, launch);
}

static kernel_launch launch_for(const tiling *tiles, const matmul_product *product) {
    return (kernel_launch){.blocks = {tile_count(tiles, product)},
                           .block_threads = tiles->block_rows / tiles->thread_rows *
                                            (tiles->block_columns / tiles->thread_columns)};
}

ridge_status matmul_tiled(ridge_context *context, const matmul_product *product) {
    const tiling *tiles = choose_tiling(context->device, product);
    kernel_launch launch = launch_for(tiles, product);
    TRY(find_kernel(context->device, "tiled", product, tiles, &launch.kernel));
    return launch_batch(context->device, product, launch);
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
static const pipeline *choose_pipeline(const device *gpu, const matmul_product *product) {
    const pipeline *best = NULL;
    double best_time = 0;
    for (const pipeline *next = pipelines; next < pipelines + COUNT_OF(pipelines); next++) {
        int64_t tiles_each =
            divide_up(tile_count(&next->tiles, product) * product->batch_count, gpu->info.processors);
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
    const pipeline *chosen = choose_pipeline(context->device, product);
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
             !product->transpose_b && moves_by_fours(product->b, stored_b(product)),
             moves_by_fours(product->c, stored_c(product)), product->k > INT32_MAX ? "long" : "int");
    kernel_launch launch = launch_for(tiles, product);
    TRY(device_kernel(context->device, pipelined_cu, defines, "pipelined", &launch.kernel));
    return launch_batch(context->device, product, launch);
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
    TRY(find_kernel(gpu, "pack", product, &small_tiling, &launch.kernel));
    return gpu->backend->launch(gpu, &launch);
}
