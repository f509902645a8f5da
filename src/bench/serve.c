/* The supervised child. It lives from case to case, keeping its contexts, until it fails or the supervisor
 * distrusts it. */
#include "bench/harness.h"

#include "bench/runner.h"
#include "core/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static heartbeat *pulse;
static struct sigaction usual_fault_action;

/* Tells the supervisor more about the crash, and lets it happen. */
static void note_fault(int signal_number, siginfo_t *fault, void *registers) {
    atomic_store(&pulse->wrote_protected_memory, fault->si_code == SEGV_ACCERR);
    sigaction(SIGSEGV, &usual_fault_action, NULL);
    if (fault->si_code <= 0) {
        raise(SIGSEGV); /* It was sent, so returning would not bring it again. */
    }
}

static ridge_status join_supervisor(void) {
    pulse = mmap(NULL, sizeof *pulse, PROT_READ | PROT_WRITE, MAP_SHARED, SHARED_DESCRIPTOR, 0);
    if (pulse == MAP_FAILED) {
        return fail(RIDGE_INVALID_ARGUMENT, "only the harness itself can start a child that serves it");
    }
    atomic_fetch_add(&pulse->beats, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A crash is an ordinary result here, and a case's memory would make an enormous core file. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    return RIDGE_OK;
}

ridge_status bench_answer_requests(const ridge_benchmark *benchmark,
                                   char *(*exchange)(void *data, const char *reply), void *data) {
    TRY(join_supervisor());
    runner self = {(const ridge_benchmark *const[]){benchmark, NULL}, USERS_THREADS, pulse};
    ridge_status status = RIDGE_OK;
    for (char *text = exchange(data, NULL); text;) {
        json_t *request = json_loads(text, 0, NULL), *reply = runner_answer(&self, request);
        free(text);
        char *reply_text = reply ? json_to_text(reply, JSON_COMPACT) : NULL;
        status = reply_text ? RIDGE_OK : out_of_memory();
        text = reply_text ? exchange(data, reply_text) : NULL;
        free(reply_text);
        json_decref(reply);
        json_decref(request);
    }
    runner_release(&self);
    atomic_store(&pulse->variant, NO_VARIANT);
    munmap(pulse, sizeof *pulse);
    return status;
}

ridge_status bench_serve(const ridge_benchmark *const *benchmarks, int32_t usual_threads) {
    TRY(join_supervisor());
    FILE *channel = fdopen(CHANNEL_DESCRIPTOR, "r");
    if (!channel) {
        return fail(RIDGE_IO_ERROR, "cannot read the harness's requests: %m");
    }
    close(SHARED_DESCRIPTOR);
    fcntl(CHANNEL_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = note_fault, .sa_flags = SA_SIGINFO},
              &usual_fault_action);

    runner self = {benchmarks, usual_threads, pulse, true};
    json_t *request = NULL;
    ridge_status status = RIDGE_OK;
    while (status == RIDGE_OK && (status = channel_receive(channel, &request)) == RIDGE_OK) {
        json_t *reply = runner_answer(&self, request);
        status = channel_send(channel, reply);
        json_decref(reply);
        json_decref(request);
    }
    runner_release(&self);
    fclose(channel);
    return status == RIDGE_OUT_OF_MEMORY ? status : RIDGE_OK; /* Or else the supervisor hung up. */
}
