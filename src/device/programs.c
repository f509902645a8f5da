/* The programs that a device has built for operators, and their kernels. */
#include "device/device.h"

#include "core/memory.h"
#include "core/status.h"

#include <string.h>

/* Kernels of one program share its `program`, which the first of them owns. */
typedef struct cached_kernel {
    struct cached_kernel *next;
    const char *source, *defines, *name;
    void *program, *kernel;
    bool owns_program;
    char text[];
} cached_kernel;

static void release_entry(device *self, cached_kernel *entry) {
    if (entry->kernel) {
        self->backend->release_kernel(self, entry->kernel);
    }
    if (entry->owns_program) {
        self->backend->release_program(self, entry->program);
    }
    memory_release(entry);
}

static ridge_status complete_entry(device *self, cached_kernel *entry) {
    if (!entry->program) {
        TRY_IN(self->backend->build(self, entry->source, entry->defines, &entry->program), "%s", entry->name);
        entry->owns_program = true;
    }
    return self->backend->find_kernel(self, entry->program, entry->name, &entry->kernel);
}

ridge_status device_kernel(device *self, const char *source, const char *defines, const char *name,
                           void **kernel) {
    defines = defines ? defines : "";
    void *program = NULL;
    for (const cached_kernel *known = self->kernels; known; known = known->next) {
        if (known->source == source && strcmp(known->defines, defines) == 0) {
            program = known->program;
            if (strcmp(known->name, name) == 0) {
                *kernel = known->kernel;
                return RIDGE_OK;
            }
        }
    }
    size_t defines_size = strlen(defines) + 1, name_size = strlen(name) + 1;
    cached_kernel *entry = memory_allocate((int64_t)(sizeof *entry + defines_size + name_size));
    TRY(allocated(entry));
    *entry = (cached_kernel){.next = self->kernels, .source = source, .program = program};
    entry->defines = memcpy(entry->text, defines, defines_size);
    entry->name = memcpy(entry->text + defines_size, name, name_size);
    ridge_status status = complete_entry(self, entry);
    if (status != RIDGE_OK) {
        release_entry(self, entry);
        return status;
    }
    self->kernels = entry;
    *kernel = entry->kernel;
    return RIDGE_OK;
}

void device_release_programs(device *self) {
    while (self->kernels) {
        cached_kernel *entry = self->kernels;
        self->kernels = entry->next;
        release_entry(self, entry);
    }
}
