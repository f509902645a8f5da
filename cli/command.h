/* What the commands share: parsing, a context that Ctrl-C cancels, and turning a status into an exit code. */
#pragma once

#include "core/memory.h"
#include "core/status.h"

#include <argp.h>
#include <ridge/context.h>
#include <signal.h>

enum { EXIT_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_INTERRUPTED = 130 };

typedef struct {
    const char *program; /* "ridge lookup", for messages. */
    /* The program's whole command line, up to a NULL. The command's own arguments start at `first`. */
    char **arguments;
    int first;
    arena scope; /* Released when the command ends, which removes any unfinished output. */
    bool failed; /* Set for a wrong result or a regression, which the command has printed. */
} invocation;

typedef struct {
    const char *name;
    const char *summary;
    ridge_status (*run)(invocation *call);
} command;

/* Runs a command, prints its error if it has one, and returns the exit code. */
int run_command(const command *chosen, invocation *call);

/* Set by Ctrl-C and SIGTERM. */
extern volatile sig_atomic_t interrupted;
/* RIDGE_CANCELLED once that is set. */
ridge_status check_interrupted(void);

/* Exits after --help and on bad usage, so call it before making any file. */
ridge_status parse_arguments(invocation *call, const struct argp *parser, void *input);

/* Inside a parser: bad usage, with the current message, unless `status` is RIDGE_OK. */
error_t usage_check(const struct argp_state *state, ridge_status status);
/* Inside a parser, at ARGP_KEY_END: bad usage if `value` is NULL. */
void usage_require(const struct argp_state *state, const void *value, const char *what);

/* The values of --threads, and of a flag called `name`. A percentage may end in %, and 5 gives 0.05. */
ridge_status parse_threads(const char *text, int32_t *threads);
ridge_status parse_percent(const char *text, const char *name, double highest, double *share);

/* From 1 to `most` whole numbers, each from 0 to `highest`, between which `text` has one of `separators`. */
ridge_status parse_extents(const char *text, const char *separators, const char *name, int32_t most,
                           int64_t highest, int64_t *extents, int32_t *count);

/* -o and --variant. A command lists them among its own flags, since their help differs, and passes on here
 * the keys that it does not know. Its own keys stay below OPTION_VARIANT. */
enum { OPTION_VARIANT = 0x500 };

typedef struct {
    const char *output, *variant;
} common_flags;

error_t parse_common_flag(int key, const char *text, common_flags *flags);

/* --device and --threads. List `context_parser` as the first child of a command's parser, and at
 * ARGP_KEY_INIT point state->child_inputs[0] at options that started as RIDGE_CONTEXT_OPTIONS_INIT. */
extern const struct argp context_parser;

/* A context that lasts as long as the command, and that Ctrl-C cancels. */
ridge_status open_context(invocation *call, const ridge_context_options *options, ridge_context **context);

/* Whether colour and progress bars suit this descriptor. */
bool wants_colour(int descriptor);

/* The Python that Ridge is installed in, or else python3. */
const char *python_program(void);
