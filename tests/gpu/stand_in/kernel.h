/* Between the stand-in driver and a program that the stand-in compiler has built for the CPU (device.hpp). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_PARAMETERS = 64 };

typedef struct {
    unsigned x, y;
} grid_position;

/* What a kernel sees of the GPU. The program has a pointer to it, called `gpu`. */
typedef struct {
    grid_position thread, block, block_size, grid_size;
    void (*block_barrier)(void);
    /* Waits for the rest of the wave, and gives a bit for each of its threads. */
    uint64_t (*vote)(bool mine);
    /* The target holds NaN from the first of these until the third has let its group land. */
    void (*start_copy)(void *to, const void *from, int bytes, int present_bytes);
    void (*end_group)(void);
    void (*wait_for_groups)(int left_in_flight);
} emulated_gpu;

typedef struct {
    uint16_t size;
    bool is_pointer;
} kernel_parameter;

/* A program has one of these, called about_NAME, for each kernel. */
typedef struct {
    void (*run)(void **arguments); /* One thread. NULL for a kernel of a real compiler. */
    void (*spoil_shared_memory)(void);
    uint32_t max_threads;
    int parameter_count;
    kernel_parameter parameters[MAX_PARAMETERS];
} kernel_facts;
