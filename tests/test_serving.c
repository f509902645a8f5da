/* Lookups as a server makes them: from many threads, after a fork, cancelled, and in constant memory. */
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/testing.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Large enough to be shared among threads. */
static bag_trial large_trial(uint64_t seed) {
    bag_trial trial = trial_start(seed);
    trial_add_table(&trial, 4, 16, 5000, PRUNED_IN_ORDER);
    trial_add_bags(&trial, 2000, 0, 60, INDEX_WEIGHTS);
    return trial;
}

static void expect_in_child(bool (*holds)(ridge_context *context), ridge_context *context) {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(holds(context) ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool looks_up_and_ends(ridge_context *context) {
    bag_trial trial = large_trial(2);
    bool right = trial_run(&trial, context, NULL) == RIDGE_OK && trial_is_right(&trial);
    arena_release(&trial.scope);
    ridge_context_destroy(context);
    return right;
}

static bool just_ends(ridge_context *context) {
    ridge_context_destroy(context);
    return true;
}

static void a_context_survives_a_fork(void **state) {
    ridge_context *context = test_context("cpu", 3);
    bag_trial trial = large_trial(1);
    assert_ok(trial_run(&trial, context, NULL));
    arena_release(&trial.scope);
    expect_in_child(looks_up_and_ends, context);
    expect_in_child(just_ends, context);
    assert_true(looks_up_and_ends(context));
}

static long peak_kilobytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* In a child, whose peak starts afresh. Even a byte for each index or four for each bag would show. */
static bool needs_no_more_memory(ridge_context *context) {
    bag_trial small = large_trial(1);
    bool sound = trial_run(&small, context, NULL) == RIDGE_OK;
    for (int shape = 0; shape < 2; shape++) {
        bag_trial trial = trial_start(2);
        trial_add_table(&trial, 4, 1, 5000, PRUNED_IN_ORDER);
        trial.problem.bag_form = RIDGE_BAG_LENGTHS;
        trial.problem.index_dtype = trial.problem.bag_dtype = RIDGE_INT32;
        int64_t bags = shape ? 1 : 1 << 19, length = shape ? 1 << 21 : 4;
        trial_add_bags(&trial, bags, length, length, NO_WEIGHTS);
        memset(trial.problem.output, 1, (size_t)bags * sizeof(float));
        long before = peak_kilobytes();
        sound = sound && trial_run(&trial, context, NULL) == RIDGE_OK && peak_kilobytes() - before < 1024;
    }
    return sound;
}

static void memory_does_not_grow_with_the_input(void **state) {
    ridge_context *context = test_context("cpu", 2);
    expect_in_child(needs_no_more_memory, context);
    ridge_context_destroy(context);
}

typedef struct {
    bag_trial trial;
    ridge_context *context;
    ridge_embedding_table *table;
    pthread_t thread;
    int failures;
} client;

static void *serve(void *argument) {
    client *self = argument;
    for (int call = 0; call < 10; call++) {
        self->failures +=
            ridge_embedding_lookup(self->context, &self->table, 1, &self->trial.problem) != RIDGE_OK;
    }
    return NULL;
}

static void threads_share_a_table(void **state) {
    static client clients[4];
    ridge_embedding_table *table = NULL;
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        /* One seed makes the same table each time. The bags differ. */
        clients[i].trial = trial_start(1);
        trial_add_table(&clients[i].trial, 4, 16, 5000, PRUNED_IN_ORDER);
        trial_add_bags(&clients[i].trial, 1000 + (int64_t)i, 0, 60, NO_WEIGHTS);
        assert_ok(table ? RIDGE_OK : ridge_embedding_table_create(NULL, clients[0].trial.layouts, &table));
        clients[i].table = table;
        clients[i].context = i % 2 ? test_context("cpu", 2) : NULL;
        assert_int_equal(pthread_create(&clients[i].thread, NULL, serve, &clients[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        pthread_join(clients[i].thread, NULL);
        assert_int_equal(clients[i].failures, 0);
        assert_true(trial_is_right(&clients[i].trial));
    }
    ridge_embedding_table_destroy(table);
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        ridge_context_destroy(clients[i].context);
        arena_release(&clients[i].trial.scope);
    }
}

static void a_cancel_stops_one_call(void **state) {
    ridge_context *context = test_context("cpu", 2);
    bag_trial trial = large_trial(1);
    ridge_cancel(context);
    assert_fails(trial_run(&trial, context, NULL), RIDGE_CANCELLED, "cancelled");
    arena_release(&trial.scope);
    assert_true(looks_up_and_ends(context));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_does_not_grow_with_the_input),
        cmocka_unit_test(a_context_survives_a_fork),
        cmocka_unit_test(threads_share_a_table),
        cmocka_unit_test(a_cancel_stops_one_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
