/* What the kernels suite runs: each workload's source, its arguments, and how close an answer must be. */
#pragma once

#include "suites/kernel_loops.h"

#include <stdint.h>

/* An extent that is the case's `size`. */
enum { OF_SIZE = -1 };

typedef struct {
    int64_t shape[3]; /* Up to the first 0. */
    float (*element)(int64_t index, int64_t size, uint64_t seed);
} workload_array;

typedef struct {
    const char *name; /* For peers. */
    const char *source, *reworded;
    int rank;                 /* Of the output. */
    workload_array arrays[3]; /* Up to the first without elements. */
    int components;           /* Of a cell, if more than one. */
    int number_count;
    double numbers[3];
    /* They allow for gpu.js, which computes in doubles and has other random numbers. */
    double absolute_tolerance, relative_tolerance;
    bool has_steps;
    bool meets_gpujs, meets_compilers; /* The compilers are ISPC and Numba. */
} workload;

extern const workload workloads[WORKLOAD_COUNT];
