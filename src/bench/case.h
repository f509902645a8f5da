/* One case, from its declaration to its rows. */
#pragma once

#include "bench/results.h"
#include "bench/throttle.h"
#include "core/status.h"
#include "device/context.h"

#include <jansson.h>
#include <ridge/bench.h>

enum { MAX_BUFFERS = 16, MAX_VARIANTS = 32, MAX_INPUT_SETS = 64, MAX_ROUNDS = 200 };

typedef struct {
    ridge_variant spec;
    ridge_context *context;
    bool prepared;
    row_status status;
    char reason[512];
    double max_error;
    double call_seconds; /* A first estimate. */
    int64_t batch;       /* Calls in one timing. */
    /* Seconds a call: MAX_ROUNDS for the whole, then as many for each chunk. */
    double *samples;
    double *figures;
    bool cancelled;
    bool has_own_threads;              /* It keeps threads busy that are not its context's. */
    int timings, timings_left_running; /* On a GPU: all, and those after which the device was still busy. */
} case_variant;

typedef struct {
    int64_t bytes;
    bool constant;
    ridge_dtype random_dtype; /* 0 unless the harness fills it. */
} case_input;

typedef struct {
    ridge_dtype dtype;
    int64_t count, bytes;
    const case_input *start; /* What it holds before a call, if the work is done in place. */
} case_output;

/* Where the supervisor sees, even after a crash, what its child was doing. */
typedef struct {
    atomic_llong beats;
    atomic_int variant; /* NO_VARIANT outside of any. */
    atomic_bool wrote_protected_memory;
} heartbeat;

enum { NO_VARIANT = -1 };

struct ridge_case {
    arena scope;
    const json_t *params;
    void *data;
    ridge_context *context;
    ridge_context *host; /* With all threads, for filling and checking. */
    bool cold, in_place;
    bool supervised; /* A crash costs only a row. */
    heartbeat *pulse;
    const throttle_watch *throttle;
    ridge_status mistake;
    char mistake_message[MESSAGE_SIZE];

    ridge_method method;
    ridge_work work;
    case_input inputs[MAX_BUFFERS];
    case_output outputs[MAX_BUFFERS];
    case_variant variants[MAX_VARIANTS];
    int input_count, output_count, variant_count;
    case_variant *baseline;

    /* On the host, the host's and the device's are mostly the same (buffers.c). */
    void *host_inputs[MAX_INPUT_SETS][MAX_BUFFERS];
    void *device_inputs[MAX_INPUT_SETS][MAX_BUFFERS];
    void *host_outputs[MAX_BUFFERS];
    void *device_outputs[MAX_BUFFERS];
    void *expected[MAX_INPUT_SETS][MAX_BUFFERS];
    uint64_t expected_digests[MAX_INPUT_SETS];

    int64_t next_set, last_set;
    const case_variant *last_timed;
    void *start_event, *stop_event;
    int rounds;
    uint64_t throttle_reasons; /* All that were seen while timing. */
};

/* Has the benchmark declare a case whose params and contexts are set, and checks what it declared. */
ridge_status case_declare(ridge_case *self, const ridge_benchmark *benchmark);

/* The first failure of any ridge_case_ function. */
ridge_status case_mistake(const ridge_case *self);

static inline void case_beat(const ridge_case *self, const case_variant *variant) {
    atomic_store(&self->pulse->variant, variant ? (int)(variant - self->variants) : NO_VARIANT);
    atomic_fetch_add(&self->pulse->beats, 1);
}

ridge_call host_call(ridge_case *self, int64_t set);
ridge_call variant_call(ridge_case *self, const case_variant *variant, int64_t set);

/* Takes a variant out of the case, with the current message as the reason. */
void retire_variant(case_variant *variant, row_status status);

/* Retires the variant if `status` is a failure, and returns whether it goes on. */
bool variant_survives(case_variant *variant, ridge_status status);

/* Whether a variant has returned RIDGE_CANCELLED where that ends the run. */
bool case_is_cancelled(const ridge_case *self);
