#include "compiler/passes/expected.h"

#include "compiler/passes/passes.h"

#include <math.h>

/* Covers step counters and image sizes, and leaves room in an I32 for some arithmetic on them. */
enum { MODEST_NUMBER = 1 << 20 };

static double cost_with(workspace *space, const ir_program *lowered, const range *numbers) {
    const ir_program *program = optimize(space, lowered, &(assumptions){numbers});
    return count_undecided(space, program, &(assumptions){numbers});
}

const range *expect_numbers(workspace *space, const ir_program *lowered, const double *numbers) {
    range *tight = NEW(space, range, MAX_INPUTS);
    range *wide = NEW(space, range, MAX_INPUTS);
    bool has_any = false;
    for (int i = 0; i < lowered->signature->argument_count; i++) {
        has_any |= is_whole_argument(lowered->signature, i);
        tight[i] = (range){fmin(numbers[i], 1), fmax(numbers[i], -1)};
        wide[i] =
            (range){fmin(numbers[i], numbers[i] < 0 ? -MODEST_NUMBER : 0), fmax(numbers[i], MODEST_NUMBER)};
    }
    if (!has_any) {
        return NULL;
    }
    double general_cost = cost_with(space, lowered, NULL);
    double wide_cost = cost_with(space, lowered, wide);
    double tight_cost = cost_with(space, lowered, tight);
    return tight_cost < fmin(wide_cost, general_cost) ? tight : wide_cost < general_cost ? wide : NULL;
}
