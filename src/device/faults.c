#include "device/faults.h"

#include "core/status.h"

#include <assert.h>
#include <string.h>

enum { LOG_BYTES = MAX_EXPLAINERS * FAULT_WORDS * sizeof(int64_t) };

ridge_status faults_record(fault_log *log, device *gpu, fault_explainer explain, void **record) {
    TRY(log->records ? RIDGE_OK : gpu->backend->allocate_zeroed(gpu, LOG_BYTES, (void **)&log->records));
    int slot = 0;
    while (slot < log->explainer_count && log->explainers[slot] != explain) {
        slot++;
    }
    assert(slot < MAX_EXPLAINERS);
    log->explainers[slot] = explain;
    log->explainer_count += slot == log->explainer_count;
    log->uses++;
    *record = log->records + slot;
    return RIDGE_OK;
}

/* The records are read even if no call has been made since last time, because a graph may have replayed one.
 */
ridge_status faults_collect(fault_log *log, device *gpu) {
    if (!log->records) {
        return gpu->backend->wait(gpu, NULL);
    }
    int64_t records[MAX_EXPLAINERS][FAULT_WORDS];
    TRY(gpu->backend->download(gpu, records, log->records, LOG_BYTES));
    if (log->posted) {
        memset(log->posted, 0, LOG_BYTES);
    }
    for (int slot = 0; slot < log->explainer_count; slot++) {
        if (records[slot][0] != 0) {
            TRY(gpu->backend->fill(gpu, log->records, 0, LOG_BYTES));
            TRY(gpu->backend->wait(gpu, NULL));
            return log->explainers[slot](records[slot]);
        }
    }
    return RIDGE_OK;
}

ridge_status faults_post(fault_log *log, device *gpu) {
    if (log->uses_posted == log->uses || !device_can(gpu, CAN_REACH_PINNED_MEMORY)) {
        return RIDGE_OK;
    }
    if (!log->posted) {
        TRY(gpu->backend->allocate_pinned(gpu, LOG_BYTES, (void **)&log->posted));
        memset(log->posted, 0, LOG_BYTES);
    }
    log->uses_posted = log->uses;
    return gpu->backend->queue_download(gpu, log->posted, log->records, LOG_BYTES);
}

bool faults_have_arrived(const fault_log *log) {
    bool found = false;
    for (int slot = 0; log->posted && slot < log->explainer_count; slot++) {
        found |= *(const volatile int64_t *)log->posted[slot] != 0;
    }
    return found;
}

void faults_release(fault_log *log, device *gpu) {
    if (log->records) {
        gpu->backend->release(gpu, log->records); /* This waits for any copy to `posted`. */
    }
    if (log->posted) {
        gpu->backend->release_pinned(gpu, log->posted);
    }
}
