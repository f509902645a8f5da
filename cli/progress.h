/* A progress bar with the time left, on standard error if that is a terminal. */
#pragma once

#include <stdint.h>

void progress_show(int64_t done, int64_t total, const char *current);
void progress_clear(void);
