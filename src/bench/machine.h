/* The `machine` of a results file. */
#pragma once

#include "device/device.h"

#include <jansson.h>

/* With an empty list of "devices". */
json_t *describe_machine(void);
json_t *describe_device(const device *described);
