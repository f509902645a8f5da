#include "report/axes.h"

#include "core/text.h"

#include <math.h>

long_text axis_value(const json_t *value) {
    long_text result;
    if (json_is_number(value)) {
        snprintf(result.text, sizeof result.text, "%.19Lg",
                 json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value));
    } else {
        snprintf(result.text, sizeof result.text, "%s",
                 json_is_string(value) ? json_string_value(value) : "");
    }
    return result;
}

long_text list_axes(const json_t *params, const json_t *except) {
    long_text list = {""};
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)params, axis, value) {
        size_t used = strlen(list.text);
        if (!json_object_get(except, axis)) {
            snprintf(list.text + used, sizeof list.text - used, "%s%s=%s", used ? " " : "", axis,
                     axis_value(value).text);
        }
    }
    return list;
}

json_t *fixed_axes(row_list group) {
    json_t *fixed = json_object();
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach(group.rows[0]->params, axis, value) {
        bool same = true;
        for (size_t i = 0; i < group.count && same; i++) {
            same = json_equal(value, json_object_get(group.rows[i]->params, axis));
        }
        if (same) {
            json_put(fixed, axis, json_incref(value));
        }
    }
    return fixed;
}

/* The values of a contest that are `ties`, or else those that are slower than the winner, each with how much
 * longer it took. They come fastest first, so the ones that are left out matter least. */
static long_text list_rivals(const json_t *contest, bool ties) {
    enum { MOST_LISTED = 10 };
    const json_t *winner = json_object_get(contest, "winner"), *tied = json_object_get(contest, "ties");
    long_text list = {""};
    char item[128];
    size_t position = 0, next_tie = 0, count = 0;
    json_t *rival = NULL;
    json_array_foreach(json_object_get(contest, "values"), position, rival) {
        const json_t *value = json_object_get(rival, "value");
        const bool is_tie = json_equal(value, json_array_get(tied, next_tie));
        next_tie += is_tie;
        if (is_tie == ties && !json_equal(value, winner) && ++count <= MOST_LISTED) {
            snprintf(item, sizeof item, "%.80s (%+ld%%)", axis_value(value).text,
                     lround(100 * (json_number_at(rival, "time_ratio") - 1)));
            append_to_list(list.text, sizeof list.text, item);
        }
    }
    if (count > MOST_LISTED) {
        snprintf(item, sizeof item, "and %zu more", count - MOST_LISTED);
        append_to_list(list.text, sizeof list.text, item);
    }
    return list;
}

json_t *describe_winners(const json_t *results) {
    json_t *described = json_array(), *contest = NULL;
    size_t position = 0;
    json_array_foreach(json_object_get(results, "best"), position, contest) {
        json_push(described,
                  json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:f, s:o, s:o, s:b}", "suite",
                            json_text_at(contest, "suite"), "case", json_text_at(contest, "case"), "variant",
                            json_text_at(contest, "variant"), "device", json_text_at(contest, "device"),
                            "axis", json_text_at(contest, "axis"), "winner",
                            json_any_text(axis_value(json_object_get(contest, "winner")).text), "median_s",
                            json_number_at(contest, "median_s"), "ties",
                            json_any_text(list_rivals(contest, true).text), "slower",
                            json_any_text(list_rivals(contest, false).text), "work_differs",
                            json_flag_at(contest, "work_differs")));
    }
    return described;
}

static void add_winner(grid *table, const json_t *contest) {
    grid_add_row(table);
    grid_set(table, "case", ALIGN_LEFT, TINT_NONE, "%s/%s", json_text_at(contest, "suite"),
             json_text_at(contest, "case"));
    grid_set(table, "variant", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(contest, "variant"));
    grid_set(table, "device", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(contest, "device"));
    grid_set(table, "winner", ALIGN_LEFT, TINT_GOOD, "%s=%s", json_text_at(contest, "axis"),
             axis_value(json_object_get(contest, "winner")).text);
    grid_set(table, "time", ALIGN_RIGHT, TINT_NONE, "%s",
             format_seconds(json_number_at(contest, "median_s")).text);
    grid_set(table, "cannot be told from it", ALIGN_LEFT, TINT_NONE, "%s", list_rivals(contest, true).text);
    grid_set(table, "slower", ALIGN_LEFT, TINT_DIM, "%s", list_rivals(contest, false).text);
}

ridge_status write_winners(const json_t *results, page to) {
    const json_t *contests = json_object_get(results, "best");
    if (json_array_size(contests) == 0) {
        return RIDGE_OK;
    }
    grid table = {0};
    bool work_differs = false;
    for (size_t i = 0; i < json_array_size(contests); i++) {
        add_winner(&table, json_array_get(contests, i));
        work_differs |= json_flag_at(json_array_get(contests, i), "work_differs");
    }
    write_heading(to, "The best %s", json_text_at(json_array_get(contests, 0), "axis"));
    TRY(grid_write(&table, to.style, to.out));
    if (work_differs) {
        fputs(to.style == STYLE_MARKDOWN ? "\n" : "", to.out);
        write_line(to, TINT_WARNING,
                   "warning: the values state different work, and are ranked by time alone");
    }
    return RIDGE_OK;
}
