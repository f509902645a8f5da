/* oneDNN's matmul primitive, on the caller's own matrices. It is made in the first call, which is not timed.
 */
extern "C" {
#include "suites/matmul_peer.h"
}

#include "prepared.hpp"

namespace {

struct product {
    prepared_matmul matmul;
    dnnl::memory a, b, c;
};

const char *create(int32_t threads, void *stream, void **state) try {
    omp_set_num_threads(threads);
    *state = new product;
    return nullptr;
} catch (const std::exception &) {
    return "it cannot start";
}

dnnl::memory::desc matrix(int64_t rows, int64_t columns, int64_t leading, bool transposed) {
    return {{rows, columns},
            dnnl::memory::data_type::f32,
            transposed ? dnnl::memory::dims{1, leading} : dnnl::memory::dims{leading, 1}};
}

const char *multiply(void *state, const ridge_matmul_problem *problem) try {
    auto &[matmul, a, b, c] = *static_cast<product *>(state);
    if (!c) {
        const auto chosen = matmul.choose(matrix(problem->m, problem->k, problem->lda, problem->transpose_a),
                                          matrix(problem->k, problem->n, problem->ldb, problem->transpose_b),
                                          matrix(problem->m, problem->n, problem->ldc, false), {});
        a = matmul.add(DNNL_ARG_SRC, {chosen.src_desc(), matmul.engine, nullptr});
        b = matmul.add(DNNL_ARG_WEIGHTS, {chosen.weights_desc(), matmul.engine, nullptr});
        c = matmul.add(DNNL_ARG_DST, {chosen.dst_desc(), matmul.engine, nullptr});
    }
    a.set_data_handle(const_cast<float *>(problem->a));
    b.set_data_handle(const_cast<float *>(problem->b));
    c.set_data_handle(problem->c);
    return matmul.run();
} catch (const std::exception &) {
    return "it has no matmul for this shape";
}

void destroy(void *state) {
    delete static_cast<product *>(state);
}

const char *describe() {
    static const std::string version = prepared_matmul::version();
    return version.c_str();
}

} // namespace

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, destroy, nullptr, describe};
