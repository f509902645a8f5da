#include "core/dtype.h"

#include <string.h>

const dtype_traits dtype_table[DTYPE_COUNT] = {
    [DTYPE_OPAQUE] = {"unknown"},
    [RIDGE_BOOL] = {"bool", 1, KIND_BOOL, 1, "b1", "BOOL"},
    [RIDGE_INT8] = {"int8", 1, KIND_SIGNED, 7, "i1", "I8"},
    [RIDGE_INT16] = {"int16", 2, KIND_SIGNED, 15, "i2", "I16"},
    [RIDGE_INT32] = {"int32", 4, KIND_SIGNED, 31, "i4", "I32"},
    [RIDGE_INT64] = {"int64", 8, KIND_SIGNED, 63, "i8", "I64"},
    [RIDGE_UINT8] = {"uint8", 1, KIND_UNSIGNED, 8, "u1", "U8"},
    [RIDGE_UINT16] = {"uint16", 2, KIND_UNSIGNED, 16, "u2", "U16"},
    [RIDGE_UINT32] = {"uint32", 4, KIND_UNSIGNED, 32, "u4", "U32"},
    [RIDGE_UINT64] = {"uint64", 8, KIND_UNSIGNED, 64, "u8", "U64"},
    [RIDGE_FLOAT16] = {"float16", 2, KIND_FLOAT, 11, "f2", "F16"},
    [RIDGE_BFLOAT16] = {"bfloat16", 2, KIND_FLOAT, 8, NULL, "BF16"},
    [RIDGE_FLOAT32] = {"float32", 4, KIND_FLOAT, 24, "f4", "F32"},
    [RIDGE_FLOAT64] = {"float64", 8, KIND_FLOAT, 53, "f8", "F64"},
    [DTYPE_FLOAT8_E4M3] = {"float8_e4m3fn", 1, KIND_FLOAT, 4, NULL, "F8_E4M3"},
    [DTYPE_FLOAT8_E5M2] = {"float8_e5m2", 1, KIND_FLOAT, 3, NULL, "F8_E5M2"},
    [DTYPE_FLOAT8_E4M3_FNUZ] = {"float8_e4m3fnuz", 1, KIND_FLOAT, 4, NULL, "F8_E4M3FNUZ"},
    [DTYPE_FLOAT8_E5M2_FNUZ] = {"float8_e5m2fnuz", 1, KIND_FLOAT, 3, NULL, "F8_E5M2FNUZ"},
};

ridge_dtype dtype_named(const char *name) {
    for (int dtype = RIDGE_BOOL; name && dtype < DTYPE_COUNT; dtype++) {
        if (strcmp(name, dtype_table[dtype].name) == 0) {
            return (ridge_dtype)dtype;
        }
    }
    return DTYPE_OPAQUE;
}

/* The first type that fits wins, so a float of two bytes is float16 and not bfloat16. */
ridge_dtype dtype_of_kind(dtype_kind kind, int64_t size) {
    for (int dtype = RIDGE_BOOL; dtype <= RIDGE_FLOAT64; dtype++) {
        if (dtype_table[dtype].kind == kind && dtype_table[dtype].size == size) {
            return (ridge_dtype)dtype;
        }
    }
    return DTYPE_OPAQUE;
}
