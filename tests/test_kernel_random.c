/* Random kernels: the interpreter gives what Node does, at f64 and for discrete kernels at auto too; and
 * every mode gives the interpreter's bits.
 *
 *     test_kernel_random [FIRST_SEED COUNT] */
#include "core/json.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <stdio.h>

enum { QUICK_COUNT = 40, LONG_COUNT = 400, QUICK_GPU_SHARE = 8 };

static long first_seed, seed_count;

static kernel_values run_in(kernel_trial *trial, const kernel_mode *mode) {
    kernel_values values = {0};
    ridge_status status = kernel_trial_run(trial, mode, &values);
    if (status != RIDGE_OK && !shader_refused(trial, mode, status)) {
        printf("%s\n", json_text_at(trial->description, "source"));
        fail_msg("%s: %s: %s", json_text_at(trial->description, "name"), mode->variant, ridge_last_error());
    }
    return values;
}

static bool is_wanted(const kernel_mode *mode, long seed) {
    bool compiles_slowly = strcmp(mode->variant, "gpu") == 0 || strcmp(mode->variant, "glsl") == 0;
    return testing_all() || getenv("RIDGE_TEST_DEVICES") || !compiles_slowly || seed % QUICK_GPU_SHARE == 0;
}

static bool exceeds(kernel_trial *trial, const kernel_mode *mode, int64_t max_iterations) {
    trial->options.max_iterations = max_iterations;
    return kernel_trial_run(trial, mode, &(kernel_values){0}) != RIDGE_OK &&
           strstr(ridge_last_error(), "this loop ran more");
}

/* Finds the least maximum of iterations that the interpreter accepts. Every mode must need just that. */
static void check_limit(kernel_trial *trial, const kernel_mode *modes, long seed) {
    int64_t refused = 1;
    int64_t accepted = trial->options.max_iterations;
    if (!exceeds(trial, modes, refused)) {
        return;
    }
    while (refused + 1 < accepted) {
        int64_t middle = min_i64(4 * refused, (refused + accepted) / 2);
        *(exceeds(trial, modes, middle) ? &refused : &accepted) = middle;
    }
    for (const kernel_mode *mode = modes + 1; mode->context; mode++) {
        bool is_limited = strcmp(mode->variant, "glsl") == 0; /* By its driver. */
        if (is_wanted(mode, seed) &&
            (exceeds(trial, mode, accepted) || (!exceeds(trial, mode, refused) && !is_limited))) {
            printf("%s\n", json_text_at(trial->description, "source"));
            fail_msg("seed %ld: %s does not need %" PRId64 " iterations", seed, mode->variant, accepted);
        }
    }
}

static void check_kernel(const json_t *description, const kernel_mode *modes, long seed) {
    kernel_trial trial;
    kernel_trial_start(&trial, description);
    kernel_values from_node = kernel_trial_flatten(&trial, json_object_get(description, "expect"));
    if (json_is_true(json_object_get(description, "discrete"))) {
        kernel_trial_compare(&trial, modes, run_in(&trial, modes), from_node, 0);
    }
    trial.options.dtype = RIDGE_FLOAT64;
    kernel_trial_compare(&trial, modes, run_in(&trial, modes), from_node, 0);

    trial.options.precision = seed % 5 == 4 ? RIDGE_FLOAT64 : seed % 2 ? RIDGE_FLOAT32 : RIDGE_PRECISION_AUTO;
    trial.options.dtype = seed % 7 == 0                    ? RIDGE_INT32
                          : seed % 6 == 1 || seed % 5 == 4 ? RIDGE_FLOAT64
                                                           : RIDGE_FLOAT32;
    kernel_values expected = run_in(&trial, modes);
    for (const kernel_mode *mode = modes + 1; mode->context; mode++) {
        kernel_values actual = is_wanted(mode, seed) ? run_in(&trial, mode) : (kernel_values){0};
        if (actual.values) {
            kernel_trial_compare(&trial, mode, actual, expected, 0);
        }
    }
    check_limit(&trial, modes, seed);
    arena_release(&trial.scope);
}

static void modes_agree(void **state) {
    arena scope = {0};
    const kernel_mode *modes = open_kernel_modes(&scope);
    FILE *kernels = open_random_kernels(first_seed, seed_count);
    for (long seed = first_seed; seed < first_seed + seed_count; seed++) {
        json_t *description = json_loadf(kernels, JSON_DISABLE_EOF_CHECK, NULL);
        assert_non_null(description);
        check_kernel(description, modes, seed);
        json_decref(description);
    }
    assert_int_equal(pclose(kernels), 0);
    arena_release(&scope);
}

int main(int count, char **arguments) {
    first_seed = count > 2 ? strtol(arguments[1], NULL, 10) : 0;
    seed_count = count > 2 ? strtol(arguments[2], NULL, 10) : testing_all() ? LONG_COUNT : QUICK_COUNT;
    const struct CMUnitTest tests[] = {cmocka_unit_test(modes_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
