#include "bench/digest.h"

#include "core/half.h"
#include "core/random.h"
#include "core/status.h"

extern const char digest_cl[];

enum { TASK_BYTES = 1 << 20, BLOCK_THREADS = 256, BLOCKS_PER_PROCESSOR = 8 };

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

static ridge_status digest_on_gpu(ridge_context *context, const void *address, int64_t bytes, arena *scope,
                                  uint64_t *digest) {
    device *gpu = context->device;
    int64_t words = bytes / 8, blocks = gpu->info.processors * BLOCKS_PER_PROCESSOR;
    int64_t sum_bytes = blocks * BLOCK_THREADS * (int64_t)sizeof *digest;
    uint64_t *sums = arena_allocate(scope, sum_bytes, 1);
    TRY(allocated(sums));
    void *device_sums = NULL;
    TRY(device_allocate_in(gpu, scope, sum_bytes, &device_sums));
    const kernel_argument arguments[] = {BUFFER_ARGUMENT(address), VALUE_ARGUMENT(words),
                                         BUFFER_ARGUMENT(device_sums)};
    kernel_launch launch = {NULL, {blocks}, BLOCK_THREADS, arguments, COUNT_OF(arguments)};
    TRY(device_kernel(gpu, digest_cl, "", "digest_words", &launch.kernel));
    TRY(gpu->backend->launch(gpu, &launch));
    TRY(ridge_download(context, sums, device_sums, sum_bytes));
    uint8_t rest[8];
    TRY(ridge_download(context, rest, (const uint8_t *)address + 8 * words, bytes % 8));
    *digest = digest_of(rest, 8 * words, bytes % 8);
    for (int64_t i = 0; i < blocks * BLOCK_THREADS; i++) {
        *digest += sums[i];
    }
    return RIDGE_OK;
}

/* For devices that cannot run digest.cl. */
static ridge_status digest_downloaded(ridge_context *context, const void *address, int64_t bytes,
                                      arena *scope, uint64_t *digest) {
    void *slice = arena_allocate(scope, TASK_BYTES, 1);
    TRY(allocated(slice));
    *digest = 0;
    for (int64_t offset = 0; offset < bytes; offset += TASK_BYTES) {
        int64_t count = min_i64(TASK_BYTES, bytes - offset);
        TRY(ridge_download(context, slice, (const uint8_t *)address + offset, count));
        *digest += digest_of(slice, offset, count);
    }
    return RIDGE_OK;
}

ridge_status digest_on_device(ridge_context *context, ridge_context *host, const void *address, int64_t bytes,
                              uint64_t *digest) {
    if (!device_is_host(context->device)) {
        arena scope = {0};
        ridge_status status = (device_can(context->device, CAN_LAUNCH) ? digest_on_gpu : digest_downloaded)(
            context, address, bytes, &scope, digest);
        arena_release(&scope);
        return status;
    }
    digest_job job = {address, bytes, 0};
    TRY(parallel_for(&host->pool, divide_up(bytes, TASK_BYTES), digest_task, &job));
    *digest = job.digest;
    return RIDGE_OK;
}
