/* digest_of in digest.c, on a device. Each thread leaves its own sum. */

FUNCTION ulong mix64(ulong value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9UL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebUL;
    return value ^ value >> 31;
}

KERNEL(256) digest_words(BUFFER(const ulong, words), long count, BUFFER(ulong, sums)) {
    BIND(const ulong, words);
    BIND(ulong, sums);
    long thread = BLOCK_ID * 256L + THREAD_ID;
    /* A block takes a range of its own, which suits a CPU behind OpenCL too. */
    long share = (count / BLOCK_COUNT / 256 + 1) * 256;
    long end = min(count, (BLOCK_ID + 1) * share);
    ulong sum = 0;
    for (long i = BLOCK_ID * share + THREAD_ID; i < end; i += 256) {
        sum += mix64(words[i] + i * 0x9e3779b97f4a7c15UL);
    }
    sums[thread] = sum;
}
