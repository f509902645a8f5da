/* What results from `ridge judge` have besides rows: the tasks' weaknesses, and the score fast_p, which is
 * the share of tasks with a candidate that is right and more than p times as fast as the baseline. */
#pragma once

#include "report/report.h"

#define JUDGE_SUITE "judge"
#define JUDGE_BASELINE "Model"

/* Keeps each task's best speed-up in the object `best`. */
void judged_add_rows(json_t *best, const json_t *rows);

/* An object from each p to its share. */
json_t *judged_fast_p(const json_t *best);
void judged_write_fast_p(page to, const json_t *best);

/* Writes the weaknesses and the score, if these results have them. */
void judged_write(page to, const json_t *results);
