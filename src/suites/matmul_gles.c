#include "suites/matmul_gles.h"

#include "core/clock.h"
#include "core/memory.h"
#include "core/status.h"

#include <math.h>
#include <stdio.h>

enum { CLASSIC_LAUNCHES = 40 };

/* Without a GPU, 40 launches can take minutes, and a row needs over a dozen timings. So a timing has only the
 * launches that fit in this, and its row says so. The download is negligible by then. */
static const double longest_timing_seconds = 0.2;
/* Past this many products only the best variant runs, unless another is the --baseline. */
static const double max_slow_products = 1 << 30;

typedef struct {
    ridge_matmul_problem shape;
    int launches;
    float *downloaded;
    char note[80];
} shader_timing;

static int64_t result_bytes(const shader_timing *self) {
    return self->shape.m * self->shape.n * (int64_t)sizeof(float);
}

/* Adds the time of one launch, with its share of the download, to `seconds`. */
static ridge_status time_launches(const ridge_call *call, int launches, double *seconds) {
    const shader_timing *self = call->data;
    ridge_matmul_problem problem = matmul_of_call(&self->shape, call);
    TRY(ridge_synchronize(call->context));
    double start = now_seconds();
    for (int launch = 0; launch < launches; launch++) {
        TRY(ridge_matmul(call->context, &problem));
    }
    TRY(ridge_download(call->context, self->downloaded, problem.c, result_bytes(self)));
    *seconds += (now_seconds() - start) / launches;
    return RIDGE_OK;
}

static ridge_status prepare(const ridge_call *call) {
    shader_timing *self = call->data;
    self->downloaded = ridge_case_allocate(call->bench_case, result_bytes(self));
    TRY(allocated(self->downloaded));
    double with_compiling = 0, seconds = 0;
    TRY(time_launches(call, 1, &with_compiling));
    TRY(time_launches(call, 1, &seconds));
    self->launches = (int)fmin(ceil(longest_timing_seconds / seconds), CLASSIC_LAUNCHES);
    snprintf(self->note, sizeof self->note, "timed as %d launch%s and one download%s", self->launches,
             self->launches == 1 ? "" : "es",
             self->launches < CLASSIC_LAUNCHES ? "; 40 would take too long" : "");
    return RIDGE_OK;
}

static ridge_status run(const ridge_call *call) {
    const shader_timing *self = call->data;
    call->figures[0] = 0;
    for (int64_t repeat = 0; repeat < call->repeats; repeat++) {
        TRY(time_launches(call, self->launches, &call->figures[0]));
    }
    return RIDGE_OK;
}

ridge_status add_classically_timed(ridge_case *bench_case, ridge_matmul_problem shape,
                                   const char **baseline) {
    for (int64_t i = 0; (shape.variant = ridge_matmul_variant_name(ridge_case_context(bench_case), i)); i++) {
        shader_timing *self = ridge_case_allocate(bench_case, sizeof *self);
        TRY(allocated(self));
        self->shape = shape;
        bool on_request = i > 0 && matmul_products(&shape) > max_slow_products;
        *baseline = on_request ? *baseline : shape.variant;
        ridge_case_variant(bench_case,
                           RIDGE_VARIANT(.name = shape.variant, .run = run, .data = self, .prepare = prepare,
                                         .on_request = on_request, .self_timed = true, .note = self->note));
    }
    return RIDGE_OK;
}
