/* The devices that tests run on. */
#pragma once

#include "core/variant.h"

#include <ridge/context.h>

/* The `index`th device's name; NULL past the last. They are those of RIDGE_TEST_DEVICES ("cpu,cuda"), which
 * must all work, or else cpu, reference and the first of each other kind that this machine has. */
const char *test_device_among(device_kind kinds, int index);
/* Among those that run every operator. */
const char *test_device(int index);

/* A context with host pointers. The test fails if there is none. */
ridge_context *test_context(const char *name, int32_t threads);
