/* What `ridge bench` and `ridge judge` do with the results of a run: save them, and print them. */
#pragma once

#include "cli/command.h"
#include "cli/printing.h"

typedef struct {
    const char *pattern; /* -o, or NULL. */
    int format;
    bool format_given;
    /* The rest is set by run_output_open. */
    launch_place place;
    const char *path;
    output_file *file;
} run_output;

/* The flags --format and -o. Its input is a run_output. */
extern const struct argp run_output_parser;

/* Call it before the run, so that a bad path does not cost one. */
ridge_status run_output_open(invocation *call, run_output *self, launch_place place, const json_t *results);

/* `outcome` is the run's. After RIDGE_CANCELLED the results so far are still saved and printed. */
ridge_status run_output_deliver(invocation *call, const run_output *self, const json_t *results,
                                ridge_status outcome);
