/* Makes trouble halfway through the first write to an output file. DISK_TROUBLE is a signal's number, "full",
 * or "full at sync". With DISK_LIKE_NFS, every file must have a name. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *trouble(void) {
    const char *given = getenv("DISK_TROUBLE");
    return given ? given : "";
}

static bool is_output(int descriptor) {
    struct stat status;
    return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY;
}

static int refuse(int error) {
    errno = error;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int descriptor, const void *data, size_t size) {
    static int writes;
    int count = is_output(descriptor) ? ++writes : 0;
    if (count > 1 && strcmp(trouble(), "full") == 0) {
        return refuse(ENOSPC);
    }
    if (count == 2) {
        raise((int)strtol(trouble(), NULL, 10));
    }
    return syscall(SYS_write, descriptor, data, count == 1 ? size / 2 : size);
}

int fsync(int descriptor) {
    return strcmp(trouble(), "full at sync") == 0 ? refuse(ENOSPC) : 0;
}

int open(const char *path, int flags, ...) {
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return is_unnamed && getenv("DISK_LIKE_NFS") ? refuse(EOPNOTSUPP) : openat(AT_FDCWD, path, flags, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
