/* A safetensors file: as tensors, as a TorchRec checkpoint, and as a table file in which every index is then
 * looked up and every layer called. */
#include "fuzzing.h"

#include "core/half.h"
#include "core/random.h"
#include "io/safetensors.h"
#include "io/torchrec.h"

#include <ridge/table_file.h>

enum { LENGTH_BYTES = 8, WIDEST_LOOKUP = 1 << 12 };

static bool lies_in(mapped_file file, const uint8_t *first, int64_t stride, int64_t rows, int64_t bytes) {
    return rows == 0 || (first >= file.data && (rows - 1) * stride + bytes <= file.data + file.size - first);
}

static void check_torchrec_table(mapped_file file, const tensor_set *set, const named_tensor *weight,
                                 arena *scope) {
    torchrec_table table = {&weight->array,
                            tensor_set_find(set, arena_format(scope, "%s" TORCHREC_SCALES, weight->name)),
                            tensor_set_find(set, arena_format(scope, "%s" TORCHREC_BIASES, weight->name))};
    const int64_t count = weight->array.shape[0];
    for (table.bits = 2; table.bits <= 8; table.bits *= 2) {
        row_parts rows;
        if (find_torchrec_rows(&table, &rows) == RIDGE_OK) {
            EXPECT(lies_in(file, rows.codes, rows.code_stride, count, code_bytes(rows.bits, rows.dim)));
            EXPECT(lies_in(file, rows.scales, rows.scale_stride, count, 2));
            EXPECT(lies_in(file, rows.biases, rows.bias_stride, count, 2));
        }
    }
}

static void check_tensors(mapped_file file, arena *scope) {
    tensor_set set;
    if (!safetensors_has_magic(file) || safetensors_parse(file, scope, &set) != RIDGE_OK) {
        return;
    }
    for (const named_tensor *each = set.tensors; each < set.tensors + set.count; each++) {
        EXPECT(tensor_set_find(&set, each->name) == &each->array);
        if (each->array.dtype != DTYPE_OPAQUE) {
            read_whole_array(&each->array, file);
        }
        if (is_torchrec_table(each->name, &each->array)) {
            check_torchrec_table(file, &set, each, scope);
        }
    }
}

static void look_up_everything(const ridge_embedding_layout *layout, int64_t file_size, arena *scope) {
    EXPECT(layout->row_count * ridge_embedding_row_bytes(layout->bits, layout->dim) <= file_size);
    EXPECT(layout->mapping_count <= file_size);
    ridge_embedding_table *table = NULL;
    if (layout->dim > WIDEST_LOOKUP || ridge_embedding_table_create(NULL, layout, &table) != RIDGE_OK) {
        return;
    }
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    problem.batch_size = 1;
    problem.index_count = layout->mapping ? layout->mapping_count : layout->row_count;
    int64_t *indices = allocate_exactly(scope, problem.index_count * (int64_t)sizeof *indices);
    for (int64_t i = 0; i < problem.index_count; i++) {
        indices[i] = i;
    }
    problem.indices = indices;
    problem.bags = &(int64_t){0};
    problem.output = allocate_exactly(scope, layout->dim * (int64_t)sizeof(float));
    EXPECT_OK(ridge_embedding_lookup(NULL, &table, 1, &problem));
    ridge_embedding_table_destroy(table);
}

static void call_layer(const ridge_linear_options *options, arena *scope) {
    ridge_linear_layer *layer = NULL;
    if (max_i64(options->n, options->k) > WIDEST_LOOKUP || ridge_linear_create(NULL, options, &layer)) {
        return;
    }
    ridge_linear_problem problem = RIDGE_LINEAR_PROBLEM_INIT;
    problem.m = 1;
    problem.x = allocate_exactly(scope, options->k * (int64_t)sizeof(float));
    problem.y = allocate_exactly(scope, options->n * (int64_t)sizeof(float));
    EXPECT_OK(ridge_linear(NULL, layer, &problem));
    ridge_linear_destroy(layer);
}

static void check_tables(mapped_file file, arena *scope) {
    ridge_table_file *tables = NULL;
    ridge_status status = ridge_table_file_open(file_holding(file.data, (size_t)file.size), &tables);
    EXPECT(status == RIDGE_OK || status == RIDGE_BAD_FILE);
    for (int64_t i = 0; ridge_table_file_name(tables, i); i++) {
        ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
        EXPECT_OK(ridge_table_file_layout(tables, ridge_table_file_name(tables, i), &layout));
        look_up_everything(&layout, file.size, scope);
    }
    for (int64_t i = 0; ridge_table_file_layer_name(tables, i); i++) {
        ridge_linear_options options = RIDGE_LINEAR_OPTIONS_INIT;
        EXPECT_OK(ridge_table_file_layer(tables, ridge_table_file_layer_name(tables, i), &options));
        call_layer(&options, scope);
    }
    ridge_table_file_close(tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    arena scope = {0};
    check_tensors((mapped_file){data, (int64_t)size}, &scope);
    check_tables((mapped_file){data, (int64_t)size}, &scope);
    arena_release(&scope);
    return 0;
}

/* Changes the header as JSON, and keeps its length and the data after it right. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    uint64_t random = seed;
    size_t header_end = size > LENGTH_BYTES ? LENGTH_BYTES + (size_t)load_u32(data) : SIZE_MAX;
    if (header_end > size || size > room || random_below(&random, 3) == 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    size_t data_bytes = size - header_end, header_bytes = header_end - LENGTH_BYTES;
    memmove(data + room - data_bytes, data + header_end, data_bytes);
    size_t changed =
        mutate_json(data + LENGTH_BYTES, header_bytes, room - data_bytes - LENGTH_BYTES, &random);
    header_bytes = changed ? changed : header_bytes;
    memcpy(data, &header_bytes, LENGTH_BYTES);
    memmove(data + LENGTH_BYTES + header_bytes, data + room - data_bytes, data_bytes);
    return LENGTH_BYTES + header_bytes + data_bytes;
}
