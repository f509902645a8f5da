/* A CUDA benchmark of your own, which works in place. Build it with: nvcc -O3 saxpy.cu -lridge_main -lridge
 *
 * The case's GPU is the current one, and variants get device pointers. */
#include <math.h>
#include <ridge/bench.h>

static const float scale = 1.5f;
static const int block_threads = 256;

__global__ void saxpy(float a, const float *x, float *y, int64_t count) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        y[i] = fmaf(a, x[i], y[i]);
    }
}

__global__ void saxpy4(float a, const float4 *x, float4 *y, int64_t count) {
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float4 u = x[i], v = y[i];
        y[i] = make_float4(fmaf(a, u.x, v.x), fmaf(a, u.y, v.y), fmaf(a, u.z, v.z), fmaf(a, u.w, v.w));
    }
}

static ridge_status checked(cudaError_t error) {
    return error == cudaSuccess ? RIDGE_OK : ridge_fail(RIDGE_DEVICE_ERROR, "%s", cudaGetErrorString(error));
}

static unsigned blocks_for(int64_t count) {
    return (unsigned)((count + block_threads - 1) / block_threads);
}

/* On the stream that Ridge provides. */
static ridge_status scalar(const ridge_call *call) {
    cudaStream_t stream = (cudaStream_t)ridge_context_stream(call->context);
    saxpy<<<blocks_for(call->count), block_threads, 0, stream>>>(scale, (const float *)call->inputs[0],
                                                                 (float *)call->outputs[0], call->count);
    return checked(cudaGetLastError());
}

/* On a stream of your own, which the variant names. */
static ridge_status vectorised(const ridge_call *call) {
    saxpy4<<<blocks_for(call->count / 4), block_threads, 0, (cudaStream_t)call->data>>>(
        scale, (const float4 *)call->inputs[0], (float4 *)call->outputs[0], call->count / 4);
    return checked(cudaGetLastError());
}

/* These two run on the host, with host pointers. */
static ridge_status fill(const ridge_call *call) {
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->inputs[0])[i] = (float)((i + call->seed % 1001) % 1001) / 7;
        ((float *)call->inputs[1])[i] = (float)((i + call->seed % 4099) % 4099 % 13);
    }
    return RIDGE_OK;
}

static ridge_status reference(const ridge_call *call) {
    const float *x = (const float *)call->inputs[0];
    float *y = (float *)call->outputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        y[i] = fmaf(scale, x[i], y[i]);
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench) {
    int64_t n = ridge_case_integer(bench, "million", 1, 10000) * 1000000;
    ridge_case_input(bench, n * sizeof(float));
    ridge_case_in_place(bench, RIDGE_FLOAT32, n);
    ridge_case_work(bench, RIDGE_WORK(.bytes = 12.0 * n, .bytes_written = 4.0 * n, .flops = 2.0 * n));
    ridge_case_method(bench, RIDGE_METHOD(.baseline = "scalar", .fill = fill, .reference = reference));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "scalar", .run = scalar));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "float4", .run = vectorised, .data = cudaStreamPerThread,
                                            .stream = cudaStreamPerThread));
    return RIDGE_OK;
}

static const ridge_axis axes[] = {{"million", "1,16,128"}, {"cache", "warm,cold"}, {0}};

const ridge_benchmark ridge_benchmarks[] = {RIDGE_BENCHMARK_ON("cuda", "example", "saxpy", axes, declare),
                                            {0}};
