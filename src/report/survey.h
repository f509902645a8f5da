/* Many results at once: what stands out among them, and what the page shows of them. Each is boiled down as
 * it is added, so a fleet's files need not fit in memory together. */
#pragma once

#include "bench/results.h"

enum { USUAL_OUTLIER_PERCENT = 10 };

typedef struct {
    arena *scope;
    int64_t files, kept_rows;
    /* {file, complete, machine, results}, for as many files as a page can hold. */
    json_t *runs;
    /* Each device of each file: {host, rank, ranks, device, model, uuid, pci_address, file}. Files of one
     * machine share a `hardware` number, and their `run`s count from 0. */
    json_t *members;
    /* One measurement on one model of device: {model, name, unit, median}, and lists of equal length:
     * members, rates, bests, margins, losses and, if it is of chunks, chunks. */
    json_t *groups;
    /* {kind, text}, and the `file` if it is about one. */
    json_t *findings;
    double threshold;
    json_t *comparison; /* Of two files (comparison.h), with its `summary`; or NULL. */
    json_t *judged;     /* For fast_p (judged.h). */

    json_t *devices; /* By identity: {hardware, runs}, and the `number` of its member in the `last_file` that
                        had it. */
    json_t *ranks_seen; /* By the size of the launch, and then by rank. */
    json_t *files_kept; /* The names of the runs, as keys. */
} survey;

ridge_status survey_create(arena *scope, survey **created);

/* Keeps no reference to `results`. */
ridge_status survey_add(survey *self, const json_t *results, const char *file);

/* Finds the missing ranks, and what is more than `threshold`, such as 0.1, below its model's median. */
ridge_status survey_finish(survey *self, double threshold);

/* Whether the file's rows are among the runs, and a way to put them there however many there are. */
bool survey_has_rows_of(const survey *self, const char *file);
ridge_status survey_keep_rows(survey *self, const json_t *results, const char *file);

/* For outliers.c. */
ridge_status survey_note(survey *self, const char *kind, const char *file, const char *format, ...)
    PRINTF_LIKE(4);
ridge_status survey_find_outliers(survey *self);
/* Sorts the numbers, and writes them as "3, 7-9". */
void list_ranges(int64_t *numbers, int64_t count, char *text, size_t size);
