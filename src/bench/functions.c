/* The whole declaration of a benchmark that is only a list of functions (RIDGE_BENCHMARK_FUNCTIONS). */
#include "bench/case.h"

void ridge_case_functions(ridge_case *bench_case, ridge_dtype dtype, const char *names, ridge_callback run,
                          void *functions) {
    const int64_t n = ridge_case_integer(bench_case, "n", 1, INT64_C(1) << 40);
    ridge_case_random_input(bench_case, dtype, n);
    ridge_case_output(bench_case, dtype, n);
    char *own_names = ridge_case_allocate(bench_case, (int64_t)strlen(names) + 1), *rest = NULL;
    if (!own_names || case_mistake(bench_case) != RIDGE_OK) {
        return;
    }
    /* With its arithmetic unknown, a share of the memory's ceiling would mislead, so it states no bytes. */
    ridge_case_work(bench_case, RIDGE_WORK(.items = (double)n, .item_name = "element"));
    const char *name = strtok_r(memcpy(own_names, names, strlen(names) + 1), ", ", &rest);
    ridge_case_method(
        bench_case, RIDGE_METHOD(.data = functions, .baseline = name, .reference = run, .precision = dtype));
    for (char *function = functions; name;
         name = strtok_r(NULL, ", ", &rest), function += sizeof(void (*)(void))) {
        ridge_case_variant(bench_case, RIDGE_VARIANT(.name = name, .run = run, .data = function));
    }
}
