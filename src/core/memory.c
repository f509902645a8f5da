#include "core/memory.h"

#include "core/sanitizer.h"
#include "core/status.h"

#include <assert.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Stands just before each block. */
typedef struct {
    void *base;
    size_t mapped_bytes; /* 0 for a block from the heap. */
} block_header;

static void *finish_block(uint8_t *block, void *base, size_t mapped_bytes) {
    ((block_header *)block)[-1] = (block_header){base, mapped_bytes};
    return block;
}

/* Not posix_memalign, whose offcuts keep glibc from using a freed block again. */
static void *allocate_from_heap(int64_t bytes) {
    uint8_t *base = malloc((size_t)bytes + CACHE_LINE);
    if (!base) {
        return NULL;
    }
    static_assert(sizeof(block_header) <= alignof(max_align_t), "the header must fit before the block");
    size_t spare = (uintptr_t)base % CACHE_LINE;
    uint8_t *block = base + CACHE_LINE - spare;
    ASAN_POISON_MEMORY_REGION(block + bytes, spare);
    return finish_block(memset(block, 0, (size_t)bytes), base, 0);
}

static void *allocate_huge_pages(int64_t bytes) {
    size_t whole_pages = (size_t)round_up(bytes, HUGE_PAGE);
    size_t mapped_bytes = whole_pages + HUGE_PAGE;
    uint8_t *base = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        return NULL;
    }
    uint8_t *block = base + HUGE_PAGE - (uintptr_t)base % HUGE_PAGE;
    madvise(block, whole_pages, MADV_HUGEPAGE); /* Advice only: without it the block is just slower. */
    return finish_block(block, base, mapped_bytes);
}

void *memory_allocate(int64_t bytes) {
    void *block = NULL;
    if (bytes >= 0 && bytes < INT64_MAX / 2) {
        block = bytes < HUGE_PAGE / 4 ? allocate_from_heap(bytes) : allocate_huge_pages(bytes);
    }
    if (!block) {
        set_message("cannot allocate %" PRId64 " bytes", bytes);
    }
    return block;
}

void memory_release(void *block) {
    if (!block) {
        return;
    }
    block_header header = ((block_header *)block)[-1];
    if (header.mapped_bytes) {
        munmap(header.base, header.mapped_bytes);
    } else {
        free(header.base);
    }
}
