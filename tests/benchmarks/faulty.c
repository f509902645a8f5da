/* Benchmarks that go wrong on purpose, and some that let a test see what the harness did. All add 1 to
 * floats.
 */
#include <math.h>
#include <ridge/bench.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 1000, LATE_CALL = 8 };

static ridge_status fill(const ridge_call *call) {
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->inputs[0])[i] = (float)(i % 1000 + 1000 * call->set);
    }
    ((float *)call->inputs[0])[call->count / 2] = (float)(call->seed % (1 << 23));
    return RIDGE_OK;
}

static ridge_status add_one(const ridge_call *call) {
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = ((const float *)call->inputs[0])[i] + 1;
    }
    return RIDGE_OK;
}

static void declare_buffers(ridge_case *bench, int64_t count) {
    ridge_case_input(bench, count * (int64_t)sizeof(float));
    ridge_case_output(bench, RIDGE_FLOAT32, count);
    ridge_case_method(bench, RIDGE_METHOD(.fill = fill, .reference = add_one));
}

/* The faulty one stands between two that are right, which must not be blamed. */
static void declare_between_good(ridge_case *bench, const ridge_variant *faulty) {
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "before", .run = add_one));
    ridge_case_variant(bench, faulty);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "after", .run = add_one));
}

typedef struct {
    const char *fault;
    int64_t calls;
    float last_answer[COUNT];
} culprit;

static bool is(const culprit *self, const char *fault) {
    return strcmp(self->fault, fault) == 0;
}

static ridge_status answer_wrongly(const ridge_call *call) {
    culprit *self = call->data;
    float *output = call->outputs[0];
    bool late = ++self->calls > LATE_CALL, briefly = late && self->calls < 2 * LATE_CALL + 1000;
    if (is(self, "nothing") || (is(self, "idles-while-timed") && briefly)) {
        return RIDGE_OK;
    }
    float last = output[call->count - 1];
    add_one(call);
    if (is(self, "slightly") || (is(self, "later") && late) || (is(self, "while-timed") && briefly)) {
        output[7] = nextafterf(output[7], INFINITY);
    } else if (is(self, "one-set") && call->set == 1) {
        output[7] = 0;
    } else if (is(self, "middle")) {
        output[call->count / 2] = -1;
    } else if (is(self, "short")) {
        output[call->count - 1] = last;
    } else if (is(self, "past-end")) {
        output[call->count] = 0;
    } else if (is(self, "before-start")) {
        output[-1] = 0;
    } else if (is(self, "nan")) {
        output[7] = NAN;
    } else if (is(self, "stale")) {
        if (self->calls == 1) {
            memcpy(self->last_answer, output, sizeof self->last_answer);
        }
        float fresh[COUNT];
        memcpy(fresh, output, sizeof fresh);
        memcpy(output, self->last_answer, sizeof fresh);
        memcpy(self->last_answer, fresh, sizeof fresh);
    }
    return RIDGE_OK;
}

static ridge_status break_down(const ridge_call *call) {
    culprit *self = call->data;
    if (is(self, "aborts") || (is(self, "aborts-later") && ++self->calls > LATE_CALL)) {
        abort();
    }
    if (is(self, "exits")) {
        _exit(3);
    }
    if (is(self, "writes-input")) {
        *(volatile float *)call->inputs[0] = 0;
    }
    while (is(self, "hangs")) {
        pause();
    }
    if (is(self, "prints")) {
        fputs(self->calls++ ? "" : "chatter\n", stdout);
    }
    return is(self, "fails") ? ridge_fail(RIDGE_DEVICE_ERROR, "the %s is on fire", "printer") : add_one(call);
}

static ridge_status prepare_culprit(const ridge_call *call) {
    return is(call->data, "unavailable") ? ridge_fail(RIDGE_UNAVAILABLE, "no such instruction") : RIDGE_OK;
}

static ridge_status declare_culprit(ridge_case *bench, int64_t count, ridge_callback run) {
    culprit *self = ridge_case_allocate(bench, sizeof *self);
    if (self) {
        self->fault = ridge_case_text(bench, "fault");
        declare_buffers(bench, count);
        declare_between_good(
            bench, RIDGE_VARIANT(.name = "faulty", .run = run, .data = self, .prepare = prepare_culprit));
    }
    return RIDGE_OK;
}

static ridge_status declare_wrong(ridge_case *bench) {
    return declare_culprit(bench, ridge_case_integer(bench, "count", COUNT, 1 << 24), answer_wrongly);
}

static ridge_status declare_broken(ridge_case *bench) {
    return declare_culprit(bench, COUNT, break_down);
}

static ridge_status declare_worker(ridge_case *bench) {
    const char *fault = ridge_case_text(bench, "fault");
    const char *const command[] = {strcmp(fault, "absent") == 0 ? WORKER "-absent" : WORKER, fault, NULL};
    declare_buffers(bench, COUNT);
    declare_between_good(bench, RIDGE_VARIANT(.name = "faulty", .worker = command));
    return RIDGE_OK;
}

static ridge_status crash(const ridge_call *call) {
    abort();
}

static ridge_status declare_unsound(ridge_case *bench) {
    int fault = ridge_case_choice(bench, "fault", "huge,reference,unavailable,unchecked");
    declare_buffers(bench, fault == 0 ? (int64_t)1 << 50 : COUNT);
    ridge_case_method(bench, RIDGE_METHOD(.fill = fill, .reference = fault == 1   ? crash
                                                                     : fault == 3 ? NULL
                                                                                  : add_one));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "good", .run = add_one));
    return fault == 2 ? ridge_fail(RIDGE_UNAVAILABLE, "not on a Tuesday") : RIDGE_OK;
}

/* Claims the microseconds that its data points at, so that every figure is known. */
static ridge_status claim_time(const ridge_call *call) {
    call->figures[0] = 1e-6 * *(const double *)call->data * (double)call->repeats;
    return add_one(call);
}

static ridge_status declare_known(ridge_case *bench) {
    static double microseconds[] = {400, 100, 800, 200};
    int64_t count = ridge_case_integer(bench, "n", 1, 1 << 20);
    declare_buffers(bench, count);
    ridge_case_method(bench, RIDGE_METHOD(.baseline = "usual", .fill = fill, .reference = add_one));
    if (ridge_case_choice(bench, "work", "none,stated")) {
        ridge_case_work(bench,
                        RIDGE_WORK(.bytes = 8.0 * count, .bytes_written = 4.0 * count, .flops = count));
    }
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "usual", .run = claim_time, .data = &microseconds[0],
                                            .self_timed = true));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "quick", .run = claim_time, .data = &microseconds[1],
                                            .self_timed = true));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "shy", .run = claim_time, .data = &microseconds[2],
                                            .on_request = true, .self_timed = true));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "rival", .run = claim_time, .data = &microseconds[3],
                                            .peer = true, .self_timed = true, .note = "version 9"));
    return RIDGE_OK;
}

static ridge_status refuse(const ridge_call *call) {
    return ridge_fail(RIDGE_DEVICE_ERROR, "%s", (const char *)call->data);
}

/* The axis's value is also a variant's name, and another's message. */
static ridge_status declare_text(ridge_case *bench) {
    const char *text = ridge_case_text(bench, "time");
    declare_buffers(bench, COUNT);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = text, .run = add_one));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "refuses", .run = refuse, .data = (void *)text));
    return RIDGE_OK;
}

static ridge_status add_one_on_any_device(const ridge_call *call) {
    float values[COUNT];
    ridge_call here = {.inputs = &(void *){values}, .outputs = &(void *){values}, .count = COUNT};
    ridge_status status = ridge_download(call->context, values, call->inputs[0], sizeof values);
    return status == RIDGE_OK && add_one(&here) == RIDGE_OK
               ? ridge_upload(call->context, call->outputs[0], values, sizeof values)
               : status;
}

/* Its note lists the processors that it may run on. */
static ridge_status declare_placed(ridge_case *bench) {
    enum { NOTE_SIZE = 5 * CPU_SETSIZE };
    char *note = ridge_case_allocate(bench, NOTE_SIZE);
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0, used = 0; note && cpu < CPU_SETSIZE; cpu++) {
        used += CPU_ISSET(cpu, &allowed) ? snprintf(note + used, NOTE_SIZE - used, "%d ", cpu) : 0;
    }
    declare_buffers(bench, COUNT);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "good", .run = add_one_on_any_device, .note = note));
    return RIDGE_OK;
}

static const ridge_axis wrong_axes[] = {
    {"count", "1000"},
    {"fault",
     "slightly,nothing,short,past-end,before-start,nan,stale,one-set,later,while-timed,idles-while-timed"},
    {0}};
static const ridge_axis broken_axes[] = {
    {"fault", "aborts,aborts-later,exits,writes-input,fails,unavailable,prints"}, {0}};
static const ridge_axis worker_axes[] = {
    {"fault", "none,wrong,remembers,keeps-sets,idles,dies,babbles,unavailable,absent"}, {0}};
static const ridge_axis unsound_axes[] = {{"fault", "huge,reference,unavailable"}, {0}};
static const ridge_axis known_axes[] = {{"n", "100,200", "10", "5000"}, {"work", "none"}, {0}};
static const ridge_axis text_axes[] = {{"time", "plain"}, {0}};

const ridge_benchmark ridge_benchmarks[] = {
    RIDGE_BENCHMARK("known", "times", known_axes, declare_known),
    RIDGE_BENCHMARK("wrong", "answers", wrong_axes, declare_wrong),
    RIDGE_BENCHMARK("broken", "variants", broken_axes, declare_broken),
    RIDGE_BENCHMARK("workers", "add", worker_axes, declare_worker),
    RIDGE_BENCHMARK("unsound", "cases", unsound_axes, declare_unsound),
    RIDGE_BENCHMARK("text", "names", text_axes, declare_text),
    RIDGE_BENCHMARK("placed", "cores", NULL, declare_placed),
    {0},
};
