/* Turning benchmarks into jobs. An axis is *resolved* to its values for this run, which come from --set or
 * else from the benchmark's list for the chosen sizes. Each combination of values that passes the filters is
 * a job on each device. `cache` and `threads` are the harness's own axes, which --set can add to any
 * benchmark. */
#include "bench/plan.h"

#include "core/json.h"
#include "core/limits.h"
#include "core/text.h"
#include "core/threads.h"

#include <fnmatch.h>
#include <string.h>

enum { MAX_AXES = 16, MAX_CASES = 100000 };

typedef struct {
    const char *name;
    const char *values[MAX_AXIS_VALUES];
    int count;
} resolved_axis;

typedef struct {
    const ridge_benchmark *const *benchmarks;
    const bench_options *options;
    arena *scope;
    json_t *jobs;
    int64_t cases;         /* Before filtering. */
    int32_t threads;       /* What "all" means. */
    int32_t usual_threads; /* For a benchmark with no such axis. */
} planner;

static bool is_harness_axis(const char *name) {
    return strcmp(name, "cache") == 0 || strcmp(name, "threads") == 0;
}

/* The values after "AXIS=" if `setting` is about `axis`, or else NULL. */
static const char *values_in(const char *setting, const char *axis) {
    size_t length = strlen(axis);
    return strncmp(setting, axis, length) == 0 && setting[length] == '=' ? setting + length + 1 : NULL;
}

static const char *values_set_for(const bench_options *options, const char *axis) {
    for (int i = options->settings.count - 1; i >= 0; i--) {
        if (values_in(options->settings.items[i], axis)) {
            return values_in(options->settings.items[i], axis);
        }
    }
    return NULL;
}

bool plan_selects(const bench_options *options, const ridge_benchmark *benchmark) {
    for (int i = 0; i < options->suites.count; i++) {
        if (strcmp(options->suites.items[i], benchmark->suite) == 0) {
            return true;
        }
    }
    return options->suites.count == 0;
}

static void list_once(char *list, size_t size, const char *item) {
    size_t length = strlen(item);
    for (const char *at = list; *at; at += strcspn(at, ","), at += strspn(at, ", ")) {
        if (strncmp(at, item, length) == 0 && (at[length] == ',' || !at[length])) {
            return;
        }
    }
    append_to_list(list, size, item);
}

static ridge_status check_suite(const planner *plan, const char *suite) {
    char known[512] = "";
    for (const ridge_benchmark *const *benchmark = plan->benchmarks; *benchmark; benchmark++) {
        if (strcmp((*benchmark)->suite, suite) == 0) {
            return RIDGE_OK;
        }
        list_once(known, sizeof known, (*benchmark)->suite);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "there is no suite '%s'; the suites are %s", suite, known);
}

static ridge_status check_setting(const planner *plan, const char *setting) {
    if (!strchr(setting, '=')) {
        return fail(RIDGE_INVALID_ARGUMENT, "--set %s: the form is AXIS=V1,V2", setting);
    }
    char known[512] = "cache, threads";
    for (const ridge_benchmark *const *benchmark = plan->benchmarks; *benchmark; benchmark++) {
        const ridge_axis *axis = plan_selects(plan->options, *benchmark) ? (*benchmark)->axes : NULL;
        for (; axis && axis->name; axis++) {
            if (values_in(setting, axis->name)) {
                return RIDGE_OK;
            }
            list_once(known, sizeof known, axis->name);
        }
    }
    if (values_in(setting, "cache") || values_in(setting, "threads")) {
        return RIDGE_OK;
    }
    return fail(RIDGE_INVALID_ARGUMENT, "--set %s: there is no such axis; the axes are %s", setting, known);
}

static ridge_status add_value(planner *plan, resolved_axis *axis, const char *value) {
    int choice = 0;
    int64_t threads = plan->threads;
    if (strcmp(axis->name, "cache") == 0) {
        TRY(parse_choice(value, "cache", "warm,cold", &choice));
    } else if (strcmp(axis->name, "threads") == 0) {
        TRY(strcmp(value, "all") == 0 ? RIDGE_OK : parse_integer(value, "threads", 1, MAX_THREADS, &threads));
        value = arena_format(plan->scope, "%" PRId64, threads);
        TRY(allocated(value));
    }
    for (int i = 0; i < axis->count; i++) {
        if (strcmp(axis->values[i], value) == 0) {
            return RIDGE_OK;
        }
    }
    if (!value[0] || axis->count == MAX_AXIS_VALUES) {
        return fail(RIDGE_INVALID_ARGUMENT, "axis %s needs 1 to %d values, none of them empty", axis->name,
                    MAX_AXIS_VALUES);
    }
    axis->values[axis->count++] = value;
    return RIDGE_OK;
}

static ridge_status resolve_axis(planner *plan, const ridge_axis *declared, resolved_axis *axis) {
    const bench_options *options = plan->options;
    const char *by_size = options->sizes == SIZES_QUICK  ? declared->quick_values
                          : options->sizes == SIZES_FULL ? declared->full_values
                                                         : NULL;
    const char *values = values_set_for(options, declared->name);
    if (!values && options->threads && strcmp(declared->name, "threads") == 0) {
        values = "all";
    }
    values = values ? values : by_size ? by_size : declared->values;
    char *rest = arena_format(plan->scope, "%s", values ? values : "");
    TRY(allocated(rest));
    axis->name = declared->name;
    axis->count = 0;
    while (rest) {
        const char *value = strsep(&rest, ",");
        TRY(add_value(plan, axis, value + strspn(value, " ")));
    }
    return RIDGE_OK;
}

static ridge_status resolve_axes(planner *plan, const ridge_benchmark *benchmark, resolved_axis *axes,
                                 int *count) {
    ridge_axis added[] = {{.name = "cache"}, {.name = "threads"}};
    for (const ridge_axis *axis = benchmark->axes; axis && axis->name; axis++) {
        if (*count == MAX_AXES - (int)COUNT_OF(added)) {
            return fail(RIDGE_INVALID_ARGUMENT, "%s has more than %d axes", benchmark->name, *count);
        }
        for (int i = 0; i < *count; i++) {
            if (strcmp(axes[i].name, axis->name) == 0) {
                return fail(RIDGE_INVALID_ARGUMENT, "%s has two axes called '%s'", benchmark->name,
                            axis->name);
            }
        }
        TRY(resolve_axis(plan, axis, &axes[(*count)++]));
        if (is_harness_axis(axis->name)) {
            added[strcmp(axis->name, "threads") == 0].name = NULL;
        }
    }
    for (size_t i = 0; i < COUNT_OF(added); i++) {
        if (added[i].name && values_set_for(plan->options, added[i].name)) {
            TRY(resolve_axis(plan, &added[i], &axes[(*count)++]));
        }
    }
    return RIDGE_OK;
}

/* A filter may match any run of whole segments of SUITE/BENCHMARK/AXIS=VALUE/... */
ridge_status plan_match(const char *filter, const char *suite, const char *name, bool *matches) {
    arena scope = {0};
    const char *path = arena_format(&scope, "/%s/%s/", suite, name);
    const char *pattern = arena_format(&scope, "*/%s/*", filter);
    ridge_status status = allocated(path ? pattern : NULL);
    *matches = status == RIDGE_OK && fnmatch(pattern, path, 0) == 0;
    arena_release(&scope);
    return status;
}

static ridge_status add_job(planner *plan, int number, const char *device, const resolved_axis *axes,
                            int axis_count, const int *choices) {
    const bench_options *options = plan->options;
    const ridge_benchmark *benchmark = plan->benchmarks[number];
    json_t *params = arena_json(plan->scope, json_object());
    TRY(allocated(params));
    json_mark mark = json_begin();
    const char *name = benchmark->name;
    for (int i = 0; i < axis_count; i++) {
        name = arena_format(plan->scope, "%s/%s=%s", name, axes[i].name, axes[i].values[choices[i]]);
        TRY(allocated(name));
        json_put(params, axes[i].name, json_any_text(axes[i].values[choices[i]]));
    }
    TRY(json_check(mark));
    bool passes = options->filters.count == 0;
    for (int i = 0; i < options->filters.count && !passes; i++) {
        TRY(plan_match(options->filters.items[i], benchmark->suite, name, &passes));
    }
    if (!passes) {
        return RIDGE_OK;
    }
    int64_t threads = plan->usual_threads;
    if (json_object_get(params, "threads")) {
        TRY(parse_integer(json_text_at(params, "threads"), "threads", 1, MAX_THREADS, &threads));
    }
    const char *cache = json_object_get(params, "cache") ? json_text_at(params, "cache") : "warm";
    TRY_IN(json_require_utf8(name, "names and values"), "%s", name);
    TRY(json_require_utf8(benchmark->suite, "a suite's name"));
    json_t *job = json_pack("{s:i, s:s, s:s, s:s, s:O, s:s, s:i, s:s, s:b, s:s*, s:f, s:I, s:{}}", "number",
                            number, "suite", benchmark->suite, "benchmark", benchmark->name, "case", name,
                            "params", params, "device", device, "threads", (int)threads, "cache", cache,
                            "peers", options->peers, "baseline", options->baseline, "seconds",
                            options->seconds, "seed", (json_int_t)options->seed, "failed");
    json_push(plan->jobs, job);
    return RIDGE_OK;
}

static ridge_status add_jobs(planner *plan, int number, const char *device) {
    resolved_axis axes[MAX_AXES];
    int axis_count = 0;
    TRY(resolve_axes(plan, plan->benchmarks[number], axes, &axis_count));
    for (resolved_axis *axis = axes; axis < axes + axis_count; axis++) {
        /* The host's threads make no difference to a GPU. */
        if (strcmp(axis->name, "threads") == 0 && strchr(device, ':')) {
            axis->values[0] = axis->values[axis->count - 1];
            axis->count = 1;
        }
    }
    int choices[MAX_AXES] = {0};
    for (int turning = 0; turning >= 0;) {
        if (++plan->cases > MAX_CASES) {
            return fail(RIDGE_INVALID_ARGUMENT, "the axes make more than %d cases, which is the limit",
                        MAX_CASES);
        }
        TRY(add_job(plan, number, device, axes, axis_count, choices));
        /* An odometer, with the last axis turning fastest. */
        for (turning = axis_count - 1; turning >= 0 && ++choices[turning] == axes[turning].count; turning--) {
            choices[turning] = 0;
        }
    }
    return RIDGE_OK;
}

/* Whether `device`, such as cuda:1, is the one that `name` names, or of that kind. */
static bool is_of_kind(const char *device, const char *name) {
    size_t length = strcspn(name, ":");
    return strncmp(device, name, length) == 0 && (device[length] == '\0' || device[length] == ':');
}

static bool runs_on(const planner *plan, const ridge_benchmark *benchmark, const char *device) {
    bool takes_any = !benchmark->device && plan->options->devices.count > 0;
    return takes_any || is_of_kind(device, default_device_of(benchmark));
}

ridge_status plan_jobs(const ridge_benchmark *const *benchmarks, const bench_options *options,
                       const json_t *devices, int32_t usual_threads, arena *scope, json_t *jobs) {
    planner plan = {benchmarks, options, scope,
                    jobs,       0,       options->threads ? options->threads : usable_cores()};
    plan.usual_threads = options->threads || !usual_threads ? plan.threads : usual_threads;
    for (int i = 0; i < options->suites.count; i++) {
        TRY(check_suite(&plan, options->suites.items[i]));
    }
    for (int i = 0; i < options->settings.count; i++) {
        TRY(check_setting(&plan, options->settings.items[i]));
    }
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const char *device = json_text_at(json_array_get(devices, i), "name");
        for (int number = 0; benchmarks[number]; number++) {
            if (plan_selects(options, benchmarks[number]) && runs_on(&plan, benchmarks[number], device)) {
                TRY(add_jobs(&plan, number, device));
            }
        }
    }
    return RIDGE_OK;
}
