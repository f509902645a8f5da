/* The memory benchmark's threads stay on processors of their own, within the affinity mask. */
#include "support/testing.h"

#include "ops/memory/team.h"

#include <sched.h>

enum { MOST_MEMBERS = 4, ROUNDS = 20 };

typedef struct {
    int32_t members;
    cpu_set_t masks[MOST_MEMBERS];
    atomic_int arrivals;
    atomic_bool left_early;
} observations;

static void observe(team *self, void *job, int32_t member) {
    observations *seen = job;
    sched_getaffinity(0, sizeof seen->masks[member], &seen->masks[member]);
    for (int round = 1; round <= ROUNDS; round++) {
        atomic_fetch_add(&seen->arrivals, 1);
        team_meet(self);
        if (atomic_load(&seen->arrivals) < round * seen->members) {
            atomic_store(&seen->left_early, true);
        }
    }
}

static void expect_placement(const cpu_set_t *allowed, int32_t members) {
    arena scope = {0};
    team *crew = NULL;
    observations seen = {.members = members};
    assert_int_equal(sched_setaffinity(0, sizeof *allowed, allowed), 0);
    assert_ok(team_create(&scope, members, members - 1, &crew));
    assert_ok(team_run(crew, observe, &seen));
    arena_release(&scope);
    assert_int_equal(seen.arrivals, members * ROUNDS);
    assert_false(seen.left_early);

    cpu_set_t used, own;
    CPU_ZERO(&used);
    for (int32_t member = 0; member < members; member++) {
        assert_int_equal(CPU_COUNT(&seen.masks[member]), 1);
        CPU_OR(&used, &used, &seen.masks[member]);
    }
    CPU_AND(&used, &used, allowed);
    assert_int_equal(CPU_COUNT(&used), min_i64(members, CPU_COUNT(allowed)));
    sched_getaffinity(0, sizeof own, &own);
    assert_true(CPU_EQUAL(&own, allowed));
}

static void members_are_pinned_apart_within_the_mask(void **unused) {
    cpu_set_t all, last;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        if (CPU_ISSET(processor, &all)) {
            CPU_ZERO(&last);
            CPU_SET(processor, &last);
        }
    }
    for (int32_t members = 1; members <= MOST_MEMBERS; members++) {
        expect_placement(&last, members);
        expect_placement(&all, members);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(members_are_pinned_apart_within_the_mask)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
