#include "bench/throttle.h"

#include "core/symbols.h"
#include "core/text.h"

enum { NVML_SUCCESS = 0 };

struct throttle_watch {
    void *gpu;
    int (*read_reasons)(void *gpu, unsigned long long *reasons);
    int (*shut_down)(void);
};

/* Idling, and clocks that an administrator has set, are not throttling. */
static const struct {
    uint64_t bit;
    const char *name;
} harmful_reasons[] = {
    {0x04, "power cap"},         {0x08, "hardware slowdown"}, {0x20, "temperature"},
    {0x40, "temperature limit"}, {0x80, "power brake"},
};

static void close_watch(void *watch) {
    ((throttle_watch *)watch)->shut_down();
}

const throttle_watch *throttle_open(const char *pci_address, arena *scope) {
    throttle_watch *watch = pci_address[0] ? arena_allocate(scope, 1, sizeof *watch) : NULL;
    if (!watch) {
        return NULL;
    }
    int (*start)(void) = NULL;
    int (*find)(const char *, void **) = NULL;
    const wanted_symbol wanted[] = {{"nvmlInit_v2", &start},
                                    {"nvmlDeviceGetHandleByPciBusId_v2", &find},
                                    {"nvmlDeviceGetCurrentClocksThrottleReasons", &watch->read_reasons},
                                    {"nvmlShutdown", &watch->shut_down},
                                    {NULL}};
    unsigned long long reasons = 0;
    bool works = symbols_load("libnvidia-ml.so.1", wanted, "install NVIDIA's driver") == RIDGE_OK &&
                 start() == NVML_SUCCESS && arena_defer(scope, close_watch, watch) == RIDGE_OK &&
                 find(pci_address, &watch->gpu) == NVML_SUCCESS &&
                 watch->read_reasons(watch->gpu, &reasons) == NVML_SUCCESS;
    return works ? watch : NULL;
}

uint64_t throttle_read(const throttle_watch *watch) {
    unsigned long long reasons = 0;
    return watch && watch->read_reasons(watch->gpu, &reasons) == NVML_SUCCESS ? reasons : 0;
}

void throttle_explain(uint64_t reasons, char *text, size_t size) {
    text[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(harmful_reasons); i++) {
        if (reasons & harmful_reasons[i].bit) {
            append_to_list(text, size, harmful_reasons[i].name);
        }
    }
}
