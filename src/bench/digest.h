/* A 64-bit digest of a buffer: the sum of a hash of each 8-byte word and its position. Any one wrong word
 * changes it for certain, and being a sum it can be taken in pieces, in any order, on any device. */
#pragma once

#include "device/context.h"

/* Of the `bytes` at `data`, which stand `offset` bytes, a multiple of 8, into the buffer. */
uint64_t digest_of(const void *data, int64_t offset, int64_t bytes);

/* Of a whole buffer on the context's device. On the host, the threads of `host` do the work. */
ridge_status digest_on_device(ridge_context *context, ridge_context *host, const void *address, int64_t bytes,
                              uint64_t *digest);
