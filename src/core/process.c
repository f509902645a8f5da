#include "core/process.h"

#include "core/clock.h"
#include "core/json.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(const char *program, const char *const *arguments, int channel, int shared,
                 process *started) {
    /* Copies above the targets, so that moving one into place cannot close the other. */
    int high_channel = fcntl(channel, F_DUPFD_CLOEXEC, SHARED_DESCRIPTOR + 1);
    int high_shared = fcntl(shared, F_DUPFD_CLOEXEC, SHARED_DESCRIPTOR + 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, high_channel, CHANNEL_DESCRIPTOR);
    if (!error && shared >= 0) {
        error = posix_spawn_file_actions_adddup2(&actions, high_shared, SHARED_DESCRIPTOR);
    }
    error =
        error ? error : posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    error = error ? error : posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, started->leads_group ? POSIX_SPAWN_SETPGROUP : 0);

    if (!error) {
        error = posix_spawnp(&started->id, program, &actions, &attributes, (char *const *)arguments, environ);
    }

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(high_channel);
    if (high_shared >= 0) {
        close(high_shared);
    }
    return error;
}

ridge_status process_start(const char *program, const char *const *arguments, int shared, bool leads_group,
                           process *started) {
    *started = (process){.leads_group = leads_group};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail(RIDGE_DEVICE_ERROR, "cannot start %s: %m", program);
    }
    started->stream = fdopen(ends[0], "r");
    int error = started->stream ? spawn(program, arguments, ends[1], shared, started) : errno;
    close(ends[1]);
    if (error == 0) {
        return RIDGE_OK;
    }
    if (started->stream) {
        fclose(started->stream);
    } else {
        close(ends[0]);
    }
    *started = (process){0};
    ridge_status status = error == ENOENT   ? RIDGE_UNAVAILABLE
                          : error == ENOMEM ? RIDGE_OUT_OF_MEMORY
                                            : RIDGE_DEVICE_ERROR;
    return fail(status, "cannot start %s: %s", program, strerror(error));
}

/* Without reaping it, so that its number still names its group. */
static bool has_ended(pid_t id) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)id, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

short_text process_stop(process *running, double patience) {
    short_text ending = {"had not started"};
    if (!running->id) {
        return ending;
    }
    fclose(running->stream);
    for (double deadline = now_seconds() + patience; !has_ended(running->id) && now_seconds() < deadline;) {
        usleep(1000);
    }
    kill(running->leads_group ? -running->id : running->id, SIGKILL);
    int status = 0;
    while (waitpid(running->id, &status, 0) < 0 && errno == EINTR) {
    }
    *running = (process){0};
    if (WIFEXITED(status)) {
        snprintf(ending.text, sizeof ending.text, "exited with status %d", WEXITSTATUS(status));
    } else if (WTERMSIG(status) == SIGKILL) {
        snprintf(ending.text, sizeof ending.text, "was killed, perhaps for lack of memory");
    } else {
        snprintf(ending.text, sizeof ending.text, "crashed (%s)", strsignal(WTERMSIG(status)));
    }
    return ending;
}

static ridge_status channel_closed(void) {
    return fail(RIDGE_IO_ERROR, "the other process closed its channel");
}

ridge_status channel_write(FILE *stream, const void *data, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t sent = send(fileno(stream), (const char *)data + done, (size_t)(bytes - done), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return channel_closed();
        }
        done += max_i64(sent, 0);
    }
    return RIDGE_OK;
}

ridge_status channel_read(FILE *stream, void *data, int64_t bytes) {
    return fread(data, 1, (size_t)bytes, stream) == (size_t)bytes ? RIDGE_OK : channel_closed();
}

ridge_status channel_send(FILE *stream, const json_t *message) {
    char *text = json_to_text(message, JSON_COMPACT);
    TRY(allocated(text));
    size_t length = strlen(text);
    text[length] = '\n';
    ridge_status status = channel_write(stream, text, (int64_t)length + 1);
    free(text);
    return status;
}

ridge_status channel_receive(FILE *stream, json_t **message) {
    char *line = NULL;
    size_t capacity = 0;
    json_error_t error;
    *message = NULL;
    errno = 0;
    ssize_t length = getline(&line, &capacity, stream);
    ridge_status status = length > 0        ? json_parse(line, (size_t)length, 0, message, &error)
                          : errno == ENOMEM ? out_of_memory()
                                            : channel_closed();
    free(line);
    return status == RIDGE_BAD_FILE ? fail(RIDGE_DEVICE_ERROR, "its answer is not JSON: %s", error.text)
                                    : status;
}
