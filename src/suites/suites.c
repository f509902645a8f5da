#include "suites/suites.h"

#include "core/base.h"

#include <assert.h>

extern const ridge_benchmark embedding_suite[];
extern const ridge_benchmark kernels_suite[];
extern const ridge_benchmark linear_suite[];
extern const ridge_benchmark matmul_suite[];
extern const ridge_benchmark memory_suite[];
extern const ridge_benchmark repeat_suite[];

static const ridge_benchmark *const suites[] = {
    embedding_suite, matmul_suite, linear_suite, repeat_suite, memory_suite, kernels_suite,
};

enum { MAX_BENCHMARKS = 64 };

const ridge_benchmark *const *builtin_benchmarks(void) {
    static const ridge_benchmark *all[MAX_BENCHMARKS + 1];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(suites); i++) {
        for (const ridge_benchmark *benchmark = suites[i]; benchmark->name; benchmark++) {
            assert(count < MAX_BENCHMARKS);
            all[count++] = benchmark;
        }
    }
    return all;
}
