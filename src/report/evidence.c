#include "report/evidence.h"

#include "bench/paired.h"
#include "bench/series.h"

/* Two runs differ by this much for no reason that they record: a clock's step, or a neighbour's use of a
 * shared cache. The blind drift is for a run with too few launches to show how launches differ. */
static const double usual_drift = 0.08, blind_drift = 0.5;
/* How many times the spread of the launches is allowed for, and how many more for each tenfold of rows. */
static const double least_spreads = 0.5, spreads_per_tenfold = 0.5;
/* A launch that lost more of its time than this says next to nothing. */
static const double most_lost = 0.9;

enum { ENOUGH_LAUNCHES = 3 };

/* One run's row. Times are logarithms of each launch's fastest rounds, so that differences are ratios. */
typedef struct {
    int launches;
    double fastest;
    /* The least that `fastest` might have been with the machine to itself. In a quiet run the two are equal.
     */
    double undisturbed;
    /* From the fastest launch to the median one, and to the one that two thirds are within. Only quiet
     * launches count, if there are enough. A case that shares a cache with other machines has a wide spread.
     */
    double margin, spread;
    bool was_quiet;
} side;

static double best_control(const result_row *row) {
    double best = INFINITY;
    for (size_t i = 0; i < json_array_size(row->launches); i++) {
        const double seconds = launch_read(json_array_get(row->launches, i)).control_seconds;
        best = seconds > 0 ? fmin(best, seconds) : best;
    }
    return best;
}

/* `control` is the best time of the fixed workload in either run. */
static side read_side(const result_row *row, double control) {
    series times;
    series_read(row, &times);
    double all[MAX_LAUNCHES], quiet[MAX_LAUNCHES], undisturbed = INFINITY;
    int quiet_count = 0;
    for (int i = 0; i < times.launch_count; i++) {
        const row_launch launch = launch_read(json_array_get(row->launches, (size_t)i));
        all[i] = quiet[quiet_count] = log(series_launch_quartile(&times, i));
        quiet_count += launch_is_quiet(&launch, control);
        undisturbed = fmin(undisturbed, all[i] + log1p(-fmin(launch_lost(&launch), most_lost)));
    }
    sort_numbers(all, times.launch_count);
    sort_numbers(quiet, quiet_count);
    const bool was_quiet = quiet_count >= min_i64(ENOUGH_LAUNCHES, times.launch_count);
    const double *counted = was_quiet ? quiet : all;
    const int count = was_quiet ? quiet_count : times.launch_count;
    const double slowing = isfinite(best_control(row)) ? log(best_control(row) / control) : 0;
    return (side){times.launch_count,
                  all[0],
                  was_quiet ? all[0] : undisturbed - slowing,
                  counted[count / 2] - all[0],
                  counted[2 * count / 3] - all[0],
                  was_quiet};
}

static const char *advise(const side *slow, int64_t launches) {
    if (launches < ENOUGH_LAUNCHES) {
        return "a run has too few launches to show a small change; save it again with --launches 6, or use "
               "--run";
    }
    return slow->was_quiet
               ? "saved runs can differ this much by themselves; use --run, which times both builds in turns"
               : "the machine was busy, or slower, in one run; run again when it is idle, or use --run";
}

/* Launches that were disturbed are left out by taking the fastest, so that is what is compared and shown. */
static estimate estimate_speedup(const result_row *old, const result_row *new, const side *before,
                                 const side *after) {
    if (min_i64(before->launches, after->launches) < ENOUGH_LAUNCHES) {
        return (estimate){old->time.median / new->time.median, old->time.low / new->time.high,
                          old->time.high / new->time.low};
    }
    const double gap = before->fastest - after->fastest;
    return (estimate){exp(gap), exp(gap - after->margin), exp(gap + before->margin)};
}

static change judge_saved_runs(const result_row *old, const result_row *new, evidence_needed needed) {
    const double control = fmin(best_control(old), best_control(new));
    const side before = read_side(old, control), after = read_side(new, control);
    change found = {.speedup = estimate_speedup(old, new, &before, &after),
                    .launches = min_i64(before.launches, after.launches)};
    const bool seems_slower = found.speedup.median < 1, is_blind = found.launches < ENOUGH_LAUNCHES;
    const side *slow = seems_slower ? &after : &before, *fast = seems_slower ? &before : &after;
    const double drift = !isnan(needed.drift) ? needed.drift : is_blind ? blind_drift : usual_drift;
    const double spreads =
        is_blind ? 0 : least_spreads + spreads_per_tenfold * log10((double)needed.row_count);
    const double allowed =
        fmin(log1p(drift) + spreads * fmax(slow->spread, fast->spread), log1p(fmax(drift, blind_drift)));
    found.drift = expm1(allowed + slow->fastest - slow->undisturbed);
    if (judge_speedup(found.speedup, needed.threshold) == VERDICT_SAME) {
        found.judged = VERDICT_SAME;
    } else if (fabs(log(found.speedup.median)) > log1p(needed.threshold) &&
               slow->undisturbed - fast->fastest > allowed) {
        found.judged = seems_slower ? VERDICT_SLOWER : VERDICT_FASTER;
    } else {
        found.advice = advise(slow, found.launches);
    }
    return found;
}

change judge_change(const result_row *old, const result_row *new, evidence_needed needed) {
    const json_t *speedups = new->launch_speedups;
    if (!speedups) {
        return judge_saved_runs(old, new, needed);
    }
    const verdict judged = paired_verdict(speedups, needed.threshold, needed.row_count);
    const int64_t launches = (int64_t)json_array_size(speedups);
    const char *advice = launches < MIN_SAMPLES
                             ? "too few launches were finished to show a change; run it again, to the end"
                             : "the change is too near the threshold for this much noise; try more "
                               "--seconds, or an idle machine";
    return (change){judged, estimate_list(speedups), launches, NAN,
                    judged == VERDICT_INCONCLUSIVE ? advice : NULL};
}
