/* The kernels of tests/kernel/cases.json give their values, or their errors, in every mode. */
#include "core/json.h"
#include "device/context.h"
#include "support/devices.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <fnmatch.h>

/* A GPU compiler takes about a second for each kernel, so a quick run gives it only some. */
enum { GPU_SHARE = 8 };

static const char *wanted_names = "*";

static bool is_gpu(const kernel_mode *mode) {
    return strcmp(mode->variant, "gpu") == 0;
}

static void check_case(const json_t *description, const kernel_mode *mode) {
    kernel_trial trial;
    kernel_trial_start(&trial, description);
    kernel_values actual = {0};
    ridge_status status = kernel_trial_run(&trial, mode, &actual);
    if (shader_refused(&trial, mode, status)) {
        arena_release(&trial.scope);
        return;
    }
    const char *error = json_text_at(description, "error");
    if (*error ? status != RIDGE_INVALID_ARGUMENT || !strstr(ridge_last_error(), error)
               : status != RIDGE_OK) {
        fail_msg("%s: on %s, %s: expected %s, got %s", json_text_at(description, "source"),
                 ridge_context_device(mode->context), mode->variant, *error ? error : "values",
                 status == RIDGE_OK ? "values" : ridge_last_error());
    }
    if (!*error) {
        kernel_trial_compare(&trial, mode, actual,
                             kernel_trial_flatten(&trial, json_object_get(description, "expect")),
                             json_number_at(description, "tolerance"));
    }
    arena_release(&trial.scope);
}

static void check_file(const char *path) {
    arena scope = {0};
    json_error_t error;
    json_t *cases = arena_json(&scope, json_load_file(path, 0, &error));
    if (!cases) {
        fail_msg("%s:%d: %s", path, error.line, error.text);
    }
    for (const kernel_mode *mode = open_kernel_modes(&scope); mode->context; mode++) {
        bool takes_all = !is_gpu(mode) || testing_all() || getenv("RIDGE_TEST_DEVICES");
        for (size_t i = 0; i < json_array_size(cases); i++) {
            const json_t *description = json_array_get(cases, i);
            if ((takes_all || i % GPU_SHARE == 0) &&
                fnmatch(wanted_names, json_text_at(description, "name"), 0) == 0) {
                check_case(description, mode);
            }
        }
    }
    arena_release(&scope);
}

static void gives_the_right_values(void **state) {
    check_file(RIDGE_SOURCE_DIR "/tests/kernel/cases.json");
}

static void explains_mistakes(void **state) {
    check_file(RIDGE_SOURCE_DIR "/tests/kernel/mistakes.json");
}

/* No device at hand lacks doubles, so one is told that it does. */
static void works_on_a_gpu_without_doubles(void **state) {
    arena scope = {0};
    const kernel_mode *mode = open_kernel_modes(&scope);
    while (mode->context && !is_gpu(mode)) {
        mode++;
    }
    if (!mode->context) {
        arena_release(&scope);
        skip();
        return;
    }
    mode->context->device->info.abilities &= ~(unsigned)CAN_USE_DOUBLES;
    json_t *cases = arena_json(&scope, json_load_file(RIDGE_SOURCE_DIR "/tests/kernel/cases.json", 0, NULL));
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *description = json_array_get(cases, i);
        const char *name = json_text_at(description, "name");
        if ((testing_all() || strstr(name, "Collatz") || strstr(name, "large") || strstr(name, "float64")) &&
            fnmatch(wanted_names, name, 0) == 0) {
            check_case(description, mode);
        }
    }
    arena_release(&scope);
}

/* Tools change only the source, so the interpreter is enough. */
static void survives_build_tools(void **state) {
    need_device_among(DEVICE_WASM); /* That is, Node. */
    arena scope = {0};
    static const char command[] =
        "cd '" RIDGE_SOURCE_DIR "/tests/kernel' && node through_tools.mjs < cases.json";
    FILE *rewritten = popen(command, "r"); // NOLINT(cert-env33-c)
    assert_non_null(rewritten);
    json_t *changes = arena_json(&scope, json_loadf(rewritten, 0, NULL));
    json_t *cases = arena_json(&scope, json_load_file(RIDGE_SOURCE_DIR "/tests/kernel/cases.json", 0, NULL));
    assert_int_equal(pclose(rewritten), 0);
    assert_true(json_array_size(changes) > json_array_size(cases));
    const kernel_mode *interpreter = open_kernel_modes(&scope);
    for (size_t i = 0; i < json_array_size(changes); i++) {
        json_t *change = json_array_get(changes, i);
        json_t *description = json_array_get(cases, (size_t)json_integer_at(change, "place"));
        assert_int_equal(json_object_update(description, change), 0);
        if (fnmatch(wanted_names, json_text_at(description, "name"), 0) == 0) {
            check_case(description, interpreter);
        }
    }
    arena_release(&scope);
}

/* The argument, if there is one, is a pattern for the cases' names. */
int main(int count, char **arguments) {
    wanted_names = count > 1 ? arguments[1] : wanted_names;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_right_values), cmocka_unit_test(explains_mistakes),
        cmocka_unit_test(survives_build_tools), cmocka_unit_test(works_on_a_gpu_without_doubles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
