/* oneDNN's matmul primitive, with the weights reordered to the layout that it asks for. On a CPU it leaves
 * the quantizing of x to its caller, so that is here, with one scale for all rows, which is its fastest form.
 */
extern "C" {
#include "suites/linear_peer.h"
}

#include "../integer_weights.hpp"
#include "prepared.hpp"

#include <bit>
#include <cstring>
#include <memory>

using type = dnnl::memory::data_type;
using tag = dnnl::memory::format_tag;

struct linear_peer_layer {
    prepared_matmul matmul;
    dnnl::memory x, x_scale, y;
    int64_t x_count = 0;
    int32_t threads = 1;
    std::string description;
};

namespace {

constexpr int64_t int4_group = 32, values_per_thread = 1 << 15;

type type_of(ridge_storage storage) {
    constexpr type types[] = {type::f32, type::f16, type::bf16, type::s8, type::s4};
    return types[storage];
}

dnnl::memory converted(prepared_matmul &matmul, dnnl::memory from, const dnnl::memory::desc &to) {
    dnnl::memory result(to, matmul.engine);
    if (from.get_desc() == to) { /* oneDNN has no reorder for int4. */
        std::memcpy(result.get_data_handle(), from.get_data_handle(), to.get_size());
        return result;
    }
    dnnl::reorder(from, result).execute(matmul.stream, from, result);
    matmul.stream.wait();
    return result;
}

void add_integer_weights(prepared_matmul &matmul, const ridge_linear_options &options,
                         const dnnl::memory::desc &wanted) {
    const bool is_int4 = options.storage == RIDGE_STORAGE_INT4;
    const integer_weights weights(options, is_int4 ? int4_group : options.k, is_int4 ? 8 : 127);
    std::vector<uint8_t> codes(weights.codes.size());
    for (int64_t i = 0; i < options.k * options.n; i++) {
        const int8_t code = weights.codes[i % options.n * options.k + i / options.n];
        codes[is_int4 ? i / 2 : i] |= is_int4 ? (code & 15) << i % 2 * 4 : code;
    }
    const dnnl::memory given({{options.k, options.n}, type_of(options.storage), tag::ab}, matmul.engine,
                             codes.data());
    matmul.add(DNNL_ARG_WEIGHTS, converted(matmul, given, wanted));
    const dnnl::memory scales({{std::ssize(weights.scales)}, type::f32, tag::a}, matmul.engine);
    std::ranges::copy(weights.scales, static_cast<float *>(scales.get_data_handle()));
    matmul.add(DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales);
}

dnnl::primitive_attr attributes_for(const ridge_linear_options &options) {
    dnnl::primitive_attr attributes;
    if (options.storage == RIDGE_STORAGE_INT8) {
        attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 2);
    } else if (options.storage == RIDGE_STORAGE_INT4) {
        attributes.set_scales(DNNL_ARG_WEIGHTS, 3, {std::min(int4_group, options.k), 1}, type::f32);
    }
    if (options.compute == RIDGE_INT8) {
        attributes.set_scales_mask(DNNL_ARG_SRC, 0);
    } else if (options.storage >= RIDGE_STORAGE_INT8) {
        attributes.set_fpmath_mode(dnnl::fpmath_mode::strict, true);
    }
    return attributes;
}

const char *create(const ridge_linear_options *options, const ridge_linear_problem *problem, int32_t threads,
                   linear_peer_layer **layer) try {
    omp_set_num_threads(threads);
    auto self = std::make_unique<linear_peer_layer>();
    prepared_matmul &matmul = self->matmul;
    const int64_t m = problem->m, n = options->n, k = options->k;
    const bool quantizes = options->compute == RIDGE_INT8;
    const type x_type = quantizes ? type::u8 : problem->x_dtype == RIDGE_BFLOAT16 ? type::bf16 : type::f32;
    const auto chosen =
        matmul.choose({{m, k}, x_type, tag::ab}, {{k, n}, type_of(options->storage), tag::any},
                      {{m, n}, type::f32, tag::ab}, attributes_for(*options));
    if (std::strstr(chosen.impl_info_str(), "ref")) {
        return "it has only its reference code for these types on this processor";
    }
    if (options->storage >= RIDGE_STORAGE_INT8) {
        add_integer_weights(matmul, *options, chosen.weights_desc());
    } else {
        const dnnl::memory given({{k, n}, type::f32, tag::ba}, matmul.engine,
                                 const_cast<float *>(options->weight));
        matmul.add(DNNL_ARG_WEIGHTS, converted(matmul, given, chosen.weights_desc()));
    }
    if (quantizes) {
        self->x_scale =
            matmul.add(DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, {{{1}, type::f32, tag::a}, matmul.engine});
    }
    self->x = matmul.add(DNNL_ARG_SRC,
                         {chosen.src_desc(), matmul.engine, quantizes ? DNNL_MEMORY_ALLOCATE : nullptr});
    self->y = matmul.add(DNNL_ARG_DST, {chosen.dst_desc(), matmul.engine, nullptr});
    self->x_count = m * k;
    self->threads = static_cast<int32_t>(std::clamp<int64_t>(m * k / values_per_thread, 1, threads));
    self->description = prepared_matmul::version() + ", " + chosen.impl_info_str();
    *layer = self.release();
    return nullptr;
} catch (const std::exception &) {
    return "it has no matmul for these types on this processor";
}

/* Floats that are not negative are in the order of their bits. */
int32_t largest_bits(const float *x, int64_t count) {
    int32_t largest = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = std::max(largest, std::bit_cast<int32_t>(x[i]));
    }
    return largest;
}

/* To seven bits, which no processor's sums saturate on. */
void quantize(const float *__restrict x, int64_t count, float inverse, uint8_t *__restrict codes) {
    for (int64_t i = 0; i < count; i++) {
        codes[i] = static_cast<uint8_t>(std::bit_cast<int32_t>(x[i] * inverse + 0x1.8p23F));
    }
}

void quantize_x(linear_peer_layer &self, const float *x) {
    auto *codes = static_cast<uint8_t *>(self.x.get_data_handle());
    int32_t largest = 0;
    if (self.threads == 1) {
        largest = largest_bits(x, self.x_count);
        quantize(x, self.x_count, 127 / std::bit_cast<float>(largest), codes);
    } else {
#pragma omp parallel num_threads(self.threads)
        {
            const int64_t first = self.x_count * omp_get_thread_num() / self.threads;
            const int64_t count = self.x_count * (omp_get_thread_num() + 1) / self.threads - first;
            const int32_t own = largest_bits(x + first, count);
#pragma omp critical
            largest = std::max(largest, own);
#pragma omp barrier
            quantize(x + first, count, 127 / std::bit_cast<float>(largest), codes + first);
        }
    }
    *static_cast<float *>(self.x_scale.get_data_handle()) = std::bit_cast<float>(largest) / 127;
}

const char *run(linear_peer_layer *self, const void *x, float *y) {
    if (self->x_scale) {
        quantize_x(*self, static_cast<const float *>(x));
    } else {
        self->x.set_data_handle(const_cast<void *>(x));
    }
    self->y.set_data_handle(y);
    return self->matmul.run();
}

const char *describe(const linear_peer_layer *self) {
    return self->description.c_str();
}

void destroy(linear_peer_layer *self) {
    delete self;
}

} // namespace

PLUGIN_EXPORT const linear_peer ridge_plugin = {PLUGIN_HEADER, create, run, describe, destroy};
