/* FBGEMM's float16 and int8 layers, called as PyTorch's dynamically quantized ones call them, but with every
 * buffer made beforehand. */
extern "C" {
#include "suites/linear_peer.h"
}

#include "../integer_weights.hpp"

/* Debian's asmjit is older than this macro. FBGEMM's headers only name its types. */
#include <asmjit/core.h>
#ifndef ASMJIT_LIBRARY_MAKE_VERSION
#define ASMJIT_LIBRARY_MAKE_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#endif

#include <fbgemm/Fbgemm.h>
#include <fbgemm/FbgemmFP16.h>
#include <fbgemm/QuantUtils.h>
#include <memory>
#include <numeric>
#include <omp.h>

using packed_x = fbgemm::PackAWithQuantRowOffset<uint8_t>;

struct linear_peer_layer {
    int m, n, k, threads;
    std::unique_ptr<fbgemm::PackedGemmMatrixFP16> halves;

    std::unique_ptr<fbgemm::PackBMatrix<int8_t>> bytes;
    std::vector<float> scales;
    std::vector<int32_t> zero_points, column_sums;
    struct buffers {
        std::unique_ptr<uint8_t, void (*)(void *)> x{
            static_cast<uint8_t *>(fbgemm::fbgemmAlignedAlloc(64, packed_x::packedBufferSize())),
            fbgemm::fbgemmAlignedFree};
        std::vector<int32_t> row_sums = std::vector<int32_t>(packed_x::rowOffsetBufferSize());
    };
    std::vector<buffers> of_thread;
};

namespace {

void pack_bytes(linear_peer_layer &self, const ridge_linear_options &options) {
    const integer_weights weights(options, options.k, 127);
    self.bytes = std::make_unique<fbgemm::PackBMatrix<int8_t>>(fbgemm::matrix_op_t::Transpose, self.k, self.n,
                                                               weights.codes.data(), self.k);
    self.scales = weights.scales;
    self.zero_points.resize(self.n);
    for (auto row = weights.codes.begin(); row != weights.codes.end(); row += self.k) {
        self.column_sums.push_back(std::accumulate(row, row + self.k, 0));
    }
    self.of_thread.resize(self.threads);
}

const char *create(const ridge_linear_options *options, const ridge_linear_problem *problem, int32_t threads,
                   linear_peer_layer **layer) try {
    auto self = std::make_unique<linear_peer_layer>(linear_peer_layer{
        static_cast<int>(problem->m), static_cast<int>(options->n), static_cast<int>(options->k), threads});
    if (options->storage == RIDGE_STORAGE_FLOAT16) {
        self->halves = std::make_unique<fbgemm::PackedGemmMatrixFP16>(fbgemm::matrix_op_t::Transpose, self->k,
                                                                      self->n, 1.0F, options->weight);
    } else {
        pack_bytes(*self, *options);
    }
    *layer = self.release();
    return nullptr;
} catch (const std::exception &error) {
    static std::string reason;
    return (reason = error.what()).c_str();
}

void run_part(linear_peer_layer &self, const float *x, float *y, fbgemm::TensorQuantizationParams of_x,
              int part) {
    if (self.halves) {
        fbgemm::cblas_gemm_compute(fbgemm::matrix_op_t::NoTranspose, self.m, x, *self.halves, 0, y, part,
                                   self.threads);
        return;
    }
    auto &own = self.of_thread[part];
    packed_x rows(fbgemm::matrix_op_t::NoTranspose, self.m, self.k, x, self.k, own.x.get(), of_x.scale,
                  of_x.zero_point, 1, own.row_sums.data());
    fbgemm::DoNothing<float, float> nothing;
    const fbgemm::ReQuantizeForFloat<false, fbgemm::QuantizationGranularity::OUT_CHANNEL> to_floats(
        nothing, of_x.scale, self.scales.data(), of_x.zero_point, self.zero_points.data(),
        rows.getRowOffsetBuffer(), self.column_sums.data(), nullptr, self.n);
    fbgemm::fbgemmPacked(rows, *self.bytes, y, reinterpret_cast<int32_t *>(y), self.n, to_floats, part,
                         self.threads);
}

const char *run(linear_peer_layer *self, const void *given, float *y) {
    const auto *x = static_cast<const float *>(given);
    fbgemm::TensorQuantizationParams of_x{};
    if (self->bytes) {
        float low = 0, high = 0;
        fbgemm::FindMinMax(x, &low, &high, int64_t{self->m} * self->k);
        of_x = fbgemm::ChooseQuantizationParams(low, high, 0, 127);
    }
    if (self->threads == 1) {
        run_part(*self, x, y, of_x, 0);
        return nullptr;
    }
#pragma omp parallel num_threads(self->threads)
    run_part(*self, x, y, of_x, omp_get_thread_num());
    return nullptr;
}

const char *describe(const linear_peer_layer *self) {
    return self->halves ? "cblas_gemm_compute" : "fbgemmPacked, with x in 7 bits";
}

void destroy(linear_peer_layer *self) {
    delete self;
}

} // namespace

PLUGIN_EXPORT const linear_peer ridge_plugin = {PLUGIN_HEADER, create, run, describe, destroy};
