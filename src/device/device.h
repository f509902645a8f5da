/* The contract between Ridge and a kind of device. A backend knows memory, programs and launches,
 * and nothing of operators.
 *
 * Device memory is named by an address that supports pointer arithmetic. Where the driver has only
 * handles, the backend gives each buffer a range of made-up addresses and turns an address back into
 * a handle and an offset. Work is queued in order on a stream; NULL is the device's own. */
#pragma once

#include "core/variant.h"

#include <stdatomic.h>

typedef struct {
    char name[24]; /* As --device spells it. */
    char model[128];
    char driver[128];
    char uuid[40], pci_address[24]; /* Empty where the driver does not say. */
    int64_t memory_bytes;
    int64_t largest_allocation;
    int64_t cache_bytes; /* The last level. */
    int32_t processors;  /* Cores, multiprocessors or compute units. */
    int32_t max_block_threads;
    int32_t wave_threads;       /* That run in step: 32, or 64 on some of AMD's GPUs. */
    int32_t concurrent_streams; /* More streams than this share hardware queues, and wait for each other. */
    int32_t max_texture_side;
    device_ability abilities;
    bool is_processor; /* A GPU interface in front of a CPU, as PoCL is. */
} device_info;

typedef struct device {
    const struct device_backend *backend;
    device_info info;
    void *stream;
    atomic_int references;
    const void *memory_domain; /* Devices with the same one can use each other's memory. */
    struct cached_kernel *kernels;
    void *flush_buffer;
} device;

/* A kernel's argument: a device address if `size` is 0, otherwise `size` bytes passed by value. */
typedef struct {
    const void *pointer;
    size_t size;
} kernel_argument;

#define BUFFER_ARGUMENT(address) ((kernel_argument){(address), 0})
#define VALUE_ARGUMENT(variable) ((kernel_argument){&(variable), sizeof(variable)})

enum { MAX_KERNEL_ARGUMENTS = 64 };

typedef struct {
    void *kernel;
    int64_t blocks[2]; /* The second may be left 0, for 1. */
    int32_t block_threads;
    const kernel_argument *arguments;
    int argument_count;
    void *stream;
} kernel_launch;

typedef struct device_backend {
    const char *name;
    device_kind kind;
    bool numbered; /* Its devices are called NAME:N. */

    /* RIDGE_UNAVAILABLE says what is missing, and the cure. */
    ridge_status (*count)(int *count);
    ridge_status (*open)(int ordinal, void *stream, device **opened);
    void (*close)(device *self);

    ridge_status (*free_memory)(device *self, int64_t *bytes);
    ridge_status (*allocate)(device *self, int64_t bytes, void **address);
    void (*release)(device *self, void *address);
    /* Transfers return when they are done; `copy` and `fill` are queued. */
    ridge_status (*upload)(device *self, void *address, const void *host, int64_t bytes);
    ridge_status (*download)(device *self, void *host, const void *address, int64_t bytes);
    ridge_status (*copy)(device *self, void *to, const void *from, int64_t bytes);
    ridge_status (*fill)(device *self, void *address, uint8_t value, int64_t bytes);
    /* Waits for all of the device's streams. */
    ridge_status (*synchronize)(device *self);

    /* The rest is NULL on the host. */
    ridge_status (*wait)(device *self, void *stream);
    /* Replaces the device's `stream` with a caller's, or for NULL with its own. NULL if it has no streams. */
    ridge_status (*set_stream)(device *self, void *stream);
    /* Makes the device the calling thread's current one, for code that is not Ridge's, or undoes that. */
    ridge_status (*make_current)(device *self, bool current);
    /* Between the driver's handles and addresses; NULL where they are the same. */
    ridge_status (*import)(device *self, void *handle, void **address);
    ridge_status (*locate)(device *self, const void *address, void **handle, int64_t *offset);
    ridge_status (*allocate_pinned)(device *self, int64_t bytes, void **host);
    void (*release_pinned)(device *self, void *host);

    /* These never wait for queued work, and may be called while a graph is being captured. The last three
     * are queued, and exist only with CAN_ALLOCATE_IN_ORDER or CAN_REACH_PINNED_MEMORY. */
    ridge_status (*allocate_zeroed)(device *self, int64_t bytes, void **address);
    ridge_status (*allocate_in_order)(device *self, int64_t bytes, void **address);
    void (*release_in_order)(device *self, void *address);
    ridge_status (*queue_download)(device *self, void *pinned, const void *address, int64_t bytes);

    /* `defines` is "-DNAME=VALUE ...". Operators go through device_kernel, which caches. */
    ridge_status (*build)(device *self, const char *source, const char *defines, void **program);
    void (*release_program)(device *self, void *program);
    ridge_status (*find_kernel)(device *self, void *program, const char *name, void **kernel);
    void (*release_kernel)(device *self, void *kernel);
    ridge_status (*launch)(device *self, const kernel_launch *launch);
    const struct texture_backend *textures; /* In place of `launch`: see textures.h. */

    ridge_status (*create_stream)(device *self, void **stream);
    void (*release_stream)(device *self, void *stream);
    /* Marks this point of a stream in `*event`, which starts as NULL and may be marked again. */
    ridge_status (*mark)(device *self, void *stream, void **event);
    /* Waits for both. */
    ridge_status (*elapsed)(device *self, void *start, void *stop, double *seconds);
    void (*release_event)(device *self, void *event);
} device_backend;

/* The registry. NULL past the last. */
const device_backend *device_backend_at(size_t index);

ridge_status device_open(const char *name, void *stream, device **opened);
/* A device is closed with its last reference: a table keeps its device after its context is gone. */
device *device_retain(device *self);
void device_drop(device *self);

static inline bool device_can(const device *self, device_ability ability) {
    return self->info.abilities & ability;
}

static inline bool device_is_host(const device *self) {
    return device_can(self, CAN_SHARE_HOST_MEMORY);
}

/* The kernel `name` of `source`, built after prelude.cl with `defines`, and kept as long as the device.
 * `source` is known by its address, so it must be static. */
ridge_status device_kernel(device *self, const char *source, const char *defines, const char *name,
                           void **kernel);
void device_release_programs(device *self);

/* For backends. */
ridge_status device_check_launch(const device *self, const kernel_launch *launch, int64_t max_across,
                                 int64_t max_down);
/* For a GPU whose driver does not report its last cache: raises cache_bytes to the most that it can be. */
void device_assume_cache(device_info *info);
void device_set_uuid(device_info *info, const uint8_t bytes[16]);

/* Pushes everything out of the device's caches, by going over a buffer larger than they are. */
ridge_status device_flush_cache(device *self);
