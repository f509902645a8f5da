/* `ridge judge`. The judging is done in Python (python/ridge/_judge), a task at a time. This side has the
 * flags, the ranks and the output, and outlives a task that takes Python down. */
#include "cli/progress.h"
#include "cli/ranks.h"
#include "cli/result_file.h"
#include "cli/run_output.h"
#include "core/plugin.h"
#include "core/process.h"
#include "report/judged.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

static const char doc[] =
    "Checks candidates against a KernelBench task, and times those that are right against the task's Model. "
    "With no candidate it only audits the task. Candidates run in processes of their own, which is no "
    "sandbox for hostile code. It needs PyTorch, in the Python that Ridge is installed in or in python3 on "
    "PATH.\v"
    "Examples:\n"
    "  ridge judge 23_Softmax.py mine.py --fit 256MB\n"
    "  ridge judge 23_Softmax.py --set batch_size=8 --set dim=1000\n"
    "  ridge judge level1/ attempts/ --fit 1GB -o results.json";

enum {
    OPTION_FIT = 0x100,
    OPTION_SET,
    OPTION_DTYPE,
    OPTION_INPUTS,
    OPTION_ANY_SHAPE,
    OPTION_SEED,
    OPTION_TIMEOUT
};
enum { POLL_MILLISECONDS = 100 };

static const struct argp_option flags[] = {
    {"fit", OPTION_FIT, "MEMORY", 0, "Shrink the task's sizes until judging it takes this much, such as 1GB"},
    {"set", OPTION_SET, "NAME=VALUE", 0, "Give a global variable of the task this value; may be repeated"},
    {"device", 'd', "DEVICE", 0, "cpu (the default), cuda[:N] or hip[:N]"},
    {"dtype", OPTION_DTYPE, "TYPE", 0, "Cast models and inputs to float32, float16, bfloat16 or float64"},
    {"inputs", OPTION_INPUTS, "WHICH", 0,
     "all (the default) adds signed, small and large inputs, with moved parameters, to those of the task"},
    {"any-shape", OPTION_ANY_SHAPE, 0, 0, "Candidates must be right on other shapes too"},
    {"seed", OPTION_SEED, "N", 0, "Replay the run that recorded this seed (default: a new one)"},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0,
     "A candidate that takes longer has hung (default: 600 to load, and 60 for a call)"},
    {0}};

typedef struct {
    char **paths;
    int path_count;
    json_t *settings;
    const char *fit, *device, *dtype, *inputs;
    bool any_shape;
    int64_t seed;
    double timeout;
    run_output output;
} judge_request;

static error_t parse_named(const struct argp_state *state, const char *text, const char *flag,
                           const char *choices, const char **chosen) {
    int position = 0;
    *chosen = text;
    return usage_check(state, parse_choice(text, flag, choices, &position));
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    judge_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->output;
        return 0;
    case OPTION_FIT:
        request->fit = text;
        return usage_check(state, json_require_utf8(text, "--fit"));
    case OPTION_SET:
        json_push(request->settings, json_any_text(text));
        return 0;
    case 'd':
        request->device = text;
        return usage_check(state, json_require_utf8(text, "--device"));
    case OPTION_DTYPE:
        return parse_named(state, text, "--dtype", "float32,float16,bfloat16,float64", &request->dtype);
    case OPTION_INPUTS:
        return parse_named(state, text, "--inputs", "all,task", &request->inputs);
    case OPTION_ANY_SHAPE:
        request->any_shape = true;
        return 0;
    case OPTION_SEED:
        return usage_check(state, parse_integer(text, "--seed", 0, MAX_SEED, &request->seed));
    case OPTION_TIMEOUT:
        return usage_check(state, parse_number(text, "--timeout", 0.01, 86400, &request->timeout));
    case ARGP_KEY_ARGS:
        request->paths = state->argv + state->next;
        request->path_count = state->argc - state->next;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, request->paths, "TASK.py");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* ---- Python ---- */

typedef struct {
    const judge_request *request;
    arena *scope;
    const char **command;
    process python;
    const json_t *tasks;
    int64_t done, total;
} judge_run;

static ridge_status find_script(char *path, size_t size) {
    /* Beside the plugins in a build or an installation, and in a wheel. */
    static const char *const places[] = {"../python/ridge/_judge/start.py", "../_judge/start.py"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        TRY(plugin_path(places[i], path, size));
        if (access(path, R_OK) == 0) {
            return RIDGE_OK;
        }
    }
    return fail(RIDGE_UNAVAILABLE, "Ridge was built without its Python package, which the judge is part of; "
                                   "install python3-dev and python3-numpy, and build it again");
}

static ridge_status make_command(judge_run *self) {
    const judge_request *request = self->request;
    char *script = arena_allocate(self->scope, PATH_MAX, 1);
    self->command = arena_allocate(self->scope, request->path_count + 4, sizeof *self->command);
    TRY(allocated(script && self->command ? script : NULL));
    TRY(find_script(script, PATH_MAX));
    self->command[0] = python_program();
    self->command[1] = script;
    self->command[2] = "command";
    for (int i = 0; i < request->path_count; i++) {
        self->command[3 + i] = request->paths[i];
        TRY(check_spares(request->output.pattern, request->paths[i]));
    }
    return RIDGE_OK;
}

/* Takes over `message`. RIDGE_DEVICE_ERROR means that Python has ended. */
static ridge_status ask(judge_run *self, json_t *message, const char *task, json_t **reply) {
    ridge_status status = message ? channel_send(self->python.stream, message) : out_of_memory();
    json_decref(message);
    TRY(status == RIDGE_IO_ERROR ? RIDGE_OK : status); /* Python may have left its reason. */
    struct pollfd channel = {.fd = fileno(self->python.stream), .events = POLLIN};
    while (poll(&channel, 1, POLL_MILLISECONDS) <= 0) {
        TRY(check_interrupted());
        if (task) {
            progress_show(self->done, self->total, task);
        }
    }
    progress_clear();
    if (channel_receive(self->python.stream, reply) != RIDGE_OK) {
        return fail(RIDGE_DEVICE_ERROR, "%s %s", self->command[0], process_stop(&self->python, 1).text);
    }
    TRY(arena_defer(self->scope, release_json, *reply));
    return json_object_get(*reply, "refused")
               ? fail(RIDGE_INVALID_ARGUMENT, "%s", json_text_at(*reply, "refused"))
               : RIDGE_OK;
}

static ridge_status start_python(judge_run *self) {
    const judge_request *request = self->request;
    TRY_IN(process_start(self->command[0], self->command, -1, true, &self->python),
           "the judge needs a Python with PyTorch");
    json_t *reply = NULL;
    TRY(ask(self,
            json_pack("{s:I, s:s*, s:O, s:s, s:s*, s:s, s:b, s:f}", "seed", (json_int_t)request->seed, "fit",
                      request->fit, "settings", request->settings, "device", request->device, "dtype",
                      request->dtype, "inputs", request->inputs, "any_shape", request->any_shape, "timeout",
                      request->timeout),
            NULL, &reply));
    self->tasks = json_object_get(reply, "tasks");
    return RIDGE_OK;
}

/* ---- Tasks ---- */

static void add_lost_row(const judge_run *self, const char *task, json_t *rows) {
    prefix_message("the task cannot be used");
    json_t *job = json_pack("{s:s, s:s, s:s, s:{}, s:s, s:s}", "suite", JUDGE_SUITE, "benchmark", task,
                            "case", task, "params", "device", self->request->device, "cache", "warm");
    json_push(rows, row_without_figures(job, JUDGE_BASELINE, ROW_ERROR, ridge_last_error()));
    json_decref(job);
}

/* A folder can take hours, so even a log gets a line for each task. */
static void log_task(const judge_run *self, const char *task, const json_t *rows, size_t first_row) {
    const bool has_rows = json_array_size(rows) > first_row;
    const result_row last = row_at(rows, json_array_size(rows) - 1);
    const double speedup = has_rows && last.speedup.median > 0 ? last.speedup.median : 0;
    write_line((page){stderr, STYLE_PLAIN}, TINT_NONE, "[%" PRId64 "/%" PRId64 "] %s: %s%s%s%s",
               self->done + 1, self->total, task, has_rows ? row_status_name(last.status) : "audited",
               speedup ? ", " : "", speedup ? format_figure(speedup).text : "", speedup ? "x" : "");
}

static ridge_status judge_task(judge_run *self, int64_t number, json_t *results) {
    TRY(self->python.id ? RIDGE_OK : start_python(self));
    const json_t *entry = json_array_get(self->tasks, (size_t)number);
    const char *task = json_text_at(entry, "name");
    json_t *reply = NULL, *rows = results_rows(results);
    size_t first_row = json_array_size(rows);
    json_mark mark = json_begin();
    ridge_status status = ask(self, json_pack("{s:I}", "task", (json_int_t)number), task, &reply);
    if (status == RIDGE_DEVICE_ERROR) {
        add_lost_row(self, task, rows);
    } else {
        TRY(status);
        json_push_all(rows, results_rows(reply));
        json_push_all(json_object_get(results, "weaknesses"), json_object_get(reply, "weaknesses"));
        json_put(results_machine(results), "devices",
                 json_incref(json_object_get(results_machine(reply), "devices")));
    }
    if (json_flag_at(entry, "is_one_of_many")) {
        log_task(self, task, rows, first_row);
    }
    return json_check(mark);
}

static ridge_status judge_tasks(judge_run *self, launch_place place, json_t *results) {
    TRY(make_command(self));
    TRY(start_python(self));
    const int64_t count = (int64_t)json_array_size(self->tasks);
    const bool is_folder = json_flag_at(json_array_get(self->tasks, 0), "is_one_of_many");
    /* Ranks take a folder's tasks in turn, since neighbours tend to cost alike. */
    const int64_t step = is_folder ? max_i64(place.ranks, 1) : 1, first = is_folder ? place.rank : 0;
    self->total = first < count ? divide_up(count - first, step) : 0;
    for (; self->done < self->total; self->done++) {
        TRY(judge_task(self, first + self->done * step, results));
    }
    json_mark mark = json_begin();
    json_t *best = json_object();
    judged_add_rows(best, results_rows(results));
    if (is_folder && self->request->path_count > 1) {
        json_put(results, "fast_p", judged_fast_p(best));
    }
    json_decref(best);
    json_put(results, "complete", json_true());
    return json_check(mark);
}

static ridge_status judge(invocation *call) {
    const struct argp_child children[] = {{&run_output_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "TASK.py [CANDIDATE.py...]\nTASKS/ [CANDIDATES/]", doc,
                                children};
    judge_request request = {
        .settings = arena_json(&call->scope, json_array()), .device = "cpu", .inputs = "all"};
    TRY(allocated(request.settings));
    TRY(draw_seed(&request.seed));
    json_mark mark = json_begin();
    TRY(parse_arguments(call, &parser, &request));
    launch_place place = {0};
    json_t *results = NULL;
    TRY(ranks_find_place(&place));
    TRY(ranks_take_cores(place));
    TRY(results_create(place, &call->scope, &results));
    json_put(results, "seed", json_integer(request.seed));
    json_put(results, "weaknesses", json_array());
    TRY(json_check(mark));
    TRY(run_output_open(call, &request.output, place, results));
    judge_run run = {&request, &call->scope};
    ridge_status outcome = judge_tasks(&run, place, results);
    process_stop(&run.python, interrupted ? 0 : 2);
    return run_output_deliver(call, &request.output, results, outcome);
}

const command judge_command = {"judge", "Check and time candidates for KernelBench's tasks", judge};
