#include "bench/fill.h"

#include "core/random.h"
#include "core/tensor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COPY_TIMEOUT_SECONDS = 60 };

static void fill_at_random(const case_input *input, uint64_t state, void *elements) {
    for (int64_t i = 0, count = input->bytes / dtype_size(input->random_dtype); i < count; i++) {
        if (input->random_dtype == RIDGE_FLOAT32) {
            ((float *)elements)[i] = random_between(&state, -1, 1);
        } else {
            ((double *)elements)[i] = (double)(random_next(&state) >> 11) * 0x1p-52 - 1;
        }
    }
}

static ridge_status fill_here(ridge_case *self, const ridge_call *call) {
    set_message("it failed without a message");
    TRY(self->method.fill(call));
    return case_mistake(self);
}

/* Copies the inputs that each set has its own of to `packed`, or back, and returns their size. */
static size_t move_inputs(const ridge_case *self, void *const *inputs, uint8_t *packed, bool packing) {
    size_t moved = 0;
    for (int i = 0; i < self->input_count; i++) {
        size_t bytes = self->inputs[i].constant ? 0 : (size_t)self->inputs[i].bytes;
        if (packed) {
            memcpy(packing ? packed + moved : inputs[i], packing ? inputs[i] : packed + moved, bytes);
        }
        moved += bytes;
    }
    return moved;
}

/* `fill` may index an array with the set's number, so a number that is too large is given to it only in a
 * copy of this process. The byte after the inputs says that the copy got to its end. */
static ridge_status fill_in_copy(ridge_case *self, const ridge_call *call) {
    size_t bytes = move_inputs(self, call->inputs, NULL, false);
    uint8_t *shared = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        return out_of_memory();
    }
    pid_t copy = fork();
    if (copy == 0) {
        signal(SIGALRM, SIG_DFL);
        alarm(COPY_TIMEOUT_SECONDS);
        close(STDERR_FILENO);
        bool filled = fill_here(self, call) == RIDGE_OK;
        move_inputs(self, call->inputs, shared, true);
        shared[bytes] = filled;
        raise(SIGKILL); /* Nothing that is registered to run at exit belongs to the copy. */
    }
    while (copy > 0 && waitpid(copy, NULL, 0) < 0 && errno == EINTR) {
    }
    bool filled = shared[bytes];
    if (filled) {
        move_inputs(self, call->inputs, shared, false);
    }
    munmap(shared, bytes + 1);
    return filled ? RIDGE_OK : fail(RIDGE_UNAVAILABLE, "`fill` has no set %" PRId64, call->set);
}

ridge_status fill_set(ridge_case *self, int64_t set, fill_source source) {
    ridge_call call = host_call(self, set);
    call.seed = mix64(mix64(self->seed) + (uint64_t)++self->fills);
    for (int i = 0; i < self->input_count; i++) {
        if (self->inputs[i].random_dtype) {
            fill_at_random(&self->inputs[i], mix64(call.seed + (uint64_t)i + 1), call.inputs[i]);
        }
    }
    case_beat(self, NULL);
    if (source == FILL_BEYOND_SETS) {
        call.set = self->fills;
        return fill_in_copy(self, &call);
    }
    return self->method.fill ? fill_here(self, &call) : RIDGE_OK;
}
