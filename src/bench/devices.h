/* The devices that a runner has open, and which of them a name on the command line means. */
#pragma once

#include "bench/options.h"
#include "bench/throttle.h"
#include "device/context.h"

typedef struct open_device {
    struct open_device *next;
    const char *name;
    int32_t threads;
    ridge_context *context;
    const throttle_watch *throttle;
} open_device;

/* Start from {0}, and release `scope`. */
typedef struct {
    arena scope;
    open_device *first;
} device_set;

/* A GPU has one context, whatever `threads` is, so that its variants share their buffers. */
ridge_status devices_get(device_set *set, const char *name, int32_t threads, const open_device **found);

/* Adds to `described` the devices that `name` means to this rank, unless they are there already. KIND:all is
 * every one of the kind, and a bare KIND is one. Either way the ranks of a host share them out. */
ridge_status devices_describe(device_set *set, const char *name, launch_place place, json_t *described);

/* Of `count` devices, a rank takes `first` and every `step`th after it. */
typedef struct {
    int64_t first, step;
} device_share;

device_share devices_share(int64_t count, bool all, launch_place place);
