/* PyTorch's GPU operators, as the peer of lookups on CUDA and HIP. */
#pragma once

#include "suites/embedding_inputs.h"

/* Adds it if the run has peers and PyTorch has an operator for these rows. PyTorch rounds differently from
 * the reference, so `method` then gets a tolerance. */
ridge_status add_pytorch_variant(ridge_case *bench_case, const embedding_inputs *shape, ridge_method *method);
