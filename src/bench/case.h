/* One case, from its declaration to its rows. */
#pragma once

#include "bench/hold.h"
#include "bench/results.h"
#include "bench/throttle.h"
#include "bench/tolerance.h"
#include "bench/usage.h"
#include "core/status.h"
#include "device/context.h"

#include <jansson.h>
#include <ridge/bench.h>

enum { MAX_BUFFERS = 16, MAX_VARIANTS = 32, MAX_INPUT_SETS = 64, MAX_ROUNDS = 200 };

/* Calls longer than this carry their own warm-up with them. */
#define LONG_CALL_SECONDS 0.02

typedef struct {
    ridge_variant spec;
    ridge_context *context;
    bool prepared;
    row_status status;
    char reason[512];
    double max_error;
    double failed_tolerance; /* Of the worst element, once it is wrong. */
    /* Of its trials on the last set of inputs: the times before and after timing, and a digest of the last.
     */
    double first_sight_seconds, familiar_seconds;
    uint64_t last_answer;
    bool saw_fresh_inputs;
    double call_seconds; /* A first estimate. */
    int64_t batch;       /* Calls in one timing. */
    /* Seconds a call: MAX_ROUNDS for the whole, then as many for each chunk. */
    double *samples;
    double *figures;
    /* Of a call: in the latest timing, and in each round. */
    double cpu_seconds, *cpu_samples;
    /* Likewise, the share of the time that its threads spent waiting for a processor. */
    double waited, *waited_samples;
    double counts[COUNT_KINDS]; /* Of a call; NaN if not counted. */
    bool cancelled;
    bool has_own_threads;              /* It keeps threads busy that are not its context's. */
    int timings, timings_left_running; /* On a GPU: all, and those after which the device was still busy. */
    int failed_holds;                  /* On a GPU: in a row, up to now. */
    double host_seconds;               /* On a GPU: what a call takes on the host, at best. */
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

typedef struct {
    int output;
    int64_t first, count;
} output_part;

/* One set of inputs, and its right answers. */
typedef struct {
    /* On the host, these two are mostly the same (buffers.c). */
    void *host_inputs[MAX_BUFFERS], *device_inputs[MAX_BUFFERS];
    bool is_renewed;
    void *expected[MAX_BUFFERS], *precise[MAX_BUFFERS];
    answer *answers;     /* One for each output, which points at those two. */
    bool awaits_precise; /* The precise reference has not run on these contents yet. */
    uint64_t digest;     /* In place of all that, with `reference_slice`. */
} input_set;

typedef struct window window;

/* Where the supervisor sees, even after a crash, what its child was doing. */
typedef struct {
    atomic_llong beats;
    atomic_int variant; /* NO_VARIANT outside of any. */
    atomic_bool wrote_protected_memory;
    atomic_int job; /* Among those that are run together. */
} heartbeat;

enum { NO_VARIANT = -1 };

struct ridge_case {
    arena scope;
    json_t *job;
    const json_t *params;
    void *data;
    ridge_context *context;
    ridge_context *host; /* With all threads, for filling and checking. */
    bool cold, in_place, is_set_up;
    bool calls_report_seconds; /* Each adds its own to figures[0], as the judge's do on a GPU. */
    bool supervised;           /* A crash costs only a row. */
    bool cancelled;            /* By a callback that is no variant's. */
    heartbeat *pulse;
    int job_number;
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

    json_t *warnings;

    uint64_t seed;    /* The run's. */
    int64_t fills;    /* How many seeds for `fill` have come from it. */
    uint64_t secrets; /* A generator for the gate's choices, which variants must not foresee. */
    input_set sets[MAX_INPUT_SETS];
    void *host_outputs[MAX_BUFFERS];
    void *device_outputs[MAX_BUFFERS];
    window *windows;
    int window_count;

    int64_t next_set, last_set;
    const case_variant *last_timed;
    void *start_event, *stop_event;
    stream_hold hold;
    thread_list threads;
    const counter_set *counters; /* NULL except while counting. */
    int rounds;
    double control_samples[MAX_ROUNDS];
    double stolen;             /* The share of the rounds' time. */
    uint64_t throttle_reasons; /* All that were seen while timing. */
};

/* Has the benchmark declare a case whose params and contexts are set, and checks what it declared. */
ridge_status case_declare(ridge_case *self, const ridge_benchmark *benchmark);

/* The first failure of any ridge_case_ function. */
ridge_status case_mistake(const ridge_case *self);

static inline void case_beat(const ridge_case *self, const case_variant *variant) {
    atomic_store(&self->pulse->variant, variant ? (int)(variant - self->variants) : NO_VARIANT);
    atomic_store(&self->pulse->job, self->job_number);
    atomic_fetch_add(&self->pulse->beats, 1);
}

/* Inputs that the harness does not hold, as Python's, are still made by `fill`. */
static inline bool case_has_inputs(const ridge_case *self) {
    return self->input_count > 0 || self->method.fill;
}

static inline bool case_is_calibrated(const ridge_case *self) {
    const ridge_method *method = &self->method;
    return (method->precise_reference || method->precision) && !method->absolute_tolerance &&
           !method->relative_tolerance;
}

static inline bool bytes_are_all(const uint8_t *bytes, int64_t count, uint8_t value) {
    return bytes[0] == value && memcmp(bytes, bytes + 1, (size_t)count - 1) == 0;
}

ridge_call host_call(ridge_case *self, int64_t set);
ridge_call variant_call(ridge_case *self, const case_variant *variant, int64_t set);

/* Takes a variant out of the case, with the current message as the reason. */
void retire_variant(case_variant *variant, row_status status);

/* Retires the variant if `status` is a failure, and returns whether it goes on. */
bool variant_survives(case_variant *variant, ridge_status status);

/* Whether a callback has returned RIDGE_CANCELLED where that ends the run. */
bool case_is_cancelled(const ridge_case *self);
