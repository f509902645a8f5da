#include "suites/embedding_fbgemm.h"

#include "core/status.h"
#include "suites/embedding_peer.h"
#include "suites/suites.h"

typedef struct {
    const char *name;
    int32_t prefetch;
    bool remap;
} fbgemm_setting;

static const fbgemm_setting settings[] = {
    {"fbgemm", 16, false},      {"fbgemm-prefetch0", 0, false}, {"fbgemm-prefetch64", 64, false},
    {"fbgemm-remap", 16, true}, {"fbgemm-remap64", 64, true},
};

typedef struct {
    const embedding_inputs *shape;
    const fbgemm_setting *setting;
    const fbgemm_plugin *plugin;
    fbgemm_lookup *lookup;
} fbgemm_variant;

static ridge_status prepare(const ridge_call *call) {
    fbgemm_variant *self = call->data;
    const embedding_inputs *shape = self->shape;
    TRY(plugin_load_isolated("fbgemm", PEERS_CURE, (const void **)&self->plugin));
    const fbgemm_problem problem = {.bits = shape->bits,
                                    .dim = shape->dim,
                                    .stored_rows = shape->kept_rows[0],
                                    .mapping_count = shape->pruned_percent ? shape->rows : 0,
                                    .table_count = shape->tables,
                                    .table_bytes = shape->room * shape->row_bytes,
                                    .is_tbe = shape->row_layout == RIDGE_ROWS_TBE,
                                    .bag_count = shape->bags,
                                    .index_count = shape->index_count,
                                    .wide_indices = shape->index_dtype == RIDGE_INT64,
                                    .weighted = shape->weighted,
                                    .prefetch = self->setting->prefetch,
                                    .remap = self->setting->remap};
    self->lookup = self->plugin->create(&problem, ridge_context_threads(call->context));
    return self->lookup ? RIDGE_OK : fail(RIDGE_DEVICE_ERROR, "FBGEMM could not generate a kernel");
}

static ridge_status run(const ridge_call *call) {
    const fbgemm_variant *self = call->data;
    void *const *inputs = call->inputs;
    const fbgemm_arrays arrays = {inputs[ROWS],    inputs[MAPPINGS], inputs[INDICES],
                                  inputs[OFFSETS], inputs[WEIGHTS],  call->outputs[0]};
    return self->plugin->run(self->lookup, &arrays) ? RIDGE_OK
                                                    : fail(RIDGE_DEVICE_ERROR, "FBGEMM refused the bags");
}

static ridge_status release(const ridge_call *call) {
    const fbgemm_variant *self = call->data;
    if (self->lookup) {
        self->plugin->destroy(self->lookup);
    }
    return RIDGE_OK;
}

void add_fbgemm_variants(ridge_case *bench_case, const embedding_inputs *shape) {
    fbgemm_variant *states = ridge_case_allocate(bench_case, COUNT_OF(settings) * sizeof *states);
    for (size_t i = 0; states && i < COUNT_OF(settings); i++) {
        if (settings[i].remap && shape->pruned_percent == 0) {
            continue;
        }
        states[i] = (fbgemm_variant){shape, &settings[i]};
        ridge_variant variant = RIDGE_VARIANT_INIT;
        variant.name = settings[i].name;
        variant.data = &states[i];
        variant.prepare = prepare;
        variant.run = run;
        variant.release = release;
        variant.peer = true;
        ridge_case_variant(bench_case, &variant);
    }
}
