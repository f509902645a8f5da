/* Work for `ridge compare --run`. One program plays every build, by the name that it is run under: with
 * "slow" in it the work is 10% more, and "wrong", "crashes" and "fewer" mean what they say. "slow25" is 25%
 * more, and "slow25@7" is that in the seventh of the thirty cases alone. "bigger" states twice the work. */
#include <errno.h>
#include <math.h>
#include <ridge/bench.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WINDOW_WORDS = 1 << 17, MULTIPLIES = 100000 };

static bool plays(const char *part) {
    return strstr(program_invocation_short_name, part) != NULL;
}

static int64_t share_in_case(int64_t amount, int64_t number) {
    const char *slow = strstr(program_invocation_short_name, "slow");
    char *rest = NULL;
    const int64_t percent = slow ? strtol(slow + strlen("slow"), &rest, 10) : 0;
    const bool is_chosen = slow && (*rest != '@' || strtol(rest + 1, NULL, 10) == number);
    return is_chosen ? amount + amount * (percent ? percent : 10) / 100 : amount;
}

static int64_t share_of(int64_t amount) {
    return share_in_case(amount, 0);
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
    for (int64_t i = *(const int64_t *)call->data; i > 0; i--) {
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
    int64_t count, next, window;
} stream;

/* Reads the next megabyte of a buffer, so the buffer's size decides where the reads come from. */
static ridge_status read_on(const ridge_call *call) {
    stream *self = call->data;
    int64_t words = self->window;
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

static ridge_status add_arithmetic(ridge_case *bench, int64_t multiplies) {
    int64_t *count = ridge_case_allocate(bench, sizeof *count);
    if (count) {
        *count = multiplies;
        declare_echo(bench);
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "loop", .run = multiply, .data = count));
    }
    return RIDGE_OK;
}

static ridge_status add_read(ridge_case *bench, int64_t words, int64_t window) {
    stream *self = ridge_case_allocate(bench, sizeof *self);
    if (self) {
        *self = (stream){.count = words, .window = window};
        declare_echo(bench);
        ridge_case_variant(
            bench, RIDGE_VARIANT(.name = "loop", .run = read_on, .data = self, .prepare = prepare_stream));
    }
    return RIDGE_OK;
}

static ridge_status declare_arithmetic(ridge_case *bench) {
    return add_arithmetic(bench, share_of(MULTIPLIES));
}

static ridge_status declare_read(ridge_case *bench) {
    return add_read(bench, WINDOW_WORDS * ridge_case_integer(bench, "megabytes", 2, 1 << 16),
                    share_of(WINDOW_WORDS));
}

/* Even cases are arithmetic, from under a microsecond to milliseconds. Odd ones read from 128 kB up to 64 MB.
 */
static ridge_status declare_mixed(ridge_case *bench) {
    const int64_t number = ridge_case_integer(bench, "number", 0, 29);
    const int64_t words = (int64_t)(16384 * pow(512, (double)(number - 1) / 28));
    return number % 2 ? add_read(bench, words,
                                 share_in_case(words / 5 < WINDOW_WORDS ? words / 5 : WINDOW_WORDS, number))
                      : add_arithmetic(bench, share_in_case(128 << number / 2, number));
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
        ridge_case_work(bench, RIDGE_WORK(.items = plays("bigger") ? 200 : 100));
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "varies", .run = claim_time, .self_timed = true));
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "steady", .run = misbehave, .self_timed = true));
    }
    return RIDGE_OK;
}

/* Tiles of 16 and 32 are the fastest for n = 1, and 64 is for n = 2. A tile of 128 crashes. */
static ridge_status claim_tile_time(const ridge_call *call) {
    const int64_t tile = ridge_case_integer(call->bench_case, "tile", 1, 128);
    const bool is_fast =
        ridge_case_integer(call->bench_case, "n", 1, 2) == 1 ? tile == 16 || tile == 32 : tile == 64;
    if (tile == 128) {
        abort();
    }
    call->figures[0] = (is_fast ? 1e-4 + 1e-8 * (double)tile : 2e-4) * (double)call->repeats;
    return echo(call);
}

/* Three chunks, of which the last is always slow. */
static ridge_status claim_chunk_times(const ridge_call *call) {
    static const double seconds[] = {4e-4, 1e-4, 1e-4, 2e-4};
    for (int i = 0; i < 4; i++) {
        call->figures[i] = seconds[i] * (double)call->repeats;
    }
    return echo(call);
}

/* A tile of 126 is timed in chunks, and one of 127 is skipped. */
static ridge_status declare_tiles(ridge_case *bench) {
    static const double chunk_bytes[] = {8, 8, 8};
    const int64_t tile = ridge_case_integer(bench, "tile", 1, 128);
    if (tile == 127) {
        return ridge_fail(RIDGE_UNAVAILABLE, "no such tile here");
    }
    declare_echo(bench);
    if (tile == 126) {
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "tiled", .run = claim_chunk_times, .self_timed = true,
                                                .chunk_count = 3, .chunk_bytes = chunk_bytes));
    } else {
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "tiled", .run = claim_tile_time, .self_timed = true));
    }
    return RIDGE_OK;
}

/* Each process takes its number from the length of a file. The second is slow, and `unlucky` is wrong in the
 * third. */
static ridge_status claim_by_launch(const ridge_call *call) {
    static long launch;
    FILE *tally = launch ? NULL : fopen("launches", "a");
    if (tally) {
        fputc('.', tally);
        launch = ftell(tally);
        fclose(tally);
    }
    call->figures[0] = (launch == 2 ? 3e-4 : 1e-4) * (double)call->repeats;
    return call->data && launch == 3 ? RIDGE_OK : echo(call);
}

static ridge_status declare_by_launch(ridge_case *bench) {
    declare_echo(bench);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "right", .run = claim_by_launch, .self_timed = true));
    ridge_case_variant(
        bench, RIDGE_VARIANT(.name = "unlucky", .run = claim_by_launch, .data = bench, .self_timed = true));
    return RIDGE_OK;
}

enum { PARTS = 8, SLOW_PART = 5 };

/* Eight chunks that are really read and timed. The extra work falls on one of them, unstated. */
static ridge_status read_parts(const ridge_call *call) {
    stream *self = call->data;
    call->figures[0] = 0;
    for (int part = 0; part < PARTS; part++) {
        struct timespec start, end;
        self->window = part == SLOW_PART ? share_of(WINDOW_WORDS) : WINDOW_WORDS;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int64_t repeat = 0; repeat < 16 * call->repeats; repeat++) {
            read_on(call);
        }
        clock_gettime(CLOCK_MONOTONIC, &end);
        call->figures[0] += call->figures[part + 1] =
            (double)(end.tv_sec - start.tv_sec) + 1e-9 * (double)(end.tv_nsec - start.tv_nsec);
    }
    return RIDGE_OK;
}

static ridge_status declare_parts(ridge_case *bench) {
    static const double bytes[PARTS] = {1 << 24, 1 << 24, 1 << 24, 1 << 24,
                                        1 << 24, 1 << 24, 1 << 24, 1 << 24};
    stream *self = ridge_case_allocate(bench, sizeof *self);
    if (self) {
        self->count = 128 * (int64_t)WINDOW_WORDS;
        declare_echo(bench);
        ridge_case_variant(bench, RIDGE_VARIANT(.name = "loop", .run = read_parts, .data = self,
                                                .prepare = prepare_stream, .self_timed = true,
                                                .chunk_count = PARTS, .chunk_bytes = bytes));
    }
    return RIDGE_OK;
}

static const ridge_axis tile_axes[] = {{"tile", "8,16,32,64"}, {"n", "1,2"}, {0}};
static const ridge_axis read_axes[] = {{"megabytes", "8,128"}, {0}};
static const ridge_axis mixed_axes[] = {
    {"number", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29"}, {0}};
static const ridge_axis claimed_axes[] = {{"n", "1,2"}, {0}};

const ridge_benchmark ridge_benchmarks[] = {
    RIDGE_BENCHMARK("real", "arithmetic", NULL, declare_arithmetic),
    RIDGE_BENCHMARK("real", "read", read_axes, declare_read),
    RIDGE_BENCHMARK("thirty", "mixed", mixed_axes, declare_mixed),
    RIDGE_BENCHMARK("claimed", "times", claimed_axes, declare_claimed),
    RIDGE_BENCHMARK("parts", "read", NULL, declare_parts),
    RIDGE_BENCHMARK("tuning", "tiles", tile_axes, declare_tiles),
    RIDGE_BENCHMARK("launches", "luck", NULL, declare_by_launch),
    {0},
};
