/* What the headers let threads share, used from several at once. The answers are checked in any build, and
 * the `threads` preset has ThreadSanitizer watch too. It sees all of Ridge, the pool included, but not the
 * code that LLVM generates, nor the inside of LLVM and the drivers.
 *
 * Each test has a process of its own, so that its threads also race to be the first to use anything. */
#include "support/testing.h"

#include "compiler/specialization.h"
#include "core/plugin.h"
#include "support/bag_trial.h"
#include "support/devices.h"

#include <fcntl.h>
#include <pthread.h>
#include <ridge/ridge.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

/* LLVM hands its globals from thread to thread with atomics, which ThreadSanitizer cannot see in it. It never
 * calls Ridge, so no access of Ridge's has it on the stack. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void) {
    return "race:libLLVM";
}

/* PoCL gives the thread that loads it a signal stack, which AddressSanitizer would later take for its own. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "use_sigaltstack=0";
}

// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

enum { CLIENTS = 4 };

typedef ridge_status (*client_task)(int client);

static pthread_barrier_t start_line;
static client_task current_task;

static void *run_client(void *number) {
    pthread_barrier_wait(&start_line);
    ridge_status status = current_task((int)(intptr_t)number);
    if (status != RIDGE_OK) {
        print_error("%s\n", ridge_last_error());
    }
    return (void *)(intptr_t)status;
}

static void run_clients(client_task task) {
    pthread_t threads[CLIENTS];
    current_task = task;
    pthread_barrier_init(&start_line, NULL, CLIENTS);
    for (intptr_t number = 0; number < CLIENTS; number++) {
        assert_int_equal(pthread_create(&threads[number], NULL, run_client, (void *)number), 0);
    }
    for (int number = 0; number < CLIENTS; number++) {
        void *status = NULL;
        pthread_join(threads[number], &status);
        assert_null(status);
    }
    pthread_barrier_destroy(&start_line);
}

static ridge_status expect(bool is_right) {
    return is_right ? RIDGE_OK : ridge_fail(RIDGE_DEVICE_ERROR, "the answer is wrong");
}

/* A client makes its own context, so that this too happens on all threads at once. */
static const char *client_device = "cpu";
static ridge_context *contexts[CLIENTS];

static ridge_status open_context(int client) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = client_device;
    options.threads = 1 + client % 3;
    ridge_context_destroy(contexts[client]);
    return ridge_context_create(&options, &contexts[client]);
}

/* ---- Tables and their files ---- */

static bag_trial trials[CLIENTS];
static ridge_table_file *table_file;
static ridge_embedding_table *shared_table;

static ridge_status look_up(int client) {
    ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    ridge_embedding_table *tables[] = {shared_table, NULL};
    TRY(open_context(client));
    TRY(ridge_table_file_layout(table_file, ridge_table_file_name(table_file, 1), &layout));
    TRY(ridge_embedding_table_create(contexts[client], &layout, &tables[1]));
    ridge_status status = ridge_embedding_lookup(contexts[client], tables, 2, &trials[client].problem);
    ridge_embedding_table_destroy(tables[1]);
    return status;
}

static void tables_and_their_files(void) {
    for (int client = 0; client < CLIENTS; client++) {
        /* One seed makes the same tables each time. The bags differ. */
        trials[client] = trial_start(1);
        trial_add_table(&trials[client], 4, 16, 5000, PRUNED_IN_ORDER);
        trial_add_table(&trials[client], 8, 8, 5000, PRUNED_AND_SHUFFLED);
        trial_add_bags(&trials[client], 500 + client, 0, 60, INDEX_WEIGHTS);
    }
    char path[] = "/tmp/ridge-XXXXXX";
    close(mkstemp(path));
    const ridge_embedding_layout *layouts = trials[0].layouts;
    assert_ok(ridge_table_file_save(path, (const char *[]){"a", "b"},
                                    (const ridge_embedding_layout *[]){layouts, layouts + 1}, 2));
    assert_ok(ridge_table_file_open(path, &table_file));
    unlink(path);
    assert_ok(open_context(0));
    assert_ok(ridge_embedding_table_create(contexts[0], layouts, &shared_table));
    run_clients(look_up);
    for (int client = 0; client < CLIENTS; client++) {
        assert_true(trial_is_right(&trials[client]));
    }
}

/* ---- Packed matrices ---- */

enum { SIDE = 128 };
static float columns[SIDE][SIDE], products[CLIENTS][SIDE][SIDE];
static ridge_matmul_problem shared_problem = RIDGE_MATMUL_PROBLEM_INIT;

static ridge_status multiply(int client) {
    ridge_matmul_problem problem = shared_problem;
    problem.c = products[client][0];
    problem.alpha = (float)client + 1;
    TRY(open_context(client));
    TRY(ridge_matmul(contexts[client], &problem));
    for (int i = 0; i < SIDE * SIDE; i++) {
        int column = i % SIDE, sum_of_row = SIDE * (SIDE - 1) / 2;
        TRY(expect(problem.c[i] == (float)((client + 1) * sum_of_row * column)));
    }
    return RIDGE_OK;
}

static void packed_matrices(void) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        columns[i / SIDE][i % SIDE] = (float)(i % SIDE);
    }
    ridge_matmul_packed *packed = NULL;
    shared_problem.m = shared_problem.n = shared_problem.k = SIDE;
    shared_problem.a = shared_problem.b = columns[0];
    assert_ok(open_context(0));
    assert_ok(ridge_matmul_pack(contexts[0], &shared_problem, &packed));
    shared_problem.packed_b = packed;
    run_clients(multiply);
}

/* ---- Kernels ---- */

enum { MOST_CELLS = 4096 };
static ridge_kernel *shared_kernel;
static int shapes;

static ridge_status call_kernel(ridge_context *context, int cells, double number) {
    float output[MOST_CELLS];
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = cells;
    call.arguments = &(ridge_kernel_value){.dtype = RIDGE_INT32, .number = number};
    call.argument_count = 1;
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    int64_t count = 0;
    TRY(ridge_kernel_results(shared_kernel, &call, results, &count));
    TRY(ridge_kernel_run(context, shared_kernel, &call, (void *[]){output}, count));
    for (int x = 0; x < cells; x++) {
        TRY(expect(output[x] == x + number));
    }
    return RIDGE_OK;
}

/* Every other shape is wanted by all the clients, and the rest by one. */
static ridge_status call_with_many_shapes(int client) {
    TRY(open_context(client));
    TRY(call_kernel(contexts[client], MOST_CELLS, client));
    for (int step = 0; step < shapes; step++) {
        TRY(call_kernel(contexts[client], 1 + step * CLIENTS + (step % 2 ? client : 0), client));
    }
    return RIDGE_OK;
}

static void share_kernel(const char *name, int shape_count) {
    assert_ok(ridge_kernel_create("function (n) { return this.thread.x + n + Math.floor(Math.random()); }",
                                  NULL, &shared_kernel));
    client_device = name;
    shapes = shape_count;
    run_clients(call_with_many_shapes);
    ridge_kernel_destroy(shared_kernel);
}

/* With more shapes than the kernel keeps, so that code is dropped while other threads run it. */
static void interpreted_kernels(void) {
    share_kernel("reference", CACHED_SPECIALIZATIONS / 2);
}

static void compiled_kernels(void) {
    char path[4096];
    assert_ok(plugin_path("llvm.so", path, sizeof path));
    if (access(path, F_OK) == 0) {
        share_kernel("cpu", 2);
    }
}

/* ---- Cancelling ---- */

static atomic_int stopped_calls;

/* Client 0 cancels the others' calls, which would otherwise not end. */
static ridge_status cancel_or_be_cancelled(int client) {
    if (client == 0) {
        usleep(20000);
        for (int other = 1; other < CLIENTS; other++) {
            ridge_cancel(contexts[other]);
        }
        return RIDGE_OK;
    }
    stopped_calls += call_kernel(contexts[client], MOST_CELLS, -1) == RIDGE_CANCELLED;
    return call_kernel(contexts[client], MOST_CELLS, 1);
}

static void cancelling(void) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    options.max_iterations = INT32_MAX;
    assert_ok(
        ridge_kernel_create("function (n) { let x = n; while (x < 0) x *= 2; return this.thread.x + x; }",
                            &options, &shared_kernel));
    client_device = "reference";
    run_clients(open_context);
    run_clients(cancel_or_be_cancelled);
    assert_int_equal(stopped_calls, CLIENTS - 1);
}

/* ---- Devices ---- */

static ridge_status statuses[CLIENTS];

static ridge_status copy_there_and_back(int client) {
    statuses[client] = open_context(client);
    if (statuses[client] == RIDGE_UNAVAILABLE) {
        return expect(strstr(ridge_last_error(), client_device));
    }
    void *address = NULL;
    int copy = -1;
    TRY(ridge_allocate(contexts[client], sizeof client, &address));
    TRY(ridge_upload(contexts[client], address, &client, sizeof client));
    TRY(ridge_download(contexts[client], &copy, address, sizeof copy));
    ridge_release(contexts[client], address);
    return expect(copy == client);
}

static ridge_status probe_memory(int client) {
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.chunks = &(ridge_probe_chunk){0, 1 << 14};
    options.chunk_count = 1;
    ridge_probe *probe = NULL;
    double seconds[2];
    int64_t faults = -1;
    TRY(ridge_probe_create(client % 2 ? contexts[client] : NULL, &options, &probe));
    TRY(ridge_probe_reset(probe, 1));
    TRY(ridge_probe_run(probe, NULL, 1, seconds));
    TRY(ridge_probe_check(probe, &faults));
    ridge_probe_destroy(probe);
    return expect(faults == 0);
}

static void first_use_of_devices(void) {
    for (size_t index = 0; device_backend_at(index); index++) {
        client_device = device_backend_at(index)->name;
        run_clients(copy_there_and_back);
        assert_memory_equal(statuses, statuses + 1, sizeof statuses - sizeof *statuses);
        if (index == 0) {
            run_clients(probe_memory);
        }
    }
}

/* Each context builds its own programs, which is slow. */
static void on_gpus(void) {
    for (int index = 0; testing_all() && (client_device = test_device_among(DEVICE_GPU, index)); index++) {
        tables_and_their_files();
        shared_problem.packed_b = NULL;
        packed_matrices();
        share_kernel(client_device, 0);
    }
}

/* ---- The test's own test ---- */

#ifdef RIDGE_SANITIZE_THREADS
/* ThreadSanitizer ends a process with this if it has reported anything. */
enum { RACE_FOUND = 66 };

static ridge_status write_to_one_output(int client) {
    static float output[8];
    return ridge_repeat_flat(sizeof(float), 1, &(int64_t){1}, &(int64_t){8}, NULL, &(float){1}, output);
}

static void race_between_clients(void) {
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    run_clients(write_to_one_output);
}

static void add_without_a_lock(void *sum, int64_t task) {
    pthread_barrier_wait(&start_line);
    *(int64_t *)sum += task;
}

static void race_between_tasks(void) {
    int64_t sum = 0;
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    pthread_barrier_init(&start_line, NULL, 2);
    assert_ok(parallel_for(&(thread_pool){2}, 2, add_without_a_lock, &sum));
}
#endif

typedef struct {
    void (*run)(void);
    int exit_status;
} scene;

static void play_in_child(void **state) {
    const scene *self = *state;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        alarm(300);
        self->run();
        for (int client = 0; client < CLIENTS; client++) {
            ridge_context_destroy(contexts[client]);
        }
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), self->exit_status);
}

#define SCENE(run, exit_status)                                                                              \
    {                                                                                                        \
#run, play_in_child, .initial_state = &(scene) {                                                     \
            run, exit_status                                                                                 \
        }                                                                                                    \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE(tables_and_their_files, 0),
        SCENE(packed_matrices, 0),
        SCENE(interpreted_kernels, 0),
        SCENE(compiled_kernels, 0),
        SCENE(cancelling, 0),
        SCENE(first_use_of_devices, 0),
        SCENE(on_gpus, 0),
#ifdef RIDGE_SANITIZE_THREADS
        SCENE(race_between_clients, RACE_FOUND),
        SCENE(race_between_tasks, RACE_FOUND),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
