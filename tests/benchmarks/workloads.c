/* Work for `ridge compare --run`. One program plays every build, by the name that it is run under: with
 * "slow" in it the work is 10% more, and "wrong", "crashes" and "fewer" mean what they say. */
#include <errno.h>
#include <ridge/bench.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW_WORDS = 1 << 17, MULTIPLIES = 100000 };

static bool plays(const char *part) {
    return strstr(program_invocation_short_name, part) != NULL;
}

static int64_t share_of(int64_t amount) {
    return plays("slow") ? amount + amount / 10 : amount;
}

static ridge_status fill(const ridge_call *call) {
    *(uint64_t *)call->inputs[0] = (uint64_t)call->set + 1;
    return RIDGE_OK;
}

static ridge_status echo(const ridge_call *call) {
    *(uint64_t *)call->outputs[0] = *(const uint64_t *)call->inputs[0];
    return RIDGE_OK;
}

static ridge_status multiply(const ridge_call *call) {
    double sums[8] = {0};
    for (int64_t i = share_of(MULTIPLIES); i > 0; i--) {
#pragma GCC unroll 8
        for (int lane = 0; lane < 8; lane++) {
            sums[lane] = sums[lane] * 0.5 + lane;
        }
    }
    __asm__ volatile("" : : "m"(sums));
    return echo(call);
}

typedef struct {
    const uint64_t *words;
    int64_t count, next;
} stream;

/* Reads the next megabyte of a buffer, so the buffer's size decides where the reads come from. */
static ridge_status read_on(const ridge_call *call) {
    stream *self = call->data;
    int64_t words = share_of(WINDOW_WORDS);
    self->next = self->next + words > self->count ? 0 : self->next;
    uint64_t sum = 0;
    for (int64_t i = 0; i < words; i += 8) {
        sum += self->words[self->next + i];
    }
    self->next += words;
    __asm__ volatile("" : : "r"(sum));
    return echo(call);
}

static ridge_status prepare_stream(const ridge_call *call) {
    stream *self = call->data;
    uint64_t *words = ridge_case_allocate(call->bench_case, 8 * self->count);
    for (int64_t i = 0; words && i < self->count; i += 512) {
        words[i] = 1; /* Untouched pages all map to one page of zeros. */
    }
    self->words = words;
    return words ? RIDGE_OK : RIDGE_OUT_OF_MEMORY;
}

static void declare_echo(ridge_case *bench) {
    ridge_case_input(bench, sizeof(uint64_t));
    ridge_case_output(bench, RIDGE_UINT64, 1);
    ridge_case_method(bench, RIDGE_METHOD(.fill = fill, .reference = echo));
}

static ridge_status declare_arithmetic(ridge_case *bench) {
    declare_echo(bench);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "loop", .run = multiply));
    return RIDGE_OK;
}

static ridge_status declare_read(ridge_case *bench) {
    stream *self = ridge_case_allocate(bench, sizeof *self);
    if (self) {
        self->count = WINDOW_WORDS * ridge_case_integer(bench, "megabytes", 2, 1 << 16);
        declare_echo(bench);
        ridge_case_variant(
            bench, RIDGE_VARIANT(.name = "loop", .run = read_on, .data = self, .prepare = prepare_stream));
    }
    return RIDGE_OK;
}

/* Says how long it took rather than taking it, so that a busy machine cannot change a test's verdict. */
static ridge_status claim_time(const ridge_call *call) {
    call->figures[0] = 1e-9 * (double)(share_of(100000) * call->repeats);
    return echo(call);
}

static ridge_status misbehave(const ridge_call *call) {
    static int calls;
    if (plays("crashes") && ++calls > 12) {
        abort();
    }
    call->figures[0] = 1e-4 * (double)call->repeats;
    return plays("wrong") ? RIDGE_OK : echo(call);
}

static ridge_status declare_claimed(ridge_case *bench) {
    if (!plays("fewer") || ridge_case_integer(bench, "n", 1, 9) == 1) {
        declare_echo(bench);
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "varies", .run = claim_time, .self_timed = true));
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "steady", .run = misbehave, .self_timed = true));
    }
    return RIDGE_OK;
}

static const ridge_axis read_axes[] = {{"megabytes", "8,128"}, {0}};
static const ridge_axis claimed_axes[] = {{"n", "1,2"}, {0}};

const ridge_benchmark ridge_benchmarks[] = {
    RIDGE_BENCHMARK("real", "arithmetic", NULL, declare_arithmetic),
    RIDGE_BENCHMARK("real", "read", read_axes, declare_read),
    RIDGE_BENCHMARK("claimed", "times", claimed_axes, declare_claimed),
    {0},
};
