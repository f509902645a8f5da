#include "io/file.h"

#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

ridge_status (*file_mapping_observer)(const char *path, const struct stat *status, mapped_file file);

typedef struct {
    const char *path;
    int descriptor;
    struct stat status;
} open_file;

static ridge_status check_is_usable(open_file *self) {
    if (self->descriptor < 0 || fstat(self->descriptor, &self->status) != 0) {
        return fail(RIDGE_IO_ERROR, "%s: %m", self->path);
    }
    if (!S_ISREG(self->status.st_mode)) {
        return fail(RIDGE_IO_ERROR, "%s is %s", self->path,
                    S_ISDIR(self->status.st_mode) ? "a directory"
                                                  : "a pipe or a device; save its data to a file first");
    }
    return self->status.st_size ? RIDGE_OK : fail(RIDGE_BAD_FILE, "%s is empty", self->path);
}

static ridge_status open_for_reading(const char *path, open_file *self) {
    /* O_NONBLOCK, so that a pipe with no writer is refused rather than waited for. */
    *self = (open_file){path, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    ridge_status status = check_is_usable(self);
    if (status != RIDGE_OK && self->descriptor >= 0) {
        close(self->descriptor);
    }
    return status;
}

static void unmap(void *resource) {
    const mapped_file *file = resource;
    munmap((void *)file->data, (size_t)file->size);
}

static ridge_status map_contents(const open_file *self, arena *scope, mapped_file *file) {
    mapped_file *kept = arena_allocate(scope, 1, sizeof *kept);
    TRY(allocated(kept));
    void *data = mmap(NULL, (size_t)self->status.st_size, PROT_READ, MAP_SHARED, self->descriptor, 0);
    if (data == MAP_FAILED) {
        return fail(errno == ENOMEM ? RIDGE_OUT_OF_MEMORY : RIDGE_IO_ERROR, "%s: cannot map it: %m",
                    self->path);
    }
    *kept = *file = (mapped_file){data, self->status.st_size};
    TRY(arena_defer(scope, unmap, kept));
    return file_mapping_observer ? file_mapping_observer(self->path, &self->status, *file) : RIDGE_OK;
}

ridge_status file_map(const char *path, arena *scope, mapped_file *file) {
    open_file opened;
    TRY(open_for_reading(path, &opened));
    ridge_status status = map_contents(&opened, scope, file);
    close(opened.descriptor);
    return status;
}

ridge_status file_check_unchanged(const char *path, const struct stat *before, const struct stat *now) {
    if (now->st_size == before->st_size && now->st_mtim.tv_sec == before->st_mtim.tv_sec &&
        now->st_mtim.tv_nsec == before->st_mtim.tv_nsec) {
        return RIDGE_OK;
    }
    return fail(RIDGE_IO_ERROR, "%s %s while it was read", path,
                now->st_size < before->st_size ? "was truncated" : "changed");
}

static ridge_status read_contents(const open_file *self, int64_t size, arena *scope, mapped_file *file) {
    uint8_t *data = arena_allocate(scope, size, 1);
    TRY_IN(allocated(data), "%s", self->path);
    for (*file = (mapped_file){data}; file->size < size;) {
        ssize_t got = read(self->descriptor, data + file->size, (size_t)(size - file->size));
        if (got == 0) {
            break;
        }
        if (got < 0 && errno != EINTR) {
            return fail(RIDGE_IO_ERROR, "%s: %m", self->path);
        }
        file->size += max_i64(got, 0);
    }
    struct stat now;
    return fstat(self->descriptor, &now) == 0 ? file_check_unchanged(self->path, &self->status, &now)
                                              : fail(RIDGE_IO_ERROR, "%s: %m", self->path);
}

ridge_status file_read(const char *path, int64_t limit, arena *scope, mapped_file *file) {
    open_file opened;
    TRY(open_for_reading(path, &opened));
    ridge_status status = read_contents(&opened, min_i64(limit, opened.status.st_size), scope, file);
    close(opened.descriptor);
    return status;
}

static void advise(const void *start, int64_t bytes, int advice) {
    size_t into_page = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - into_page, (size_t)bytes + into_page, advice);
}

void file_forget(const void *start, int64_t bytes) {
    advise(start, bytes, MADV_DONTNEED);
}

void file_expect_few_reads(const void *start, int64_t bytes) {
    advise(start, bytes, MADV_RANDOM);
}
