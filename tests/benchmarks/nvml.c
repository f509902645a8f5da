/* A stand-in for NVML that knows one GPU, which is held down by its power cap unless a test says otherwise.
 */
#include <string.h>

enum { SUCCESS = 0, UNINITIALIZED = 1, NOT_FOUND = 6 };

unsigned long long stand_in_reasons = 0x4;
int stand_in_sessions;

int nvmlInit_v2(void) {
    stand_in_sessions++;
    return SUCCESS;
}

int nvmlShutdown(void) {
    stand_in_sessions--;
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **gpu) {
    *gpu = &stand_in_reasons;
    return strcmp(address, "0000:01:00.0") == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *reasons) {
    *reasons = *(unsigned long long *)gpu;
    return stand_in_sessions > 0 ? SUCCESS : UNINITIALIZED;
}
