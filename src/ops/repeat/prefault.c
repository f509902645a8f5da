#include "ops/repeat/prefault.h"

#include "core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

enum { TASK_BYTES = 2 * HUGE_PAGE };

typedef struct {
    uint8_t *start;
    int64_t bytes;
} page_range;

static void populate(void *argument, int64_t task) {
    const page_range *pages = argument;
    int64_t first = task * TASK_BYTES;
    /* Advice only: without it, the pages come one by one as they are written. */
    madvise(pages->start + first, (size_t)min_i64(TASK_BYTES, pages->bytes - first), MADV_POPULATE_WRITE);
}

static page_range whole_pages_in(uint8_t *block, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t head = (int64_t)(-(uintptr_t)block % (uintptr_t)page);
    return (page_range){block + head, max_i64(bytes - head, 0) / page * page};
}

/* A page in the middle speaks for all, since allocators write their headers at the ends. */
bool is_untouched(uint8_t *block, int64_t bytes) {
    page_range upper_half = whole_pages_in(block + bytes / 2, bytes / 2);
    unsigned char resident = 0;
    return upper_half.bytes > 0 && mincore(upper_half.start, 1, &resident) == 0 && !(resident & 1);
}

ridge_status prefault(thread_pool *pool, uint8_t *block, int64_t bytes) {
    page_range pages = whole_pages_in(block, bytes);
    return parallel_for(pool, divide_up(pages.bytes, TASK_BYTES), populate, &pages);
}
