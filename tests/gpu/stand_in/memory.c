/* The stand-in's memory. A block of it ends, to within 16 bytes, at a page that cannot be touched. */
#include "core.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ALIGNMENT = 16, MOST_SPOILED_BYTES = 4 << 20 };

static int allocations;

int stand_in_allocations(void) {
    return allocations;
}

static size_t rounded(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static char *first_page_of(const object *memory) {
    return memory->data - (uintptr_t)memory->data % PAGE;
}

static void protect(const object *memory, bool exposed) {
    REQUIRE(mprotect(first_page_of(memory), rounded(memory->size, PAGE),
                     exposed ? PROT_READ | PROT_WRITE : PROT_NONE) == 0);
}

void expose_memory(CUcontext context, bool exposed) {
    for (const object *each = live_objects; each; each = each->next_live) {
        if (each->kind == MEMORY && each->context == context) {
            protect(each, exposed);
        }
    }
}

CUresult allocate_memory(size_t size, object **made) {
    REQUIRE(size > 0);
    CUcontext context = current_context();
    if (size > MEMORY_BYTES - context->used) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    context->used += size;
    const size_t span = rounded(size, PAGE);
    char *pages =
        mmap(NULL, span + 2 * (size_t)PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    object *memory = *made = create(MEMORY, context);
    memory->data = pages + PAGE + span - rounded(size, ALIGNMENT);
    memory->size = size;
    protect(memory, true);
    memset(memory->data, 0xff, size < MOST_SPOILED_BYTES ? size : MOST_SPOILED_BYTES);
    protect(memory, false);
    return CUDA_SUCCESS;
}

void release_memory(object *memory) {
    memory->context->used -= memory->size;
    munmap(first_page_of(memory) - PAGE, rounded(memory->size, PAGE) + 2 * (size_t)PAGE);
    destroy(memory);
}

object *memory_around(const void *address, size_t size) {
    for (object *each = live_objects; each; each = each->next_live) {
        const uintptr_t offset = (uintptr_t)address - (uintptr_t)each->data;
        if ((each->kind == MEMORY || each->kind == PINNED) && each->context == current_context() &&
            offset <= each->size && size <= each->size - offset) {
            return each;
        }
    }
    return NULL;
}

CUresult core_MemGetInfo(size_t *free_bytes, size_t *total) {
    LOCKED();
    *free_bytes = MEMORY_BYTES - current_context()->used;
    *total = MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult core_MemAlloc(CUdeviceptr *address, size_t size) {
    MAY_FAIL();
    require_no_strict_capture();
    object *memory = NULL;
    CUresult result = allocate_memory(size, &memory);
    *address = memory ? (uintptr_t)memory->data : 0;
    allocations++;
    return result;
}

CUresult core_MemFree(CUdeviceptr address) {
    LOCKED();
    object *memory = find(memory_around((void *)address, 0), MEMORY);
    REQUIRE(memory->data == (char *)address && !memory->owner);
    REQUIRE(!has_queued_work(memory->context) || has_waited_for_context());
    release_memory(memory);
    return CUDA_SUCCESS;
}

CUresult core_MemAllocHost(void **host, size_t size) {
    MAY_FAIL();
    require_no_strict_capture();
    object *pinned = create(PINNED, current_context());
    *host = pinned->data = malloc(size);
    pinned->size = size;
    return CUDA_SUCCESS;
}

CUresult core_MemFreeHost(void *host) {
    LOCKED();
    finish_context(current_context());
    destroy(find(memory_around(host, 0), PINNED));
    free(host);
    return CUDA_SUCCESS;
}

CUresult core_MemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    MAY_FAIL();
    require_no_strict_capture();
    const CUmemPoolProps plain = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                  CU_MEM_HANDLE_TYPE_NONE,
                                  {CU_MEM_LOCATION_TYPE_DEVICE, current_context()->gpu}};
    REQUIRE(memcmp((const char *)properties, (const char *)&plain, sizeof plain) == 0);
    *pool = (CUmemoryPool)create(POOL, current_context());
    return CUDA_SUCCESS;
}

CUresult core_MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    MAY_FAIL();
    find(pool, POOL);
    REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && *(cuuint64_t *)value > 0);
    return CUDA_SUCCESS;
}

CUresult core_MemPoolDestroy(CUmemoryPool pool) {
    LOCKED();
    destroy(find(pool, POOL));
    return CUDA_SUCCESS;
}
