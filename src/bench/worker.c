#include "bench/worker.h"

#include "bench/case.h"
#include "core/clock.h"
#include "core/json.h"
#include "core/process.h"

typedef struct {
    const char **command;
    process running;
    bool knows_device; /* It has said that it works on the case's device. */
    bool has_set[MAX_INPUT_SETS];
} worker;

/* A closed channel is better explained by how the worker ended. */
static ridge_status explain(worker *self, ridge_status status) {
    return status == RIDGE_IO_ERROR
               ? fail(RIDGE_DEVICE_ERROR, "the worker %s", process_stop(&self->running, 1).text)
               : status;
}

static ridge_status send_request(worker *self, json_t *request) {
    ridge_status status = channel_send(self->running.stream, request);
    json_decref(request);
    return explain(self, status);
}

static ridge_status receive_reply(worker *self, double *seconds) {
    json_t *reply = NULL;
    TRY(explain(self, channel_receive(self->running.stream, &reply)));
    ridge_status status = RIDGE_OK;
    if (json_object_get(reply, "unavailable")) {
        status = fail(RIDGE_UNAVAILABLE, "%s", json_text_at(reply, "unavailable"));
    } else if (json_object_get(reply, "error")) {
        status = fail(RIDGE_DEVICE_ERROR, "%s", json_text_at(reply, "error"));
    } else if (seconds) {
        *seconds = json_number_at(reply, "seconds");
    }
    self->knows_device |= json_object_get(reply, "device") != NULL;
    json_decref(reply);
    return status;
}

/* Has the worker poison its outputs, and sends it the call's inputs if it does not have them yet. */
static ridge_status prepare_set(const ridge_call *call) {
    worker *self = call->data;
    const ridge_case *bench_case = call->bench_case;
    const input_set *set = &bench_case->sets[call->set];
    /* A renewed set is sent every time, so that first and later calls on it start alike. */
    int input_count = self->has_set[call->set] && !set->is_renewed ? 0 : bench_case->input_count;
    json_mark mark = json_begin();
    json_t *inputs = json_array();
    json_t *outputs = json_array();
    for (int i = 0; i < input_count; i++) {
        json_push(inputs, json_integer(bench_case->inputs[i].bytes));
    }
    for (int i = 0; i < bench_case->output_count; i++) {
        json_push(outputs, json_integer(bench_case->outputs[i].bytes));
    }
    json_t *request = json_pack("{s:s, s:s, s:I, s:O, s:i, s:o, s:o}", "do", "prepare", "device",
                                ridge_context_device(call->context), "set", (json_int_t)call->set, "params",
                                bench_case->params, "threads", ridge_context_threads(call->context), "inputs",
                                inputs, "outputs", outputs);
    TRY(send_request(self, json_if_whole(mark, request)));
    for (int i = 0; i < input_count; i++) {
        TRY(explain(self,
                    channel_write(self->running.stream, set->host_inputs[i], bench_case->inputs[i].bytes)));
    }
    self->has_set[call->set] = true;
    return receive_reply(self, NULL);
}

static ridge_status start(const ridge_call *call) {
    worker *self = call->data;
    TRY(process_start(self->command[0], self->command, -1, false, &self->running));
    TRY(prepare_set(call));
    return self->knows_device || device_is_host(call->context->device)
               ? RIDGE_OK
               : fail(RIDGE_UNAVAILABLE, "this worker runs only in cases on the host");
}

static ridge_status run(const ridge_call *call) {
    TRY(send_request(call->data, json_pack("{s:s, s:I, s:I}", "do", "run", "set", (json_int_t)call->set,
                                           "repeats", (json_int_t)call->repeats)));
    return receive_reply(call->data, call->figures);
}

static ridge_status receive_output(const ridge_call *call, void *output, int64_t bytes) {
    worker *self = call->data;
    if (device_is_host(call->context->device)) {
        return explain(self, channel_read(self->running.stream, output, bytes));
    }
    void *copy = memory_allocate(bytes);
    TRY(allocated(copy));
    ridge_status status = explain(self, channel_read(self->running.stream, copy, bytes));
    status = status == RIDGE_OK ? ridge_upload(call->context, output, copy, bytes) : status;
    memory_release(copy);
    return status;
}

static ridge_status fetch(const ridge_call *call) {
    worker *self = call->data;
    TRY(send_request(self, json_pack("{s:s}", "do", "fetch")));
    TRY(receive_reply(self, NULL));
    for (int i = 0; i < call->bench_case->output_count; i++) {
        TRY(receive_output(call, call->outputs[i], call->bench_case->outputs[i].bytes));
    }
    return RIDGE_OK;
}

static ridge_status stop(const ridge_call *call) {
    worker *self = call->data;
    process_stop(&self->running, 1);
    return RIDGE_OK;
}

double worker_cpu_seconds(const ridge_variant *spec) {
    const worker *self = spec->data;
    clockid_t clock = 0;
    return self->running.id && clock_getcpuclockid(self->running.id, &clock) == 0 ? read_clock(clock) : NAN;
}

ridge_status worker_adapt(arena *scope, ridge_variant *spec) {
    TRY(require(spec->worker[0], "a worker's program"));
    int64_t words = 0;
    while (spec->worker[words]) {
        words++;
    }
    worker *self = arena_allocate(scope, 1, sizeof *self);
    TRY(allocated(self));
    self->command = arena_allocate(scope, words + 1, sizeof *self->command);
    TRY(allocated(self->command));
    for (int64_t i = 0; i < words; i++) {
        self->command[i] = arena_format(scope, "%s", spec->worker[i]);
        TRY(allocated(self->command[i]));
    }
    spec->data = self;
    spec->self_timed = true;
    spec->keeps_results = true;
    spec->prepare = start;
    spec->poison = prepare_set;
    spec->run = run;
    spec->fetch = fetch;
    spec->release = stop;
    return RIDGE_OK;
}
