#include "core/floats.h"

#include "core/status.h"

ridge_status require_float_type(ridge_dtype dtype, const char *name) {
    return dtype == RIDGE_FLOAT32 || dtype == RIDGE_FLOAT16 || dtype == RIDGE_BFLOAT16
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "%s is %s; it must be float32, float16 or bfloat16", name,
                      dtype_name(dtype));
}
