#include "bench/options.h"

#include "core/json.h"

#include <sys/random.h>

ridge_status draw_seed(int64_t *seed) {
    uint32_t bits = 0;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
        return fail(RIDGE_UNAVAILABLE, "cannot draw a seed: %m");
    }
    *seed = bits;
    return RIDGE_OK;
}

static json_t *pack_list(text_list list) {
    json_t *packed = json_array();
    for (int i = 0; i < list.count; i++) {
        json_push(packed, json_any_text(list.items[i]));
    }
    return packed;
}

json_t *options_pack(const bench_options *options) {
    json_mark mark = json_begin();
    json_t *packed = json_pack(
        "{s:o, s:o, s:o, s:o, s:i, s:i, s:b, s:o*, s:f, s:I, s:I, s:I}", "suites", pack_list(options->suites),
        "devices", pack_list(options->devices), "filters", pack_list(options->filters), "settings",
        pack_list(options->settings), "sizes", options->sizes, "threads", options->threads, "peers",
        options->peers, "baseline", options->baseline ? json_any_text(options->baseline) : NULL, "seconds",
        options->seconds, "seed", (json_int_t)options->seed, "local_rank",
        (json_int_t)options->place.local_rank, "local_ranks", (json_int_t)options->place.local_ranks);
    return json_if_whole(mark, packed);
}

static ridge_status unpack_list(const json_t *packed, const char *key, arena *scope, text_list *list) {
    const json_t *items = json_object_get(packed, key);
    list->count = (int)json_array_size(items);
    list->items = arena_allocate(scope, list->count, sizeof *list->items);
    TRY(allocated(list->items));
    for (int i = 0; i < list->count; i++) {
        list->items[i] = json_string_value(json_array_get(items, (size_t)i));
    }
    return RIDGE_OK;
}

ridge_status options_unpack(const json_t *packed, arena *scope, bench_options *options) {
    *options = (bench_options){.sizes = (bench_sizes)json_integer_at(packed, "sizes"),
                               .threads = (int32_t)json_integer_at(packed, "threads"),
                               .peers = json_is_true(json_object_get(packed, "peers")),
                               .baseline = json_string_value(json_object_get(packed, "baseline")),
                               .seconds = json_number_at(packed, "seconds"),
                               .seed = json_integer_at(packed, "seed"),
                               .place.local_rank = json_integer_at(packed, "local_rank"),
                               .place.local_ranks = json_integer_at(packed, "local_ranks")};
    TRY(unpack_list(packed, "suites", scope, &options->suites));
    TRY(unpack_list(packed, "devices", scope, &options->devices));
    TRY(unpack_list(packed, "filters", scope, &options->filters));
    return unpack_list(packed, "settings", scope, &options->settings);
}
