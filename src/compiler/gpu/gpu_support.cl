/* JavaScript's operations that C lacks, for compiled kernels. */
#if defined(cl_khr_fp64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#ifndef __OPENCL_VERSION__
#define clz(bits) __clz(bits)
/* Unless told that one block at a time will do, ptxas spills registers to fit more. */
#undef KERNEL
#define KERNEL(block_threads) extern "C" __global__ void __launch_bounds__(block_threads, 1)
#define RARE_FUNCTION static __device__ __noinline__
#define as_double(bits) __longlong_as_double((long long)(bits))
#define as_ulong(value) ((ulong)__double_as_longlong(value))
#else
#define RARE_FUNCTION static __attribute__((noinline))
#endif

#define NOT_A_NUMBER as_float(0x7fc00000u)
#define INFINITE as_float(0x7f800000u)

/* NaN wins, and -0 is less than 0. */
#define MINIMUM(a, b) ((a) != (a) || (a) < (b) || ((a) == (b) && signbit(a)) ? (a) : (b))
#define MAXIMUM(a, b) ((a) != (a) || (a) > (b) || ((a) == (b) && !signbit(a)) ? (a) : (b))
#define TO_INDEX(a) (fabs(a) < 2147483648.0f ? (int)(a) : -1)

/* Past 2^55 a float, and past 2^84 a double, is a multiple of 2^32. */
FUNCTION int float_to_int32(float a) {
    return fabs(a) < 0x1p62f ? (int)(uint)(long)a : 0;
}

/* On a device without doubles, one is its bits, and the library does the arithmetic. */
#if SOFTWARE_DOUBLES
typedef ulong wide;
#define BITS_OF(a) (a)
#define FROM_BITS(bits) (bits)
#else
typedef double wide;
#define BITS_OF(a) as_ulong(a)
#define FROM_BITS(bits) as_double(bits)

FUNCTION int double_to_int32(double a) {
    return fabs(a) < 0x1p94 ? (int)(uint)(long)(a - trunc(a * 0x1p-32) * 0x1p32) : 0;
}
#endif

/* The first thread to get here fills in the record. */
FUNCTION void report_fault(GLOBAL long *record, int kind, int position, int line, int column, long limit,
                           int x, int y, int z) {
    if (atomic_compare_swap_32(record, 0, kind) == 0) {
        record[1] = x;
        record[2] = y;
        record[3] = z;
        record[4] = position;
        record[5] = line;
        record[6] = column;
        record[7] = limit;
    }
}
