/* Replacing a file all at once or not at all. The new contents are written *aside*, in the folder of the
 * *target*, which is the path with its symbolic links followed. That file has no name where the file system
 * allows, and a temporary one elsewhere. *Committing* renames it over the target. */
#include "io/output.h"

#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct output_file {
    int descriptor;
    const char *path;
    bool is_stdout;
    char target[PATH_MAX];    /* `path` with its symbolic links followed; empty when writing directly. */
    char temporary[PATH_MAX]; /* Empty while the new file has no name, and after the commit. */
};

static void abandon(void *resource) {
    const output_file *file = resource;
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    if (file->temporary[0]) {
        unlink(file->temporary);
    }
}

static ridge_status write_failed(const output_file *file) {
    return fail(RIDGE_IO_ERROR, "cannot write %s: %m", file->path);
}

static const char own_descriptors[] = "/proc/self/fd";

/* Not mkstemp, whose files ignore the umask. */
static bool create_named(output_file *file) {
    file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->descriptor >= 0;
}

static bool link_unnamed(output_file *file) {
    char unnamed[sizeof own_descriptors + 16];
    snprintf(unnamed, sizeof unnamed, "%s/%d", own_descriptors, file->descriptor);
    return linkat(AT_FDCWD, unnamed, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0;
}

/* Has `make` try names beside the target until one is free. */
static ridge_status take_temporary_name(output_file *file, bool (*make)(output_file *file)) {
    /* The longest names leave no room for a suffix. */
    enum { LONGEST_STEM = NAME_MAX - 32 };
    const char *slash = strrchr(file->target, '/');
    int stem_length = (int)(slash ? slash + 1 - file->target : 0) + LONGEST_STEM;
    int attempt = 0;
    do {
        snprintf(file->temporary, sizeof file->temporary, "%.*s.%d-%d.tmp", stem_length, file->target,
                 (int)getpid(), attempt++);
        if (make(file)) {
            return RIDGE_OK;
        }
    } while (errno == EEXIST && strlen(file->temporary) + 1 < sizeof file->temporary);
    file->temporary[0] = '\0';
    return write_failed(file);
}

/* A file with no name vanishes with its process, however that ends. NFS and some others have none. */
static ridge_status create_aside(output_file *file) {
    char copy[PATH_MAX];
    const char *folder = dirname(memcpy(copy, file->target, sizeof copy));
    if (access(own_descriptors, X_OK) == 0) {
        file->descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    }
    return file->descriptor >= 0 ? RIDGE_OK : take_temporary_name(file, create_named);
}

/* Standard output or error, if the file is one of them; otherwise -1. */
static int standard_stream_of(const struct stat *file) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat stream;
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino) {
            return descriptor;
        }
    }
    return -1;
}

/* Only root may give a file away, but anybody may keep a group that they are in. */
static void inherit(int descriptor, const struct stat *old) {
    bool keeps_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    /* Another group must not get more than it had, as others. */
    mode_t as_others = (old->st_mode & S_IRWXO) << 3;
    fchmod(descriptor, old->st_mode & (S_IRWXU | (keeps_group ? S_IRWXG : as_others) | S_IRWXO));
}

static ridge_status open_descriptor(output_file *file) {
    struct stat existing;
    bool exists = stat(file->path, &existing) == 0;
    /* A name that cannot be used is refused now, and not after all the work. */
    if (!exists && (errno != ENOENT || !file->path[0] || strchr(file->path, '\0')[-1] == '/')) {
        return write_failed(file);
    }
    if (!exists && lstat(file->path, &existing) == 0) {
        return fail(RIDGE_IO_ERROR, "cannot write %s: it is a symbolic link to a file that does not exist",
                    file->path);
    }
    /* /dev/stdout may lead to a log that the shell is appending to, which must not be replaced, or to a
     * socket, which cannot be opened again. */
    int stream = exists ? standard_stream_of(&existing) : -1;
    file->is_stdout = stream == STDOUT_FILENO;
    if (stream >= 0 || (exists && !S_ISREG(existing.st_mode))) {
        file->descriptor =
            stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(file->path, O_WRONLY | O_CLOEXEC);
        return file->descriptor >= 0 ? RIDGE_OK : write_failed(file);
    }
    /* Renaming over a file asks only its folder, and root may write to anything. */
    if (exists && (!(existing.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) ||
                   faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS) != 0)) {
        errno = EACCES;
        return fail(RIDGE_IO_ERROR, "cannot write %s, which is read-only: %m", file->path);
    }
    if (!realpath(file->path, file->target)) {
        snprintf(file->target, sizeof file->target, "%s", file->path);
    }
    TRY(create_aside(file));
    if (exists) {
        inherit(file->descriptor, &existing);
    }
    return RIDGE_OK;
}

ridge_status output_open(const char *path, arena *scope, output_file **file) {
    *file = arena_allocate(scope, 1, sizeof **file);
    TRY(allocated(*file));
    **file = (output_file){.descriptor = -1, .path = path};
    TRY(open_descriptor(*file));
    return arena_defer(scope, abandon, *file);
}

const char *output_path(const output_file *file) {
    return file->path;
}

bool output_is_stdout(const output_file *file) {
    return file->is_stdout;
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
    if (!file->target[0]) {
        return RIDGE_OK;
    }
    /* Some file systems report a full disk only at the fsync. */
    if (fsync(file->descriptor) != 0) {
        return write_failed(file);
    }
    /* Only rename can replace a file, and it needs a name. */
    TRY(file->temporary[0] ? RIDGE_OK : take_temporary_name(file, link_unnamed));
    if (rename(file->temporary, file->target) != 0) {
        return write_failed(file);
    }
    file->temporary[0] = '\0';
    return RIDGE_OK;
}

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

/* As a whole word, wherever it stands: ".htm" is also the start of ".html". */
static bool is_listed(const char *extension, const char *list) {
    const char *found = strstr(list, extension);
    while (found && !strchr(", ", found[strlen(extension)])) {
        found = strstr(found + 1, extension);
    }
    return found != NULL;
}

ridge_status output_check_name(const char *path, const char *extensions) {
    static const char *const promises[] = {
        ".npy",  ".npz", ".safetensors", ".pt",   ".pth",     ".ckpt",  ".pkl",  ".pickle", ".gguf",
        ".onnx", ".h5",  ".hdf5",        ".mat",  ".parquet", ".arrow", ".json", ".jsonl",  ".yaml",
        ".xml",  ".csv", ".tsv",         ".xlsx", ".txt",     ".md",    ".html", ".htm",    ".pdf",
        ".svg",  ".png", ".jpg",         ".jpeg", ".gif",     ".webp",  ".bmp",  ".tif",    ".tiff",
        ".gz",   ".zip", ".zst",         ".xz",   ".py",      ".js",    ".mjs"};
    for (size_t i = 0; i < COUNT_OF(promises); i++) {
        if (has_extension(path, promises[i]) && !is_listed(promises[i], extensions)) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "cannot write %s in the format that its name says; it must end in %s", path,
                        extensions);
        }
    }
    return RIDGE_OK;
}
