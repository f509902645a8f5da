#include "bench/forget.h"

#include "bench/buffers.h"
#include "core/clock.h"
#include "core/random.h"

#include <sys/mman.h>
#include <unistd.h>

/* Several times the entries of any TLB and of any predictor. */
enum { PAGES = 16 << 10, BRANCHES = 1 << 19 };

void let_other_threads_sleep(void) {
    enum { STEP_MICROSECONDS = 2000, MAX_STEPS = 250, QUIET_STEPS = 3 };
    for (int step = 0, quiet = 0; step < MAX_STEPS && quiet < QUIET_STEPS; step++) {
        /* The kernel accounts for running threads only at its ticks, hence several quiet steps. */
        double before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        usleep(STEP_MICROSECONDS);
        quiet = read_clock(CLOCK_PROCESS_CPUTIME_ID) - before < 0.2e-6 * STEP_MICROSECONDS ? quiet + 1 : 0;
    }
}

/* Pages that are only read all share one page of zeros, so they take no memory. */
static ridge_status forget_pages(void) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = PAGES * page;
    uint8_t *pages = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return out_of_memory();
    }
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    madvise(pages, bytes, MADV_POPULATE_READ); /* Only quicker than a fault for each page. */
    for (size_t offset = 0; offset < bytes; offset += page) {
        (void)*(volatile uint8_t *)(pages + offset);
    }
    munmap(pages, bytes);
    return RIDGE_OK;
}

/* Each branch that is mispredicted replaces something that the predictor had learnt. */
static void forget_branches(uint64_t *state) {
    volatile int taken = 0;
    for (int word = 0; word < BRANCHES / 64; word++) {
        uint64_t bits = random_next(state);
#pragma GCC unroll 64
        for (int bit = 0; bit < 64; bit++) {
            if (bits >> bit & 1) {
                taken = bit;
            }
        }
    }
    (void)taken;
}

ridge_status forget_earlier_calls(ridge_case *self, int64_t set) {
    uint64_t state = self->secrets;
    let_other_threads_sleep();
    forget_branches(&state);
    TRY(forget_pages());
    return buffers_evict(self, set);
}
