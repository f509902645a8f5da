/* Lookups: the classic grid of ten bags in a pruned table, and three kinds of serving, with fresh indices. */
#include "core/status.h"
#include "suites/embedding_fbgemm.h"
#include "suites/embedding_pytorch.h"

#include <ridge/embedding.h>
#include <stdio.h>
#include <string.h>

enum {
    CLASSIC_BAGS = 10,
    /* Between two uses of a set, calls touch about as many rows as one table has. */
    SERVING_SETS = 16,
    MOST_SETS = 64,
    SHORT_BAG = 5
};

typedef struct {
    const embedding_inputs *shape;
    const char *variant;
    ridge_embedding_table *tables[MAX_TABLES];
} lookup_variant;

static ridge_status create_tables(const ridge_call *call, lookup_variant *self) {
    const embedding_inputs *shape = self->shape;
    for (int64_t i = 0; i < shape->tables; i++) {
        ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
        layout.bits = shape->bits;
        layout.dim = shape->dim;
        layout.rows = (const uint8_t *)call->inputs[ROWS] + i * shape->room * shape->row_bytes;
        layout.row_count = shape->kept_rows[i];
        layout.row_layout = shape->row_layout;
        if (shape->pruned_percent > 0) {
            layout.mapping = (const int32_t *)call->inputs[MAPPINGS] + i * shape->rows;
            layout.mapping_count = shape->rows;
        }
        TRY(ridge_embedding_table_create(call->context, &layout, &self->tables[i]));
    }
    return RIDGE_OK;
}

static ridge_status look_up(const ridge_call *call, const lookup_variant *self) {
    const embedding_inputs *shape = self->shape;
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.batch_size = shape->bags;
    problem.indices = call->inputs[INDICES];
    problem.index_count = shape->index_count;
    problem.bags = call->inputs[OFFSETS];
    problem.index_dtype = problem.bag_dtype = shape->index_dtype;
    problem.bag_form = RIDGE_BAG_OFFSETS_WITH_END;
    problem.weights = shape->weighted ? call->inputs[WEIGHTS] : NULL;
    problem.output = call->outputs[0];
    problem.variant = self->variant;
    return ridge_embedding_lookup(call->context, self->tables, shape->tables, &problem);
}

static void destroy_tables(lookup_variant *self) {
    for (int64_t i = 0; i < self->shape->tables; i++) {
        ridge_embedding_table_destroy(self->tables[i]);
        self->tables[i] = NULL;
    }
}

static ridge_status prepare(const ridge_call *call) {
    return create_tables(call, call->data);
}

static ridge_status run(const ridge_call *call) {
    return look_up(call, call->data);
}

static ridge_status release(const ridge_call *call) {
    destroy_tables(call->data);
    return RIDGE_OK;
}

static ridge_status fill(const ridge_call *call) {
    return fill_embedding_inputs(call, call->data);
}

static ridge_status reference(const ridge_call *call) {
    lookup_variant plain = {call->data, "reference"};
    ridge_status status = create_tables(call, &plain);
    status = status == RIDGE_OK ? look_up(call, &plain) : status;
    destroy_tables(&plain);
    return status;
}

static void add_variant(ridge_case *bench_case, const embedding_inputs *shape, const char *kernel,
                        ridge_variant variant) {
    lookup_variant *self = ridge_case_allocate(bench_case, sizeof *self);
    if (self) {
        *self = (lookup_variant){shape, kernel};
        variant.data = self;
        variant.prepare = prepare;
        variant.run = run;
        variant.release = release;
        ridge_case_variant(bench_case, &variant);
    }
}

/* The best kernel with and without prefetching, and other instruction sets with it. The rest run on request.
 * Returns the baseline, which is the best without prefetching. */
static const char *add_kernels(ridge_case *bench_case, const embedding_inputs *shape) {
    const ridge_context *context = ridge_case_context(bench_case);
    const char *best = ridge_embedding_variant_name(context, 0), *baseline = NULL;
    for (int64_t i = 0; ridge_embedding_variant_name(context, i); i++) {
        ridge_variant variant = RIDGE_VARIANT_INIT;
        const char *name = variant.name = ridge_embedding_variant_name(context, i);
        bool unprefetched = strstr(name, "-noprefetch");
        bool is_plain = strncmp(name, "portable", strlen("portable")) == 0 || strcmp(name, "reference") == 0;
        variant.on_request = strncmp(name, best, strlen(best)) != 0 && (unprefetched || is_plain);
        baseline = unprefetched && !variant.on_request ? name : baseline;
        add_variant(bench_case, shape, name, variant);
    }
    return baseline;
}

static ridge_status declare(ridge_case *bench_case, embedding_inputs *shape, int64_t input_sets) {
    static const int32_t widths[] = {2, 4, 8, 16, 32};
    shape->bits = widths[ridge_case_choice(bench_case, "bits", "2,4,8,16,32")];
    shape->dim = ridge_case_integer(bench_case, "dim", 1, 1 << 16);
    shape->rows = ridge_case_integer(bench_case, "rows", 1, INT32_MAX);
    shape->pruned_percent = ridge_case_integer(bench_case, "pruned", 0, 100);
    const ridge_context *context = ridge_case_context(bench_case);
    if (!ridge_embedding_variant_name(context, 0)) {
        return RIDGE_OK;
    }
    declare_embedding_inputs(bench_case, shape);

    ridge_method method = RIDGE_METHOD_INIT;
    method.data = shape;
    method.input_sets = input_sets;
    method.fill = fill;
    method.reference = reference;
    method.baseline = add_kernels(bench_case, shape);
    bool on_cpu = strcmp(ridge_context_device(context), "cpu") == 0;
    if (on_cpu && ridge_context_threads(context) > 1) {
        ridge_variant alone = RIDGE_VARIANT_INIT;
        alone.name = method.baseline = "one-thread";
        alone.threads = 1;
        add_variant(bench_case, shape, NULL, alone);
    }
    TRY(add_pytorch_variant(bench_case, shape, &method));
    ridge_case_method(bench_case, &method);
    if (on_cpu && shape->bits <= 8 &&
        (shape->pruned_percent == 0 || (shape->tables == 1 && shape->row_layout == RIDGE_ROWS_PYTORCH))) {
        add_fbgemm_variants(bench_case, shape);
    }
    return RIDGE_OK;
}

static ridge_status declare_classic(ridge_case *bench_case) {
    embedding_inputs *shape = ridge_case_allocate(bench_case, sizeof *shape);
    if (!shape) {
        return RIDGE_OUT_OF_MEMORY;
    }
    shape->tables = 1;
    shape->bags = CLASSIC_BAGS;
    shape->longest_bag = LONGEST_BAG;
    shape->index_dtype = ridge_case_choice(bench_case, "index", "32,64") ? RIDGE_INT64 : RIDGE_INT32;
    shape->weighted = ridge_case_choice(bench_case, "weighted", "no,yes");
    return declare(bench_case, shape, 2);
}

static ridge_status declare_batches(ridge_case *bench_case, int64_t longest_bag, bool is_zipf,
                                    ridge_row_layout row_layout) {
    embedding_inputs *shape = ridge_case_allocate(bench_case, sizeof *shape);
    if (!shape) {
        return RIDGE_OUT_OF_MEMORY;
    }
    shape->tables = ridge_case_integer(bench_case, "tables", 1, MAX_TABLES);
    shape->bags = ridge_case_integer(bench_case, "bags", 1, 1 << 16);
    shape->index_dtype = RIDGE_INT64;
    shape->longest_bag = longest_bag;
    shape->is_zipf = is_zipf;
    shape->row_layout = row_layout;
    /* Short bags touch few rows, so they need the most sets for those not to stay in a cache. */
    return declare(bench_case, shape,
                   longest_bag < LONGEST_BAG ? MOST_SETS : max_i64(2, SERVING_SETS / shape->tables));
}

static ridge_status declare_serving(ridge_case *bench_case) {
    return declare_batches(bench_case, LONGEST_BAG, false, RIDGE_ROWS_PYTORCH);
}

static ridge_status declare_tbe(ridge_case *bench_case) {
    return declare_batches(bench_case, LONGEST_BAG, false, RIDGE_ROWS_TBE);
}

static ridge_status declare_short(ridge_case *bench_case) {
    return declare_batches(bench_case, SHORT_BAG, false, RIDGE_ROWS_PYTORCH);
}

static ridge_status declare_zipf(ridge_case *bench_case) {
    return declare_batches(bench_case, LONGEST_BAG, true, RIDGE_ROWS_PYTORCH);
}

static const ridge_axis classic_axes[] = {
    {"rows", "4000000"},
    {"pruned", "70"},
    {"bits", "2,4"},
    {"dim", "32,64,128,256", "64"},
    {"index", "32,64", "32"},
    {"weighted", "no,yes", "no"},
    {"cache", "warm,cold"},
    {"threads", "1"},
    {0},
};

static const ridge_axis serving_axes[] = {
    {"rows", "4000000", NULL, "4000000,40000000"},
    {"pruned", "70,0", "70"},
    {"tables", "1"},
    {"bags", "2048"},
    {"bits", "2,4,8", "4"},
    {"dim", "32,64,128,256", "64,128"},
    {"threads", "1,all"},
    {0},
};

/* Each has few cases, and only one in a quick run. */
#define WHOLE_TABLE_AXES(rows, quick_rows, tables, bags)                                                     \
    {                                                                                                        \
        {"rows", rows, quick_rows}, {"pruned", "0"}, {"tables", tables}, {"bags", bags},                     \
            {"bits", "2,4,8", "4"}, {"dim", "32,64,128", "64"}, {"threads", "1"}, {                          \
            0                                                                                                \
        }                                                                                                    \
    }

static const ridge_axis one_table_axes[] = WHOLE_TABLE_AXES("4000000", "1000000", "1", "2048");
/* As many tables as DLRM has for the Criteo data. */
static const ridge_axis short_axes[] = WHOLE_TABLE_AXES("400000", "40000", "26", "256");

const ridge_benchmark embedding_suite[] = {
    RIDGE_BENCHMARK("embedding", "classic", classic_axes, declare_classic),
    RIDGE_BENCHMARK("embedding", "serving", serving_axes, declare_serving),
    RIDGE_BENCHMARK("embedding", "tbe", one_table_axes, declare_tbe),
    RIDGE_BENCHMARK("embedding", "short", short_axes, declare_short),
    RIDGE_BENCHMARK("embedding", "zipf", one_table_axes, declare_zipf),
    {0},
};
