/* Whether an NVIDIA GPU's clocks are being held down, by NVML, which comes with the driver. */
#pragma once

#include "core/memory.h"

typedef struct throttle_watch throttle_watch;

/* NULL if there is no NVML, or it cannot tell for the GPU at this address. */
const throttle_watch *throttle_open(const char *pci_address, arena *scope);

/* NVML's bits for the reasons at this moment; 0 for a NULL watch. */
uint64_t throttle_read(const throttle_watch *watch);

/* The reasons that cost speed, as a list in words: empty if there are none. */
void throttle_explain(uint64_t reasons, char *text, size_t size);
