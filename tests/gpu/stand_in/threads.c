/* Blocks run one after another. Each of a block's threads is a *fibre*, with a stack of its own, that runs
 * until it must wait at a barrier or a vote. A thread thus gets as far ahead of the others as it may, and odd
 * blocks start with their last thread, so a missing barrier gives a wrong result whichever way it matters. */
#include "threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_THREADS = 1024, STACK_BYTES = 1 << 20, MAX_COPIES = 256, SAVED_REGISTERS = 6 };

typedef enum { READY, AT_BARRIER, AT_VOTE, DONE } fibre_state;

typedef struct {
    void *to;
    char bytes[16];
    int size, group;
} copy_in_flight;

typedef struct {
    void *stack_pointer;
    fibre_state state;
    bool vote;
    uint64_t ballot;
    int copy_count, ended_groups;
    copy_in_flight copies[MAX_COPIES];
} fibre;

static fibre fibres[MAX_THREADS], *running;
static void *scheduler;
static const kernel_facts *current_kernel;
static void **current_arguments;

static void insist(bool holds, const char *otherwise) {
    if (!holds) {
        fprintf(stderr, "on the stand-in GPU, %s\n", otherwise);
        abort();
    }
}

/* swapcontext would make a system call each time. */
void switch_stacks(void **left, void *entered);
__asm__(".text; .hidden switch_stacks; .globl switch_stacks; switch_stacks:"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");

static void pause_as(fibre_state state) {
    running->state = state;
    switch_stacks(&running->stack_pointer, scheduler);
}

static void run_thread(void) {
    current_kernel->run(current_arguments);
    insist(running->copy_count == 0, "a thread ended with copies in flight");
    pause_as(DONE);
}

static void block_barrier(void) {
    pause_as(AT_BARRIER);
}

static uint64_t vote(bool mine) {
    running->vote = mine;
    pause_as(AT_VOTE);
    return running->ballot;
}

static void start_copy(void *to, const void *from, int bytes, int present_bytes) {
    insist(running->copy_count < MAX_COPIES, "a thread has too many copies in flight");
    insist(((uintptr_t)to | (uintptr_t)from) % (unsigned)bytes == 0, "an asynchronous copy is misaligned");
    copy_in_flight *copy = &running->copies[running->copy_count++];
    *copy = (copy_in_flight){to, .size = bytes, running->ended_groups};
    memcpy(copy->bytes, from, (size_t)present_bytes);
    memset(to, 0xff, (size_t)bytes);
}

static void end_group(void) {
    running->ended_groups++;
}

static void wait_for_groups(int left_in_flight) {
    const copy_in_flight *copy = running->copies, *end = copy + running->copy_count;
    for (; copy < end && copy->group < running->ended_groups - left_in_flight; copy++) {
        memcpy(copy->to, copy->bytes, (size_t)copy->size);
    }
    running->copy_count = (int)(end - copy);
    memmove(running->copies, copy, (size_t)running->copy_count * sizeof *copy);
}

emulated_gpu the_gpu = {.block_barrier = block_barrier, vote, start_copy, end_group, wait_for_groups};

static void start_fibre(unsigned number) {
    static char *stacks;
    if (!stacks) {
        stacks = mmap(NULL, (size_t)MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        insist(stacks != MAP_FAILED, "there is no memory for stacks");
    }
    /* Stacks start at different places in a page, or they would crowd into one set of the cache. */
    void **top = (void **)(stacks + (size_t)(number + 1) * STACK_BYTES - (size_t)(number % 64) * 320);
    top[-2] = (void *)run_thread;
    fibre *self = &fibres[number];
    self->stack_pointer = top - 2 - SAVED_REGISTERS;
    self->state = READY;
    self->copy_count = self->ended_groups = 0;
}

/* Lets the threads of a range go on, if all that have not ended are in this state. */
static bool release(unsigned first, unsigned end, fibre_state state) {
    uint64_t ballot = 0;
    bool any = false;
    for (unsigned i = first; i < end; i++) {
        if (fibres[i].state != state && fibres[i].state != DONE) {
            return false;
        }
        any |= fibres[i].state == state;
        ballot |= (uint64_t)(fibres[i].state == AT_VOTE && fibres[i].vote) << (i - first) % 64;
    }
    for (unsigned i = first; i < end; i++) {
        fibres[i].ballot = ballot;
        fibres[i].state = fibres[i].state == DONE ? DONE : READY;
    }
    return any;
}

static void run_wave(unsigned first, unsigned end, bool backwards) {
    do {
        for (unsigned i = first; i < end; i++) {
            the_gpu.thread.x = backwards ? first + end - 1 - i : i;
            running = &fibres[the_gpu.thread.x];
            if (running->state == READY) {
                switch_stacks(&scheduler, running->stack_pointer);
            }
        }
    } while (release(first, end, AT_VOTE));
}

static void run_block(unsigned threads, unsigned wave_threads, bool backwards) {
    const unsigned waves = (threads + wave_threads - 1) / wave_threads;
    current_kernel->spoil_shared_memory();
    for (unsigned i = 0; i < threads; i++) {
        start_fibre(i);
    }
    do {
        for (unsigned i = 0; i < waves; i++) {
            const unsigned first = (backwards ? waves - 1 - i : i) * wave_threads;
            run_wave(first, first + wave_threads < threads ? first + wave_threads : threads, backwards);
        }
    } while (release(0, threads, AT_BARRIER));
    for (unsigned i = 0; i < threads; i++) {
        insist(fibres[i].state == DONE, "some threads of a wave are at a barrier, and others at a vote");
    }
}

void run_grid(const kernel_facts *kernel, void **arguments, grid_position blocks, unsigned block_threads,
              unsigned wave_threads) {
    static unsigned blocks_run;
    current_kernel = kernel;
    current_arguments = arguments;
    the_gpu.grid_size = blocks;
    the_gpu.block_size = (grid_position){block_threads, 1};
    for (the_gpu.block.y = 0; the_gpu.block.y < blocks.y; the_gpu.block.y++) {
        for (the_gpu.block.x = 0; the_gpu.block.x < blocks.x; the_gpu.block.x++) {
            run_block(block_threads, wave_threads, blocks_run++ % 2);
        }
    }
}
