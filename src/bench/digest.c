#include "bench/digest.h"

#include "core/half.h"
#include "core/random.h"
#include "core/status.h"

enum { TASK_BYTES = 1 << 20 };

uint64_t digest_of(const void *data, int64_t offset, int64_t bytes) {
    const uint8_t *words = data;
    uint64_t salt = (uint64_t)offset / 8 * GOLDEN_RATIO_64;
    uint64_t digest = 0;
    int64_t at = 0;
    for (; at + 8 <= bytes; at += 8, salt += GOLDEN_RATIO_64) {
        digest += mix64(load_u64(words + at) + salt);
    }
    if (at < bytes) {
        uint64_t last = 0;
        memcpy(&last, words + at, (size_t)(bytes - at));
        digest += mix64(last + salt);
    }
    return digest;
}

typedef struct {
    const uint8_t *data;
    int64_t bytes;
    _Atomic uint64_t digest;
} digest_job;

static void digest_task(void *argument, int64_t task) {
    digest_job *job = argument;
    int64_t offset = task * TASK_BYTES;
    atomic_fetch_add(&job->digest,
                     digest_of(job->data + offset, offset, min_i64(TASK_BYTES, job->bytes - offset)));
}

ridge_status digest_on_device(ridge_context *context, ridge_context *host, const void *address, int64_t bytes,
                              uint64_t *digest) {
    digest_job job = {address, bytes, 0};
    TRY(parallel_for(&host->pool, divide_up(bytes, TASK_BYTES), digest_task, &job));
    *digest = job.digest;
    return RIDGE_OK;
}
