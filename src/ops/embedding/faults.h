/* Saying what is wrong with a problem. Kernels only notice that something is. */
#pragma once

#include "ops/embedding/variants.h"

/* Each returns the first fault in the order of the input, or RIDGE_OK. The arrays are in host memory. */
ridge_status check_bags(const lookup_call *call);
/* The bags must have passed check_bags. */
ridge_status check_indices(const lookup_call *call);

/* The wording, which GPUs share. */
ridge_status bad_bag_start(int64_t start);
ridge_status bad_bag(ridge_bag_form form, int64_t bag, int64_t start, int64_t end, int64_t index_count,
                     int64_t positional_weight_count);
ridge_status bad_index(table_label table, int64_t bag, int64_t position_in_bag, int64_t position,
                       int64_t index, int64_t limit);
ridge_status bad_index_count(table_label table, int64_t stated, int64_t found);
