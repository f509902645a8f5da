#include "cli/progress.h"

#include "core/clock.h"
#include "report/grid.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 20, USUAL_COLUMNS = 80 };

static double started, last_step;
static int64_t steps;

void progress_show(int64_t done, int64_t total, const char *current) {
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) {
        return;
    }
    double now = now_seconds();
    started = started > 0 ? started : now;
    if (done != steps) {
        steps = done;
        last_step = now;
    }
    char time_left[32] = "";
    if (done > 0) {
        double per_step = (last_step - started) / (double)done;
        long left = lround(per_step * (double)(total - done) - fmin(now - last_step, per_step));
        snprintf(time_left, sizeof time_left, "%ld:%02ld left  ", left / 60, left % 60);
    }
    int filled = (int)(BAR_WIDTH * done / max_i64(total, 1));
    char line[512];
    /* A line that wrapped could not be drawn over. */
    snprintf(line, (size_t)min_i64(window.ws_col ? window.ws_col : USUAL_COLUMNS, sizeof line),
             "[%-*.*s] %3" PRId64 "%%  %s%s", BAR_WIDTH, filled, "####################",
             100 * done / max_i64(total, 1), time_left, current);
    fputc('\r', stderr);
    write_text(stderr, STYLE_PLAIN, TINT_NONE, line);
    fputs("\033[K", stderr);
}

void progress_clear(void) {
    if (started > 0) {
        fputs("\r\033[K", stderr);
    }
    started = 0;
    steps = 0;
}
