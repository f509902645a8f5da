#include "exhaustion/scenario.h"

#include "exhaustion/allocator.h"

#include <dirent.h>

#ifdef RIDGE_SANITIZE
enum { IS_SANITIZED = true };
#else
enum { IS_SANITIZED = false };
#endif

static shortage current = {-1};
static bool is_over;

void step_begin(void) {
    set_message("%s", "");
    shortage_watch(!is_over);
}

int describe_shortage(void **state) {
    if (current.first >= 0) {
        print_error("That was with request %" PRId64 "%s refused.\n", current.first,
                    current.persists ? " and all later" : "");
    }
    shortage_watch(false);
    return 0;
}

bool step_must_repeat(ridge_status status, const char *file, int line) {
    shortage_watch(false);
    if (status == RIDGE_OK) {
        return false;
    }
    if (status != RIDGE_OUT_OF_MEMORY || !ridge_last_error()[0] || shortage_refusals() == 0 || is_over) {
        print_error("status %d, \"%s\"%s\n", status, ridge_last_error(), is_over ? ", when repeated" : "");
        _fail(file, line);
    }
    is_over = true;
    return true;
}

static int count_open_files(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

/* Returns whether anything was refused. */
static bool play(void (*scenario)(void *data), void *data, shortage plan) {
    current = plan;
    is_over = false;
    shortage_plan(plan);
    scenario(data);
    return shortage_refusals() > 0;
}

void exhaust(void (*scenario)(void *data), void *data, refusable which) {
    bool ridge_only = which == RIDGES_REQUESTS;
    /* What a process sets up once and keeps is not a leak. */
    play(scenario, data, (shortage){-1, false, ridge_only});
    int open_files = count_open_files();
    /* Compilers, drivers and sanitizers are slow, so with those one pass does for every day. */
    bool is_slow = ridge_only || IS_SANITIZED;
    for (int persists = 0; persists < (is_slow && !testing_all() ? 1 : 2); persists++) {
        int64_t first = 0;
        for (bool was_refused = true; was_refused; first++) {
            was_refused = play(scenario, data, (shortage){first, persists, ridge_only});
            if (shortage_still_held() != 0) {
                fail_msg("%" PRId64 " blocks, mappings or threads are left", shortage_still_held());
            }
        }
        assert_true(first > 1);
        assert_int_equal(count_open_files(), open_files);
    }
    print_message("refused each of %" PRId64 " requests\n", current.first);
    current.first = -1;
}
