/* Comes before every GPU program, so that one source is CUDA C++, HIP and OpenCL C 1.2:
 *
 *     KERNEL(256) scale(BUFFER(float, values), long count, float factor) {
 *         BIND(float, values);
 *         long i = BLOCK_ID * 256L + THREAD_ID;
 *         ...
 *
 * BUFFER matches a BUFFER_ARGUMENT, which OpenCL passes as a handle and an offset that BIND then joins.
 * `long` has 64 bits. CUDA's vectors have no operators, so work on .x to .w. Nothing is fused unless it calls
 * fma. HIP counts as CUDA, except where it asks for __HIP__. */
#ifndef __OPENCL_VERSION__

#if defined(__HIP__) && !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define KERNEL(block_threads) extern "C" __global__ void __launch_bounds__(block_threads)
#ifdef __HIP__
/* HIP's second bound counts waves, and its compiler does not spill to fit more. */
#define KERNEL_FOR_BLOCKS(block_threads, blocks) KERNEL(block_threads)
#else
/* May use all the registers that leave room for this many blocks. Unasked, ptxas spills a few to fit more. */
#define KERNEL_FOR_BLOCKS(block_threads, blocks)                                                             \
    extern "C" __global__ void __launch_bounds__(block_threads, blocks)
#endif
#define KERNEL_OF_ANY_SIZE extern "C" __global__ void __launch_bounds__(1024)
#define FUNCTION static __device__ __forceinline__
#define BUFFER(type, name) type *__restrict__ name
#define BIND(type, name)
#define GLOBAL            /* Qualifies a pointer to device memory, */
#define LOCAL             /* and one to a block's memory, */
#define SHARED __shared__ /* which this declares, at the top of a kernel. */
#define BARRIER() __syncthreads()

#define THREAD_ID threadIdx.x
#define BLOCK_THREADS blockDim.x
#define BLOCK_ID blockIdx.x
#define BLOCK_COUNT gridDim.x
#define BLOCK_ID_Y blockIdx.y
#define BLOCK_COUNT_Y gridDim.y

#define as_float(bits) __uint_as_float(bits)
#define as_uint(value) __float_as_uint(value)
#define popcount(bits) __popc(bits)
#define mul_hi_32(a, b) __umulhi(a, b)
#define mul_hi_64(a, b) __umul64hi(a, b)
#define atomic_add_32(address, value) atomicAdd((uint *)(address), (uint)(value))
#define atomic_add_64(address, value) atomicAdd((unsigned long long *)(address), (unsigned long long)(value))
#define atomic_compare_swap_32(address, old, value) atomicCAS((uint *)(address), (uint)(old), (uint)(value))

#ifdef __HIP__
FUNCTION float float_from_half(ushort bits) {
    return __builtin_bit_cast(_Float16, bits);
}

FUNCTION ushort half_from_float(float value) {
    return __builtin_bit_cast(ushort, (_Float16)value);
}
#else
FUNCTION float float_from_half(ushort bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

FUNCTION ushort half_from_float(float value) {
    ushort bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

#else

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

#define KERNEL(block_threads) __kernel __attribute__((reqd_work_group_size(block_threads, 1, 1))) void
#define KERNEL_FOR_BLOCKS(block_threads, blocks) KERNEL(block_threads)
#define KERNEL_OF_ANY_SIZE __kernel void
#define FUNCTION static inline __attribute__((always_inline))
#define BUFFER(type, name) __global type *name, ulong name##_offset
#define BIND(type, name) name = (__global type *)((__global char *)name + name##_offset)
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

#define THREAD_ID ((uint)get_local_id(0))
#define BLOCK_THREADS ((uint)get_local_size(0))
#define BLOCK_ID ((uint)get_group_id(0))
#define BLOCK_COUNT ((uint)get_num_groups(0))
#define BLOCK_ID_Y ((uint)get_group_id(1))
#define BLOCK_COUNT_Y ((uint)get_num_groups(1))

#define make_float2(x, y) ((float2)(x, y))
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define make_uint2(x, y) ((uint2)(x, y))
#define make_uint4(x, y, z, w) ((uint4)(x, y, z, w))
#define mul_hi_32(a, b) mul_hi((uint)(a), (uint)(b))
#define mul_hi_64(a, b) mul_hi((ulong)(a), (ulong)(b))
#define atomic_add_32(address, value) atomic_add((volatile __global uint *)(address), (uint)(value))
#define atomic_add_64(address, value) atom_add((volatile __global ulong *)(address), (ulong)(value))
#define atomic_compare_swap_32(address, old, value)                                                          \
    atomic_cmpxchg((volatile __global uint *)(address), (uint)(old), (uint)(value))

FUNCTION float float_from_half(ushort bits) {
    return vload_half(0, (const half *)&bits);
}

FUNCTION ushort half_from_float(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

#endif

#define UNROLL _Pragma("unroll")

/* As in core/floats.h, with the numbers of ridge_dtype. */
enum { DTYPE_FLOAT16 = 10, DTYPE_BFLOAT16 = 11, DTYPE_FLOAT32 = 12 };

FUNCTION float load_float(int dtype, const GLOBAL uchar *elements, long position) {
    if (dtype == DTYPE_FLOAT32) {
        return ((const GLOBAL float *)elements)[position];
    }
    ushort bits = ((const GLOBAL ushort *)elements)[position];
    return dtype == DTYPE_FLOAT16 ? float_from_half(bits) : as_float((uint)bits << 16);
}

FUNCTION void store_float(int dtype, GLOBAL uchar *elements, long position, float value) {
    uint bits = as_uint(value);
    if (dtype == DTYPE_FLOAT32) {
        ((GLOBAL float *)elements)[position] = value;
    } else if (dtype == DTYPE_FLOAT16) {
        ((GLOBAL ushort *)elements)[position] = half_from_float(value);
    } else {
        uint rounded = value != value ? bits | 0x00400000u : bits + 0x7fffu + (bits >> 16 & 1);
        ((GLOBAL ushort *)elements)[position] = (ushort)(rounded >> 16);
    }
}
