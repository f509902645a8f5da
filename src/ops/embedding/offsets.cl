/* Lengths of bags into offsets, in two launches of the same grid: each block adds up its range of the
 * lengths, and then writes the running sums of that range. Sums wrap around, and the lookup finds what is
 * wrong. */

#define THREADS 256

FUNCTION ulong length_at(GLOBAL const int *lengths, int wide, long bag) {
    return wide ? ((GLOBAL const long *)lengths)[bag] : (long)lengths[bag];
}

KERNEL(THREADS)
running_sums(BUFFER(const int, lengths), int wide, long count, int is_second, BUFFER(ulong, block_sums),
             BUFFER(ulong, offsets)) {
    BIND(const int, lengths);
    BIND(ulong, block_sums);
    BIND(ulong, offsets);
    SHARED ulong thread_sums[THREADS];
    long share = count / (BLOCK_COUNT * THREADS) + 1;
    long first = min((BLOCK_ID * THREADS + THREAD_ID) * share, count), end = min(first + share, count);
    ulong own = 0;
    for (long bag = first; bag < end; bag++) {
        own += length_at(lengths, wide, bag);
    }
    thread_sums[THREAD_ID] = own;
    BARRIER();
    ulong before = 0;
    for (uint thread = 0; thread < THREAD_ID; thread++) {
        before += thread_sums[thread];
    }
    if (!is_second) {
        if (THREAD_ID == THREADS - 1) {
            block_sums[BLOCK_ID] = before + own;
        }
        return;
    }
    for (uint block = 0; block < BLOCK_ID; block++) {
        before += block_sums[block];
    }
    if (BLOCK_ID == 0 && THREAD_ID == 0) {
        offsets[0] = 0;
    }
    for (long bag = first; bag < end; bag++) {
        before += length_at(lengths, wide, bag);
        offsets[bag + 1] = before;
    }
}
