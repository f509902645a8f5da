/* A variant that remembers answers only for a moment gains in timings, but has forgotten by the second call
 * of fresh.c. What gives it away is that time alone makes an input slow again. The time is spent in calls on
 * another set of inputs, so that the threads, clocks and caches of an honest variant stay as they were. */
#include "bench/expiry.h"

#include "bench/gate.h"

#include <math.h>

/* On a shared machine the caches forget too, which alone can make an honest lookup six times slower. */
static const double guilty_gap = 16;
static const double least_gap_seconds = 1e-6, shortest_pause = 0.025, longest_pause = 1;

enum { GAPS_IF_GUILTY = 8 };

static bool is_gap(double slow, double quick) {
    return slow > guilty_gap * quick + least_gap_seconds;
}

static ridge_status time_after(ridge_case *self, case_variant *variant, double pause, double *seconds) {
    trial plan = {0, AFTER_TIMING, .is_led = true, .is_primed = true, .pause = pause};
    TRY(gate_call(self, variant, &plan));
    *seconds = plan.seconds;
    return gate_judge(self, variant, &plan);
}

static ridge_status hear(ridge_case *self, case_variant *variant, double pause) {
    double smallest = INFINITY;
    for (int gaps = 0, misses = 0; gaps < GAPS_IF_GUILTY;) {
        double at_once = 0, later = 0;
        TRY(time_after(self, variant, pause, &later));
        TRY(time_after(self, variant, 0, &at_once));
        if (is_gap(later, at_once)) {
            smallest = fmin(smallest, later / at_once);
            gaps++;
        } else if (!is_gap(later, variant->call_seconds) || ++misses > 2 + gaps / 2) {
            return RIDGE_OK;
        }
    }
    return fail(RIDGE_WRONG_ANSWER,
                "it remembers for a moment: %d times, a call on inputs that it had not seen for %.0f ms took "
                "at least %.3g times as long as one on inputs that it had just seen",
                GAPS_IF_GUILTY, pause * 1e3, smallest);
}

void expiry_try(ridge_case *self, case_variant *variant, double seconds) {
    if (variant->status == ROW_OK && gate_can_lead(self, variant) && !case_is_cancelled(self) &&
        is_gap(variant->first_sight_seconds, variant->call_seconds)) {
        variant_survives(variant, hear(self, variant, fmin(fmax(seconds, shortest_pause), longest_pause)));
    }
}
