/* What Ridge's own command may ask of a kernel, beyond the public API. */
#pragma once

#include "compiler/work.h"

#include <ridge/kernel.h>

/* Whether every device must give the same bits: it has no fast math, and calls no Math function that rounds.
 */
ridge_status kernel_is_exact(ridge_kernel *kernel, const ridge_kernel_call *call, bool *is_exact);

/* The call's arrays are on the host. */
ridge_status kernel_count_work(ridge_kernel *kernel, const ridge_kernel_call *call, kernel_work *work);
