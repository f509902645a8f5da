/* Launches lookup.cl. Consecutive tables that one kernel can serve share a launch where addresses are flat.
 * They are described in the kernel's arguments, so a lookup uploads nothing and waits for nothing. */
#include "ops/embedding/faults.h"

#include "core/status.h"
#include "device/staging.h"
#include "ops/embedding/resolve.h"

#include <stdio.h>
#include <string.h>

extern const char lookup_cl[];
extern const char offsets_cl[];

enum {
    TEAM = 32,
    CUDA_TEAMS = 4,
    /* As many as fit in CUDA's 4 KB of arguments. */
    TABLES_PER_LAUNCH = 64,
    OFFSET_THREADS = 256,
    MAX_OFFSET_BLOCKS = 128
};

/* These mirror lookup.cl. */
enum { FAULT_START = 1, FAULT_BAG, FAULT_INDEX, FAULT_MAPPING };

typedef struct {
    int64_t rows_at, route_at;
    int64_t index_limit, row_count, padding_index;
    int32_t dim, route, number, column;
} table_facts;

typedef struct {
    int64_t batch_size, table_count, index_count, positional_weight_count, output_stride;
    int32_t wide_indices, wide_bags, form, mean, weighted, wide_stores;
    table_facts tables[TABLES_PER_LAUNCH];
} lookup_facts;

/* What a kernel is built for. */
typedef struct {
    int32_t bits, each, aligned, wide_rows;
} kernel_choice;

static ridge_status explain_fault(const int64_t record[FAULT_WORDS]) {
    switch (record[0]) {
    case FAULT_START:
        return bad_bag_start(record[1]);
    case FAULT_BAG:
        return bad_bag((ridge_bag_form)record[1], record[2], record[3], record[4], record[5], record[6]);
    case FAULT_INDEX:
        return bad_index(record[1], record[2], record[3], record[4], record[5], record[6]);
    default:
        return bad_mapping_value(record[1], record[2], record[3]);
    }
}

static kernel_choice choose_kernel(const ridge_embedding_table *table) {
    const ridge_embedding_layout *layout = &table->layout;
    kernel_choice choice = {layout->bits, 1, ((uintptr_t)layout->rows | (uint64_t)table->row_bytes) % 4 == 0,
                            layout->row_count > UINT32_MAX};
    /* The fewest columns a thread with which the team covers a row, up to 8 of them or 16 bytes. */
    while (choice.aligned && choice.each * TEAM < layout->dim && layout->dim % (2 * choice.each) == 0 &&
           choice.each < 8 && choice.each * layout->bits < 128) {
        choice.each *= 2;
    }
    return choice;
}

static const void *route_address(const ridge_embedding_table *table) {
    return table->ranks ? (const void *)table->ranks : table->layout.mapping;
}

static table_facts describe_table(const ridge_embedding_table *table, const ridge_embedding_table *first,
                                  int64_t number, int64_t column) {
    return (table_facts){
        .rows_at = (int64_t)((uintptr_t)table->layout.rows - (uintptr_t)first->layout.rows),
        .route_at = (int64_t)((uintptr_t)route_address(table) - (uintptr_t)route_address(first)),
        .index_limit = table->index_limit,
        .row_count = table->layout.row_count,
        .padding_index = table->layout.padding_index,
        .dim = (int32_t)table->layout.dim,
        .route = route_of(table),
        .number = (int32_t)number,
        .column = (int32_t)column,
    };
}

typedef struct {
    device *gpu;
    const ridge_embedding_problem *problem;
    void *fault;
    lookup_facts facts;
} gpu_lookup;

static int tables_per_launch(const device *gpu) {
    return device_can(gpu, CAN_REACH_ACROSS_BUFFERS) ? TABLES_PER_LAUNCH : 1;
}

/* Launches the first `count` tables of the facts, whose columns are counted from `output`. */
static ridge_status launch_tables(gpu_lookup *job, const ridge_embedding_table *first, int count,
                                  float *output) {
    device *gpu = job->gpu;
    kernel_choice choice = choose_kernel(first);
    int teams = device_can(gpu, CAN_USE_WARPS) ? CUDA_TEAMS : 1;
    char defines[128];
    snprintf(defines, sizeof defines, "-DBITS=%d -DEACH=%d -DALIGNED=%d -DROW=%s -DTEAMS=%d -DTABLES=%d",
             choice.bits, choice.each, choice.aligned, choice.wide_rows ? "ulong" : "uint", teams,
             tables_per_launch(gpu));
    job->facts.wide_stores = (uintptr_t)output % 16 == 0 && job->problem->output_stride % 4 == 0;
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(first->layout.rows),
        BUFFER_ARGUMENT(route_address(first)),
        BUFFER_ARGUMENT(job->problem->indices),
        BUFFER_ARGUMENT(job->problem->bags),
        BUFFER_ARGUMENT(job->problem->weights),
        BUFFER_ARGUMENT(output),
        BUFFER_ARGUMENT(job->fault),
        {&job->facts, offsetof(lookup_facts, tables) + (size_t)tables_per_launch(gpu) * sizeof(table_facts)},
    };
    kernel_launch launch = {NULL,
                            {divide_up(job->problem->batch_size, teams), count},
                            teams * TEAM,
                            arguments,
                            COUNT_OF(arguments)};
    TRY(device_kernel(gpu, lookup_cl, defines, "pool_bags", &launch.kernel));
    return gpu->backend->launch(gpu, &launch);
}

static bool share_kernel(const ridge_embedding_table *a, const ridge_embedding_table *b) {
    kernel_choice first = choose_kernel(a), second = choose_kernel(b);
    return memcmp(&first, &second, sizeof first) == 0;
}

static ridge_status launch_all(gpu_lookup *job, ridge_embedding_table *const *tables) {
    float *output = job->problem->output;
    for (int64_t next = 0; next < job->facts.table_count;) {
        const ridge_embedding_table *first = tables[next];
        int count = 0;
        int64_t column = 0;
        do {
            job->facts.tables[count++] = describe_table(tables[next], first, next, column);
            column += tables[next++]->layout.dim;
        } while (next < job->facts.table_count && count < tables_per_launch(job->gpu) &&
                 share_kernel(first, tables[next]));
        TRY(launch_tables(job, first, count, output));
        output += column;
    }
    return RIDGE_OK;
}

/* Points the problem's bags at 64-bit offsets, in the context's scratch memory. */
static ridge_status lengths_to_offsets(ridge_context *context, ridge_embedding_problem *problem,
                                       int64_t count) {
    device *gpu = context->device;
    int64_t *block_sums = NULL;
    TRY(context_scratch(context, (MAX_OFFSET_BLOCKS + count + 1) * (int64_t)sizeof(int64_t),
                        (void **)&block_sums));
    int32_t wide = problem->bag_dtype == RIDGE_INT64, is_second = 0;
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(problem->bags), VALUE_ARGUMENT(wide),
        VALUE_ARGUMENT(count),          VALUE_ARGUMENT(is_second),
        BUFFER_ARGUMENT(block_sums),    BUFFER_ARGUMENT(block_sums + MAX_OFFSET_BLOCKS)};
    int64_t blocks = min_i64(divide_up(count, 4 * OFFSET_THREADS), MAX_OFFSET_BLOCKS);
    kernel_launch launch = {NULL, {blocks}, OFFSET_THREADS, arguments, COUNT_OF(arguments)};
    TRY(device_kernel(gpu, offsets_cl, "", "running_sums", &launch.kernel));
    TRY(blocks > 1 ? gpu->backend->launch(gpu, &launch) : RIDGE_OK);
    is_second = 1;
    problem->bags = block_sums + MAX_OFFSET_BLOCKS;
    problem->bag_dtype = RIDGE_INT64;
    return gpu->backend->launch(gpu, &launch);
}

/* A GPU faults on a misaligned access, after which CUDA is of no more use to the process. */
static ridge_status check_aligned(const void *array, int64_t size, const char *name) {
    return (uintptr_t)array % (uint64_t)size == 0
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "%s must be at a multiple of %" PRId64 " bytes on a GPU", name,
                      size);
}

static ridge_status stage_problem(staging *stage, ridge_embedding_problem *problem, int64_t bag_total,
                                  int64_t width) {
    int64_t bag_values = bag_total + (problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END);
    int64_t weight_count =
        problem->positional_weight_count ? problem->positional_weight_count : problem->index_count;
    TRY(stage_input(stage, &problem->indices, problem->index_count * dtype_size(problem->index_dtype)));
    TRY(stage_input(stage, &problem->bags, bag_values * dtype_size(problem->bag_dtype)));
    TRY(stage_input(stage, (const void **)&problem->weights, weight_count * (int64_t)sizeof(float)));
    const tensor output = lookup_output(problem, width);
    return stage_view(stage, &output, false, (void **)&problem->output);
}

static ridge_status queue_lookup(staging *stage, ridge_embedding_table *const *tables, int64_t table_count,
                                 ridge_embedding_problem problem, int64_t width) {
    int64_t bag_total = table_count * problem.batch_size;
    TRY(stage_problem(stage, &problem, bag_total, width));
    TRY(check_aligned(problem.indices, dtype_size(problem.index_dtype), "indices"));
    TRY(check_aligned(problem.bags, dtype_size(problem.bag_dtype), "bags"));
    TRY(problem.bag_form == RIDGE_BAG_LENGTHS ? lengths_to_offsets(stage->context, &problem, bag_total)
                                              : RIDGE_OK);
    gpu_lookup job = {stage->context->device, &problem,
                      .facts = {.batch_size = problem.batch_size,
                                .table_count = table_count,
                                .index_count = problem.index_count,
                                .positional_weight_count = problem.positional_weight_count,
                                .output_stride = problem.output_stride,
                                .wide_indices = problem.index_dtype == RIDGE_INT64,
                                .wide_bags = problem.bag_dtype == RIDGE_INT64,
                                .form = problem.bag_form,
                                .mean = problem.pooling == RIDGE_POOLING_MEAN,
                                .weighted = problem.weights != NULL}};
    TRY(context_fault_record(stage->context, explain_fault, &job.fault));
    return launch_all(&job, tables);
}

ridge_status embedding_lookup_gpu(ridge_context *context, ridge_embedding_table *const *tables,
                                  int64_t table_count, const ridge_embedding_problem *problem,
                                  int64_t width) {
    staging stage = {context};
    ridge_status status = staging_finish(&stage, queue_lookup(&stage, tables, table_count, *problem, width));
    if (status == RIDGE_INVALID_ARGUMENT && context->pointers == RIDGE_POINTERS_HOST) {
        /* A kernel reports whichever fault it met first. Here the first in the input can be named. */
        TRY(check_bags(problem, table_count * problem->batch_size));
        TRY(check_indices(tables, table_count, problem));
    }
    return status;
}
