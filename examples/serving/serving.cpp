// Serves every table of a table file from several threads, as the embedding stage of a recommender does.
//
//     serving TABLES.safetensors [THREADS]
//
// A file that does not exist is first filled with random tables. The threads share the loaded file and its
// tables, and nothing else: no lookup takes a lock or allocates.
#include <ridge/ridge.h>

#include <chrono>
#include <cstdio>
#include <filesystem>
#include <future>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int64_t batch_size = 64;
constexpr int longest_bag = 40;
constexpr int requests_per_thread = 200;

void check(ridge_status status) {
    if (status != RIDGE_OK) {
        throw std::runtime_error(ridge_last_error());
    }
}

// Eight tables of different widths, with 70% of their rows pruned.
void write_random_tables(const char *path, uint32_t seed) {
    constexpr int table_count = 8;
    constexpr int64_t row_count = 20000;
    struct made_table {
        std::string name;
        std::vector<uint8_t> rows;
        std::vector<int32_t> mapping = std::vector<int32_t>(row_count);
        ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    };
    std::vector<made_table> tables(table_count);
    std::vector<const char *> names;
    std::vector<const ridge_embedding_layout *> layouts;
    std::mt19937 random(seed);
    for (made_table &table : tables) {
        ridge_embedding_layout &layout = table.layout;
        layout.bits = 2 << names.size() % 3;
        layout.dim = 16 << names.size() % 4;
        std::vector<float> weights(row_count * layout.dim);
        for (float &weight : weights) {
            weight = std::uniform_real_distribution<float>(-1, 1)(random);
        }
        std::vector<uint8_t> keep(row_count);
        table.rows.resize(row_count * ridge_embedding_row_bytes(layout.bits, layout.dim));
        check(ridge_embedding_keep_by_norm(nullptr, layout.dim, row_count, weights.data(), 0.7, keep.data()));
        check(ridge_embedding_quantize(nullptr, layout.bits, layout.dim, row_count, weights.data(),
                                       table.rows.data()));
        check(ridge_embedding_prune(nullptr, layout.bits, layout.dim, row_count, keep.data(),
                                    table.rows.data(), table.mapping.data(), &layout.row_count));
        layout.rows = table.rows.data();
        layout.mapping = table.mapping.data();
        layout.mapping_count = row_count;
        table.name = "feature_" + std::to_string(names.size());
        names.push_back(table.name.c_str());
        layouts.push_back(&layout);
    }
    check(ridge_table_file_save(path, names.data(), layouts.data(), table_count));
}

// A bag for each table and each sample: the first table's whole batch, then the second's, and so on.
struct request {
    std::vector<int64_t> indices;
    std::vector<int32_t> lengths;
};

class model {
  public:
    explicit model(const char *path) {
        ridge_table_file *opened = nullptr;
        check(ridge_table_file_open(path, &opened));
        file.reset(opened);
        while (const char *name = ridge_table_file_name(opened, static_cast<int64_t>(tables.size()))) {
            ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
            ridge_embedding_table *table = nullptr;
            check(ridge_table_file_layout(opened, name, &layout));
            check(ridge_embedding_table_create(nullptr, &layout, &table));
            owners.emplace_back(table, ridge_embedding_table_destroy);
            tables.push_back(table);
            index_limits.push_back(layout.mapping ? layout.mapping_count : layout.row_count);
            width += layout.dim;
        }
    }

    // A null context means the calling thread, which suits a server that has threads of its own.
    void pool(const request &bags, std::vector<float> &output, const char *variant = nullptr) const {
        output.resize(batch_size * width);
        ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
        problem.batch_size = batch_size;
        problem.indices = bags.indices.data();
        problem.index_count = static_cast<int64_t>(bags.indices.size());
        problem.bags = bags.lengths.data();
        problem.bag_dtype = RIDGE_INT32;
        problem.bag_form = RIDGE_BAG_LENGTHS;
        problem.output = output.data();
        problem.variant = variant;
        check(ridge_embedding_lookup(nullptr, tables.data(), static_cast<int64_t>(tables.size()), &problem));
    }

    request random_request(std::mt19937 &random) const {
        request bags;
        for (int64_t limit : index_limits) {
            for (int64_t sample = 0; sample < batch_size; sample++) {
                bags.lengths.push_back(
                    std::uniform_int_distribution<int32_t>(0, limit ? longest_bag : 0)(random));
                for (int32_t i = 0; i < bags.lengths.back(); i++) {
                    bags.indices.push_back(std::uniform_int_distribution<int64_t>(0, limit - 1)(random));
                }
            }
        }
        return bags;
    }

  private:
    // The tables borrow the file's memory, so it is declared first and closed last.
    std::unique_ptr<ridge_table_file, decltype(&ridge_table_file_close)> file{nullptr,
                                                                              ridge_table_file_close};
    std::vector<std::unique_ptr<ridge_embedding_table, decltype(&ridge_embedding_table_destroy)>> owners;
    std::vector<ridge_embedding_table *> tables;
    std::vector<int64_t> index_limits;
    int64_t width = 0;
};

// Returns the mean seconds that a request took, after checking some answers against the plain code.
double serve(const model &served, uint32_t seed) {
    std::mt19937 random(seed);
    std::vector<float> output, expected;
    std::chrono::duration<double> busy{0};
    for (int number = 0; number < requests_per_thread; number++) {
        request bags = served.random_request(random);
        auto start = std::chrono::steady_clock::now();
        served.pool(bags, output);
        busy += std::chrono::steady_clock::now() - start;
        if (number % 50 == 0) {
            served.pool(bags, expected, "reference");
            if (output != expected) {
                throw std::runtime_error("an answer differs from the reference");
            }
        }
    }
    return busy.count() / requests_per_thread;
}

} // namespace

int main(int count, char **arguments) try {
    if (count < 2 || count > 3) {
        throw std::runtime_error("usage: serving TABLES.safetensors [THREADS]");
    }
    if (!std::filesystem::exists(arguments[1])) {
        write_random_tables(arguments[1], 0);
    }
    const model served(arguments[1]);
    std::vector<std::future<double>> threads(count == 3 ? std::stoul(arguments[2]) : 4);
    for (uint32_t i = 0; i < threads.size(); i++) {
        threads[i] = std::async(std::launch::async, serve, std::cref(served), i);
    }
    for (size_t i = 0; i < threads.size(); i++) {
        std::printf("thread %zu: %d requests, %.1f us each\n", i, requests_per_thread,
                    threads[i].get() * 1e6);
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "serving: %s\n", error.what());
    return 1;
}
