/* The device contract on OpenCL 1.2. A device has one OpenCL context for the whole process, so that what one
 * Ridge context made, another can use; a caller's queue brings its own. */
#include "device/device.h"

#include "core/limits.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/text.h"
#include "device/addresses.h"
#include "device/opencl/driver.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <ridge/context.h>
#include <stdio.h>
#include <string.h>

extern const char prelude_cl[];

enum { MAX_STREAMS = 1024, MAX_DIMENSIONS = 16, WAVEFRONT_WIDTH_AMD = 0x4043 };

typedef struct {
    device base;
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    bool divides_exactly;
    void *own_queue;                       /* Or NULL. It and `base.stream` each hold a reference. */
    cl_command_queue streams[MAX_STREAMS]; /* Besides its own; OpenCL cannot wait for a whole device. */
    int stream_count;
} opencl_device;

static opencl_device *inside(device *self) {
    return (opencl_device *)self;
}

static cl_command_queue queue_of(const device *self, void *stream) {
    return stream ? stream : self->stream;
}

static ridge_status count_devices(int *count) {
    TRY(opencl_load());
    *count = cl.device_count;
    return RIDGE_OK;
}

#define ASK(id, what, answer) cl.GetDeviceInfo(id, what, sizeof(answer), &(answer), NULL)

/* Where the driver has the extensions. */
static void describe_identity(cl_device_id id, device_info *info) {
    uint8_t uuid[CL_UUID_SIZE_KHR];
    cl_device_pci_bus_info_khr bus;
    if (ASK(id, CL_DEVICE_UUID_KHR, uuid) == CL_SUCCESS) {
        device_set_uuid(info, uuid);
    }
    if (ASK(id, CL_DEVICE_PCI_BUS_INFO_KHR, bus) == CL_SUCCESS) {
        snprintf(info->pci_address, sizeof info->pci_address, "%04X:%02X:%02X.%X", bus.pci_domain,
                 bus.pci_bus, bus.pci_device, bus.pci_function);
    }
}

static ridge_status describe(opencl_device *self) {
    static const char doing[] = "asking about the device";
    device_info *info = &self->base.info;
    char model[1024], platform_name[1024], version[1024];
    cl_device_type type = 0;
    cl_device_fp_config arithmetic = 0;
    size_t block_threads = 0, block_sides[MAX_DIMENSIONS];
    TRY(opencl_check(ASK(self->id, CL_DEVICE_NAME, model), doing));
    TRY(opencl_check(ASK(self->id, CL_DRIVER_VERSION, version), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_PLATFORM, self->platform), doing));
    TRY(opencl_check(
        cl.GetPlatformInfo(self->platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL),
        doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_TYPE, type), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_SINGLE_FP_CONFIG, arithmetic), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_GLOBAL_MEM_SIZE, info->memory_bytes), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, info->largest_allocation), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, info->cache_bytes), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_MAX_COMPUTE_UNITS, info->processors), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, block_threads), doing));
    TRY(opencl_check(ASK(self->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, block_sides), doing));
    snprintf(info->model, sizeof info->model, "%s", model);
    snprintf(info->driver, sizeof info->driver, "%s %s", platform_name, version);
    info->max_block_threads =
        (int32_t)min_i64(min_i64((int64_t)block_threads, (int64_t)block_sides[0]), 1024);
    info->is_processor = type & CL_DEVICE_TYPE_CPU;
    info->cache_bytes = max_i64(info->cache_bytes, 1 << 20);
    if (!info->is_processor) { /* GPUs' drivers report a first-level cache or none. */
        device_assume_cache(info);
    }
    cl_uint wave_threads = 32; /* Only AMD's driver answers, and only AMD's waves are wider. */
    ASK(self->id, WAVEFRONT_WIDTH_AMD, wave_threads);
    info->wave_threads = wave_threads == 64 ? 64 : 32;
    /* OpenCL does not say. AMD's GPUs have the fewest. */
    info->concurrent_streams = info->is_processor ? 128 : 4;
    self->divides_exactly = arithmetic & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cl_device_fp_config doubles = 0; /* Drivers without them may refuse the question. */
    ASK(self->id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles);
    info->abilities = CAN_LAUNCH | (doubles ? CAN_USE_DOUBLES : 0);
    describe_identity(self->id, info);
    return RIDGE_OK;
}

static ridge_status make_queue(const opencl_device *self, void **queue) {
    TRY(opencl_load());
    cl_int result = CL_SUCCESS;
    *queue = cl.CreateCommandQueue(self->context, self->id, CL_QUEUE_PROFILING_ENABLE, &result);
    return opencl_check(result, "making a queue");
}

static ridge_status join_shared_context(opencl_device *self, int ordinal) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cl_context contexts[MAX_OPENCL_DEVICES];
    cl_int result = CL_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!contexts[ordinal]) {
        /* Which platform a context gets without this is left to the implementation. */
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                    (cl_context_properties)self->platform, 0};
        contexts[ordinal] = cl.CreateContext(properties, 1, &self->id, NULL, NULL, &result);
    }
    self->context = contexts[ordinal];
    pthread_mutex_unlock(&lock);
    TRY(opencl_check(result, "making a context"));
    TRY(make_queue(self, &self->own_queue));
    self->base.stream = self->own_queue;
    return opencl_check(cl.RetainCommandQueue(self->own_queue), "keeping the queue");
}

static ridge_status check_queue(const opencl_device *self, cl_command_queue queue, cl_context *context) {
    static const char doing[] = "looking at the queue";
    cl_device_id owner = NULL;
    cl_command_queue_properties properties = 0;
    if (queue == RIDGE_DEFAULT_STREAM) {
        return fail(RIDGE_INVALID_ARGUMENT, "OpenCL has no default stream");
    }
    TRY(opencl_check(cl.GetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof owner, &owner, NULL), doing));
    TRY(opencl_check(cl.GetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof *context, context, NULL), doing));
    TRY(opencl_check(cl.GetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL),
                     doing));
    if (owner != self->id) {
        return fail(RIDGE_INVALID_ARGUMENT, "the queue belongs to another device");
    }
    return properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
               ? fail(RIDGE_INVALID_ARGUMENT, "the queue is out-of-order, and Ridge needs an in-order one")
               : RIDGE_OK;
}

static ridge_status adopt_queue(opencl_device *self, cl_command_queue queue) {
    TRY(check_queue(self, queue, &self->context));
    self->base.stream = queue;
    return opencl_check(cl.RetainCommandQueue(queue), "keeping the queue");
}

/* OpenCL lets only one queue at a time write to a buffer, and calls share their log of faults. */
static cl_int make_follow(cl_command_queue later, cl_command_queue earlier) {
    cl_event done = NULL;
    cl_int result = cl.EnqueueMarkerWithWaitList(earlier, 0, NULL, &done);
    if (result == CL_SUCCESS) {
        cl.Flush(earlier);
        result = cl.EnqueueMarkerWithWaitList(later, 1, &done, NULL);
        cl.ReleaseEvent(done);
    }
    return result;
}

static ridge_status set_stream(device *self, void *stream) {
    static const char doing[] = "changing the queue";
    opencl_device *own = inside(self);
    cl_context context = own->context;
    TRY(opencl_load());
    TRY(stream           ? check_queue(own, stream, &context)
        : own->own_queue ? RIDGE_OK
                         : make_queue(own, &own->own_queue));
    if (context != own->context) {
        return fail(RIDGE_INVALID_ARGUMENT, "the queue belongs to another OpenCL context");
    }
    cl_command_queue queue = stream ? stream : own->own_queue;
    TRY(opencl_check(make_follow(queue, self->stream), doing));
    TRY(opencl_check(cl.RetainCommandQueue(queue), doing));
    cl.ReleaseCommandQueue(self->stream);
    self->stream = queue;
    return RIDGE_OK;
}

static ridge_status open_device(int ordinal, void *stream, device **opened) {
    TRY(opencl_load());
    opencl_device *self = memory_allocate(sizeof *self);
    TRY(allocated(self));
    self->id = cl.devices[ordinal];
    ridge_status status = describe(self);
    if (status == RIDGE_OK) {
        status = stream ? adopt_queue(self, stream) : join_shared_context(self, ordinal);
    }
    if (status != RIDGE_OK) {
        memory_release(self);
        return status;
    }
    self->base.memory_domain = self->context;
    *opened = &self->base;
    return RIDGE_OK;
}

static void close_device(device *self) {
    if (!opencl_is_lost()) {
        cl.Finish(self->stream);
        cl.ReleaseCommandQueue(self->stream);
        if (inside(self)->own_queue) {
            cl.ReleaseCommandQueue(inside(self)->own_queue);
        }
    }
    memory_release(self);
}

/* OpenCL cannot say what other programs hold. */
static ridge_status free_memory(device *self, int64_t *bytes) {
    *bytes = max_i64(self->info.memory_bytes - address_bytes_in_use(inside(self)->context), 0);
    *bytes = self->info.is_processor ? min_i64(*bytes, available_memory()) : *bytes;
    return RIDGE_OK;
}

/* Takes over the caller's reference to the buffer, even on failure. */
static ridge_status keep_buffer(buffer_record record, void **address) {
    ridge_status status = address_assign(record, address);
    if (status != RIDGE_OK) {
        cl.ReleaseMemObject(record.buffer);
    }
    return status;
}

static ridge_status create_buffer(device *self, cl_mem_flags flags, int64_t bytes, buffer_record *record) {
    TRY(opencl_load());
    if (bytes > self->info.largest_allocation) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot allocate %s on %s, whose largest buffer is %s",
                    format_bytes((double)bytes).text, self->info.name,
                    format_bytes((double)self->info.largest_allocation).text);
    }
    cl_int result = CL_SUCCESS;
    cl_context context = inside(self)->context;
    *record = (buffer_record){cl.CreateBuffer(context, flags, (size_t)bytes, NULL, &result), context, bytes};
    return opencl_check(result, "allocating device memory");
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    buffer_record record;
    TRY(create_buffer(self, CL_MEM_READ_WRITE, bytes, &record));
    return keep_buffer(record, address);
}

static void release(device *self, void *address) {
    cl_mem buffer = address_forget(address);
    if (buffer && !opencl_is_lost()) {
        cl.ReleaseMemObject(buffer);
    }
}

static ridge_status import(device *self, void *handle, void **address) {
    static const char doing[] = "looking at the buffer";
    buffer_record record = {handle};
    TRY(opencl_check(cl.GetMemObjectInfo(handle, CL_MEM_SIZE, sizeof record.bytes, &record.bytes, NULL),
                     doing));
    TRY(opencl_check(
        cl.GetMemObjectInfo(handle, CL_MEM_CONTEXT, sizeof record.context, &record.context, NULL), doing));
    if (record.context != inside(self)->context) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the buffer belongs to another OpenCL context than the queue does");
    }
    TRY(opencl_check(cl.RetainMemObject(handle), doing));
    return keep_buffer(record, address);
}

static ridge_status locate(device *self, const void *address, void **handle, int64_t *offset) {
    size_t found = 0;
    TRY(address_resolve(inside(self)->context, address, 0, handle, &found));
    *offset = (int64_t)found;
    return RIDGE_OK;
}

/* Drivers pin a buffer that they allocate on the host, and transfer at full speed from its mapping. */
static ridge_status allocate_pinned(device *self, int64_t bytes, void **host) {
    buffer_record record;
    TRY(create_buffer(self, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, &record));
    cl_int result = CL_SUCCESS;
    record.mapped = cl.EnqueueMapBuffer(self->stream, record.buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                        (size_t)bytes, 0, NULL, NULL, &result);
    if (result != CL_SUCCESS) {
        cl.ReleaseMemObject(record.buffer);
        return opencl_check(result, "mapping pinned memory");
    }
    void *address = NULL;
    TRY(keep_buffer(record, &address));
    *host = record.mapped;
    return RIDGE_OK;
}

static void release_pinned(device *self, void *host) {
    cl_mem buffer = host ? address_forget_mapped(host) : NULL;
    if (buffer && !opencl_is_lost()) {
        cl.EnqueueUnmapMemObject(self->stream, buffer, host, 0, NULL, NULL);
        cl.Finish(self->stream);
        cl.ReleaseMemObject(buffer);
    }
}

static ridge_status wait_for_stream(device *self, void *stream) {
    TRY(opencl_load());
    return opencl_check(cl.Finish(queue_of(self, stream)), "waiting for the device");
}

static ridge_status synchronize(device *self) {
    for (int i = 0; i < inside(self)->stream_count; i++) {
        TRY(wait_for_stream(self, inside(self)->streams[i]));
    }
    return wait_for_stream(self, NULL);
}

static ridge_status upload(device *self, void *address, const void *host, int64_t bytes) {
    TRY(opencl_load());
    void *buffer = NULL;
    size_t offset = 0;
    TRY(address_resolve(inside(self)->context, address, bytes, &buffer, &offset));
    TRY(opencl_check(
        cl.EnqueueWriteBuffer(self->stream, buffer, CL_TRUE, offset, (size_t)bytes, host, 0, NULL, NULL),
        "copying to the device"));
    /* Other queues may use the buffer next, and they see only what this one has finished. */
    return wait_for_stream(self, NULL);
}

static ridge_status download(device *self, void *host, const void *address, int64_t bytes) {
    TRY(opencl_load());
    void *buffer = NULL;
    size_t offset = 0;
    TRY(address_resolve(inside(self)->context, address, bytes, &buffer, &offset));
    return opencl_check(
        cl.EnqueueReadBuffer(self->stream, buffer, CL_TRUE, offset, (size_t)bytes, host, 0, NULL, NULL),
        "copying from the device");
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    TRY(opencl_load());
    void *source = NULL, *target = NULL;
    size_t source_offset = 0, target_offset = 0;
    TRY(address_resolve(inside(self)->context, from, bytes, &source, &source_offset));
    TRY(address_resolve(inside(self)->context, to, bytes, &target, &target_offset));
    return opencl_check(cl.EnqueueCopyBuffer(self->stream, source, target, source_offset, target_offset,
                                             (size_t)bytes, 0, NULL, NULL),
                        "copying on the device");
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    TRY(opencl_load());
    void *buffer = NULL;
    size_t offset = 0;
    TRY(address_resolve(inside(self)->context, address, bytes, &buffer, &offset));
    /* Drivers store a pattern at a time, so give the widest that divides the range. */
    uint8_t pattern[16];
    size_t width = (size_t)1 << __builtin_ctzll(offset | (size_t)bytes | sizeof pattern);
    memset(pattern, value, sizeof pattern);
    return opencl_check(
        cl.EnqueueFillBuffer(self->stream, buffer, pattern, width, offset, (size_t)bytes, 0, NULL, NULL),
        "filling device memory");
}

static ridge_status allocate_zeroed(device *self, int64_t bytes, void **address) {
    TRY(allocate(self, bytes, address));
    ridge_status status = fill(self, *address, 0, bytes);
    if (status != RIDGE_OK) { /* A driver may put the allocation off until then. */
        release(self, *address);
        *address = NULL;
    }
    return status;
}

static ridge_status explain_build(const opencl_device *self, cl_program program, arena *scope) {
    size_t size = 0;
    cl.GetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = arena_allocate(scope, (int64_t)size + 1, 1);
    TRY(allocated(log));
    cl.GetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return fail(RIDGE_DEVICE_ERROR, "the build failed:\n%s", log);
}

static ridge_status compile(const opencl_device *self, cl_program program, const char *defines,
                            arena *scope) {
    /* Without -w, some drivers print a count of warnings on the caller's standard error. */
    const char *options = arena_format(scope, "-cl-std=CL1.2 -w %s %s", defines ? defines : "",
                                       self->divides_exactly ? "-cl-fp32-correctly-rounded-divide-sqrt" : "");
    TRY(allocated(options));
    cl_int result = cl.BuildProgram(program, 1, &self->id, options, NULL, NULL);
    return result == CL_BUILD_PROGRAM_FAILURE ? explain_build(self, program, scope)
                                              : opencl_check(result, "building a program");
}

static ridge_status build(device *self, const char *source, const char *defines, void **program) {
    TRY(opencl_load());
    const char *parts[] = {prelude_cl, "\n#line 1\n", source};
    cl_int result = CL_SUCCESS;
    cl_program made =
        cl.CreateProgramWithSource(inside(self)->context, COUNT_OF(parts), parts, NULL, &result);
    TRY(opencl_check(result, "making a program"));
    arena scope = {0};
    ridge_status status = compile(inside(self), made, defines, &scope);
    arena_release(&scope);
    if (status != RIDGE_OK) {
        cl.ReleaseProgram(made);
        return status;
    }
    *program = made;
    return RIDGE_OK;
}

static void release_program(device *self, void *program) {
    if (!opencl_is_lost()) {
        cl.ReleaseProgram(program);
    }
}

static ridge_status find_kernel(device *self, void *program, const char *name, void **kernel) {
    cl_int result = CL_SUCCESS;
    *kernel = cl.CreateKernel(program, name, &result);
    return opencl_check(result, name);
}

static void release_kernel(device *self, void *kernel) {
    if (!opencl_is_lost()) {
        cl.ReleaseKernel(kernel);
    }
}

static ridge_status set_arguments(device *self, const kernel_launch *call) {
    static const char doing[] = "passing a kernel its arguments";
    cl_uint position = 0;
    for (const kernel_argument *given = call->arguments; given < call->arguments + call->argument_count;
         given++) {
        if (given->size) {
            TRY(opencl_check(cl.SetKernelArg(call->kernel, position++, given->size, given->pointer), doing));
            continue;
        }
        void *buffer = NULL;
        size_t offset = 0;
        TRY(given->pointer ? address_resolve(inside(self)->context, given->pointer, 0, &buffer, &offset)
                           : RIDGE_OK);
        TRY(opencl_check(cl.SetKernelArg(call->kernel, position++, sizeof buffer, &buffer), doing));
        TRY(opencl_check(cl.SetKernelArg(call->kernel, position++, sizeof offset, &offset), doing));
    }
    return RIDGE_OK;
}

/* A kernel may have a lower limit than its device. */
static ridge_status explain_launch(device *self, const kernel_launch *call, cl_int result) {
    size_t limit = SIZE_MAX;
    cl.GetKernelWorkGroupInfo(call->kernel, inside(self)->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit,
                              NULL);
    if ((size_t)call->block_threads > limit) {
        return fail(RIDGE_UNAVAILABLE, "%s runs this kernel in blocks of at most %zu threads, and not %d",
                    self->info.name, limit, call->block_threads);
    }
    return opencl_check(result, "launching a kernel");
}

static ridge_status launch(device *self, const kernel_launch *call) {
    TRY(opencl_load());
    TRY(device_check_launch(self, call, INT32_MAX, INT32_MAX));
    TRY(set_arguments(self, call));
    const size_t block[] = {(size_t)call->block_threads, 1};
    const size_t all[] = {(size_t)call->blocks[0] * block[0], (size_t)max_i64(call->blocks[1], 1)};
    cl_command_queue queue = queue_of(self, call->stream);
    cl_int result = cl.EnqueueNDRangeKernel(queue, call->kernel, 2, NULL, all, block, 0, NULL, NULL);
    TRY(result == CL_SUCCESS ? RIDGE_OK : explain_launch(self, call, result));
    /* A queue may hold its work back until it is flushed, and streams would then run one after another. */
    return opencl_check(cl.Flush(queue), "launching a kernel");
}

static ridge_status create_stream(device *self, void **stream) {
    opencl_device *own = inside(self);
    if (own->stream_count == MAX_STREAMS) {
        return fail(RIDGE_UNAVAILABLE, "a device can have at most %d streams", MAX_STREAMS);
    }
    TRY(make_queue(own, stream));
    own->streams[own->stream_count++] = *stream;
    return RIDGE_OK;
}

static void release_stream(device *self, void *stream) {
    opencl_device *own = inside(self);
    for (int i = 0; i < own->stream_count; i++) {
        if (own->streams[i] == stream) {
            own->streams[i] = own->streams[--own->stream_count];
            if (!opencl_is_lost()) {
                cl.ReleaseCommandQueue(stream);
            }
            return;
        }
    }
}

static void release_event(device *self, void *event) {
    if (event && !opencl_is_lost()) {
        cl.ReleaseEvent(event);
    }
}

/* By a kernel that does nothing, since on Intel's drivers a marker's times are zero or out of order. */
static ridge_status mark(device *self, void *stream, void **event) {
    static const char source[] = "KERNEL_OF_ANY_SIZE mark_time() {}", doing[] = "recording an event";
    static const size_t one = 1;
    void *kernel = NULL;
    TRY(opencl_load());
    release_event(self, *event);
    *event = NULL;
    TRY(device_kernel(self, source, "", "mark_time", &kernel));
    cl_command_queue queue = queue_of(self, stream);
    TRY(opencl_check(cl.EnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, (cl_event *)event),
                     doing));
    return opencl_check(cl.Flush(queue), doing);
}

static ridge_status time_of(cl_event event, cl_ulong *nanoseconds) {
    TRY(opencl_load());
    TRY(opencl_check(cl.WaitForEvents(1, &event), "waiting for the device"));
    cl_int result =
        cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof *nanoseconds, nanoseconds, NULL);
    if (result == CL_PROFILING_INFO_NOT_AVAILABLE) {
        return fail(RIDGE_INVALID_ARGUMENT, "only a queue made with CL_QUEUE_PROFILING_ENABLE can be timed");
    }
    TRY(opencl_check(result, "reading a timer"));
    return *nanoseconds ? RIDGE_OK
                        : fail(RIDGE_DEVICE_ERROR, "the driver's timer reads zero, so nothing can be timed");
}

static cl_command_queue queue_behind(cl_event event) {
    cl_command_queue queue = NULL;
    cl.GetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    return queue;
}

static ridge_status elapsed(device *self, void *start, void *stop, double *seconds) {
    cl_ulong started = 0, stopped = 0;
    TRY(time_of(start, &started));
    TRY(time_of(stop, &stopped));
    if (start != stop && stopped <= started && queue_behind(start) == queue_behind(stop)) {
        return fail(RIDGE_DEVICE_ERROR,
                    "the driver's timer stood still or ran backwards, so nothing can be timed");
    }
    *seconds = 1e-9 * (double)(int64_t)(stopped - started);
    return RIDGE_OK;
}

const device_backend opencl_backend = {
    .name = "opencl",
    .kind = DEVICE_OPENCL,
    .numbered = true,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .free_memory = free_memory,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .fill = fill,
    .synchronize = synchronize,
    .wait = wait_for_stream,
    .set_stream = set_stream,
    .allocate_zeroed = allocate_zeroed,
    .import = import,
    .locate = locate,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .build = build,
    .release_program = release_program,
    .find_kernel = find_kernel,
    .release_kernel = release_kernel,
    .launch = launch,
    .create_stream = create_stream,
    .release_stream = release_stream,
    .mark = mark,
    .elapsed = elapsed,
    .release_event = release_event,
};
