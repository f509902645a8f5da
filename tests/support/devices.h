/* The devices that tests run on. */
#pragma once

#include "core/variant.h"

#include <ridge/context.h>

/* The `index`th device's name; NULL past the last. They are those of RIDGE_TEST_DEVICES ("cpu,cuda"), which
 * must all work, or else cpu, reference and the first of each other kind that this machine has. */
const char *test_device_among(device_kind kinds, int index);
/* Among those that run every operator. */
const char *test_device(int index);

enum { SKIPPED_STATUS = 77 };

/* RIDGE_REQUIRE_DEVICES ("opencl,gles") names the devices whose absence is a failure, and not a skip. */
bool is_device_required(const char *name);
/* Says that the device is missing, and gives the status to exit with: that of a skip, or of a failure. */
int status_for_missing_device(const char *name);
/* In a test: skips or fails it, unless some test device is of these kinds. */
void need_device_among(device_kind kinds);

/* A context with host pointers. The test fails if there is none. It keeps no spare buffers, so that each has
 * its exact size and the tools that look for overruns can see them. */
ridge_context *test_context(const char *name, int32_t threads);
