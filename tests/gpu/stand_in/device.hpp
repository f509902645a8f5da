// What CUDA C++ and HIP have built in, for a program that runs on the CPU. It includes next to nothing, since
// it is compiled with every program.
#pragma once

#include "kernel.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED const emulated_gpu *gpu;
const emulated_gpu *gpu;

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("shared_memory")))
#define threadIdx (gpu->thread)
#define blockIdx (gpu->block)
#define blockDim (gpu->block_size)
#define gridDim (gpu->grid_size)

// The linker marks the ends of the section, which this makes sure of having.
__shared__ __attribute__((used)) char some_shared_memory;
extern "C" __attribute__((visibility("hidden"))) char __start_shared_memory[], __stop_shared_memory[];

static void spoil_shared_memory() {
    __builtin_memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
}

// ---- Vectors, with a GPU's alignment, which the compiled program checks ----

#define VECTORS(name, type)                                                                                  \
    struct alignas(8) name##2 {                                                                              \
        type x, y;                                                                                           \
    };                                                                                                       \
    struct alignas(16) name##4 {                                                                             \
        type x, y, z, w;                                                                                     \
    };                                                                                                       \
    inline name##2 make_##name##2(type x, type y) {                                                          \
        return {x, y};                                                                                       \
    }                                                                                                        \
    inline name##4 make_##name##4(type x, type y, type z, type w) {                                          \
        return {x, y, z, w};                                                                                 \
    }
VECTORS(float, float)
VECTORS(int, int)
VECTORS(uint, unsigned)

// ---- Arithmetic ----

#define UNARY(name)                                                                                          \
    inline float name(float a) {                                                                             \
        return __builtin_##name##f(a);                                                                       \
    }                                                                                                        \
    inline double name(double a) {                                                                           \
        return __builtin_##name(a);                                                                          \
    }
UNARY(fabs);
UNARY(floor);
UNARY(ceil);
UNARY(trunc);
UNARY(rint);
UNARY(sqrt);
UNARY(exp);
UNARY(erfc);

inline float fmod(float a, float b) {
    return __builtin_fmodf(a, b);
}
inline double fmod(double a, double b) {
    return __builtin_fmod(a, b);
}
inline float fma(float a, float b, float c) {
    return __builtin_fmaf(a, b, c);
}
inline double fma(double a, double b, double c) {
    return __builtin_fma(a, b, c);
}

template <typename A, typename B>
auto min(A a, B b) {
    return a < b ? a : b;
}
template <typename A, typename B>
auto max(A a, B b) {
    return a > b ? a : b;
}
inline int abs(int a) {
    return a < 0 ? -a : a;
}

#define fmaf __builtin_fmaf
#define signbit __builtin_signbit
#define __popc __builtin_popcount
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))
#define __double_as_longlong(value) __builtin_bit_cast(long long, (double)(value))

inline int __clz(int bits) {
    return bits ? __builtin_clz(bits) : 32;
}
inline unsigned __umulhi(unsigned a, unsigned b) {
    return (uint64_t)a * b >> 32;
}
inline uint64_t __umul64hi(uint64_t a, uint64_t b) {
    return (unsigned __int128)a * b >> 64;
}

// ---- Between threads ----

template <typename T>
T atomicAdd(T *address, T value) {
    return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
}
template <typename T>
T atomicCAS(T *address, T old, T value) {
    return __sync_val_compare_and_swap(address, old, value);
}

#define __syncthreads() gpu->block_barrier()

#ifdef __HIP__
#define __ballot(mine) gpu->vote(mine)
#define __builtin_amdgcn_wave_barrier() gpu->vote(false)
#define __builtin_amdgcn_fence(...)
#else
#define __syncwarp() gpu->vote(false)
#define __ballot_sync(mask, mine) ((mask) == 0xffffffff ? (unsigned)gpu->vote(mine) : (__builtin_trap(), 0))
#define __cvta_generic_to_shared(pointer) ((const char *)(pointer)-__start_shared_memory)
#define __cvta_shared_to_generic(offset) (__start_shared_memory + (offset))

// compile.py turns each `asm` statement into a call: its instruction is the name, and its operands follow.
inline void ptx_cvt_f32_f16(float &to, unsigned short from) {
    to = __builtin_bit_cast(_Float16, from);
}
inline void ptx_cvt_rn_f16_f32(unsigned short &to, float from) {
    to = __builtin_bit_cast(unsigned short, (_Float16)from);
}
inline void ptx_cp_async_ca_shared_global(unsigned to, const void *from, int bytes, int present_bytes) {
    gpu->start_copy(__cvta_shared_to_generic(to), from, bytes, present_bytes);
}
#define ptx_cp_async_cg_shared_global ptx_cp_async_ca_shared_global
#define ptx_cp_async_commit_group() gpu->end_group()
#define ptx_cp_async_wait_group(groups) gpu->wait_for_groups(groups)
#endif

// ---- Launching ----

template <typename T>
constexpr bool is_pointer = false;
template <typename T>
constexpr bool is_pointer<T *> = true;

template <auto KERNEL, typename... Parameters>
void run_with(void **arguments) {
    // Braces make the arguments be taken in order.
    struct call {
        call(Parameters... values) {
            KERNEL(values...);
        }
    };
    call{*static_cast<Parameters *>(*arguments++)...};
}

template <auto KERNEL, typename... Parameters>
constexpr kernel_facts facts_of(void (*)(Parameters...), unsigned max_threads, unsigned /* blocks */ = 0) {
    return {run_with<KERNEL, Parameters...>,
            spoil_shared_memory,
            max_threads,
            sizeof...(Parameters),
            {{sizeof(Parameters), is_pointer<Parameters>}...}};
}
