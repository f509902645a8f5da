#include "cli/inputs.h"

#include "core/status.h"
#include "io/file.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

typedef struct input {
    struct input *earlier;
    mapped_file contents;
    struct stat when_mapped;
    volatile sig_atomic_t lost_pages;
    char path[];
} input;

static input *_Atomic latest;
static void (*stop_work)(void);

static ridge_status remember(const char *path, const struct stat *status, mapped_file contents) {
    input *added = memory_allocate((int64_t)(sizeof *added + strlen(path) + 1));
    TRY(allocated(added));
    *added = (input){latest, contents, *status};
    memcpy(added->path, path, strlen(path) + 1);
    latest = added;
    return RIDGE_OK;
}

/* Zeros take the file's place, so that every thread gets to where it can stop. */
static void survive_lost_page(int number, siginfo_t *fault, void *context) {
    for (input *each = latest; each; each = each->earlier) {
        const mapped_file *file = &each->contents;
        if ((uintptr_t)fault->si_addr - (uintptr_t)file->data < (uintptr_t)file->size &&
            mmap((void *)file->data, (size_t)file->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                 -1, 0) != MAP_FAILED) {
            each->lost_pages = 1;
            stop_work();
            return;
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

void inputs_watch(void (*stop)(void)) {
    stop_work = stop;
    file_mapping_observer = remember;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = survive_lost_page, .sa_flags = SA_SIGINFO}, NULL);
}

ridge_status inputs_check(void) {
    for (const input *each = latest; each; each = each->earlier) {
        const struct stat *before = &each->when_mapped;
        struct stat now;
        /* A file that was removed, or replaced by another, stays whole for those who have it mapped. */
        if (stat(each->path, &now) == 0 && now.st_dev == before->st_dev && now.st_ino == before->st_ino) {
            TRY(file_check_unchanged(each->path, before, &now));
        }
        if (each->lost_pages) {
            return fail(RIDGE_IO_ERROR, "%s was truncated while it was read, or its disk failed", each->path);
        }
    }
    return RIDGE_OK;
}
