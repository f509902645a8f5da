#include "bench/statistics.h"
#include "core/random.h"

#include <math.h>

#include "support/testing.h"

/* By Pascal's triangle: the most samples that can go from each end while the rest hold the median 95% of the
 * time. */
static int outside_by_counting(int count) {
    long double chances[256] = {1};
    for (int tosses = 1; tosses <= count; tosses++) {
        for (int heads = tosses; heads >= 0; heads--) {
            chances[heads] = (chances[heads] + (heads ? chances[heads - 1] : 0)) / 2;
        }
    }
    int outside = 0;
    for (long double lost = 2 * chances[0]; (lost += 2 * chances[outside + 1]) <= 0.05L;) {
        outside++;
    }
    return outside;
}

static void intervals_are_the_exact_order_statistics(void **state) {
    for (int count = MIN_SAMPLES; count <= 200; count++) {
        double values[200];
        for (int i = 0; i < count; i++) {
            values[i] = count - i;
        }
        estimate found = estimate_median(values, count);
        assert_float_equal(found.median, (count + 1) / 2.0, 0);
        assert_int_equal(found.low, 1 + outside_by_counting(count));
        assert_int_equal(found.high, count - outside_by_counting(count));
    }
    /* As every table has it: of 100 samples, the 40th and the 61st. */
    assert_int_equal(outside_by_counting(100), 39);
    estimate one = estimate_median(&(double){7}, 1);
    assert_true(one.low == 7 && one.median == 7 && one.high == 7);
}

static void intervals_cover_the_median_of_a_long_tail(void **state) {
    enum { TRIALS = 4000, SAMPLES = 17 };
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double values[SAMPLES];
        for (int i = 0; i < SAMPLES; i++) {
            double uniform =
                ldexp((double)(mix64((uint64_t)(trial * SAMPLES + i + 1) * GOLDEN_RATIO_64) >> 11), -53);
            values[i] = 1 / (1 - uniform); /* Pareto, with a median of 2 and no mean. */
        }
        estimate found = estimate_median(values, SAMPLES);
        covered += found.low <= 2 && 2 <= found.high;
    }
    /* With 17 samples the exact coverage is 95.1%. */
    assert_in_range(covered, 0.94 * TRIALS, 0.962 * TRIALS);
}

static void verdicts_need_both_size_and_certainty(void **state) {
    const struct {
        estimate speedup;
        const char *verdict;
    } cases[] = {{{1.00, 0.99, 1.01}, "same"},         {{1.03, 1.02, 1.04}, "same"},
                 {{1.20, 1.10, 1.30}, "faster"},       {{1.06, 1.01, 1.09}, "faster"},
                 {{0.90, 0.85, 0.99}, "slower"},       {{0.90, 0.80, 1.01}, "inconclusive"},
                 {{1.20, 0.99, 1.30}, "inconclusive"}, {{0.97, 0.90, 0.99}, "inconclusive"},
                 {{NAN, NAN, NAN}, "inconclusive"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(verdict_name(judge_speedup(cases[i].speedup, 0.05)), cases[i].verdict);
    }
}

/* From the printed tables. */
static void students_tail_has_its_known_values(void **state) {
    const struct {
        double t;
        int freedom;
        double tail;
    } known[] = {{6.314, 1, 0.05},   {4.303, 2, 0.025},  {3.365, 5, 0.01},
                 {4.144, 10, 0.001}, {2.045, 29, 0.025}, {-1.476, 5, 0.9}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        assert_float_equal(student_tail(known[i].t, known[i].freedom), known[i].tail, 1e-3 * known[i].tail);
    }
}

static void luck_is_no_more_frequent_than_its_chance_says(void **state) {
    enum { TRIALS = 20000 };
    uint64_t random = 1;
    for (int count = 6; count <= 30; count += 12) {
        int alarms = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            double ratios[30];
            for (int i = 0; i < count; i++) {
                ratios[i] = (double)(1 + random_below(&random, 1 << 20)) /
                            (double)(1 + random_below(&random, 1 << 20));
            }
            alarms += chance_of_ratios(ratios, count) <= 0.02;
        }
        assert_in_range(alarms, 0.002 * TRIALS, 0.02 * TRIALS);
    }
    const double steady[] = {1.05, 1.051, 1.049, 1.05, 1.052, 1.048}, equal[] = {1, 1, 1, 1, 1, 1};
    assert_true(chance_of_ratios(steady, 6) < 1e-6 && chance_of_ratios(equal, 6) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_are_the_exact_order_statistics),
        cmocka_unit_test(intervals_cover_the_median_of_a_long_tail),
        cmocka_unit_test(students_tail_has_its_known_values),
        cmocka_unit_test(luck_is_no_more_frequent_than_its_chance_says),
        cmocka_unit_test(verdicts_need_both_size_and_certainty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
