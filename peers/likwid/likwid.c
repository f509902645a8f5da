#include "suites/memory_peer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

enum { COMMAND_NOT_FOUND = 127 };

static void read_figure(const char *line, const char *label, double *figure) {
    if (strncmp(line, label, strlen(label)) == 0) {
        *figure = strtod(line + strlen(label), NULL);
    }
}

static ridge_status run(const likwid_problem *problem, likwid_result *result) {
    *result = (likwid_result){.message = "it printed nothing"};
    char command[256];
    /* With -W each thread touches its own pages first, as Ridge's do. */
    snprintf(command, sizeof command, "likwid-bench -t %s -W N:%" PRId64 "B:%d:1:%d -i %" PRId64 " 2>&1",
             problem->kernel, problem->bytes, problem->threads, problem->threads_per_core,
             problem->iterations);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): no word of it comes from the user. */
    if (!output) {
        snprintf(result->message, sizeof result->message, "it could not be started: %m");
        return RIDGE_DEVICE_ERROR;
    }
    for (char line[sizeof result->message]; fgets(line, sizeof line, output);) {
        read_figure(line, "Time:", &result->seconds);
        read_figure(line, "Data volume (Byte):", &result->bytes_moved);
        snprintf(result->message, sizeof result->message, "%.*s", (int)strcspn(line, "\n"), line);
    }
    int ending = pclose(output);
    if (WIFEXITED(ending) && WEXITSTATUS(ending) == COMMAND_NOT_FOUND) {
        snprintf(result->message, sizeof result->message, "it is not installed (Debian's package is likwid)");
        return RIDGE_UNAVAILABLE;
    }
    return ending == 0 && result->seconds > 0 && result->bytes_moved > 0 ? RIDGE_OK : RIDGE_DEVICE_ERROR;
}

PLUGIN_EXPORT const likwid_plugin ridge_plugin = {PLUGIN_HEADER, run};
