/* FBGEMM's generated embedding kernels as a peer (suites/embedding_peer.h). A *whole* table has a row for
 * every index. A *pruned* one has a mapping from indices to the rows that it kept, which FBGEMM either
 * follows inside its kernel, or applies to the indices beforehand (`remap`). */
extern "C" {
#include "suites/embedding_peer.h"
}

#include <algorithm>
#include <fbgemm/FbgemmEmbedding.h>
#include <vector>

struct fbgemm_lookup {
    virtual ~fbgemm_lookup() = default;
    virtual bool run(const fbgemm_arrays &arrays) = 0;
};

namespace {

template <typename Index>
class pruned_lookup final : public fbgemm_lookup {
  public:
    pruned_lookup(const fbgemm_problem &given, int32_t thread_count) : problem(given), threads(thread_count) {
        const auto [bits, dim, weighted, prefetch] =
            std::tuple(given.bits, given.dim, given.weighted, given.prefetch);
        if (!given.remap) {
            pruned = bits == 8
                         ? fbgemm::GenerateEmbeddingSpMDMRowWiseSparse<uint8_t, Index, Index>(dim, weighted,
                                                                                              false, prefetch)
                         : fbgemm::GenerateEmbeddingSpMDMNBitRowWiseSparse<Index, Index>(bits, dim, weighted,
                                                                                         false, prefetch);
            return;
        }
        whole = bits == 8
                    ? fbgemm::GenerateEmbeddingSpMDM<uint8_t, Index, Index>(dim, weighted, false, prefetch)
                    : fbgemm::GenerateEmbeddingSpMDMNBit<Index, Index>(bits, dim, weighted, false, prefetch);
        kept_indices.resize(given.index_count);
        kept_weights.resize(given.index_count);
        own_offsets.resize(given.bag_count + threads);
        kept_offsets.resize(given.bag_count + threads);
    }

    /* The pruned kernels use one thread, so the bags are shared out here, by their numbers of indices. */
    bool run(const fbgemm_arrays &arrays) override {
        if (threads == 1) {
            return run_bags(arrays, 0, 0, problem.bag_count);
        }
        bool fine = true;
#pragma omp parallel for num_threads(threads) reduction(&& : fine)
        for (int part = 0; part < threads; part++) {
            fine = run_bags(arrays, part, first_bag_of(arrays, part), first_bag_of(arrays, part + 1)) && fine;
        }
        return fine;
    }

  private:
    int64_t first_bag_of(const fbgemm_arrays &arrays, int part) const {
        const auto *offsets = static_cast<const Index *>(arrays.offsets);
        return std::lower_bound(offsets, offsets + problem.bag_count, problem.index_count * part / threads) -
               offsets;
    }

    bool run_bags(const fbgemm_arrays &arrays, int part, int64_t first, int64_t end) {
        const Index *offsets = static_cast<const Index *>(arrays.offsets) + first;
        const int64_t bags = end - first;
        const Index start = offsets[0];
        const Index *indices = static_cast<const Index *>(arrays.indices) + start;
        const float *weights = problem.weighted ? arrays.weights + start : nullptr;
        const auto *rows = static_cast<const uint8_t *>(arrays.rows);
        float *output = arrays.output + first * problem.dim;
        if (!problem.remap) {
            return pruned(bags, offsets[bags] - start, problem.mapping_count, rows, indices, offsets, weights,
                          output, arrays.mapping);
        }
        if (start != 0) { /* The remapping wants offsets that start at 0. */
            Index *own = own_offsets.data() + first + part;
            std::transform(offsets, offsets + bags + 1, own,
                           [start](Index offset) { return offset - start; });
            offsets = own;
        }
        Index *new_offsets = kept_offsets.data() + first + part;
        float *new_weights = problem.weighted ? kept_weights.data() + start : nullptr;
        fbgemm::compressed_indices_remap<Index>(static_cast<int32_t>(bags + 1), indices, arrays.mapping,
                                                offsets, weights, kept_indices.data() + start, new_offsets,
                                                new_weights);
        return whole(bags, new_offsets[bags], problem.stored_rows, rows, kept_indices.data() + start,
                     new_offsets, new_weights, output);
    }

    fbgemm_problem problem;
    int32_t threads;
    typename fbgemm::EmbeddingSpMDMRowWiseSparseKernelSignature<uint8_t, Index, Index>::Type pruned;
    typename fbgemm::EmbeddingSpMDMKernelSignature<uint8_t, Index, Index>::Type whole;
    std::vector<Index> kept_indices, own_offsets, kept_offsets;
    std::vector<float> kept_weights;
};

/* As table-batched embeddings call it on a CPU: a kernel for each table's bags, which writes that table's
 * columns. */
template <typename Index>
class whole_lookup final : public fbgemm_lookup {
  public:
    whole_lookup(const fbgemm_problem &given, int32_t thread_count) : problem(given), threads(thread_count) {
        const int64_t width = given.dim * given.table_count,
                      row_bytes = given.table_bytes / given.stored_rows;
        kernel = given.bits == 8 ? fbgemm::GenerateEmbeddingSpMDMWithStrides<uint8_t, Index, Index>(
                                       given.dim, given.weighted, false, given.prefetch, false, true, width,
                                       row_bytes, !given.is_tbe)
                                 : fbgemm::GenerateEmbeddingSpMDMNBitWithStrides<Index, Index>(
                                       given.bits, given.dim, given.weighted, false, given.prefetch, false,
                                       true, width, row_bytes, !given.is_tbe);
    }

    bool run(const fbgemm_arrays &arrays) override {
        if (threads == 1) {
            return run_bags(arrays, 0, problem.bag_count);
        }
        bool fine = true;
#pragma omp parallel for num_threads(threads) reduction(&& : fine)
        for (int part = 0; part < threads; part++) {
            fine = run_bags(arrays, problem.bag_count * part / threads,
                            problem.bag_count * (part + 1) / threads) &&
                   fine;
        }
        return fine;
    }

  private:
    bool run_bags(const fbgemm_arrays &arrays, int64_t first, int64_t end) const {
        bool fine = true;
        for (int64_t table = 0; table < problem.table_count; table++) {
            const Index *offsets =
                static_cast<const Index *>(arrays.offsets) + table * problem.bag_count + first;
            fine = kernel(end - first, offsets[end - first] - offsets[0], problem.stored_rows,
                          static_cast<const uint8_t *>(arrays.rows) + table * problem.table_bytes,
                          static_cast<const Index *>(arrays.indices) + offsets[0], offsets,
                          problem.weighted ? arrays.weights + offsets[0] : nullptr,
                          arrays.output + (first * problem.table_count + table) * problem.dim) &&
                   fine;
        }
        return fine;
    }

    fbgemm_problem problem;
    int32_t threads;
    typename fbgemm::EmbeddingSpMDMKernelSignature<uint8_t, Index, Index>::Type kernel;
};

template <typename Index>
fbgemm_lookup *create_for(const fbgemm_problem &problem, int32_t threads) {
    if (problem.mapping_count == 0) {
        return new whole_lookup<Index>(problem, threads);
    }
    return new pruned_lookup<Index>(problem, threads);
}

fbgemm_lookup *create(const fbgemm_problem *problem, int32_t threads) try {
    return (problem->wide_indices ? create_for<int64_t> : create_for<int32_t>)(*problem, threads);
} catch (const std::exception &) {
    return nullptr;
}

bool run(fbgemm_lookup *lookup, const fbgemm_arrays *arrays) {
    return lookup->run(*arrays);
}

void destroy(fbgemm_lookup *lookup) {
    delete lookup;
}

} // namespace

PLUGIN_EXPORT const fbgemm_plugin ridge_plugin = {PLUGIN_HEADER, create, run, destroy};
