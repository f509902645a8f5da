/* What every command needs around its own work: signals, the printing of its error and its exit code, the
 * parsing of common flags, and a context. An *invocation* is one run of a command, with its arguments and the
 * arena that holds whatever it acquires. */
#include "cli/command.h"

#include "cli/inputs.h"
#include "core/clock.h"
#include "core/text.h"
#include "core/threads.h"
#include "report/grid.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

volatile sig_atomic_t interrupted;
static ridge_context *_Atomic running_context;

static void stop(void) {
    interrupted = 1;
    ridge_cancel(running_context);
}

/* A second signal ends the program at once, unless it comes so soon that it is an echo of the first:
 * `timeout` signals the program, and then its whole group. */
static void interrupt(int signal_number) {
    static const double echo_seconds = 0.5;
    static _Atomic double first_time;
    if (first_time == 0) {
        first_time = now_seconds();
    } else if (now_seconds() - first_time > echo_seconds) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
    stop();
}

ridge_status check_interrupted(void) {
    return interrupted ? fail(RIDGE_CANCELLED, "interrupted") : RIDGE_OK;
}

static void handle_signals(void) {
    struct sigaction action = {.sa_handler = interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A file that grows past its limit is then an ordinary error, after which the command cleans up. */
    signal(SIGXFSZ, SIG_IGN);
    inputs_watch(stop);
}

/* Messages quote users' text, which must not reach the terminal as control codes. */
static void print_error(const char *program) {
    char message[MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", ridge_last_error());
    fprintf(stderr, "%s: ", program);
    for (char *rest = message; rest;) {
        write_text(stderr, STYLE_PLAIN, TINT_NONE, strsep(&rest, "\n"));
        fputc('\n', stderr);
    }
}

int run_command(const command *chosen, invocation *call) {
    handle_signals();
    ridge_status status = chosen->run(call);
    if (status != RIDGE_OK && inputs_check() != RIDGE_OK) {
        status = RIDGE_IO_ERROR; /* Whatever else went wrong followed from that. */
    }
    if (status == RIDGE_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        status = fail(RIDGE_IO_ERROR, "cannot write to standard output: %m");
    }
    if (status != RIDGE_OK && status != RIDGE_CANCELLED) {
        print_error(call->program);
    }
    running_context = NULL;
    arena_release(&call->scope);
    if (status == RIDGE_CANCELLED) {
        /* Exit handlers would wait for any compilation that was abandoned. */
        fflush(NULL);
        _exit(EXIT_INTERRUPTED);
    }
    if (status == RIDGE_OK) {
        return call->failed ? EXIT_FAILED : EXIT_SUCCESS;
    }
    return status == RIDGE_DEVICE_ERROR ? EXIT_FAILED : EXIT_BAD_INPUT;
}

ridge_status parse_arguments(invocation *call, const struct argp *parser, void *input) {
    int count = 0;
    while (call->arguments[call->first + count]) {
        count++;
    }
    /* argp reorders what it is given. */
    char **copy = arena_allocate(&call->scope, count + 2, sizeof *copy);
    TRY(allocated(copy));
    copy[0] = (char *)call->program;
    memcpy(copy + 1, call->arguments + call->first, (size_t)count * sizeof *copy);
    argp_err_exit_status = EXIT_BAD_INPUT;
    argp_program_version = "ridge " RIDGE_VERSION;
    error_t error = argp_parse(parser, count + 1, copy, 0, NULL, input);
    return error ? fail(RIDGE_INVALID_ARGUMENT, "cannot read the arguments: %s", strerror(error)) : RIDGE_OK;
}

error_t usage_check(const struct argp_state *state, ridge_status status) {
    if (status != RIDGE_OK) {
        print_error(state->name);
        argp_state_help(state, stderr, ARGP_HELP_STD_ERR);
    }
    return 0;
}

void usage_require(const struct argp_state *state, const void *value, const char *what) {
    usage_check(state, value ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "%s is missing", what));
}

ridge_status parse_threads(const char *text, int32_t *threads) {
    int64_t count = 0;
    TRY(parse_integer(text, "--threads", 1, MAX_THREADS, &count));
    *threads = (int32_t)count;
    return RIDGE_OK;
}

ridge_status parse_percent(const char *text, const char *name, double highest, double *share) {
    char number[64];
    size_t length = strlen(text);
    snprintf(number, sizeof number, "%.*s", (int)(length - (length > 1 && text[length - 1] == '%')), text);
    TRY(parse_number(number, name, 0, highest, share));
    *share /= 100;
    return RIDGE_OK;
}

ridge_status parse_extents(const char *text, const char *separators, const char *name, int32_t most,
                           int64_t highest, int64_t *extents, int32_t *count) {
    for (*count = 0; *count < most; text++) {
        size_t length = strcspn(text, separators), trimmed = length;
        while (trimmed > 0 && isspace((unsigned char)text[trimmed - 1])) {
            trimmed--;
        }
        char number[MESSAGE_SIZE];
        snprintf(number, sizeof number, "%.*s", (int)trimmed, text);
        TRY(parse_integer(number, name, 0, highest, &extents[(*count)++]));
        text += length;
        if (!*text) {
            return RIDGE_OK;
        }
    }
    return fail(RIDGE_INVALID_ARGUMENT, "%s has more than %d dimensions", name, most);
}

error_t parse_common_flag(int key, const char *text, common_flags *flags) {
    switch (key) {
    case 'o':
        flags->output = text;
        return 0;
    case OPTION_VARIANT:
        flags->variant = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_context_option(int key, char *text, struct argp_state *state) {
    ridge_context_options *options = state->input;
    switch (key) {
    case 'd':
        options->device = text;
        return 0;
    case 't':
        return usage_check(state, parse_threads(text, &options->threads));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option context_options[] = {
    {"device", 'd', "DEVICE", 0,
     "Where to compute: cpu (the default), or another that 'ridge devices' lists"},
    {"threads", 't', "N", 0, "Use at most N threads (default: the cores that this process may use)"},
    {0}};

const struct argp context_parser = {context_options, parse_context_option};

static void destroy_context(void *context) {
    running_context = NULL;
    ridge_context_destroy(context);
}

ridge_status open_context(invocation *call, const ridge_context_options *options, ridge_context **context) {
    TRY(ridge_context_create(options, context));
    TRY(arena_defer(&call->scope, destroy_context, *context));
    running_context = *context;
    return check_interrupted();
}

bool wants_colour(int descriptor) {
    const char *refusal = getenv("NO_COLOR");
    return isatty(descriptor) && !(refusal && refusal[0]);
}

const char *python_program(void) {
    const char *own = getenv("RIDGE_JUDGE_PYTHON"); /* The wheel's `ridge` sets it. */
    return own ? own : "python3";
}
