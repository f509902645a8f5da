/* Python has no contexts, so each call borrows one. On the host there are as many as there are calls at once,
 * and none waits. A GPU has one, since its tables belong to it. The GIL guards the list. */
#include "core.h"

#include "core/status.h"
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
    bool has_queued; /* Calls on the caller's streams may be running, since a graph can replay them. */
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

/* A GPU that arrays can be on has one slot, whichever way it is named. */
static const char *numbered(const char *device_name) {
    return strcmp(device_name, "cuda") == 0  ? "cuda:0"
           : strcmp(device_name, "hip") == 0 ? "hip:0"
                                             : device_name;
}

static context_slot *take_slot(const char *device_name, int32_t pytorch_threads) {
    if (strcmp(device_name, "cpu") != 0) {
        device_name = numbered(device_name);
        pytorch_threads = 0;
    }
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

/* A call with host pointers, such as an update of a table, comes after all that were queued. */
static ridge_status use_host_pointers(context_slot *slot) {
    ridge_context *context = slot->context;
    if (!slot->has_queued) {
        return RIDGE_OK;
    }
    context->pointers = RIDGE_POINTERS_HOST;
    TRY(ridge_context_set_stream(context, NULL));
    TRY(context->device->backend->synchronize(context->device));
    return ridge_synchronize(context);
}

/* Python may never wait, so a fault that has reached the host is this call's error. */
static ridge_status use_stream(context_slot *slot, void *stream) {
    ridge_context *context = slot->context;
    if (faults_have_arrived(&context->faults)) {
        TRY_IN(use_host_pointers(slot), "an earlier call on %s", slot->device);
    }
    slot->has_queued = true;
    context->pointers = RIDGE_POINTERS_DEVICE;
    return ridge_context_set_stream(context, stream);
}

/* `stream` is NULL for a call on the host's arrays. */
static bool begin(native_call *call, const char *name, long threads, call_length length, void *stream) {
    call->slot = threads >= 0 ? take_slot(name ? name : "cpu", (int32_t)min_i64(threads, MAX_THREADS)) : NULL;
    if (!call->slot) {
        return false;
    }
    call->context = call->slot->context;
    call->must_wait = false;
    call->interruptible = length == CALL_LONG && !call->slot->turn && catch_interrupt(call->context);
    call->thread = length == CALL_BRIEF && !call->slot->turn ? NULL : PyEval_SaveThread();
    if (!call->slot->turn) {
        return true;
    }
    PyThread_acquire_lock(call->slot->turn, WAIT_LOCK);
    const ridge_status status = stream ? use_stream(call->slot, stream) : use_host_pointers(call->slot);
    if (status == RIDGE_INVALID_ARGUMENT && !stream) {
        prefix_message("an earlier call on %s", call->slot->device);
    }
    return status == RIDGE_OK || native_end(call, status);
}

bool native_begin(native_call *call, PyObject *device_name, call_length length) {
    const char *name = NULL;
    return read_text(device_name, "device", &name) && begin(call, name, 0, length, NULL);
}

static bool begin_at_site(native_call *call, const holder *held, const char *asked, const char *resident) {
    const char *name = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(held->site, 0), NULL);
    if (held->on_host) {
        PyErr_Format(PyExc_TypeError, "%s is in host memory, and another array is on %s", held->on_host,
                     name);
        return false;
    }
    if (strcmp(numbered(asked), name) != 0 && resident) {
        PyErr_Format(PyExc_TypeError, "the arrays are on %s, and %s is on %s; move it with its method `to`",
                     name, resident, asked);
        return false;
    }
    if (strcmp(numbered(asked), name) != 0 && strcmp(asked, "cpu") != 0) {
        return refuse("device is '%s', but the arrays are on %s", asked, name);
    }
    if (!begin(call, name, 0, CALL_USUAL, PyLong_AsVoidPtr(PyTuple_GetItem(held->site, 1)))) {
        return false;
    }
    call->must_wait = PyTuple_GetItem(held->site, 2) == Py_True;
    return true;
}

bool native_begin_operator(native_call *call, const holder *held, PyObject *device_name, const char *resident,
                           PyObject *pytorch_threads, call_length length) {
    const char *name = NULL;
    if (!read_text(device_name, "device", &name)) {
        return false;
    }
    return held->site ? begin_at_site(call, held, name ? name : "cpu", resident)
                      : begin(call, name, pytorch_threads == Py_None ? 0 : PyLong_AsLong(pytorch_threads),
                              length, NULL);
}

bool native_end(native_call *call, ridge_status status) {
    context_slot *slot = call->slot;
    if (slot->turn) {
        ridge_context *context = slot->context;
        if (status == RIDGE_OK && context->pointers == RIDGE_POINTERS_DEVICE) {
            status =
                call->must_wait ? ridge_synchronize(context) : faults_post(&context->faults, context->device);
        }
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

/* (device). Beginning a call with host pointers is what waits. */
PyObject *core_synchronize(holder *held, PyObject *const *arguments) {
    native_call call;
    return native_begin(&call, arguments[0], CALL_USUAL) && native_end(&call, RIDGE_OK) ? Py_NewRef(Py_None)
                                                                                        : NULL;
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
