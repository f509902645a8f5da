#include "bench/results.h"

#include "bench/machine.h"

ridge_status results_create(launch_place place, arena *scope, json_t **results) {
    json_mark mark = json_begin();
    json_t *machine = describe_machine();
    json_put(machine, "rank", json_integer(place.rank));
    json_put(machine, "ranks", json_integer(max_i64(place.ranks, 1)));
    *results =
        arena_json(scope, json_pack("{s:i, s:b, s:n, s:o, s:[]}", "format_version", RESULTS_FORMAT_VERSION,
                                    "complete", false, "seed", "machine", machine, "results"));
    TRY(allocated(*results));
    return json_check(mark);
}

json_t *results_device(const json_t *results, const char *name) {
    size_t number = 0;
    json_t *described = NULL;
    json_array_foreach(json_object_get(results_machine(results), "devices"), number, described) {
        if (strcmp(json_text_at(described, "name"), name) == 0) {
            return described;
        }
    }
    return NULL;
}

int sorted_list(const json_t *list, double sorted[MAX_LISTED_SAMPLES]) {
    int count = (int)min_i64((int64_t)json_array_size(list), MAX_LISTED_SAMPLES);
    for (int i = 0; i < count; i++) {
        sorted[i] = json_number_value(json_array_get(list, (size_t)i));
    }
    sort_numbers(sorted, count);
    return count;
}

estimate estimate_list(const json_t *list) {
    double sorted[MAX_LISTED_SAMPLES];
    int count = sorted_list(list, sorted);
    return count > 0 ? estimate_median(sorted, count) : (estimate){NAN, NAN, NAN};
}
