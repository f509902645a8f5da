/* ggml's mul_mat, as llama.cpp runs it: the build for this processor, weights repacked where it has a kernel
 * for that, and a plan and threads that last from call to call. GGML_BACKEND_PATH names another build. */
#include "suites/linear_peer.h"

#include <dlfcn.h>
#include <ggml-alloc.h>
#include <ggml-cpu.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIND(self, function) ((__typeof__(&(function)))dlsym((self)->build, #function))

void enable_repacking(void *build);

struct linear_peer_layer {
    void *build;
    struct ggml_context *of_weights, *of_graph;
    ggml_backend_buffer_t buffer;
    struct ggml_tensor *x, *y;
    struct ggml_cgraph *graph;
    struct ggml_cplan plan;
    __typeof__(&ggml_graph_compute) compute;
    char description[160];
};

/* Each build scores itself, and gives 0 if it cannot run here. */
static bool open_best_build(linear_peer_layer *self) {
    glob_t found = {0};
    int best = 0;
    glob(getenv("GGML_BACKEND_PATH") ? getenv("GGML_BACKEND_PATH") : GGML_BUILDS, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        void *build = dlopen(found.gl_pathv[i], RTLD_NOW | RTLD_LOCAL);
        int (*score)(void) = build ? (int (*)(void))dlsym(build, "ggml_backend_score") : NULL;
        if (score && score() > best) {
            best = score();
            self->build = build;
            snprintf(self->description, sizeof self->description, "%s", basename(found.gl_pathv[i]));
        }
    }
    globfree(&found);
    return self->build;
}

/* The first of its special kinds of buffer in which it can multiply these weights, or else the plain one. */
static ggml_backend_buffer_type_t choose_buffer_type(const linear_peer_layer *self,
                                                     struct ggml_tensor *weights) {
    ggml_backend_reg_t backend = FIND(self, ggml_backend_cpu_reg)();
    ggml_backend_dev_t processor = ggml_backend_reg_dev_get(backend, 0);
    ggml_backend_dev_get_extra_bufts_t special_types =
        (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
            backend, "ggml_backend_dev_get_extra_bufts");
    for (ggml_backend_buffer_type_t *type = special_types(processor); *type; type++) {
        weights->buffer = ggml_backend_buft_alloc_buffer(*type, 0);
        const bool suits = ggml_backend_dev_supports_op(processor, self->y);
        ggml_backend_buffer_free(weights->buffer);
        weights->buffer = NULL;
        if (suits) {
            return *type;
        }
    }
    return ggml_backend_cpu_buffer_type();
}

static bool fill_weights(linear_peer_layer *self, const ridge_linear_options *options,
                         struct ggml_tensor *weights) {
    self->buffer =
        ggml_backend_alloc_ctx_tensors_from_buft(self->of_weights, choose_buffer_type(self, weights));
    void *rounded = self->buffer ? malloc(ggml_nbytes(weights)) : NULL;
    if (!rounded) {
        return false;
    }
    ggml_quantize_chunk(weights->type, options->weight, rounded, 0, options->n, options->k, NULL);
    ggml_backend_tensor_set(weights, rounded, 0, ggml_nbytes(weights));
    free(rounded);
    const size_t used = strlen(self->description);
    snprintf(self->description + used, sizeof self->description - used, ", %s in a %s buffer",
             ggml_type_name(weights->type), ggml_backend_buffer_name(self->buffer));
    return true;
}

static void say_nothing(enum ggml_log_level level, const char *text, void *data) {
}

static const char *create(const ridge_linear_options *options, const ridge_linear_problem *problem,
                          int32_t threads, linear_peer_layer **layer) {
    static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0,
                                           GGML_TYPE_Q4_0};
    const enum ggml_type type = types[options->storage];
    if (options->k % ggml_blck_size(type) != 0) {
        return "it needs a multiple of 32 inputs";
    }
    linear_peer_layer *self = *layer = calloc(1, sizeof *self);
    if (!self || !open_best_build(self)) {
        return "none of its builds can be loaded";
    }
    enable_repacking(self->build);
    ggml_log_set(say_nothing, NULL);
    const struct ggml_init_params room = {8 * ggml_tensor_overhead() + ggml_graph_overhead(),
                                          .no_alloc = true};
    self->of_weights = ggml_init(room);
    self->of_graph = ggml_init(room);
    struct ggml_tensor *weights = ggml_new_tensor_2d(self->of_weights, type, options->k, options->n);
    self->x = ggml_new_tensor_2d(self->of_graph,
                                 problem->x_dtype == RIDGE_BFLOAT16 ? GGML_TYPE_BF16 : GGML_TYPE_F32,
                                 options->k, problem->m);
    self->y = ggml_mul_mat(self->of_graph, weights, self->x);
    if (!fill_weights(self, options, weights)) {
        return "out of memory";
    }
    self->graph = ggml_new_graph(self->of_graph);
    ggml_build_forward_expand(self->graph, self->y);
    struct ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
    self->plan = FIND(self, ggml_graph_plan)(self->graph, threads, FIND(self, ggml_threadpool_new)(&pool));
    self->plan.work_data = malloc(self->plan.work_size + 1);
    self->compute = FIND(self, ggml_graph_compute);
    return self->plan.work_data ? NULL : "out of memory";
}

static const char *run(linear_peer_layer *self, const void *x, float *y) {
    self->x->data = (void *)x;
    self->y->data = y;
    return self->compute(self->graph, &self->plan) == GGML_STATUS_SUCCESS ? NULL : "its graph failed";
}

static const char *describe(const linear_peer_layer *self) {
    return self->description;
}

static void destroy(linear_peer_layer *self) {
    if (self->plan.threadpool) {
        FIND(self, ggml_threadpool_free)(self->plan.threadpool);
    }
    free(self->plan.work_data);
    ggml_backend_buffer_free(self->buffer);
    ggml_free(self->of_graph);
    ggml_free(self->of_weights);
    free(self);
}

PLUGIN_EXPORT const linear_peer ridge_plugin = {PLUGIN_HEADER, create, run, describe, destroy};
