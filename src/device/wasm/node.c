/* Starting Node, and speaking to wasm_host.mjs in it. Once it has died, every request says how. */
#include "device/wasm/node.h"

#include "core/clock.h"
#include "core/json.h"
#include "core/limits.h"
#include "core/process.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

extern const char wasm_engine_mjs[], wasm_host_mjs[];

enum { POLL_MILLISECONDS = 20, SECONDS_TO_START = 30, SECONDS_TO_CANCEL = 3 };

static const char cure[] = "install nodejs, version 18 or later";

typedef struct {
    device base;
    process node;
    int cancel_channel;
    pid_t owner; /* A fork of it would share the channel, and take its answers. */
    int32_t call_count;
    short_text ending;
    pthread_mutex_t lock; /* A kernel's cache releases code from whichever thread evicts it. */
} node_device;

typedef struct {
    json_t *message; /* Consumed. */
    const void *sent;
    void *received;
    int64_t bytes;
    thread_pool *pool; /* Whose cancel to pass on; or NULL. */
    double patience;   /* In seconds; 0 for no limit. */
    json_t *answer;    /* The caller's, after success. */
} exchange;

static ridge_status lose(node_device *self, const char *ending) {
    if (self->node.id) {
        self->ending = process_stop(&self->node, ending ? 0 : 1);
        if (ending) {
            snprintf(self->ending.text, sizeof self->ending.text, "%s", ending);
        }
    }
    return fail(RIDGE_DEVICE_ERROR, "Node.js, which hosts the wasm device, %s", self->ending.text);
}

static ridge_status await_answer(node_device *self, const exchange *job) {
    struct pollfd channel = {fileno(self->node.stream), POLLIN};
    double deadline = job->patience > 0 ? now_seconds() + job->patience : 0;
    while (poll(&channel, 1, POLL_MILLISECONDS) <= 0) {
        if (deadline > 0 && now_seconds() > deadline) {
            return lose(self, "did not answer, and was stopped");
        }
        if (deadline == 0 && job->pool && atomic_load(&job->pool->cancelled)) {
            send(self->cancel_channel, &self->call_count, sizeof self->call_count, MSG_NOSIGNAL);
            deadline = now_seconds() + SECONDS_TO_CANCEL;
        }
    }
    return RIDGE_OK;
}

static ridge_status converse(node_device *self, const char *text, exchange *job) {
    FILE *stream = self->node.stream;
    uint32_t length = (uint32_t)strlen(text);
    if (!stream || channel_write(stream, &length, sizeof length) != RIDGE_OK ||
        channel_write(stream, text, length) != RIDGE_OK ||
        channel_write(stream, job->sent, job->sent ? job->bytes : 0) != RIDGE_OK) {
        return lose(self, NULL);
    }
    TRY(await_answer(self, job));
    ridge_status status = channel_receive(stream, &job->answer);
    if (status != RIDGE_OK) {
        ridge_status lost =
            lose(self, status == RIDGE_OUT_OF_MEMORY ? "was stopped, for lack of memory here" : NULL);
        return status == RIDGE_OUT_OF_MEMORY ? status : lost;
    }
    if (json_object_get(job->answer, "error")) {
        return fail(RIDGE_DEVICE_ERROR, "wasm: %s", json_text_at(job->answer, "error"));
    }
    return !job->received || channel_read(stream, job->received, job->bytes) == RIDGE_OK ? RIDGE_OK
                                                                                         : lose(self, NULL);
}

static ridge_status ask(device *base, exchange *job) {
    node_device *self = (node_device *)base;
    if (getpid() != self->owner) {
        json_decref(job->message);
        return fail(RIDGE_UNAVAILABLE,
                    "the wasm device was opened before this process was forked, and a child cannot share it");
    }
    char *text = json_to_text(job->message, JSON_COMPACT);
    json_decref(job->message);
    pthread_mutex_lock(&self->lock);
    ridge_status status = text ? converse(self, text, job) : out_of_memory();
    pthread_mutex_unlock(&self->lock);
    free(text);
    if (status != RIDGE_OK) {
        json_decref(job->answer);
    }
    return status;
}

/* For an answer that is a number, or, with a NULL `number`, nothing. */
static ridge_status ask_for(device *self, exchange job, int64_t *number) {
    TRY(ask(self, &job));
    if (number) {
        *number = json_integer_at(job.answer, "value");
    }
    json_decref(job.answer);
    return RIDGE_OK;
}

/* Releasing follows a failure as often as not, whose message must survive it. */
static void tell_quietly(device *self, json_t *message) {
    char before[MESSAGE_SIZE];
    snprintf(before, sizeof before, "%s", ridge_last_error());
    if (ask_for(self, (exchange){message}, NULL) != RIDGE_OK) {
        set_message("%s", before);
    }
}

/* ---- Programs ---- */

ridge_status node_load(device *self, const void *binary, int64_t bytes, int64_t scratch_bytes,
                       const char *version, int64_t *program) {
    json_t *message = json_pack("{ss sI sI ss}", "do", "load", "bytes", bytes, "scratchBytes", scratch_bytes,
                                "version", version);
    return ask_for(self, (exchange){message, binary, .bytes = bytes}, program);
}

void node_unload(device *self, int64_t program) {
    tell_quietly(self, json_pack("{ss sI}", "do", "unload", "program", program));
}

ridge_status node_run(device *base, int64_t program, json_t *call, thread_pool *pool,
                      int32_t fault[WASM_FAULT_WORDS]) {
    node_device *self = (node_device *)base;
    self->call_count = self->call_count % INT32_MAX + 1;
    exchange job = {json_pack("{ss sI sO si}", "do", "run", "program", program, "call", call, "callNumber",
                              self->call_count),
                    .pool = pool};
    ridge_status status = ask(base, &job);
    if (status == RIDGE_OK) {
        for (size_t i = 0; i < WASM_FAULT_WORDS; i++) {
            fault[i] = (int32_t)json_integer_value(json_array_get(json_object_get(job.answer, "value"), i));
        }
        json_decref(job.answer);
    }
    TRY(check_cancelled(pool));
    return status;
}

/* ---- Memory ---- */

/* `source` is a copy's other address, or a fill's byte. */
static json_t *about_bytes(const char *action, const void *address, int64_t bytes, int64_t source) {
    return json_pack("{ss sI sI sI}", "do", action, "address", node_offset(address), "bytes", bytes, "source",
                     source);
}

static ridge_status free_memory(device *self, int64_t *bytes) {
    TRY(ask_for(self, (exchange){json_pack("{ss}", "do", "free")}, bytes));
    *bytes = min_i64(*bytes, available_memory());
    return RIDGE_OK;
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    int64_t offset = 0;
    ridge_status status =
        ask_for(self, (exchange){json_pack("{ss sI}", "do", "allocate", "bytes", bytes)}, &offset);
    *address = (void *)(uintptr_t)offset; // NOLINT(performance-no-int-to-ptr)
    return status != RIDGE_OK && ((node_device *)self)->node.id && ((node_device *)self)->owner == getpid()
               ? RIDGE_OUT_OF_MEMORY
               : status;
}

static void release(device *self, void *address) {
    tell_quietly(self, json_pack("{ss sI}", "do", "release", "address", node_offset(address)));
}

static ridge_status upload(device *self, void *address, const void *host, int64_t bytes) {
    return ask_for(self, (exchange){about_bytes("upload", address, bytes, 0), host, .bytes = bytes}, NULL);
}

static ridge_status download(device *self, void *host, const void *address, int64_t bytes) {
    return ask_for(
        self, (exchange){about_bytes("download", address, bytes, 0), .received = host, .bytes = bytes}, NULL);
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    return ask_for(self, (exchange){about_bytes("copy", to, bytes, node_offset(from))}, NULL);
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    return ask_for(self, (exchange){about_bytes("fill", address, bytes, value)}, NULL);
}

static ridge_status synchronize(device *self) {
    return RIDGE_OK;
}

static ridge_status wait_for_stream(device *self, void *stream) {
    return RIDGE_OK;
}

/* ---- The process ---- */

static ridge_status count_nodes(int *count) {
    char path[4096];
    for (const char *folder = getenv("PATH"); folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/node", length, folder);
        if (access(path, X_OK) == 0) {
            *count = 1;
            return RIDGE_OK;
        }
        folder += length;
    }
    return fail(RIDGE_UNAVAILABLE, "there is no 'node' on PATH; %s", cure);
}

static void close_node(device *base) {
    node_device *self = (node_device *)base;
    close(self->cancel_channel);
    if (getpid() == self->owner) {
        process_stop(&self->node, 0);
    }
    memory_release(self);
}

/* It leads a process group, so that Ctrl-C reaches it only as a cancel. Without --no-liftoff, V8 would start
 * each kernel in its quick and slow compiler. */
static ridge_status start_node(node_device *self, arena *scope) {
    const char *script =
        arena_format(scope, "%s\n%s\nawait serve(Engine, LAYOUT);", wasm_engine_mjs, wasm_host_mjs);
    TRY(allocated(script));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail(RIDGE_DEVICE_ERROR, "cannot start node: %m");
    }
    self->cancel_channel = ends[0];
    const char *arguments[] = {
        "node", "--title=ridge-wasm", "--no-liftoff", "--input-type=module", "--eval", script, NULL};
    ridge_status status = process_start("node", arguments, ends[1], true, &self->node);
    close(ends[1]);
    return status;
}

static ridge_status describe(device *self) {
    exchange job = {json_pack("{ss}", "do", "describe"), .patience = SECONDS_TO_START};
    ridge_status status = ask(self, &job);
    TRY(status == RIDGE_OUT_OF_MEMORY ? status : RIDGE_OK);
    if (status != RIDGE_OK) {
        return fail(RIDGE_UNAVAILABLE, "Node.js %s as it started; %s", ((node_device *)self)->ending.text,
                    cure);
    }
    const json_t *versions = json_object_get(job.answer, "value");
    const cpu_description *cpu = cpu_describe();
    self->info = (device_info){.memory_bytes = INT64_C(1) << 32,
                               .cache_bytes = cpu->l3_total_bytes,
                               .processors = cpu->cores,
                               .abilities = CAN_USE_DOUBLES | CAN_REACH_ACROSS_BUFFERS,
                               .is_processor = true};
    snprintf(self->info.model, sizeof self->info.model, "WebAssembly on %.100s", cpu->model);
    snprintf(self->info.driver, sizeof self->info.driver, "Node.js %s, V8 %s", json_text_at(versions, "node"),
             json_text_at(versions, "v8"));
    json_decref(job.answer);
    return free_memory(self, &self->info.largest_allocation);
}

static ridge_status open_node(int ordinal, void *stream, device **opened) {
    if (stream) {
        return fail(RIDGE_INVALID_ARGUMENT, "a stream was given, but only GPUs have streams");
    }
    node_device *self = memory_allocate(sizeof *self);
    TRY(allocated(self));
    *self = (node_device){.cancel_channel = -1, .owner = getpid(), .lock = PTHREAD_MUTEX_INITIALIZER};
    arena scope = {0};
    ridge_status status = start_node(self, &scope);
    arena_release(&scope);
    status = status == RIDGE_OK ? describe(&self->base) : status;
    if (status != RIDGE_OK) {
        close_node(&self->base);
        return status;
    }
    *opened = &self->base;
    return RIDGE_OK;
}

const device_backend wasm_backend = {.name = "wasm",
                                     .kind = DEVICE_WASM,
                                     .count = count_nodes,
                                     .open = open_node,
                                     .close = close_node,
                                     .free_memory = free_memory,
                                     .allocate = allocate,
                                     .release = release,
                                     .upload = upload,
                                     .download = download,
                                     .copy = copy,
                                     .fill = fill,
                                     .synchronize = synchronize,
                                     .wait = wait_for_stream};
