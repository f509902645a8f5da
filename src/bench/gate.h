/* The gate: no variant is timed unless its answers are right, and no time is kept unless they stay right.
 * A variant that fails here is retired, as wrong or as an error. docs/gate.md gives the reasons.
 *
 * A *trial* is one call, into poisoned outputs that are then judged whole. A *timing* is a batch of calls
 * (sampling.c), after which the gate judges what the last one left. */
#pragma once

#include "bench/case.h"

/* Works out the right answers. */
ridge_status gate_prepare(ridge_case *self);

typedef enum { BEFORE_TIMING, AFTER_TIMING } gate_pass;

/* A trial on each set of inputs. */
void gate_variant(ridge_case *self, case_variant *variant, gate_pass pass);

typedef struct {
    int64_t set;
    gate_pass pass;
    bool is_led;       /* A call on the set before comes just before it, as in a timing. */
    bool is_forgetful; /* The hardware first forgets earlier calls (forget.h). */
    bool is_primed;    /* A call on its own set comes before the leading one, */
    double pause;      /* which is then repeated for this many seconds. */
    double seconds;    /* What the call took. */
} trial;

/* Whether a trial of the variant can have calls before its own. */
bool gate_can_lead(const ridge_case *self, const case_variant *variant);

/* A whole trial. The message of a wrong answer says which it was. */
ridge_status gate_trial(ridge_case *self, case_variant *variant, trial *plan);

/* The two halves of a trial. */
ridge_status gate_call(ridge_case *self, case_variant *variant, trial *plan);
ridge_status gate_judge(ridge_case *self, case_variant *variant, const trial *plan);

/* Restores the guards, so that the next variant is not blamed for one that another broke. */
void gate_reset(ridge_case *self);

/* How much of what a variant's timings leave is judged. */
typedef enum {
    TIMINGS_UNSEEN,  /* Its results can be fetched only in a trial. */
    TIMINGS_SAMPLED, /* Judging costs enough to disturb them, so a few are chosen, in secret. */
    TIMINGS_IN_PART, /* Each is judged, but only in some stretches of its large outputs. */
    TIMINGS_WHOLE
} timing_cover;

timing_cover gate_cover(const ridge_case *self, const case_variant *variant);

/* Around each timing. `must_judge` chooses this one for the sample. */
ridge_status gate_before_timing(ridge_case *self, const case_variant *variant);
ridge_status gate_after_timing(ridge_case *self, case_variant *variant, bool must_judge);
