#include "cli/command.h"

#include "core/text.h"
#include "device/device.h"
#include "report/grid.h"

#include <unistd.h>

static const struct argp parser = {
    .doc = "Lists the devices that --device can name, and says why any is missing."
           "\vExample:\n  ridge devices"};

static void add_missing(grid *table, const char *name) {
    grid_add_row(table);
    grid_set(table, "device", ALIGN_LEFT, TINT_DIM, "%s", name);
    grid_set(table, "what it is", ALIGN_LEFT, TINT_DIM, "unavailable: %s", ridge_last_error());
}

static void add_device(grid *table, const device_backend *backend, int ordinal) {
    char name[32];
    snprintf(name, sizeof name, backend->numbered ? "%s:%d" : "%s", backend->name, ordinal);
    device *opened = NULL;
    if (device_open(name, NULL, &opened) != RIDGE_OK) {
        add_missing(table, name);
        return;
    }
    const device_info *info = &opened->info;
    grid_add_row(table);
    grid_set(table, "device", ALIGN_LEFT, TINT_BOLD, "%s", name);
    grid_set(table, "processors", ALIGN_RIGHT, TINT_NONE, "%d", info->processors);
    grid_set(table, "memory", ALIGN_RIGHT, TINT_NONE, "%s", format_bytes((double)info->memory_bytes).text);
    grid_set(table, "what it is", ALIGN_LEFT, TINT_NONE, "%s (%s)", info->model, info->driver);
    device_drop(opened);
}

static ridge_status list_devices(invocation *call) {
    TRY(parse_arguments(call, &parser, NULL));
    grid table = {0};
    for (size_t i = 0; device_backend_at(i); i++) {
        const device_backend *backend = device_backend_at(i);
        int count = 0;
        if (backend->count(&count) != RIDGE_OK) {
            add_missing(&table, backend->name);
        }
        for (int ordinal = 0; ordinal < count; ordinal++) {
            add_device(&table, backend, ordinal);
        }
    }
    return grid_write(&table, wants_colour(STDOUT_FILENO) ? STYLE_COLOUR : STYLE_PLAIN, stdout);
}

const command devices_command = {"devices", "List the devices, and why any is missing", list_devices};
