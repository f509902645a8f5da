/* The types of elements, and all that Ridge knows of each. */
#pragma once

#include "core/base.h"

/* Elements that Ridge can move but not read as numbers, such as complex ones. */
#define DTYPE_OPAQUE ((ridge_dtype)0)
/* Files may hold these, and no public function takes them. */
#define DTYPE_FLOAT8_E4M3 ((ridge_dtype)(RIDGE_FLOAT64 + 1))
#define DTYPE_FLOAT8_E5M2 ((ridge_dtype)(RIDGE_FLOAT64 + 2))
#define DTYPE_FLOAT8_E4M3_FNUZ ((ridge_dtype)(RIDGE_FLOAT64 + 3))
#define DTYPE_FLOAT8_E5M2_FNUZ ((ridge_dtype)(RIDGE_FLOAT64 + 4))

enum { DTYPE_COUNT = RIDGE_FLOAT64 + 5, DTYPE_NAME_SIZE = 24 };

typedef enum { KIND_OPAQUE, KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT } dtype_kind;

typedef struct {
    char name[DTYPE_NAME_SIZE];
    int32_t size;
    dtype_kind kind;
    int32_t digits;       /* The bits of a magnitude that it holds exactly. */
    const char *npy_code; /* Without the byte order. NULL if .npy files have no such type. */
    const char *safetensors_name;
} dtype_traits;

extern const dtype_traits dtype_table[DTYPE_COUNT];

/* A value that is no dtype gets the traits of DTYPE_OPAQUE. */
static inline const dtype_traits *traits_of(ridge_dtype dtype) {
    return &dtype_table[(size_t)dtype < DTYPE_COUNT ? dtype : DTYPE_OPAQUE];
}

static inline int64_t dtype_size(ridge_dtype dtype) {
    return traits_of(dtype)->size;
}

static inline const char *dtype_name(ridge_dtype dtype) {
    return traits_of(dtype)->name;
}

static inline bool dtype_is_float(ridge_dtype dtype) {
    return traits_of(dtype)->kind == KIND_FLOAT;
}

static inline bool dtype_is_integer(ridge_dtype dtype) {
    return traits_of(dtype)->kind == KIND_SIGNED || traits_of(dtype)->kind == KIND_UNSIGNED;
}

/* Whether a caller's value is one of ridge_dtype's. */
static inline bool dtype_is_public(ridge_dtype dtype) {
    return dtype >= RIDGE_BOOL && dtype <= RIDGE_FLOAT64;
}

/* DTYPE_OPAQUE if there is none, or `name` is NULL. */
ridge_dtype dtype_named(const char *name);
ridge_dtype dtype_of_kind(dtype_kind kind, int64_t size);

/* One little-endian element, aligned or not. */
double dtype_load(ridge_dtype dtype, const void *element);
