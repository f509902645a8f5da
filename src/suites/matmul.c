/* Matrix multiply: squares, the shapes on which libraries are compared, odd sizes, and those of real models.
 */
#include "suites/matmul_check.h"
#include "suites/matmul_gles.h"
#include "suites/matmul_peer.h"
#include "suites/suites.h"

#include "core/dtype.h"
#include "core/memory.h"
#include "core/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT_SETS = 2 };

/* Past this many products a slow variant runs only as the --baseline. At it, the plain loop takes 20 ms. */
static const double max_slow_products = 1 << 24;

typedef struct {
    const char *name; /* Of the variant and of its plugin. */
    const char *device;
    bool has_float64;
    const char *held_by; /* A variable that keeps the library from choosing its best kernels. */
    bool lacks_transposed_b;
} peer_library;

static const peer_library peers[] = {
    {"openblas", "cpu", true, "OPENBLAS_CORETYPE"},
    {"mkl", "cpu", true, "MKL_ENABLE_INSTRUCTIONS"},
    {"onednn", "cpu", false, "ONEDNN_MAX_CPU_ISA"},
    {"libxsmm", "cpu", false, "LIBXSMM_TARGET", true},
    {"cublas", "cuda", true},
    {"clblast", "opencl"},
};

typedef struct {
    ridge_matmul_problem shape;
    ridge_matmul_packed *packed[INPUT_SETS];
    const peer_library *library;
    const matmul_peer *plugin;
    void *peer_state;
    char note[256];
} contender;

static ridge_status run(const ridge_call *call) {
    contender *self = call->data;
    return ridge_matmul(call->context, point_at_buffers(&self->shape, call));
}

/* The first call with each set of inputs is the check, which is not timed. */
static ridge_status run_packed(const ridge_call *call) {
    contender *self = call->data;
    ridge_matmul_problem problem = matmul_of_call(&self->shape, call);
    TRY(self->packed[call->set] ? RIDGE_OK
                                : ridge_matmul_pack(call->context, &problem, &self->packed[call->set]));
    problem.packed_b = self->packed[call->set];
    return ridge_matmul(call->context, &problem);
}

static ridge_status prepare_packed(const ridge_call *call) {
    contender *self = call->data;
    ridge_matmul_problem problem = matmul_of_call(&self->shape, call);
    return ridge_matmul_pack(call->context, &problem, &self->packed[call->set]);
}

static ridge_status release_packed(const ridge_call *call) {
    contender *self = call->data;
    for (int set = 0; set < INPUT_SETS; set++) {
        ridge_matmul_packed_destroy(self->packed[set]);
    }
    return RIDGE_OK;
}

static ridge_status prepare_peer(const ridge_call *call) {
    contender *self = call->data;
    if (self->library->lacks_transposed_b && self->shape.transpose_b) {
        return fail(RIDGE_UNAVAILABLE, "%s has no kernels for a transposed B", self->library->name);
    }
    const matmul_peer *plugin = NULL;
    TRY(plugin_load(self->library->name, PEERS_CURE, (const void **)&plugin));
    const char *failure = plugin->create(ridge_context_threads(call->context),
                                         ridge_context_stream(call->context), &self->peer_state);
    self->plugin = failure ? NULL : plugin;
    snprintf(self->note, sizeof self->note, "%s", plugin->describe ? plugin->describe() : "");
    return failure ? fail(RIDGE_UNAVAILABLE, "%s: %s", self->library->name, failure) : RIDGE_OK;
}

static ridge_status run_peer(const ridge_call *call) {
    contender *self = call->data;
    const ridge_matmul_problem *problem = point_at_buffers(&self->shape, call);
    const char *failure = NULL;
    if (self->plugin->multiply) {
        failure = self->plugin->multiply(self->peer_state, problem);
    } else {
        const float *arrays[] = {problem->a, problem->b, problem->c};
        buffer_place places[COUNT_OF(arrays)];
        for (size_t i = 0; i < COUNT_OF(arrays); i++) {
            TRY(ridge_opencl_buffer(call->context, arrays[i], &places[i].buffer, &places[i].offset));
        }
        failure = self->plugin->multiply_buffers(self->peer_state, problem, places);
    }
    return failure ? fail(RIDGE_DEVICE_ERROR, "%s: %s", self->library->name, failure) : RIDGE_OK;
}

static ridge_status release_peer(const ridge_call *call) {
    const contender *self = call->data;
    if (self->plugin && self->plugin->destroy) {
        self->plugin->destroy(self->peer_state);
    }
    return RIDGE_OK;
}

static ridge_status add_variant(ridge_case *bench_case, ridge_variant variant, contender state) {
    variant.struct_size = sizeof variant;
    contender *kept = ridge_case_allocate(bench_case, sizeof *kept);
    TRY(allocated(kept));
    *kept = state;
    variant.data = kept;
    variant.note = variant.peer ? kept->note : NULL;
    ridge_case_variant(bench_case, &variant);
    return RIDGE_OK;
}

static bool is_slow(const char *name) {
    return strcmp(name, "reference") == 0 || strcmp(name, "portable") == 0 || strcmp(name, "naive") == 0;
}

static ridge_status add_own_variants(ridge_case *bench_case, ridge_matmul_problem shape,
                                     const char **baseline) {
    const ridge_context *context = ridge_case_context(bench_case);
    for (int64_t i = 0; (shape.variant = ridge_matmul_variant_name(context, i)); i++) {
        if (!ridge_matmul_supports(context, shape.variant, shape.dtype)) {
            continue;
        }
        bool on_request = *baseline && is_slow(shape.variant) && matmul_products(&shape) > max_slow_products;
        *baseline = on_request ? *baseline : shape.variant;
        TRY(add_variant(bench_case,
                        (ridge_variant){.name = shape.variant, .run = run, .on_request = on_request},
                        (contender){shape}));
    }
    return RIDGE_OK;
}

static ridge_status add_packed_variant(ridge_case *bench_case, ridge_matmul_problem shape) {
    const char *best = ridge_matmul_variant_name(ridge_case_context(bench_case), 0);
    if (!best) {
        return RIDGE_OK;
    }
    char name[64];
    snprintf(name, sizeof name, "%s-packed", best);
    ridge_variant variant = {
        .name = name, .prepare = prepare_packed, .run = run_packed, .release = release_packed};
    return add_variant(bench_case, variant, (contender){shape});
}

static ridge_status add_peers(ridge_case *bench_case, ridge_matmul_problem shape) {
    const char *device = ridge_context_device(ridge_case_context(bench_case));
    for (const peer_library *peer = peers; peer < peers + COUNT_OF(peers); peer++) {
        /* Under another name, so that it is never taken for the library at its best. */
        char name[64];
        snprintf(name, sizeof name, "%s%s", peer->name,
                 peer->held_by && getenv(peer->held_by) ? "-held" : "");
        ridge_variant variant = {
            .name = name, .prepare = prepare_peer, .run = run_peer, .release = release_peer, .peer = true};
        if (strncmp(device, peer->device, strlen(peer->device)) == 0 &&
            (shape.dtype == RIDGE_FLOAT32 || peer->has_float64)) {
            TRY(add_variant(bench_case, variant, (contender){shape, .library = peer}));
        }
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench_case, const int64_t sides[3], ridge_dtype dtype,
                            bool with_packed) {
    if (dtype == RIDGE_FLOAT64 && !ridge_matmul_supports(ridge_case_context(bench_case), NULL, dtype)) {
        return RIDGE_UNAVAILABLE;
    }
    ridge_matmul_problem *shape = ridge_case_allocate(bench_case, sizeof *shape);
    TRY(allocated(shape));
    const int64_t m = sides[0], n = sides[1], k = sides[2], size = dtype_size(dtype);
    int layout = ridge_case_choice(bench_case, "layout", "nn,nt,tn,tt");
    *shape = (ridge_matmul_problem)RIDGE_MATMUL_PROBLEM_INIT;
    shape->dtype = dtype;
    shape->m = m;
    shape->n = n;
    shape->k = k;
    shape->transpose_a = layout & 2;
    shape->transpose_b = layout & 1;
    shape->lda = shape->transpose_a ? m : k;
    shape->ldb = shape->transpose_b ? k : n;
    shape->ldc = n;
    ridge_case_input(bench_case, m * k * size);
    ridge_case_input(bench_case, k * n * size);
    ridge_case_output(bench_case, dtype, m * n);

    ridge_work work = RIDGE_WORK_INIT;
    work.flops = 2 * matmul_products(shape);
    work.dtype = dtype;
    work.bytes = (double)((m * k + k * n + m * n) * size);
    work.bytes_written = (double)(m * n * size);
    work.own_memory = with_packed ? INPUT_SETS * k * n * size : 0;
    ridge_case_work(bench_case, &work);

    ridge_method method = matmul_method_for(shape, with_packed);
    method.input_sets = INPUT_SETS;
    bool has_shaders = strcmp(ridge_context_device(ridge_case_context(bench_case)), "gles") == 0;
    TRY((has_shaders ? add_classically_timed : add_own_variants)(bench_case, *shape, &method.baseline));
    ridge_case_method(bench_case, &method);
    TRY(with_packed && !has_shaders ? add_packed_variant(bench_case, *shape) : RIDGE_OK);
    return add_peers(bench_case, *shape);
}

static ridge_status declare_square(ridge_case *bench_case) {
    int64_t side = ridge_case_integer(bench_case, "size", 1, MAX_SIDE);
    return declare(bench_case, (const int64_t[]){side, side, side}, RIDGE_FLOAT32, false);
}

static ridge_status declare_named_shape(ridge_case *bench_case, ridge_dtype dtype, bool with_packed) {
    int64_t sides[3];
    TRY(parse_shape(ridge_case_text(bench_case, "shape"), sides));
    return declare(bench_case, sides, dtype, with_packed);
}

static ridge_status declare_shape(ridge_case *bench_case) {
    return declare_named_shape(bench_case, RIDGE_FLOAT32, false);
}

static ridge_status declare_float64(ridge_case *bench_case) {
    return declare_named_shape(bench_case, RIDGE_FLOAT64, false);
}

static ridge_status declare_layer(ridge_case *bench_case) {
    return declare_named_shape(bench_case, RIDGE_FLOAT32, true);
}

#define CLASSIC_SIZES "1,64,128,192,256,320,384,448,512,576,640,704,768,832,896,960,1024"

static const ridge_axis classic_axes[] = {
    {"size", CLASSIC_SIZES, "64,256,1024", CLASSIC_SIZES ",2048,4096"},
    {"layout", "nn"},
    {"threads", "1"},
    {0},
};

#define PEER_SHAPES "16,64,128,256,512,1024,2048,1x4096x4096,16x4096x4096,4096x16x4096,257x513x129"

static const ridge_axis peer_axes[] = {
    {"shape", PEER_SHAPES, "16x4096x4096,257x513x129"},
    {"layout", "nn", NULL, "nn,nt,tn,tt"},
    {"threads", "1,all", "all"},
    {0},
};

static const ridge_axis float64_axes[] = {
    {"shape", PEER_SHAPES, "257x513x129"},
    {"layout", "nn", NULL, "nn,nt,tn,tt"},
    {"threads", "1,all", "all"},
    {0},
};

static const ridge_axis small_axes[] = {
    {"size", "8,16,32,48,64", "32"},
    {"layout", "nn,nt,tn,tt", "tn"},
    {"threads", "1"},
    {0},
};

static const ridge_axis odd_axes[] = {
    {"shape", "7,33,100,255,1023,1025,4096x1x4096,3x1001x2003,2001x2003x17,31x37x20011", "100"},
    {"layout", "nn", NULL, "nn,nt,tn,tt"},
    {"threads", "1,all", "1"},
    {0},
};

/* Tokens or samples x outputs x inputs: Llama 2 7B's projection for 1 and 8 tokens, BERT base's two
 * feed-forward layers, DLRM's top layer, and ResNet-50's first and last 3x3 convolutions. PyTorch keeps
 * weights as `nt`. */
static const ridge_axis model_axes[] = {
    {"shape", "1x4096x4096,8x4096x4096,128x3072x768,128x768x3072,256x1024x479,3136x64x576,49x512x4608",
     "128x3072x768"},
    {"layout", "nn,nt", "nt"},
    {"threads", "1,all", "all"},
    {0},
};

const ridge_benchmark matmul_suite[] = {
    RIDGE_BENCHMARK("matmul", "classic", classic_axes, declare_square),
    RIDGE_BENCHMARK("matmul", "peer", peer_axes, declare_shape),
    RIDGE_BENCHMARK("matmul", "float64", float64_axes, declare_float64),
    RIDGE_BENCHMARK("matmul", "small", small_axes, declare_square),
    RIDGE_BENCHMARK("matmul", "odd", odd_axes, declare_shape),
    RIDGE_BENCHMARK("matmul", "models", model_axes, declare_layer),
    {0},
};
