/* Launches lookup.cl. Consecutive tables that one kernel can serve share a launch where addresses are flat.
 * They are described in the kernel's arguments, so a lookup uploads nothing and waits for nothing. */
#include "ops/embedding/faults.h"

#include "core/floats.h"
#include "core/status.h"
#include "device/staging.h"
#include "ops/embedding/resolve.h"

#include <stdio.h>
#include <string.h>

extern const char lookup_cl[];
extern const char offsets_cl[];

enum {
    TEAMS_IN_BLOCK = 4,
    /* As many as fit in CUDA's 4 KB of arguments. */
    TABLES_PER_LAUNCH = 32,
    OFFSET_THREADS = 256,
    MAX_OFFSET_BLOCKS = 128
};

/* These mirror lookup.cl. */
enum { FAULT_START = 1, FAULT_BAG, FAULT_INDEX, FAULT_INDEX_COUNT, FAULT_MAPPING };

typedef struct {
    int64_t rows_at, route_at, output_at, unknown_count_at; /* Bytes from the launch's first table's. */
    int64_t index_limit, row_count, padding_index, unknown_index;
    int64_t first_bag, batch_size, output_stride;
    int64_t own_rows; /* The rows of an output that has_own_rows, or else -1. */
    int32_t dim, row_stride, route, number, unknown, mean;
} table_facts;

typedef struct {
    int64_t bag_total, index_count, positional_weight_count;
    int32_t wide_indices, wide_bags, form, weighted, has_many_tables;
    table_facts tables[TABLES_PER_LAUNCH];
} lookup_facts;

/* What a kernel is built for. */
typedef struct {
    int32_t bits, each, alignment, wide_rows, is_tbe, pooling;
} kernel_choice;

static ridge_status explain_fault(const int64_t record[FAULT_WORDS]) {
    switch (record[0]) {
    case FAULT_START:
        return bad_bag_start(record[1]);
    case FAULT_BAG:
        return bad_bag((ridge_bag_form)record[1], record[2], record[3], record[4], record[5], record[6]);
    case FAULT_INDEX:
        return bad_index(label_by_number(record[1]), record[2], record[3], record[4], record[5], record[6]);
    case FAULT_INDEX_COUNT:
        return bad_index_count(label_by_number(record[1]), record[2], record[3]);
    default:
        return bad_mapping_value(record[1], record[2], record[3]);
    }
}

static kernel_choice choose_kernel(const device *gpu, const feature *own) {
    const ridge_embedding_layout *layout = &own->table->layout;
    const row_format *format = &own->table->format;
    const uint64_t starts = (uintptr_t)layout->rows | (uint64_t)(format->stride | format->codes_at);
    const bool is_aligned = (starts | (uint64_t)format->affine_at) % 4 == 0;
    kernel_choice choice = {
        layout->bits,         1,
        is_aligned ? 4 : 1,   layout->row_count > UINT32_MAX,
        format->codes_at > 0, own->pooling == RIDGE_POOLING_MEAN ? RIDGE_POOLING_SUM : own->pooling};
    /* The fewest columns a thread with which the team covers a row, up to 8 of them or 16 bytes. */
    while (is_aligned && choice.each * gpu->info.wave_threads < layout->dim &&
           layout->dim % (2 * choice.each) == 0 && choice.each < 8 && choice.each * layout->bits < 128) {
        choice.each *= 2;
    }
    while (is_aligned && choice.alignment < choice.each * layout->bits / 8 &&
           starts % (2 * (uint64_t)choice.alignment) == 0) {
        choice.alignment *= 2;
    }
    return choice;
}

static const void *route_address(const ridge_embedding_table *table) {
    return table->ranks ? (const void *)table->ranks : table->layout.mapping;
}

static int64_t distance(const void *from, const void *to) {
    return (int64_t)((uintptr_t)to - (uintptr_t)from);
}

static table_facts describe_table(const lookup_call *call, const feature *own, const feature *first) {
    const ridge_embedding_table *table = own->table;
    return (table_facts){
        .rows_at = distance(first->table->layout.rows, table->layout.rows),
        .route_at = distance(route_address(first->table), route_address(table)),
        .output_at = distance(first->output, own->output),
        .unknown_count_at = distance(first->table->unknown_count_on_device, table->unknown_count_on_device),
        .index_limit = table->index_limit,
        .row_count = table->layout.row_count,
        .padding_index = table->layout.padding_index,
        .unknown_index = table->layout.unknown == RIDGE_UNKNOWN_REPLACE ? table->layout.unknown_index : -1,
        .first_bag = own->first_bag,
        .batch_size = own->end_bag - own->first_bag,
        .output_stride = own->output_stride,
        .own_rows = has_own_rows(call, own) ? own->output_rows : -1,
        .dim = (int32_t)table->layout.dim,
        .row_stride = (int32_t)table->format.stride,
        .route = route_of(table),
        .number = (int32_t)own->number,
        .unknown = table->layout.unknown != RIDGE_UNKNOWN_ERROR,
        .mean = own->pooling == RIDGE_POOLING_MEAN,
    };
}

typedef struct {
    device *gpu;
    const lookup_call *call;
    void *fault;
    lookup_facts facts;
} gpu_lookup;

static int tables_per_launch(const device *gpu) {
    return device_can(gpu, CAN_REACH_ACROSS_BUFFERS) ? TABLES_PER_LAUNCH : 1;
}

/* Launches the first `count` tables of the facts. */
static ridge_status launch_tables(gpu_lookup *job, const feature *first, int count) {
    device *gpu = job->gpu;
    const ridge_embedding_problem *problem = &job->call->problem;
    kernel_choice choice = choose_kernel(gpu, first);
    const int team = gpu->info.wave_threads, teams = device_can(gpu, CAN_USE_WARPS) ? TEAMS_IN_BLOCK : 1;
    char defines[160];
    snprintf(defines, sizeof defines,
             "-DBITS=%d -DEACH=%d -DALIGNMENT=%d -DROW=%s -DTEAM=%d -DTEAMS=%d -DTABLES=%d -DTBE=%d "
             "-DPOOLING=%d -DDTYPE=%d",
             choice.bits, choice.each, choice.alignment, choice.wide_rows ? "ulong" : "uint", team, teams,
             tables_per_launch(gpu), choice.is_tbe, choice.pooling, problem->output_dtype);
    int64_t most_bags = 0;
    for (int i = 0; i < count; i++) {
        most_bags = max_i64(most_bags, job->facts.tables[i].batch_size);
    }
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(first->table->layout.rows),
        BUFFER_ARGUMENT(route_address(first->table)),
        BUFFER_ARGUMENT(problem->indices),
        BUFFER_ARGUMENT(problem->bags),
        BUFFER_ARGUMENT(problem->weights),
        BUFFER_ARGUMENT(first->output),
        BUFFER_ARGUMENT(first->table->unknown_count_on_device),
        BUFFER_ARGUMENT(job->fault),
        {&job->facts, offsetof(lookup_facts, tables) + (size_t)tables_per_launch(gpu) * sizeof(table_facts)},
    };
    kernel_launch launch = {
        NULL, {divide_up(most_bags, teams), count}, teams * team, arguments, COUNT_OF(arguments)};
    TRY(device_kernel(gpu, lookup_cl, defines, "pool_bags", &launch.kernel));
    return most_bags ? gpu->backend->launch(gpu, &launch) : RIDGE_OK;
}

static bool share_kernel(const device *gpu, const feature *a, const feature *b) {
    kernel_choice first = choose_kernel(gpu, a), second = choose_kernel(gpu, b);
    return memcmp(&first, &second, sizeof first) == 0;
}

static ridge_status launch_all(gpu_lookup *job) {
    for (feature next = first_feature(job->call); next.table;) {
        const feature first = next;
        int count = 0;
        do {
            job->facts.tables[count++] = describe_table(job->call, &next, &first);
            next = next_feature(job->call, &next);
        } while (next.table && count < tables_per_launch(job->gpu) && share_kernel(job->gpu, &first, &next));
        TRY(launch_tables(job, &first, count));
    }
    return RIDGE_OK;
}

/* Points the problem's bags at 64-bit offsets, in scratch memory. */
static ridge_status lengths_to_offsets(staging *stage, ridge_embedding_problem *problem, int64_t count) {
    device *gpu = stage->context->device;
    int64_t *block_sums = NULL;
    TRY(context_queued_scratch(stage->context, &stage->scope,
                               (MAX_OFFSET_BLOCKS + count + 1) * (int64_t)sizeof(int64_t),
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

static ridge_status stage_outputs(staging *stage, lookup_call *call) {
    ridge_embedding_problem *problem = &call->problem;
    ridge_embedding_feature *features = NULL;
    if (stage->context->pointers == RIDGE_POINTERS_DEVICE) {
        return RIDGE_OK;
    }
    if (problem->features) {
        TRY(allocated(features = arena_allocate(&stage->scope, call->table_count, sizeof *features)));
        problem->features = memcpy(features, problem->features, (size_t)call->table_count * sizeof *features);
    }
    for (int64_t i = 0; i < output_count(call); i++) {
        const tensor output = output_view(call, i);
        void **pointer = features ? &features[i].output : (void **)&problem->output;
        *pointer = NULL;
        TRY(tensor_count(&output) ? stage_view(stage, &output, false, pointer) : RIDGE_OK);
    }
    return RIDGE_OK;
}

static ridge_status queue_lookup(staging *stage, lookup_call call) {
    ridge_embedding_problem *problem = &call.problem;
    TRY(stage_input(stage, &problem->indices, problem->index_count * dtype_size(problem->index_dtype)));
    TRY(stage_input(stage, &problem->bags, bag_entries(&call) * dtype_size(problem->bag_dtype)));
    TRY(stage_input(stage, (const void **)&problem->weights, weight_count(problem) * (int64_t)sizeof(float)));
    TRY(stage_outputs(stage, &call));
    TRY(check_aligned(problem->indices, dtype_size(problem->index_dtype), "indices"));
    TRY(check_aligned(problem->bags, dtype_size(problem->bag_dtype), "bags"));
    TRY(problem->bag_form == RIDGE_BAG_LENGTHS ? lengths_to_offsets(stage, problem, call.bag_total)
                                               : RIDGE_OK);
    gpu_lookup job = {stage->context->device, &call,
                      .facts = {.bag_total = call.bag_total,
                                .index_count = problem->index_count,
                                .positional_weight_count = problem->positional_weight_count,
                                .wide_indices = problem->index_dtype == RIDGE_INT64,
                                .wide_bags = problem->bag_dtype == RIDGE_INT64,
                                .form = problem->bag_form,
                                .weighted = problem->weights != NULL,
                                .has_many_tables = call.table_count > 1}};
    TRY(faults_record(&stage->context->faults, job.gpu, explain_fault, &job.fault));
    return launch_all(&job);
}

ridge_status embedding_lookup_gpu(ridge_context *context, const lookup_call *call) {
    staging stage = {context};
    ridge_status status = staging_finish(&stage, queue_lookup(&stage, *call));
    if (status == RIDGE_INVALID_ARGUMENT && context->pointers == RIDGE_POINTERS_HOST) {
        /* A kernel reports whichever fault it met first. Here the first in the input can be named. */
        TRY(check_bags(call));
        TRY(check_indices(call));
    }
    return status;
}
