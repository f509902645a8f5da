#include "bench/disturbance.h"

#include "core/clock.h"

#include <fcntl.h>
#include <unistd.h>

enum { CONTROL_STEPS = 2 << 10, CONTROL_TRIES = 5 };

/* The number that follows `skipped` words at the start of a file, or 0. It allocates nothing. */
static double read_word(const char *path, int skipped) {
    char text[256] = "";
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return 0;
    }
    const ssize_t length = read(descriptor, text, sizeof text - 1);
    close(descriptor);
    const char *word = text;
    for (; skipped > 0; skipped--) {
        word += strcspn(word, " ");
        word += strspn(word, " ");
    }
    return length > 0 ? (double)strtoull(word, NULL, 10) : 0;
}

double read_waited_seconds(const thread_list *threads) {
    double nanoseconds = 0;
    for (int i = 0; i < threads->count; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", threads->ids[i]);
        nanoseconds += read_word(path, 1);
    }
    return 1e-9 * nanoseconds;
}

static double tick_seconds(void) {
    return 1 / (double)sysconf(_SC_CLK_TCK);
}

double read_stolen_seconds(void) {
    enum { STEAL_COLUMN = 8 };
    return read_word("/proc/stat", STEAL_COLUMN) * tick_seconds() / (double)sysconf(_SC_NPROCESSORS_ONLN);
}

double stolen_share(double reading, double seconds) {
    /* Stolen time is counted in whole ticks, so the first tick may have begun long before the reading. */
    const double doubt = tick_seconds() / (double)sysconf(_SC_NPROCESSORS_ONLN);
    return fmin(fmax(read_stolen_seconds() - reading - 1.001 * doubt, 0) / seconds, 1);
}

/* Instructions that do nothing run as fast as the core can issue them. Two threads on a core issue in turns,
 * so sharing slows these by half or more, where arithmetic would lose little. */
static double time_issuing(void) {
    const double start = now_seconds();
    for (int step = 0; step < CONTROL_STEPS; step++) {
        __asm__ volatile(".rept 64\nnop\n.endr");
    }
    return now_seconds() - start;
}

double time_control(void) {
    double seconds[CONTROL_TRIES];
    for (int i = 0; i < CONTROL_TRIES; i++) {
        seconds[i] = time_issuing();
    }
    return estimate_median(seconds, CONTROL_TRIES).median;
}
