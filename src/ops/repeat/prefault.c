/* The system zeroes a page through the cache when it is first touched, and streaming stores to lines that are
 * still there are slow. Zeroing everything first lets them drain, and made allocating calls up to 1.5x
 * faster. */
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

ridge_status prefault_if_untouched(thread_pool *pool, uint8_t *block, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t head = (int64_t)(-(uintptr_t)block % (uintptr_t)page);
    page_range pages = {block + head, (bytes - head) / page * page};
    /* A page in the middle speaks for all, since allocators write their headers at the ends. */
    unsigned char resident = 0;
    if (pages.bytes <= 0 || mincore(pages.start + pages.bytes / page / 2 * page, 1, &resident) != 0 ||
        (resident & 1)) {
        return RIDGE_OK;
    }
    return parallel_for(pool, divide_up(pages.bytes, TASK_BYTES), populate, &pages);
}
