/* Python has no contexts, so each call borrows one. On the host there are as many as there are calls at once,
 * and none waits. A GPU has one, since its tables belong to it. The GIL guards the list. */
#include "core.h"

#include "device/context.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

struct context_slot {
    context_slot *next;
    ridge_context *context;
    PyThread_type_lock turn; /* NULL on the host. */
    int32_t threads;         /* What was asked for when it was made. */
    bool busy, is_for_pytorch;
    char device[];
};

static context_slot *slots;
static int32_t thread_setting;

static openmp_runtime pytorchs_runtime;

/* `pytorch_threads` is 0 for a call from outside a PyTorch model. */
static int32_t threads_wanted(int32_t pytorch_threads) {
    return pytorch_threads ? pytorch_threads : thread_setting;
}

static bool open_context(context_slot *slot, int32_t pytorch_threads) {
    ridge_context_destroy(slot->context);
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = slot->device;
    options.threads = slot->threads = threads_wanted(pytorch_threads);
    if (!succeeded(ridge_context_create(&options, &slot->context))) {
        return false;
    }
    slot->context->pool.borrowed = pytorch_threads && pytorchs_runtime.parallel ? &pytorchs_runtime : NULL;
    return true;
}

static context_slot *add_slot(const char *device_name, int32_t pytorch_threads) {
    bool on_host = strcmp(device_name, "cpu") == 0 || strcmp(device_name, "reference") == 0;
    context_slot *slot = calloc(1, sizeof *slot + strlen(device_name) + 1);
    if (!slot) {
        return (context_slot *)PyErr_NoMemory();
    }
    memcpy(slot->device, device_name, strlen(device_name) + 1);
    slot->is_for_pytorch = pytorch_threads;
    if (!open_context(slot, pytorch_threads) ||
        (!on_host && !(slot->turn = PyThread_allocate_lock()) && !PyErr_NoMemory())) {
        ridge_context_destroy(slot->context);
        free(slot);
        return NULL;
    }
    slot->next = slots;
    return slots = slot;
}

static context_slot *take_slot(const char *device_name, int32_t pytorch_threads) {
    pytorch_threads = pytorch_threads && strcmp(device_name, "cpu") == 0 ? pytorch_threads : 0;
    context_slot *slot = slots;
    while (slot && (slot->busy || slot->is_for_pytorch != (pytorch_threads != 0) ||
                    strcmp(slot->device, device_name) != 0)) {
        slot = slot->next;
    }
    slot = slot ? slot : add_slot(device_name, pytorch_threads);
    if (!slot || slot->turn) {
        return slot;
    }
    slot->busy = (slot->context && slot->threads == threads_wanted(pytorch_threads)) ||
                 open_context(slot, pytorch_threads);
    return slot->busy ? slot : NULL;
}

/* Python's handler only notes a signal for later, so during a long call this one gets it first. */
static struct sigaction python_action;
static ridge_context *_Atomic context_to_cancel;

static void cancel_and_pass_on(int number) {
    ridge_cancel(atomic_exchange(&context_to_cancel, NULL));
    /* Raised again rather than called, since it may be one that removes itself, as LLVM's does. */
    sigaction(number, &python_action, NULL);
    raise(number);
}

static bool catch_interrupt(ridge_context *context) {
    if (gettid() != getpid() || sigaction(SIGINT, NULL, &python_action) != 0 ||
        python_action.sa_handler == SIG_DFL || python_action.sa_handler == SIG_IGN) {
        return false;
    }
    const struct sigaction action = {.sa_handler = cancel_and_pass_on};
    context_to_cancel = context;
    return sigaction(SIGINT, &action, NULL) == 0;
}

bool native_begin(native_call *call, PyObject *device_name, call_length length) {
    return native_begin_in_model(call, device_name, Py_None, length);
}

bool native_begin_in_model(native_call *call, PyObject *device_name, PyObject *pytorch_threads,
                           call_length length) {
    const char *name = NULL;
    const long threads = pytorch_threads == Py_None ? 0 : PyLong_AsLong(pytorch_threads);
    call->slot = threads >= 0 && read_text(device_name, "device", &name)
                     ? take_slot(name ? name : "cpu", (int32_t)min_i64(threads, MAX_THREADS))
                     : NULL;
    if (!call->slot) {
        return false;
    }
    call->context = call->slot->context;
    call->interruptible = length == CALL_LONG && !call->slot->turn && catch_interrupt(call->context);
    call->thread = length == CALL_BRIEF && !call->slot->turn ? NULL : PyEval_SaveThread();
    if (call->slot->turn) {
        PyThread_acquire_lock(call->slot->turn, WAIT_LOCK);
    }
    return true;
}

bool native_end(native_call *call, ridge_status status) {
    context_slot *slot = call->slot;
    if (slot->turn) {
        PyThread_release_lock(slot->turn);
    }
    if (call->interruptible && atomic_exchange(&context_to_cancel, NULL)) {
        sigaction(SIGINT, &python_action, NULL);
    } else if (call->interruptible) {
        slot->threads = -1; /* Renews the context, lest a cancel that came too late stop the next call. */
    }
    if (call->thread) {
        PyEval_RestoreThread(call->thread);
    }
    slot->busy = false;
    return succeeded(status);
}

PyObject *core_set_threads(holder *held, PyObject *const *arguments) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *trial = NULL;
    if (!PyArg_Parse(arguments[0], "i", &options.threads) ||
        !succeeded(ridge_context_create(&options, &trial))) {
        return NULL;
    }
    ridge_context_destroy(trial);
    thread_setting = options.threads;
    Py_RETURN_NONE;
}

PyObject *core_get_threads(holder *held, PyObject *const *arguments) {
    native_call call;
    if (!native_begin(&call, Py_None, CALL_BRIEF)) {
        return NULL;
    }
    int32_t threads = ridge_context_threads(call.context);
    return native_end(&call, RIDGE_OK) ? PyLong_FromLong(threads) : NULL;
}

/* (the path of a loaded library): whether it, or one that it needs, is an OpenMP runtime. */
PyObject *core_borrow_threads(holder *held, PyObject *const *arguments) {
    const char *path = NULL;
    if (!PyArg_Parse(arguments[0], "y", &path)) {
        return NULL;
    }
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    const openmp_runtime found = {library ? dlsym(library, "GOMP_parallel") : NULL,
                                  library ? dlsym(library, "omp_get_thread_num") : NULL};
    if (found.parallel && found.member_number) {
        pytorchs_runtime = found;
    }
    return PyBool_FromLong(pytorchs_runtime.parallel != NULL);
}
