/* The replacements for malloc and its relatives (allocator.h). While watching, each request is *numbered*, so
 * that one can be refused, and what is granted is *followed* in a hash set until it is released. */
#include "exhaustion/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <jansson.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-inconsistent-*)

/* These run before a sanitizer has started. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define REPLACEMENT UNCHECKED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* What is replaced here. Looking malloc up with dlsym would call malloc. */
#ifdef RIDGE_SANITIZE
#define REAL_ALLOCATOR(name) __interceptor_##name
#define REAL(name) __interceptor_##name
__typeof__(mmap) REAL(mmap);
__typeof__(pthread_create) REAL(pthread_create);
__typeof__(pthread_join) REAL(pthread_join);

/* The leak checker excuses the dynamic loader's blocks only if it called the checker's malloc itself. */
REPLACEMENT const char *__lsan_default_suppressions(void) {
    return "leak:ld-linux";
}
#else
#define REAL_ALLOCATOR(name) __libc_##name
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#endif
__typeof__(malloc) REAL_ALLOCATOR(malloc);
__typeof__(calloc) REAL_ALLOCATOR(calloc);
__typeof__(realloc) REAL_ALLOCATOR(realloc);
__typeof__(memalign) REAL_ALLOCATOR(memalign);
__typeof__(free) REAL_ALLOCATOR(free);

extern const char __executable_start[], etext[];

static shortage plan;
static atomic_bool watching;
static atomic_llong requests, refusals;
/* Off while the C library or a sanitizer sets a thread up, with memory that it keeps for the next one. */
static _Thread_local bool thread_is_watched;
static _Thread_local bool is_parsing_json;

/* A hash set of what is held. */
enum { SLOTS = 1 << 15, EMPTY = 0, VACATED = 1 };
static _Atomic uintptr_t slots[SLOTS];
static atomic_llong held;

UNCHECKED static size_t first_slot(uintptr_t resource) {
    return (resource >> 4) * 2654435761U % SLOTS;
}

UNCHECKED static void *follow(bool is_followed, void *resource) {
    for (size_t slot = first_slot((uintptr_t)resource); is_followed && resource; slot = (slot + 1) % SLOTS) {
        uintptr_t old = slots[slot];
        if (old <= VACATED && atomic_compare_exchange_strong(&slots[slot], &old, (uintptr_t)resource)) {
            held++;
            break;
        }
    }
    return resource;
}

UNCHECKED static bool forget(uintptr_t resource) {
    for (size_t slot = first_slot(resource); resource && slots[slot] != EMPTY; slot = (slot + 1) % SLOTS) {
        if (slots[slot] == resource) {
            slots[slot] = VACATED;
            held--;
            return true;
        }
    }
    return false;
}

void shortage_plan(shortage next) {
    memset((void *)slots, 0, sizeof slots);
    plan = next;
    requests = refusals = held = 0;
}

void shortage_watch(bool on) {
    watching = thread_is_watched = on;
}

int64_t shortage_refusals(void) {
    return refusals;
}

int64_t shortage_still_held(void) {
    return held;
}

UNCHECKED static bool is_watched(const char *caller) {
    return watching && thread_is_watched &&
           (!plan.ridge_only || (caller >= __executable_start && caller < etext));
}

UNCHECKED static bool refuses(bool watched) {
    int64_t number = watched ? requests++ : -1;
    if (plan.first < 0 || number < plan.first || (number > plan.first && !plan.persists)) {
        return false;
    }
    refusals++;
    errno = ENOMEM;
    return true;
}

/* jansson's parser doubles its buffer for a token without looking at the result, and then loses a character
 * or reads past the end (docs/resources.md). So those sizes are granted while it runs. */
__attribute__((visibility("default"))) json_t *json_loadb(const char *text, size_t size, size_t flags,
                                                          json_error_t *error) {
    __typeof__(json_loadb) *parse = dlsym(RTLD_NEXT, "json_loadb");
    is_parsing_json = true;
    json_t *value = parse(text, size, flags, error);
    is_parsing_json = false;
    return value;
}

REPLACEMENT void *malloc(size_t size) {
    bool watched = is_watched(CALLER);
    bool is_spared = watched && is_parsing_json && size >= 32 && (size & (size - 1)) == 0;
    return refuses(watched && !is_spared) ? NULL : follow(watched, REAL_ALLOCATOR(malloc)(size));
}

REPLACEMENT void *calloc(size_t count, size_t size) {
    bool watched = is_watched(CALLER);
    return refuses(watched) ? NULL : follow(watched, REAL_ALLOCATOR(calloc)(count, size));
}

REPLACEMENT void *realloc(void *block, size_t size) {
    bool watched = is_watched(CALLER);
    if (refuses(watched)) {
        return NULL;
    }
    bool is_followed = block ? forget((uintptr_t)block) : watched;
    return follow(is_followed, REAL_ALLOCATOR(realloc)(block, size));
}

REPLACEMENT void *aligned_alloc(size_t alignment, size_t size) {
    bool watched = is_watched(CALLER);
    return refuses(watched) ? NULL : follow(watched, REAL_ALLOCATOR(memalign)(alignment, size));
}

REPLACEMENT int posix_memalign(void **block, size_t alignment, size_t size) {
    bool watched = is_watched(CALLER);
    *block = refuses(watched) ? NULL : follow(watched, REAL_ALLOCATOR(memalign)(alignment, size));
    return *block ? 0 : ENOMEM;
}

REPLACEMENT void free(void *block) {
    forget((uintptr_t)block);
    REAL_ALLOCATOR(free)(block);
}

REPLACEMENT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    bool watched = is_watched(CALLER);
    void *mapped = refuses(watched) ? MAP_FAILED : REAL(mmap)(address, size, protection, flags, file, offset);
    return follow(watched && mapped != MAP_FAILED, mapped);
}

REPLACEMENT int munmap(void *address, size_t size) {
    forget((uintptr_t)address);
    return (int)syscall(SYS_munmap, address, size);
}

typedef struct {
    void *(*run)(void *);
    void *argument;
    bool watched;
} thread_start;

static void *start_thread(void *argument) {
    thread_start start = *(thread_start *)argument;
    free(argument);
    thread_is_watched = start.watched;
    void *result = start.run(start.argument);
    thread_is_watched = false;
    return result;
}

REPLACEMENT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                               void *argument) {
    bool watched = is_watched(CALLER), was_watched = thread_is_watched;
    if (refuses(watched)) {
        return EAGAIN;
    }
    thread_is_watched = false;
    thread_start *start = malloc(sizeof *start);
    *start = (thread_start){run, argument, watched};
    int error = REAL(pthread_create)(thread, attributes, start_thread, start);
    thread_is_watched = was_watched;
    follow(watched && !error, (void *)*thread); // NOLINT(performance-no-int-to-ptr)
    return error;
}

REPLACEMENT int pthread_join(pthread_t thread, void **result) {
    forget(thread);
    return REAL(pthread_join)(thread, result);
}

// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, readability-inconsistent-*)
