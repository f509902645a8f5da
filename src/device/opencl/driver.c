#include "device/opencl/driver.h"

#include "core/once.h"
#include "core/status.h"
#include "core/symbols.h"

opencl_driver cl;

#define NAMED(error)                                                                                         \
    { error, #error }

static const struct {
    cl_int code;
    const char *name;
} errors[] = {
    NAMED(CL_DEVICE_NOT_AVAILABLE),
    NAMED(CL_COMPILER_NOT_AVAILABLE),
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAMED(CL_OUT_OF_RESOURCES),
    NAMED(CL_OUT_OF_HOST_MEMORY),
    NAMED(CL_MEM_COPY_OVERLAP),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(CL_INVALID_VALUE),
    NAMED(CL_INVALID_CONTEXT),
    NAMED(CL_INVALID_COMMAND_QUEUE),
    NAMED(CL_INVALID_MEM_OBJECT),
    NAMED(CL_INVALID_BUILD_OPTIONS),
    NAMED(CL_INVALID_KERNEL_NAME),
    NAMED(CL_INVALID_ARG_INDEX),
    NAMED(CL_INVALID_ARG_SIZE),
    NAMED(CL_INVALID_KERNEL_ARGS),
    NAMED(CL_INVALID_WORK_GROUP_SIZE),
    NAMED(CL_INVALID_WORK_ITEM_SIZE),
    NAMED(CL_INVALID_BUFFER_SIZE),
    NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
};

ridge_status opencl_check(cl_int result, const char *doing) {
    if (result == CL_SUCCESS) {
        return RIDGE_OK;
    }
    const char *name = "OpenCL error";
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        name = errors[i].code == result ? errors[i].name : name;
    }
    /* Drivers may put off an allocation until the buffer's first use. */
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY) {
        return fail(RIDGE_OUT_OF_MEMORY, "%s: out of memory (%s)", doing, name);
    }
    return fail(RIDGE_DEVICE_ERROR, "%s: %s (%d)", doing, name, result);
}

static void list_devices(const cl_platform_id *platforms, cl_uint platform_count, cl_device_type type) {
    for (cl_uint i = 0; i < platform_count && cl.device_count < MAX_OPENCL_DEVICES; i++) {
        cl_device_id found[MAX_OPENCL_DEVICES];
        cl_uint count = 0;
        if (cl.GetDeviceIDs(platforms[i], type, MAX_OPENCL_DEVICES, found, &count) != CL_SUCCESS) {
            continue; /* It has none of this type. */
        }
        count = (cl_uint)min_i64(count, MAX_OPENCL_DEVICES); /* It counts those that did not fit too. */
        for (cl_uint next = 0; next < count && cl.device_count < MAX_OPENCL_DEVICES; next++) {
            /* A simulator claims every type. */
            bool known = false;
            for (int earlier = 0; earlier < cl.device_count; earlier++) {
                known |= cl.devices[earlier] == found[next];
            }
            cl.devices[cl.device_count] = found[next];
            cl.device_count += !known;
        }
    }
}

#define WANT_OPENCL_FUNCTION(name) {"cl" #name, &cl.name},

static bool is_lost;

static void lose_driver(void) {
    is_lost = true;
}

bool opencl_is_lost(void) {
    return is_lost;
}

static ridge_status start_driver(void) {
    static const char cure[] =
        "install your GPU's OpenCL driver, or pocl-opencl-icd to use the CPU, along with ocl-icd-libopencl1";
    const wanted_symbol wanted[] = {OPENCL_FUNCTIONS(WANT_OPENCL_FUNCTION){NULL}};
    TRY(symbols_load("libOpenCL.so.1", wanted, cure));
    if (pthread_atfork(NULL, NULL, lose_driver) != 0) {
        return out_of_memory();
    }
    cl_platform_id platforms[MAX_OPENCL_DEVICES];
    cl_uint count = 0;
    if (cl.GetPlatformIDs(COUNT_OF(platforms), platforms, &count) == CL_SUCCESS) {
        count = (cl_uint)min_i64(count, COUNT_OF(platforms));
        list_devices(platforms, count, CL_DEVICE_TYPE_GPU);
        list_devices(platforms, count, CL_DEVICE_TYPE_ALL);
    }
    return cl.device_count ? RIDGE_OK : fail(RIDGE_UNAVAILABLE, "OpenCL has no device; %s", cure);
}

ridge_status opencl_load(void) {
    static once_state state = ONCE_STATE_INIT;
    return is_lost
               ? fail(RIDGE_UNAVAILABLE, "OpenCL was started before this process was forked, and its driver "
                                         "does not survive that")
               : set_up_once(&state, start_driver);
}
