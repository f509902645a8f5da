/* Linear layers of real models, from one row to thousands, in each of the narrow types.
 *
 * Libraries quantize in ways of their own, so the inputs are ones that every way holds exactly. Each answer
 * can then be held to float32's rounding, where a tolerance for quantizing would let a missing term pass. */
#include "suites/linear_peer.h"
#include "suites/matmul_check.h"
#include "suites/suites.h"

#include "core/floats.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/status.h"

#include <stdio.h>
#include <stdlib.h>

/* ggml has a scale for each run of this many inputs, and so has int4 by default. */
enum { RUN = 32 };

/* Past this many products a slow variant runs only as the --baseline. */
static const double max_slow_products = 1 << 20;

#define TYPE_NAMES "float32,float16,bfloat16,int8,int4,int8-weights,int4-weights"

/* In that order. */
static const struct {
    ridge_storage storage;
    ridge_dtype compute, x_dtype;
    double bytes_per_weight;
    const char *peers;
} types[] = {
    {RIDGE_STORAGE_FLOAT32, RIDGE_FLOAT32, RIDGE_FLOAT32, 4, "onednn"},
    {RIDGE_STORAGE_FLOAT16, RIDGE_FLOAT32, RIDGE_FLOAT32, 2, "fbgemm onednn ggml"},
    {RIDGE_STORAGE_BFLOAT16, RIDGE_FLOAT32, RIDGE_BFLOAT16, 2, "onednn ggml"},
    {RIDGE_STORAGE_INT8, RIDGE_INT8, RIDGE_FLOAT32, 1, "fbgemm onednn ggml"},
    {RIDGE_STORAGE_INT4, RIDGE_INT8, RIDGE_FLOAT32, 0.5 + 2.0 / RUN, "onednn ggml"},
    {RIDGE_STORAGE_INT8, RIDGE_FLOAT32, RIDGE_FLOAT32, 1, "onednn"},
    {RIDGE_STORAGE_INT4, RIDGE_FLOAT32, RIDGE_FLOAT32, 0.5 + 2.0 / RUN, "onednn"},
};

static const struct {
    const char *name;
    const char *held_by; /* A variable that keeps the library from choosing its best kernels. */
} peers[] = {{"fbgemm", "FBGEMM_ENABLE_INSTRUCTIONS"},
             {"onednn", "ONEDNN_MAX_CPU_ISA"},
             {"ggml", "GGML_BACKEND_PATH"}};

typedef struct {
    ridge_linear_options options;
    ridge_linear_problem problem;
    ridge_matmul_problem shape; /* For the check. */
} layer_case;

typedef struct {
    const layer_case *of;
    const char *name; /* Of the variant, or of the peer. */
    ridge_linear_layer *layer;
    const linear_peer *plugin;
    linear_peer_layer *peer_layer;
    char note[256];
} contender;

/* ---- Inputs ---- */

/* Codes from `lowest` to `highest`, with one `extreme` in each run, times a power of two. */
static void fill_row(ridge_dtype dtype, void *values, int64_t first, int64_t count, const int range[3],
                     float scale, uint64_t *seed) {
    const int lowest = range[0], highest = range[1], extreme = range[2];
    for (int64_t run = 0; run < count; run += RUN) {
        const int64_t length = min_i64(RUN, count - run), chosen = random_below(seed, length);
        for (int64_t i = 0; i < length; i++) {
            const int64_t code = i == chosen ? extreme : lowest + random_below(seed, highest - lowest + 1);
            store_float(dtype, values, first + run + i, (float)code * scale);
        }
    }
}

/* Like what follows a relu, x is not negative. That fits the seven bits to which FBGEMM keeps it. */
static ridge_status fill(const ridge_call *call) {
    const layer_case *self = call->data;
    const int64_t k = self->options.k;
    uint64_t seed = call->seed;
    for (int64_t row = 0; row < self->problem.m; row++) {
        fill_row(self->problem.x_dtype, call->inputs[INPUT_A], row * k, k, (const int[]){0, 127, 127},
                 0x1p-7F, &seed);
    }
    const int *range = self->options.storage == RIDGE_STORAGE_INT4 ? (const int[]){-7, 7, -8}
                                                                   : (const int[]){-127, 127, 127};
    for (int64_t output = 0; call->set == 0 && output < self->options.n; output++) {
        fill_row(RIDGE_FLOAT32, call->inputs[INPUT_B], output * k, k, range,
                 ldexpf(1, -7 - (int)random_below(&seed, 3)), &seed);
    }
    return RIDGE_OK;
}

static ridge_status check(const ridge_call *call) {
    const layer_case *self = call->data;
    return check_projection(call, &self->shape, self->problem.x_dtype);
}

/* ---- Variants ---- */

/* A layer is made from host memory. */
static ridge_status prepare(const ridge_call *call) {
    contender *self = call->data;
    ridge_linear_options options = self->of->options;
    const int64_t bytes = options.n * options.k * (int64_t)sizeof(float);
    float *weight = memory_allocate(bytes);
    TRY(allocated(weight));
    options.weight = weight;
    options.variant = self->name;
    ridge_status status = ridge_download(call->context, weight, call->inputs[INPUT_B], bytes);
    status = status == RIDGE_OK ? ridge_linear_create(call->context, &options, &self->layer) : status;
    memory_release(weight);
    return status;
}

static ridge_status run(const ridge_call *call) {
    const contender *self = call->data;
    ridge_linear_problem problem = self->of->problem;
    problem.x = call->inputs[INPUT_A];
    problem.y = call->outputs[0];
    return ridge_linear(call->context, self->layer, &problem);
}

static ridge_status prepare_peer(const ridge_call *call) {
    contender *self = call->data;
    char plugin[32];
    snprintf(plugin, sizeof plugin, "%s_linear", self->name);
    /* FBGEMM must use its own cpuinfo, whose flags lie in other places than those of Ridge's. */
    TRY((strcmp(self->name, "fbgemm") == 0 ? plugin_load_isolated
                                           : plugin_load)(plugin, PEERS_CURE, (const void **)&self->plugin));
    ridge_linear_options options = self->of->options;
    options.weight = call->inputs[INPUT_B];
    const char *failure = self->plugin->create(&options, &self->of->problem,
                                               ridge_context_threads(call->context), &self->peer_layer);
    if (failure) {
        return fail(RIDGE_UNAVAILABLE, "%s: %s", self->name, failure);
    }
    snprintf(self->note, sizeof self->note, "%s", self->plugin->describe(self->peer_layer));
    return RIDGE_OK;
}

static ridge_status run_peer(const ridge_call *call) {
    const contender *self = call->data;
    const char *failure = self->plugin->run(self->peer_layer, call->inputs[INPUT_A], call->outputs[0]);
    return failure ? fail(RIDGE_DEVICE_ERROR, "%s: %s", self->name, failure) : RIDGE_OK;
}

static ridge_status release(const ridge_call *call) {
    const contender *self = call->data;
    ridge_linear_destroy(self->layer);
    if (self->peer_layer) {
        self->plugin->destroy(self->peer_layer);
    }
    return RIDGE_OK;
}

static ridge_status add_variant(ridge_case *bench_case, ridge_variant variant, contender state) {
    contender *kept = ridge_case_allocate(bench_case, sizeof *kept);
    TRY(allocated(kept));
    *kept = state;
    variant.struct_size = sizeof variant;
    variant.data = kept;
    variant.release = release;
    variant.note = variant.peer ? kept->note : NULL;
    ridge_case_variant(bench_case, &variant);
    return RIDGE_OK;
}

/* Besides the best variant, only what most other x86 processors run. */
static ridge_status add_own_variants(ridge_case *bench_case, const layer_case *self) {
    const char *name = NULL;
    for (int64_t i = 0; (name = ridge_linear_variant_name(ridge_case_context(bench_case), i)); i++) {
        const bool is_usual =
            i == 0 || strcmp(name, "avx2") == 0 || matmul_products(&self->shape) <= max_slow_products;
        TRY(add_variant(
            bench_case,
            (ridge_variant){.name = name, .prepare = prepare, .run = run, .on_request = !is_usual},
            (contender){self, name}));
    }
    return RIDGE_OK;
}

static ridge_status add_peers(ridge_case *bench_case, const layer_case *self, const char *wanted) {
    for (size_t i = 0;
         i < COUNT_OF(peers) && strcmp(ridge_context_device(ridge_case_context(bench_case)), "cpu") == 0;
         i++) {
        /* Under another name, so that it is never taken for the library at its best. */
        char name[32];
        snprintf(name, sizeof name, "%s%s", peers[i].name, getenv(peers[i].held_by) ? "-held" : "");
        const ridge_variant variant = {.name = name, .prepare = prepare_peer, .run = run_peer, .peer = true};
        TRY(strstr(wanted, peers[i].name) ? add_variant(bench_case, variant, (contender){self, peers[i].name})
                                          : RIDGE_OK);
    }
    return RIDGE_OK;
}

/* ---- Cases ---- */

static ridge_status declare(ridge_case *bench_case) {
    const int type = ridge_case_choice(bench_case, "type", TYPE_NAMES);
    const int64_t m = ridge_case_integer(bench_case, "m", 1, MAX_SIDE);
    const char *layer = ridge_case_text(bench_case, "layer");
    char shape[80];
    int64_t sides[3];
    snprintf(shape, sizeof shape, "%" PRId64 "x%s", m, layer);
    TRY_IN(parse_shape(shape, sides), "layer is '%s', and must be NxK", layer);
    const int64_t n = sides[1], k = sides[2], x_size = float_size(types[type].x_dtype), size = sizeof(float);

    layer_case *self = ridge_case_allocate(bench_case, sizeof *self);
    TRY(allocated(self));
    self->options = (ridge_linear_options){sizeof self->options, n, k, .storage = types[type].storage,
                                           types[type].compute};
    self->problem =
        (ridge_linear_problem){sizeof self->problem, m, .x_dtype = types[type].x_dtype, RIDGE_FLOAT32};
    self->shape =
        (ridge_matmul_problem){sizeof self->shape, m, n, k, .transpose_b = true, .dtype = RIDGE_FLOAT32};
    ridge_case_input(bench_case, m * k * x_size);
    ridge_case_constant(bench_case, n * k * size);
    ridge_case_output(bench_case, RIDGE_FLOAT32, m * n);

    const double weight_bytes = (double)(n * k) * types[type].bytes_per_weight;
    const double row_bytes = (double)(m * (k * x_size + n * size));
    const bool is_bfloat16 = types[type].x_dtype == RIDGE_BFLOAT16;
    ridge_case_work(
        bench_case,
        RIDGE_WORK(.bytes = weight_bytes + row_bytes, .bytes_written = (double)(m * n * size),
                   .flops = 2 * matmul_products(&self->shape),
                   .own_memory = (int64_t)(COUNT_OF(peers) + 2) * (int64_t)weight_bytes + n * k * size,
                   .working_set = (int64_t)(weight_bytes + row_bytes),
                   /* No probe has Intel's matrix unit, which does sixteen times as much. */
                   .is_estimate = is_bfloat16, .dtype = is_bfloat16 ? RIDGE_BFLOAT16 : types[type].compute));
    ridge_case_method(bench_case,
                      RIDGE_METHOD(.data = self, .absolute_tolerance = projection_tolerance(&self->shape),
                                   .fill = fill, .check = check));
    TRY(add_own_variants(bench_case, self));
    return add_peers(bench_case, self, types[type].peers);
}

/* A layer is outputs x inputs. */
#define AXES(layers, rows, quick_layer, quick_rows, cache)                                                   \
    {                                                                                                        \
        {"type", "float16,int8,int4", "int8", TYPE_NAMES}, {"layer", layers, quick_layer},                   \
            {"m", rows, quick_rows}, {"cache", cache}, {"threads", "1,all", "1"}, {                          \
            0                                                                                                \
        }                                                                                                    \
    }

/* The first two layers of the bottom network, and the first and fourth of the top one. */
static const ridge_axis dlrm_axes[] =
    AXES("512x13,256x512,1024x479,256x1024", "1,32,256,2048", "256x512", "256", "warm");
/* BERT base's attention projection, and its two feed-forward layers. */
static const ridge_axis bert_axes[] =
    AXES("768x768,3072x768,768x3072", "1,8,128,512", "768x768", "8", "warm");
/* The same three of Llama 2 7B, for a prompt, and then for decoding, when other layers have been through the
 * caches. */
#define LLAMA_LAYERS "4096x4096,11008x4096,4096x11008"
static const ridge_axis prompt_axes[] = AXES(LLAMA_LAYERS, "128", "1024x4096", "128", "warm");
static const ridge_axis decoding_axes[] = AXES(LLAMA_LAYERS, "1,4,16", "4096x4096", "1", "cold");

const ridge_benchmark linear_suite[] = {
    RIDGE_BENCHMARK("linear", "dlrm", dlrm_axes, declare),
    RIDGE_BENCHMARK("linear", "bert", bert_axes, declare),
    RIDGE_BENCHMARK("linear", "llama-prompt", prompt_axes, declare),
    RIDGE_BENCHMARK("linear", "llama-decoding", decoding_axes, declare),
    {0},
};
