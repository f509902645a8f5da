#include "bench/devices.h"

#include "bench/machine.h"
#include "core/json.h"

#include <stdio.h>

static void destroy_context(void *context) {
    ridge_context_destroy(context);
}

ridge_status devices_get(device_set *set, const char *name, int32_t threads, const open_device **found) {
    for (*found = set->first; *found; *found = (*found)->next) {
        if (strcmp((*found)->name, name) == 0 &&
            ((*found)->threads == threads || !device_is_host((*found)->context->device))) {
            return RIDGE_OK;
        }
    }
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    options.threads = threads;
    options.pointers = RIDGE_POINTERS_DEVICE;
    ridge_context *context = NULL;
    TRY(ridge_context_create(&options, &context));
    TRY(arena_defer(&set->scope, destroy_context, context));
    open_device *opened = arena_allocate(&set->scope, 1, sizeof *opened);
    TRY(allocated(opened));
    const device_info *info = &context->device->info;
    *opened = (open_device){set->first, info->name, threads, context,
                            throttle_open(info->pci_address, &set->scope)};
    *found = set->first = opened;
    return RIDGE_OK;
}

static ridge_status describe_once(device_set *set, const char *name, json_t *described) {
    const open_device *opened = NULL;
    TRY(devices_get(set, name, 0, &opened));
    for (size_t i = 0; i < json_array_size(described); i++) {
        if (strcmp(json_text_at(json_array_get(described, i), "name"), opened->name) == 0) {
            return RIDGE_OK;
        }
    }
    json_push(described, describe_device(opened->context->device));
    return RIDGE_OK;
}

device_share devices_share(int64_t count, bool all, launch_place place) {
    /* A rank that sees fewer devices than there are ranks has been given its own by the launcher. */
    if (all) {
        return place.local_ranks > 1 && count >= place.local_ranks
                   ? (device_share){place.local_rank, place.local_ranks}
                   : (device_share){0, 1};
    }
    return (device_share){place.local_rank % count, count};
}

static const device_backend *numbered_backend(const char *name, size_t length) {
    const device_backend *backend = NULL;
    for (size_t i = 0; (backend = device_backend_at(i)); i++) {
        if (backend->numbered && strlen(backend->name) == length &&
            strncmp(backend->name, name, length) == 0) {
            break;
        }
    }
    return backend;
}

ridge_status devices_describe(device_set *set, const char *name, launch_place place, json_t *described) {
    size_t length = strcspn(name, ":");
    const device_backend *backend = numbered_backend(name, length);
    bool all = strcmp(name + length, ":all") == 0;
    if (!backend || (name[length] && !all)) {
        return describe_once(set, name, described);
    }
    int count = 0;
    TRY_IN(backend->count(&count), "%s is unavailable", name);
    if (count == 0) {
        return fail(RIDGE_UNAVAILABLE, "%s is unavailable: there is no such device", name);
    }
    device_share share = devices_share(count, all, place);
    for (int64_t ordinal = share.first; ordinal < count; ordinal += share.step) {
        char numbered[64];
        snprintf(numbered, sizeof numbered, "%s:%" PRId64, backend->name, ordinal);
        TRY(describe_once(set, numbered, described));
    }
    return RIDGE_OK;
}
