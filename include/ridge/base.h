/* What every other header shares: the version, statuses and element types.
 *
 * A struct that starts with `struct_size` may gain fields at its end, so begin it as its _INIT macro, which
 * also sets the defaults. Other structs never change. Enumerations may gain values. Text that a call returns
 * through `char **` is the caller's, to `free`. Every _destroy and _close takes NULL. */
#ifndef RIDGE_BASE_H
#define RIDGE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RIDGE_VERSION "2.0.0"
#define RIDGE_VERSION_NUMBER 20000 /* major * 10000 + minor * 100 + patch */

#ifdef __cplusplus
#define RIDGE_API extern "C" __attribute__((visibility("default")))
#else
#define RIDGE_API __attribute__((visibility("default")))
#endif

typedef enum ridge_status {
    RIDGE_OK = 0,
    RIDGE_INVALID_ARGUMENT = 1,
    RIDGE_OUT_OF_MEMORY = 2,
    RIDGE_IO_ERROR = 3,     /* A file could not be read or written. */
    RIDGE_BAD_FILE = 4,     /* A file's contents are not what its format requires. */
    RIDGE_UNAVAILABLE = 5,  /* This machine or this build lacks the device or variant. */
    RIDGE_DEVICE_ERROR = 6, /* A driver or a worker process failed. */
    RIDGE_CANCELLED = 7,
    RIDGE_WRONG_ANSWER = 8 /* A result failed its check. */
} ridge_status;

typedef enum ridge_dtype {
    RIDGE_BOOL = 1,
    RIDGE_INT8 = 2,
    RIDGE_INT16 = 3,
    RIDGE_INT32 = 4,
    RIDGE_INT64 = 5,
    RIDGE_UINT8 = 6,
    RIDGE_UINT16 = 7,
    RIDGE_UINT32 = 8,
    RIDGE_UINT64 = 9,
    RIDGE_FLOAT16 = 10,
    RIDGE_BFLOAT16 = 11,
    RIDGE_FLOAT32 = 12,
    RIDGE_FLOAT64 = 13
} ridge_dtype;

/* The version of the library that is running, which may be newer than RIDGE_VERSION. */
RIDGE_API const char *ridge_version(void);

/* Why the calling thread's last failed call failed. Valid until its next failure. */
RIDGE_API const char *ridge_last_error(void);

#endif
