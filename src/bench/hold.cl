/* The kernel of hold.h. It counts its looks at the flag, since some GPUs' clocks wrap within a millisecond.
 */
KERNEL(1) wait_for_host(BUFFER(volatile uint, flags), uint most_looks) {
    BIND(volatile uint, flags);
    uint looks = 0;
    while (flags[0] == 0 && looks < most_looks) {
        looks++;
    }
    flags[1] = looks == most_looks;
}
