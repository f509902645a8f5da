#include "report/judged.h"

#include "core/text.h"

#include <float.h>

static const char *const thresholds[] = {"0", "1", "2"};

void judged_add_rows(json_t *best, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const result_row row = row_at(rows, i);
        if (same_text(row.suite, JUDGE_SUITE)) {
            const bool counts = row.status == ROW_OK && !same_text(row.variant, JUDGE_BASELINE);
            /* A right candidate counts towards fast_0 even if its baseline has no time. */
            const double speedup = counts ? fmax(row.speedup.median, DBL_MIN) : 0;
            json_put(best, row.benchmark, json_real(fmax(json_number_at(best, row.benchmark), speedup)));
        }
    }
}

static int count_faster(const json_t *best, const char *threshold) {
    int count = 0;
    const char *task = NULL;
    json_t *speedup = NULL;
    json_object_foreach((json_t *)best, task, speedup) {
        count += json_number_value(speedup) > strtod(threshold, NULL);
    }
    return count;
}

json_t *judged_fast_p(const json_t *best) {
    json_t *shares = json_object();
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        json_put(shares, thresholds[i],
                 json_figure(count_faster(best, thresholds[i]) / (double)json_object_size(best)));
    }
    return shares;
}

void judged_write_fast_p(page to, const json_t *best) {
    size_t tasks = json_object_size(best);
    char list[256] = "";
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        char item[64];
        int count = count_faster(best, thresholds[i]);
        snprintf(item, sizeof item, "fast_%s = %.3g (%d)", thresholds[i], count / (double)tasks, count);
        append_to_list(list, sizeof list, item);
    }
    if (tasks > 0) {
        write_line(to, TINT_BOLD, "fast_p over %zu task%s: %s", tasks, tasks == 1 ? "" : "s", list);
    }
}

void judged_write(page to, const json_t *results) {
    const json_t *weaknesses = json_object_get(results, "weaknesses");
    size_t number = 0;
    json_t *weakness = NULL;
    fputs(json_is_array(weaknesses) ? "\n" : "", to.out);
    json_array_foreach(weaknesses, number, weakness) {
        write_line(to, TINT_WARNING, "weakness: %s: %s", json_text_at(weakness, "task"),
                   json_text_at(weakness, "detail"));
    }
    if (json_is_array(weaknesses) && number == 0 && json_flag_at(results, "complete")) {
        write_line(to, TINT_DIM, "The audit found nothing weak.");
    }
    if (json_is_object(json_object_get(results, "fast_p"))) {
        json_t *best = json_object();
        judged_add_rows(best, results_rows(results));
        judged_write_fast_p(to, best);
        json_decref(best);
    }
}
