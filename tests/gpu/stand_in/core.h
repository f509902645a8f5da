/* The inside of the stand-in drivers. It is written against NVIDIA's header; nvidia.c and amd.c are its two
 * faces. */
#pragma once

#include "images.h"
#include "stand_in.h"

#include <cuda.h>

#define HAS_CUDA_TYPES
#include "device/cuda/driver.h"

enum { GPUS = 2, MEMORY_BYTES = 1 << 30 };

/* The driver's functions, as core_NAME. */
#define DECLARE_CORE_FUNCTION(name, version, ...) CUresult core_##name(__VA_ARGS__);
CUDA_FUNCTIONS(DECLARE_CORE_FUNCTION)

/* Each face has its own. */
unsigned wave_threads_of(CUdevice gpu);
CUcontext current_context(void);
int pushed_contexts(void);

#define REQUIRE(condition) ((condition) ? (void)0 : abort_for(#condition, __func__))
_Noreturn void abort_for(const char *what, const char *function);

/* Starts each function that touches the driver's state, which threads take in turn. */
#define LOCKED() __attribute__((cleanup(unlock_driver), unused)) const int lock = lock_driver()
int lock_driver(void);
void unlock_driver(const int *lock);

/* Where stand_in_fail can strike. */
#define MAY_FAIL()                                                                                           \
    LOCKED();                                                                                                \
    if (is_planned_to_fail())                                                                                \
    return planned_result
bool is_planned_to_fail(void);
extern CUresult planned_result;

/* ---- objects.c ---- */

typedef enum { GONE, MEMORY, PINNED, POOL, STREAM, EVENT, MODULE, FUNCTION, GRAPH } object_kind;

typedef struct work work;

/* Objects are never freed, so a stale handle is always caught. */
typedef struct object {
    struct object *next_live, *next_gone;
    object_kind kind;
    CUcontext context;
    char *data;  /* Memory, a module's image, or a function's name. */
    size_t size; /* Of memory. Of a function: how many launches of it are queued. */
    double time; /* Of an event: 0 until it is reached. Of a stream: when its last work ended. */
    /* An event's stream; a function's module; or the stream or graph that memory was allocated in. */
    struct object *owner;
    kernel_facts *kernel;
    work *first, *last; /* Of a stream or a graph. */
    struct object *capture;
    bool waits_for_default;
} object;

struct CUctx_st {
    CUdevice gpu;
    size_t used;
    bool is_active;
    CUresult fault;
    object default_stream;
};

extern struct CUctx_st contexts[GPUS];
extern object *live_objects;

object *create(object_kind kind, CUcontext context);
/* It must be of the current context. */
object *find(const void *handle, object_kind kind);
void destroy(object *found);
CUresult ask_about(CUdevice gpu);

/* ---- memory.c ---- */

CUresult allocate_memory(size_t size, object **made);
void release_memory(object *memory);
/* The device or pinned memory of the current context that holds all these bytes, or NULL. */
object *memory_around(const void *address, size_t size);
/* Device memory can be touched only while work runs. */
void expose_memory(CUcontext context, bool exposed);

/* ---- streams.c ---- */

/* Does the queued work of a context's streams. */
void finish_context(CUcontext context);
bool has_queued_work(CUcontext context);
/* Whether this thread has waited for its context, and queued nothing since. Other threads may have. */
bool has_waited_for_context(void);
/* For a call that a graph would not repeat. */
void require_no_strict_capture(void);
