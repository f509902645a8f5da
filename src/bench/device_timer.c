#include "bench/device_timer.h"

#include "core/clock.h"

#include <math.h>

/* Waiting for a GPU that is already idle takes microseconds. */
static const double idle_wait_seconds = 200e-6;
/* No GPU does anything in less, so calls that seem to must have queued nothing on the held stream. */
static const double least_call_seconds = 0.2e-6;
/* A launch or two takes the host far less. */
static const double slow_host_seconds = 100e-6;

/* One hold may give up because the host was busy. Several in a row mean that the variant waits for the GPU.
 */
enum { MOST_FAILED_HOLDS = 3 };

static bool is_held(const case_variant *variant) {
    return device_can_hold(variant->context->device) && variant->failed_holds < MOST_FAILED_HOLDS;
}

static ridge_status queue_between_marks(ridge_case *self, case_variant *variant, calls_function *queue,
                                        int64_t calls) {
    device *gpu = variant->context->device;
    TRY(gpu->backend->mark(gpu, variant->spec.stream, &self->start_event));
    const double started = now_seconds();
    TRY(queue(self, variant, calls));
    const double each = (now_seconds() - started) / (double)calls;
    variant->host_seconds = variant->timings ? fmin(variant->host_seconds, each) : each;
    return gpu->backend->mark(gpu, variant->spec.stream, &self->stop_event);
}

static ridge_status queue_while_held(ridge_case *self, case_variant *variant, calls_function *queue,
                                     int64_t calls) {
    TRY(hold_begin(&self->hold, variant->context->device, variant->spec.stream));
    const ridge_status status = queue_between_marks(self, variant, queue, calls);
    hold_end(&self->hold);
    return status;
}

ridge_status device_timer_run(ridge_case *self, case_variant *variant, calls_function *queue, int64_t calls) {
    device *gpu = variant->context->device;
    const bool holds = is_held(variant);
    /* Restoring and evicting are queued on the context's stream, and a failed timing may have left its hold.
     */
    TRY(variant->spec.stream || holds ? gpu->backend->synchronize(gpu) : RIDGE_OK);
    TRY((holds ? queue_while_held : queue_between_marks)(self, variant, queue, calls));
    double *seconds = &variant->figures[0];
    TRY(gpu->backend->elapsed(gpu, self->start_event, self->stop_event, seconds));
    const double stopped = now_seconds();
    TRY(gpu->backend->synchronize(gpu));
    variant->timings++;
    variant->timings_left_running += now_seconds() - stopped > fmax(idle_wait_seconds, *seconds / 2);
    if (holds) {
        const bool saw_nothing = *seconds < least_call_seconds * (double)calls;
        variant->failed_holds = saw_nothing                 ? MOST_FAILED_HOLDS
                                : hold_gave_up(&self->hold) ? variant->failed_holds + 1
                                                            : 0;
    }
    return ridge_synchronize(variant->context);
}

void device_timer_finish(ridge_case *self) {
    device *gpu = self->context->device;
    if (!gpu->backend->mark) {
        return;
    }
    gpu->backend->release_event(gpu, self->start_event);
    gpu->backend->release_event(gpu, self->stop_event);
    hold_release(&self->hold, gpu);
    for (case_variant *variant = self->variants; variant < self->variants + self->variant_count; variant++) {
        /* The odd long wait is only the host being busy. */
        if (variant->status == ROW_OK && variant->timings_left_running > 0.9 * variant->timings) {
            set_message(
                "the device was still busy after each timing: queue the work on ridge_context_stream, "
                "or name its stream in the variant; in Python, make the current stream wait for it");
            retire_variant(variant, ROW_ERROR);
        } else if (variant->status == ROW_OK && variant->failed_holds >= MOST_FAILED_HOLDS) {
            ridge_case_warn(self, "%s waits for the GPU, or works elsewhere, so its time includes the host's",
                            variant->spec.name);
        } else if (variant->status == ROW_OK && variant->timings > 0 && is_held(variant) &&
                   variant->host_seconds > fmax(slow_host_seconds, variant->call_seconds)) {
            ridge_case_warn(self, "%s takes the host longer than it takes the GPU, and only the GPU is timed",
                            variant->spec.name);
        }
    }
}
