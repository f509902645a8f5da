/* Bad input that only a queued kernel can see. The kernel writes a *record* of it in device memory, and
 * ridge_synchronize later has an *explainer* put that into words. Each explainer has a record of its own, so
 * different operators follow one another without waiting. */
#pragma once

#include "device/device.h"

/* A record's first word is 0 until a kernel claims it. */
enum { FAULT_WORDS = 8, MAX_EXPLAINERS = 4 };
typedef ridge_status (*fault_explainer)(const int64_t record[FAULT_WORDS]);

typedef struct {
    int64_t (*records)[FAULT_WORDS]; /* On the device. */
    int64_t (*posted)[FAULT_WORDS];  /* A copy in pinned memory: see faults_post. */
    fault_explainer explainers[MAX_EXPLAINERS];
    int explainer_count;
    uint64_t uses, uses_posted; /* Calls of faults_record: in all, and by the last faults_post. */
} fault_log;

/* The record that a kernel about to be queued may write. */
ridge_status faults_record(fault_log *log, device *gpu, fault_explainer explain, void **record);

/* Waits for the device's stream. If there is a fault, it is this call's error, and the log is cleared. */
ridge_status faults_collect(fault_log *log, device *gpu);

/* For a caller that may never wait. The first queues a copy of the records to the host, if a kernel has been
 * given one since last time; the second says whether a fault has arrived there. */
ridge_status faults_post(fault_log *log, device *gpu);
bool faults_have_arrived(const fault_log *log);

void faults_release(fault_log *log, device *gpu);
