#include "support/devices.h"

#include "device/context.h"
#include "support/testing.h"

enum { MAX_TEST_DEVICES = 16 };

/* A name that no backend has is of every kind, so that it fails every test. */
static device_kind kind_of(const char *name) {
    for (size_t i = 0; device_backend_at(i); i++) {
        if (strncmp(name, device_backend_at(i)->name, strcspn(name, ":")) == 0) {
            return device_backend_at(i)->kind;
        }
    }
    return DEVICE_ANY;
}

bool is_device_required(const char *name) {
    const size_t length = strcspn(name, ":");
    for (const char *item = getenv("RIDGE_REQUIRE_DEVICES"); item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strcspn(item, ",:") == length && strncmp(item, name, length) == 0) {
            return true;
        }
    }
    return false;
}

int status_for_missing_device(const char *name) {
    const bool is_required = !getenv("RIDGE_TEST_DEVICES") && is_device_required(name);
    print_message("there is no %s device to test%s\n", name,
                  is_required ? ", and RIDGE_REQUIRE_DEVICES names it" : "");
    return is_required ? EXIT_FAILURE : SKIPPED_STATUS;
}

/* Asking whether a device is there loads its driver, so that is left until a test wants its kind. CUDA and
 * HIP are required of their stand-ins, in tests/gpu, and of the machine only through RIDGE_TEST_DEVICES. */
static bool is_present(size_t position) {
    const device_backend *backend = device_backend_at(position);
    int count = 0;
    if (backend->count(&count) == RIDGE_OK) {
        return true;
    }
    if (!(backend->kind & (DEVICE_CUDA | DEVICE_HIP)) && is_device_required(backend->name)) {
        print_error("%s\n", ridge_last_error());
        exit(status_for_missing_device(backend->name));
    }
    return false;
}

void need_device_among(device_kind kinds) {
    if (!test_device_among(kinds, 0)) {
        skip();
    }
}

const char *test_device_among(device_kind kinds, int index) {
    static const char *names[MAX_TEST_DEVICES + 1];
    static char list[256];
    const char *chosen = getenv("RIDGE_TEST_DEVICES");
    if (chosen && !names[0]) {
        char *rest = strncpy(list, chosen, sizeof list - 1);
        for (int i = 0; rest && i < MAX_TEST_DEVICES; i++) {
            names[i] = strsep(&rest, ",");
        }
    }
    for (size_t i = 0; chosen ? names[i] != NULL : device_backend_at(i) != NULL; i++) {
        const char *name = chosen ? names[i] : device_backend_at(i)->name;
        if ((kind_of(name) & kinds) && (chosen || is_present(i)) && index-- == 0) {
            return name;
        }
    }
    return NULL;
}

const char *test_device(int index) {
    return test_device_among(DEVICE_HOST | DEVICE_GPU, index);
}

ridge_context *test_context(const char *name, int32_t threads) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    options.threads = threads;
    ridge_context *context = NULL;
    assert_ok(ridge_context_create(&options, &context));
    context->spares.most_bytes = 0;
    return context;
}
