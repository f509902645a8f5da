/* What the supervisor knows of one case: its rows, which grow with each launch, and their figures. */
#pragma once

#include "bench/supervisor.h"

typedef struct {
    json_t *job;
    json_t *demand; /* For its ceilings, or NULL. */
    result_row *rows;
    int64_t row_count;
} case_record;

/* Takes in the runner's reply for this case, and works the figures out anew. A variant that fails in any
 * launch has failed, and is noted in the job so that it does not run again. Chunks have the first launch's
 * samples alone, since another process gets other pages. `*has_new_failure` is only ever set. */
ridge_status record_launch(case_record *self, json_t *reply, arena *scope, bool *has_new_failure);

/* Takes the time away from a variant and its chunks, with the current message as the reason. */
ridge_status record_refuse(case_record *self, int64_t position, row_status status, arena *scope);

/* Whether any variant is still being timed. */
bool record_has_times(const case_record *self);

/* The least time of the control in any launch; infinite if it was not timed. */
double record_best_control(const case_record *self);

/* How many quiet launches the variant with the fewest has had. */
int64_t record_quiet_launches(const case_record *self, double best_control_seconds);

void record_append_rows(const case_record *self, json_t *rows);
