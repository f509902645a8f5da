/* Hosts, devices and chunks that are slower than the median of their model in the same case. Rates are
 * compared rather than times, since devices with different free memory may have been given different work. */
#include "report/survey.h"

#include "core/text.h"

#include <stdio.h>

enum { ENOUGH_CHUNKS = 6 };

/* A member's measurements of one kind: whole cases, or chunks. */
typedef struct {
    int64_t compared, slow;
    const json_t *worst_group;
    double worst_rate, worst_share;
    int64_t worst_chunk;
} tally;

typedef struct {
    tally cases, chunks;
    json_t *slow_chunks; /* By number. */
} member_record;

static double number_in(const json_t *group, const char *list, size_t position) {
    return json_number_value(json_array_get(json_object_get(group, list), position));
}

static int64_t hardware_at(const survey *self, const json_t *group, size_t position) {
    return json_integer_at(json_array_get(self->members, (size_t)number_in(group, "members", position)),
                           "hardware");
}

static bool has_several_devices(const survey *self, const json_t *group) {
    bool several = false;
    for (size_t i = 1; i < json_array_size(json_object_get(group, "members")) && !several; i++) {
        several = hardware_at(self, group, i) != hardware_at(self, group, 0);
    }
    return several;
}

/* `*rise`, unless NULL, is how far the upper quartile is above the median, as a share. */
static ridge_status median_of(const json_t *group, const char *list, size_t count, double *median,
                              double *rise) {
    double *rates = memory_allocate((int64_t)(count * sizeof *rates));
    TRY(allocated(rates));
    for (size_t i = 0; i < count; i++) {
        rates[i] = number_in(group, list, i);
    }
    *median = estimate_median(rates, (int)count).median;
    if (rise) {
        *rise = rates[3 * count / 4] / *median - 1;
    }
    memory_release(rates);
    return RIDGE_OK;
}

static ridge_status judge_group(survey *self, json_t *group, member_record *records) {
    const json_t *chunks = json_object_get(group, "chunks");
    size_t count = json_array_size(json_object_get(group, "rates"));
    if (!chunks && !has_several_devices(self, group)) {
        return RIDGE_OK;
    }
    /* Among many chunks, noise puts healthy ones as far below the median as others are above it. */
    double median = 0, median_best = 0, noise = 0;
    TRY(median_of(group, "rates", count, &median, NULL));
    TRY(median_of(group, "bests", count, &median_best, chunks && count >= ENOUGH_CHUNKS ? &noise : NULL));
    json_put(group, "median", json_figure(median));
    json_put(group, "slow", json_array());
    for (size_t i = 0; i < count; i++) {
        member_record *record = &records[(size_t)number_in(group, "members", i)];
        tally *counts = chunks ? &record->chunks : &record->cases;
        double rate = number_in(group, "rates", i), share = rate / json_number_at(group, "median");
        int64_t chunk = json_integer_value(json_array_get(chunks, i));
        counts->compared++;
        /* What is really slow is slow each time that it is measured, and so in its fastest round too, even
         * once it is given back the time that other programs took. */
        const double best_share =
            number_in(group, "bests", i) / median_best / (1 - number_in(group, "losses", i));
        if (!(1 - share > fmax(self->threshold, number_in(group, "margins", i))) ||
            1 - best_share <= self->threshold + fmin(noise, self->threshold / 2)) {
            continue;
        }
        json_push(json_object_get(group, "slow"), json_integer((json_int_t)i));
        if (counts->slow++ == 0 || share < counts->worst_share) {
            *counts = (tally){counts->compared, counts->slow, group, rate, share, chunk};
        }
        if (chunks) {
            record->slow_chunks =
                record->slow_chunks ? record->slow_chunks : arena_json(self->scope, json_object());
            char key[24];
            snprintf(key, sizeof key, "%" PRId64, chunk);
            json_put(record->slow_chunks, key, json_incref(json_array_get(chunks, i)));
        }
    }
    return RIDGE_OK;
}

typedef struct {
    char text[MESSAGE_SIZE / 3];
} phrase;

static phrase name_member(const json_t *member) {
    char details[sizeof(phrase) / 2] = "";
    if (json_integer_at(member, "ranks") > 1) {
        snprintf(details, sizeof details, "rank %" PRId64, json_integer_at(member, "rank"));
    }
    static const char *const fields[] = {"model", "uuid", "pci_address"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (json_text_at(member, fields[i])[0]) {
            append_to_list(details, sizeof details, json_text_at(member, fields[i]));
        }
    }
    const char *file = json_text_at(member, "file");
    phrase name;
    snprintf(name.text, sizeof name.text, "%s on %s (%s)%s%s", json_text_at(member, "device"),
             json_text_at(member, "host"), details, file[0] ? " in " : "", file);
    return name;
}

static phrase describe_worst(const tally *counts) {
    const json_t *group = counts->worst_group;
    phrase worst;
    snprintf(worst.text, sizeof worst.text, "%s %s, %.0f%% below the median of %s, in %s",
             format_figure(counts->worst_rate).text, json_text_at(group, "unit"),
             100 * (1 - counts->worst_share), format_figure(json_number_at(group, "median")).text,
             json_text_at(group, "name"));
    return worst;
}

static ridge_status note_chunks(survey *self, const json_t *member, const member_record *record) {
    int64_t *numbers =
        arena_allocate(self->scope, (int64_t)json_object_size(record->slow_chunks), sizeof *numbers);
    TRY(allocated(numbers));
    int64_t count = 0;
    const char *key = NULL;
    json_t *chunk = NULL;
    json_object_foreach(record->slow_chunks, key, chunk) {
        numbers[count++] = json_integer_value(chunk);
    }
    char list[256];
    list_ranges(numbers, count, list, sizeof list);
    return survey_note(self, "slow chunk", json_text_at(member, "file"),
                       "chunk%s %s of %s: chunk %" PRId64 " is at %s", count == 1 ? "" : "s", list,
                       name_member(member).text, record->chunks.worst_chunk,
                       describe_worst(&record->chunks).text);
}

static ridge_status note_member(survey *self, const json_t *member, const member_record *record) {
    if (record->cases.slow > 0) {
        TRY(survey_note(self, "slow device", json_text_at(member, "file"),
                        "%s, in %" PRId64 " of %" PRId64 " measurements; the worst is %s",
                        name_member(member).text, record->cases.slow, record->cases.compared,
                        describe_worst(&record->cases).text));
    }
    /* That most chunks of a slow device are slow is no news. */
    bool explained = record->cases.slow > 0 && 2 * record->chunks.slow > record->chunks.compared;
    return record->chunks.slow > 0 && !explained ? note_chunks(self, member, record) : RIDGE_OK;
}

/* When all of several devices are slow, the host is the likelier cause. */
static ridge_status note_hosts(survey *self, const member_record *records) {
    json_t *hosts = arena_json(self->scope, json_object());
    TRY(allocated(hosts));
    for (size_t i = 0; i < json_array_size(self->members); i++) {
        const json_t *member = json_array_get(self->members, i);
        if (json_integer_at(member, "run") > 0) {
            continue; /* Two runs of one slow device are not two slow devices. */
        }
        const char *host = json_text_at(member, "host");
        const json_t *before = json_object_get(hosts, host);
        json_put(hosts, host,
                 json_pack("{s:I, s:I}", "compared",
                           (json_int_t)json_integer_at(before, "compared") + (records[i].cases.compared > 0),
                           "slow",
                           (json_int_t)json_integer_at(before, "slow") + (records[i].cases.slow > 0)));
    }
    const char *host = NULL;
    json_t *counts = NULL;
    json_object_foreach(hosts, host, counts) {
        int64_t slow = json_integer_at(counts, "slow");
        if (slow > 1 && slow == json_integer_at(counts, "compared") && json_object_size(hosts) > 1) {
            TRY(survey_note(self, "slow host", NULL, "%s: all %" PRId64 " of its devices are slow", host,
                            slow));
        }
    }
    return RIDGE_OK;
}

ridge_status survey_find_outliers(survey *self) {
    member_record *records =
        arena_allocate(self->scope, (int64_t)json_array_size(self->members), sizeof *records);
    TRY(allocated(records));
    json_mark mark = json_begin();
    const char *key = NULL;
    json_t *group = NULL;
    json_object_foreach(self->groups, key, group) {
        TRY(judge_group(self, group, records));
    }
    TRY(note_hosts(self, records));
    for (size_t i = 0; i < json_array_size(self->members); i++) {
        TRY(note_member(self, json_array_get(self->members, i), &records[i]));
    }
    return json_check(mark);
}
