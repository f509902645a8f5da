/* The public ways to run benchmarks. */
#include "bench/harness.h"

#include "bench/results.h"
#include "bench/runner.h"
#include "core/text.h"

static ridge_status check_benchmark(const ridge_benchmark *benchmark, json_t *earlier_names, arena *scope) {
    TRY(require(benchmark->suite, "suite"));
    TRY(require(benchmark->name, "name"));
    if (!benchmark->declare) {
        return fail(RIDGE_INVALID_ARGUMENT, "declare is NULL");
    }
    const char *name = arena_format(scope, "%s/%s", benchmark->suite, benchmark->name);
    TRY(allocated(name));
    if (json_object_get(earlier_names, name)) {
        return fail(RIDGE_INVALID_ARGUMENT, "an earlier one is called %s too", name);
    }
    json_mark mark = json_begin();
    json_put(earlier_names, name, json_true());
    return json_check(mark);
}

/* The caller's array has the stride of the header that the caller was built with. */
static const ridge_benchmark *next_given(const ridge_benchmark *given) {
    return (const ridge_benchmark *)((const char *)given + given->struct_size);
}

static ridge_status adopt_benchmarks(const ridge_benchmark *first, arena *scope,
                                     const ridge_benchmark ***list) {
    TRY(require(first, "benchmarks"));
    int64_t count = 0;
    for (const ridge_benchmark *given = first; given->struct_size; given = next_given(given)) {
        ridge_benchmark unused;
        TRY(adopt_struct(&unused, sizeof unused, given, "a benchmark"));
        count++;
    }
    ridge_benchmark *copies = arena_allocate(scope, count, sizeof *copies);
    *list = arena_allocate(scope, count + 1, sizeof **list);
    json_t *names = arena_json(scope, json_object());
    TRY(allocated(copies && *list ? names : NULL));
    for (int64_t i = 0; i < count; i++, first = next_given(first)) {
        memcpy(&copies[i], first, first->struct_size);
        (*list)[i] = &copies[i];
        TRY_IN(check_benchmark(&copies[i], names, scope), "benchmarks[%" PRId64 "]", i);
    }
    return RIDGE_OK;
}

ridge_status ridge_private_serve(const ridge_benchmark *benchmarks) {
    arena scope = {0};
    const ridge_benchmark **list = NULL;
    ridge_status status = adopt_benchmarks(benchmarks, &scope, &list);
    status = status == RIDGE_OK ? bench_serve(list, USERS_THREADS) : status;
    arena_release(&scope);
    return status;
}

static ridge_status check_options(const ridge_bench_options *options) {
    if (options->threads < 0 || options->threads > MAX_THREADS) {
        return fail(RIDGE_INVALID_ARGUMENT, "threads is %d; it must be from 0 to %d", options->threads,
                    MAX_THREADS);
    }
    if (options->seed && (*options->seed < 0 || *options->seed > MAX_SEED)) {
        return fail(RIDGE_INVALID_ARGUMENT, "seed is %" PRId64 "; it must be from 0 to %" PRId64,
                    *options->seed, MAX_SEED);
    }
    return options->seconds > 0 && isfinite(options->seconds)
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "seconds is %g; it must be a positive number",
                      options->seconds);
}

static json_t *answer_here(void *local, const json_t *request) {
    return runner_answer(local, request);
}

static ridge_status run_here(const ridge_benchmark *benchmarks, const ridge_bench_options *given,
                             arena *scope, char **text) {
    ridge_bench_options chosen = RIDGE_BENCH_OPTIONS_INIT;
    TRY(given ? adopt_struct(&chosen, sizeof chosen, given, "options") : RIDGE_OK);
    TRY(check_options(&chosen));
    const ridge_benchmark **list = NULL;
    json_t *results = NULL;
    TRY(adopt_benchmarks(benchmarks, scope, &list));
    TRY(results_create((launch_place){0}, scope, &results));
    bench_options options = {.devices = {&chosen.device, chosen.device != NULL},
                             .sizes = SIZES_NORMAL,
                             .threads = chosen.threads,
                             .peers = chosen.peers,
                             .seconds = chosen.seconds,
                             .launches = 1};
    options.seed = chosen.seed ? *chosen.seed : 0;
    TRY(chosen.seed ? RIDGE_OK : draw_seed(&options.seed));
    heartbeat unwatched = {0};
    runner local = {list, USERS_THREADS, &unwatched};
    ridge_status status =
        bench_run(&(supervisor){options, scope, .answer = answer_here, .runner = &local}, results);
    runner_release(&local);
    TRY(status == RIDGE_CANCELLED ? RIDGE_OK : status);
    TRY(results_to_text(results, text));
    return status;
}

ridge_status ridge_bench_run(const ridge_benchmark *benchmarks, const ridge_bench_options *options,
                             char **results) {
    TRY(require(results, "results"));
    *results = NULL;
    arena scope = {0};
    const locale_t host_locale = use_plain_locale();
    ridge_status status = run_here(benchmarks, options, &scope, results);
    uselocale(host_locale);
    arena_release(&scope);
    return status;
}
