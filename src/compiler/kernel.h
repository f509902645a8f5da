/* What Ridge's own command may ask of a kernel, beyond the public API. */
#pragma once

#include <ridge/kernel.h>

/* Whether every device must give the same bits: it has no fast math, and calls no Math function that rounds.
 */
ridge_status kernel_is_exact(ridge_kernel *kernel, const ridge_kernel_call *call, bool *is_exact);
