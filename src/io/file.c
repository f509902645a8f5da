#include "io/file.h"

#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *resource) {
    const mapped_file *file = resource;
    munmap((void *)file->data, (size_t)file->size);
}

static ridge_status map_descriptor(int descriptor, const char *path, arena *scope, mapped_file *file) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return fail(RIDGE_IO_ERROR, "%s: %m", path);
    }
    if (!S_ISREG(status.st_mode)) {
        return fail(RIDGE_IO_ERROR, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a directory"
                                            : "a pipe or a device; save its data to a file first");
    }
    if (status.st_size == 0) {
        return fail(RIDGE_BAD_FILE, "%s is empty", path);
    }
    mapped_file *kept = arena_allocate(scope, 1, sizeof *kept);
    TRY(allocated(kept));
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        return fail(RIDGE_IO_ERROR, "%s: cannot map it: %m", path);
    }
    *kept = *file = (mapped_file){data, status.st_size};
    return arena_defer(scope, unmap, kept);
}

ridge_status file_map(const char *path, arena *scope, mapped_file *file) {
    /* O_NONBLOCK, so that a pipe with no writer is refused rather than waited for. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return fail(RIDGE_IO_ERROR, "%s: %m", path);
    }
    ridge_status status = map_descriptor(descriptor, path, scope, file);
    close(descriptor);
    return status;
}

void file_forget(const void *start, int64_t bytes) {
    size_t into_page = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - into_page, (size_t)bytes + into_page, MADV_DONTNEED);
}

struct output_file {
    int descriptor;
    const char *path;
    const char *target;    /* `path` with its symbolic links followed. */
    const char *temporary; /* NULL when writing directly, and after the commit. */
};

static void abandon(void *resource) {
    const output_file *file = resource;
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    if (file->temporary) {
        unlink(file->temporary);
    }
}

static ridge_status write_failed(const output_file *file) {
    return fail(RIDGE_IO_ERROR, "cannot write %s: %m", file->path);
}

/* Not mkstemp, whose files ignore the umask. */
static ridge_status create_temporary(output_file *file, arena *scope) {
    /* The longest names leave no room for a suffix. */
    enum { LONGEST_STEM = NAME_MAX - 32 };
    int stem_length =
        (int)strlen(file->target) - (int)max_i64((int64_t)strlen(basename(file->target)) - LONGEST_STEM, 0);
    for (int attempt = 0; file->descriptor < 0; attempt++) {
        file->temporary = NULL;
        const char *name =
            arena_format(scope, "%.*s.%d-%d.tmp", stem_length, file->target, (int)getpid(), attempt);
        TRY(allocated(name));
        file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->descriptor < 0 && errno != EEXIST) {
            return write_failed(file);
        }
        file->temporary = name;
    }
    return RIDGE_OK;
}

static ridge_status open_descriptor(output_file *file, arena *scope) {
    struct stat existing;
    bool exists = stat(file->path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
        file->descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
        return file->descriptor >= 0 ? RIDGE_OK : write_failed(file);
    }
    char resolved[PATH_MAX];
    file->target = arena_format(scope, "%s", realpath(file->path, resolved) ? resolved : file->path);
    TRY(allocated(file->target));
    TRY(create_temporary(file, scope));
    if (exists) {
        fchmod(file->descriptor, existing.st_mode & 0777);
    }
    return RIDGE_OK;
}

ridge_status output_open(const char *path, arena *scope, output_file **file) {
    *file = arena_allocate(scope, 1, sizeof **file);
    TRY(allocated(*file));
    **file = (output_file){.descriptor = -1, .path = path};
    TRY(open_descriptor(*file, scope));
    return arena_defer(scope, abandon, *file);
}

ridge_status output_write(output_file *file, const void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t written = write(file->descriptor, (const char *)data + done, (size_t)(bytes - done));
        if (written < 0 && errno != EINTR) {
            return write_failed(file);
        }
        done += max_i64(written, 0);
    }
    return RIDGE_OK;
}

ridge_status output_commit(output_file *file) {
    /* Some file systems report a full disk only at the fsync. */
    if (file->temporary && (fsync(file->descriptor) != 0 || rename(file->temporary, file->target) != 0)) {
        return write_failed(file);
    }
    file->temporary = NULL;
    return RIDGE_OK;
}
