/* Finding the libraries of ROCm, AMD's GPU software. */
#pragma once

#include "core/status.h"
#include "core/symbols.h"

#include <stdio.h>

enum { OLDEST_ROCM = 6, NEWEST_ROCM = 7 };

/* Loads the latest `library`.N up to `newest`. One on the library path, or that PyTorch has loaded, comes
 * before one in ROCm's usual folder. */
static inline ridge_status rocm_load(const char *library, int newest, const wanted_symbol *wanted) {
    static const char *const folders[] = {"", "/opt/rocm/lib/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        for (int major = newest; major >= OLDEST_ROCM; major--) {
            char path[64];
            snprintf(path, sizeof path, "%s%s.%d", folders[i], library, major);
            if (symbols_load(path, wanted, "") == RIDGE_OK) {
                return RIDGE_OK;
            }
        }
    }
    return fail(RIDGE_UNAVAILABLE,
                "%s cannot be loaded; install ROCm %d or %d, and put it on LD_LIBRARY_PATH", library,
                OLDEST_ROCM, NEWEST_ROCM);
}
