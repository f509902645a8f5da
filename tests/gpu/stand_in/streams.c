/* The stand-in's streams, events and graphs.
 *
 * A stream has a clock. Its work starts when it was queued, or when the work before it ended, and takes as
 * long as it takes the CPU. So a timer sees a host that is slow to launch, as on a GPU. */
#include "core.h"

#include "core/clock.h"
#include "threads.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENT_BYTES = 4096 };

struct work {
    work *next;
    enum { COPY, FILL, LAUNCH, MARK, RELEASE } kind;
    double queued_at;
    object *subject; /* The function, the event, or the memory to release. */
    void *to;
    const void *from; /* NULL for `bytes`. */
    size_t size;      /* Of a copy or a fill. */
    grid_position blocks;
    unsigned block_threads;
    bool watches_host; /* A kernel that is given pinned memory is taken to wait until now for the host. */
    size_t byte_count;
    _Alignas(16) char bytes[]; /* What to copy, the value to fill with, or the arguments. */
};

static int launches, context_waits, captures;
static _Thread_local CUstreamCaptureMode capture_mode;
static _Thread_local bool has_waited;

int stand_in_launches(void) {
    return launches;
}

int stand_in_context_waits(void) {
    return context_waits;
}

bool has_waited_for_context(void) {
    return has_waited;
}

void require_no_strict_capture(void) {
    REQUIRE(captures == 0 || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUresult core_ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    const CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

/* ---- Doing the work ---- */

static size_t room_for(kernel_parameter parameter) {
    return (parameter.size + 15U) & ~15U;
}

static void run_launch(work *launch, CUdevice gpu) {
    const kernel_facts *kernel = launch->subject->kernel;
    void *arguments[MAX_PARAMETERS];
    char *next = launch->bytes;
    for (int i = 0; i < kernel->parameter_count; next += room_for(kernel->parameters[i++])) {
        arguments[i] = next;
    }
    launch->subject->size--;
    if (kernel->run) {
        run_grid(kernel, arguments, launch->blocks, launch->block_threads, wave_threads_of(gpu));
    }
}

static void run_first(object *stream) {
    static const double least_seconds = 1e-6;
    work *job = stream->first;
    stream->first = job->next;
    const double began = now_seconds();
    stream->time = fmax(stream->time, job->watches_host ? began : job->queued_at);
    if (job->kind == COPY) {
        memcpy(job->to, job->from ? job->from : job->bytes, job->size);
    } else if (job->kind == FILL) {
        memset(job->to, job->bytes[0], job->size);
    } else if (job->kind == MARK) {
        job->subject->time = stream->time;
    } else if (job->kind == RELEASE) {
        release_memory(job->subject);
    } else {
        run_launch(job, stream->context->gpu);
    }
    stream->time += fmax(now_seconds() - began, least_seconds);
    free(job);
}

static void finish(object *stream) {
    if (stream->first) {
        expose_memory(stream->context, true);
        while (stream->first) {
            run_first(stream);
        }
        expose_memory(stream->context, false);
    }
}

/* Of the context's streams with queued work, other than the default one, the latest; or NULL. */
static object *busy_stream(CUcontext context, bool only_if_it_waits_for_default) {
    object *each = live_objects;
    while (each && !(each->kind == STREAM && each->context == context && each->first &&
                     (each->waits_for_default || !only_if_it_waits_for_default))) {
        each = each->next_live;
    }
    return each;
}

bool has_queued_work(CUcontext context) {
    return context->default_stream.first || busy_stream(context, false);
}

void finish_context(CUcontext context) {
    REQUIRE(captures == 0);
    for (object *stream; (stream = busy_stream(context, false));) {
        finish(stream);
    }
    finish(&context->default_stream);
}

/* Ordinary streams and the default one wait for each other. */
static void finish_what_comes_before(object *stream) {
    object *by_default = &stream->context->default_stream;
    for (object *other; stream == by_default && (other = busy_stream(stream->context, true));) {
        finish(other);
    }
    if (stream->waits_for_default) {
        finish(by_default);
    }
}

/* ---- Queueing it ---- */

static object *stream_of(CUstream handle) {
    return handle ? find(handle, STREAM) : &current_context()->default_stream;
}

static void append(object *list, work job, const void *bytes) {
    work *copy = malloc(sizeof job + job.byte_count);
    REQUIRE(copy != NULL);
    *copy = job;
    copy->next = NULL;
    copy->queued_at = now_seconds();
    if (bytes) {
        memcpy(copy->bytes, bytes, job.byte_count);
    }
    *(list->first ? &list->last->next : &list->first) = copy;
    list->last = copy;
}

static CUresult enqueue(object *stream, work job, const void *bytes) {
    if (stream->capture) {
        append(stream->capture, job, bytes);
        return CUDA_SUCCESS;
    }
    finish_what_comes_before(stream);
    append(stream, job, bytes);
    has_waited = false;
    if (job.kind == LAUNCH) {
        job.subject->size++;
    }
    return stream->context->fault;
}

static void *device_bytes(CUdeviceptr address, size_t size) {
    find(memory_around((void *)address, size), MEMORY);
    return (void *)address;
}

/* Pageable memory is read at once. */
CUresult core_MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    MAY_FAIL();
    const bool is_pinned = memory_around(from, size);
    REQUIRE(is_pinned || !stream_of(stream)->capture);
    const work copy = {.kind = COPY,
                       .to = device_bytes(to, size),
                       is_pinned ? from : NULL,
                       size,
                       .byte_count = is_pinned ? 0 : size};
    return enqueue(stream_of(stream), copy, is_pinned ? NULL : from);
}

/* A copy to pageable memory is done when the call returns. */
CUresult core_MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    MAY_FAIL();
    CUresult result =
        enqueue(stream_of(stream), (work){.kind = COPY, .to = to, device_bytes(from, size), size}, NULL);
    if (!memory_around(to, size)) {
        REQUIRE(!stream_of(stream)->capture);
        finish(stream_of(stream));
    }
    return result;
}

CUresult core_MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    MAY_FAIL();
    REQUIRE(to + size <= from || from + size <= to);
    return enqueue(stream_of(stream),
                   (work){.kind = COPY, .to = device_bytes(to, size), device_bytes(from, size), size}, NULL);
}

CUresult core_MemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    MAY_FAIL();
    return enqueue(stream_of(stream),
                   (work){.kind = FILL, .to = device_bytes(to, size), .size = size, .byte_count = 1}, &value);
}

CUresult core_MemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream) {
    MAY_FAIL();
    find(pool, POOL);
    if (!stream_of(stream)->capture) {
        require_no_strict_capture();
    }
    object *memory = NULL;
    CUresult result = allocate_memory(size, &memory);
    if (result == CUDA_SUCCESS) {
        memory->owner = stream_of(stream)->capture ? stream_of(stream)->capture : stream_of(stream);
        *address = (uintptr_t)memory->data;
    }
    return result;
}

/* A graph keeps its memory until it is destroyed. */
CUresult core_MemFreeAsync(CUdeviceptr address, CUstream handle) {
    LOCKED();
    object *memory = find(memory_around((void *)address, 0), MEMORY), *stream = stream_of(handle);
    REQUIRE(memory->owner == (stream->capture ? stream->capture : stream));
    return stream->capture ? CUDA_SUCCESS : enqueue(stream, (work){.kind = RELEASE, .subject = memory}, NULL);
}

CUresult core_LaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                           unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                           CUstream stream, void **arguments, void **extra) {
    MAY_FAIL();
    object *found = find(function, FUNCTION);
    const kernel_facts *kernel = found->kernel;
    REQUIRE(blocks_x - 1 < INT32_MAX && blocks_y - 1 < 65535 && threads_x - 1 < kernel->max_threads);
    REQUIRE(blocks_z == 1 && threads_y == 1 && threads_z == 1 && shared_bytes == 0 && !extra);
    work launch = {.kind = LAUNCH, .subject = found, .blocks = {blocks_x, blocks_y}, threads_x};
    char bytes[MAX_ARGUMENT_BYTES + 16 * MAX_PARAMETERS] = {0};
    size_t total = 0;
    for (int i = 0; i < kernel->parameter_count; i++) {
        const kernel_parameter parameter = kernel->parameters[i];
        total += parameter.size;
        REQUIRE(total <= MAX_ARGUMENT_BYTES);
        if (parameter.is_pointer && *(void **)arguments[i]) {
            const object *memory = memory_around(*(void **)arguments[i], 0);
            REQUIRE(memory != NULL);
            launch.watches_host |= memory->kind == PINNED;
        }
        memcpy(bytes + launch.byte_count, arguments[i], parameter.size);
        launch.byte_count += room_for(parameter);
    }
    launches++;
    CUresult result = enqueue(stream_of(stream), launch, bytes);
    const char *faulty = getenv("STAND_IN_FAULT");
    if (faulty && strcmp(faulty, found->data) == 0) {
        current_context()->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return result;
}

/* ---- Streams and events ---- */

CUresult core_StreamCreate(CUstream *stream, unsigned flags) {
    MAY_FAIL();
    object *made = create(STREAM, current_context());
    made->waits_for_default = flags != CU_STREAM_NON_BLOCKING;
    *stream = (CUstream)made;
    return CUDA_SUCCESS;
}

CUresult core_StreamGetCtx(CUstream stream, CUcontext *context) {
    MAY_FAIL();
    REQUIRE(!stream || ((object *)stream)->kind == STREAM);
    *context = stream ? ((object *)stream)->context : current_context();
    return CUDA_SUCCESS;
}

CUresult core_StreamSynchronize(CUstream handle) {
    MAY_FAIL();
    object *stream = stream_of(handle);
    require_no_strict_capture();
    REQUIRE(!stream->capture);
    finish_what_comes_before(stream);
    finish(stream);
    return stream->context->fault;
}

CUresult core_CtxSynchronize(void) {
    LOCKED();
    context_waits++;
    finish_context(current_context());
    has_waited = true;
    return current_context()->fault;
}

CUresult core_StreamDestroy(CUstream stream) {
    LOCKED();
    stand_in_destroy_stream(find(stream, STREAM));
    return CUDA_SUCCESS;
}

CUresult core_EventCreate(CUevent *event, unsigned flags) {
    MAY_FAIL();
    REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING));
    *event = (CUevent)create(EVENT, current_context());
    return CUDA_SUCCESS;
}

CUresult core_EventRecord(CUevent handle, CUstream stream) {
    MAY_FAIL();
    object *event = find(handle, EVENT);
    event->owner = stream_of(stream);
    event->time = 0;
    return enqueue(event->owner, (work){.kind = MARK, .subject = event}, NULL);
}

CUresult core_EventSynchronize(CUevent handle) {
    MAY_FAIL();
    object *event = find(handle, EVENT);
    REQUIRE(event->owner != NULL);
    finish(event->owner);
    return event->context->fault;
}

CUresult core_EventElapsedTime(float *milliseconds, CUevent start, CUevent stop) {
    MAY_FAIL();
    REQUIRE(find(start, EVENT)->time > 0 && find(stop, EVENT)->time > 0);
    *milliseconds = (float)(1e3 * (find(stop, EVENT)->time - find(start, EVENT)->time));
    return CUDA_SUCCESS;
}

CUresult core_EventDestroy(CUevent event) {
    LOCKED();
    destroy(find(event, EVENT));
    return CUDA_SUCCESS;
}

/* ---- For tests ---- */

void *stand_in_create_stream(int gpu) {
    LOCKED();
    return create(STREAM, &contexts[gpu]);
}

void stand_in_destroy_stream(void *stream) {
    LOCKED();
    finish(stream);
    destroy(stream);
}

int stand_in_queued(void *stream) {
    LOCKED();
    int count = 0;
    for (const work *job = (stream ? (object *)stream : &contexts[0].default_stream)->first; job;
         job = job->next) {
        count += job->kind != MARK && job->kind != RELEASE;
    }
    return count;
}

void stand_in_begin_capture(void *handle) {
    LOCKED();
    object *stream = handle;
    stream->capture = create(GRAPH, stream->context);
    captures++;
}

void *stand_in_end_capture(void *handle) {
    LOCKED();
    object *stream = handle, *graph = stream->capture;
    stream->capture = NULL;
    captures--;
    return graph;
}

void stand_in_replay(void *graph, void *stream) {
    LOCKED();
    for (const work *job = ((object *)graph)->first; job; job = job->next) {
        REQUIRE(!job->subject || job->subject->kind != GONE);
        enqueue(stream, *job, job->bytes);
    }
}

void stand_in_destroy_graph(void *handle) {
    LOCKED();
    object *graph = handle;
    finish_context(graph->context);
    for (object *each = live_objects; each; each = each->next_live) {
        if (each->owner == graph) {
            release_memory(each);
        }
    }
    for (work *job; (job = graph->first);) {
        graph->first = job->next;
        free(job);
    }
    destroy(graph);
}
