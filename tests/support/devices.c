#include "support/devices.h"

#include "device/device.h"
#include "support/testing.h"

enum { MAX_TEST_DEVICES = 16 };

const char *test_device(int index) {
    static const char *names[MAX_TEST_DEVICES];
    static char list[256];
    static int count;
    const char *chosen = getenv("RIDGE_TEST_DEVICES");
    if (count == 0 && chosen) {
        char *rest = strncpy(list, chosen, sizeof list - 1);
        while (rest && count < MAX_TEST_DEVICES) {
            names[count++] = strsep(&rest, ",");
        }
    } else if (count == 0) {
        for (size_t i = 0; device_backend_at(i); i++) {
            int present = 0;
            if (device_backend_at(i)->count(&present) == RIDGE_OK) {
                names[count++] = device_backend_at(i)->name;
            }
        }
    }
    return index < count ? names[index] : NULL;
}

ridge_context *test_context(const char *name, int32_t threads) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    options.threads = threads;
    ridge_context *context = NULL;
    assert_ok(ridge_context_create(&options, &context));
    return context;
}
