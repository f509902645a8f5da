/* For allocators of Ridge's own, to show AddressSanitizer where their blocks end. */
#pragma once

#ifdef RIDGE_SANITIZE
#include <sanitizer/asan_interface.h>
enum { SANITIZER_GAP = 16 }; /* To leave between blocks. */
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
enum { SANITIZER_GAP = 0 };
#endif
