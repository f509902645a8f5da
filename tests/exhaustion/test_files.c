/* Reading and writing files, when memory runs out. */
#include "exhaustion/scenario.h"

#include "io/arrays.h"
#include "io/checkpoint.h"
#include "io/png.h"
#include "io/quantize_file.h"

#include <glob.h>
#include <ridge/table_file.h>
#include <unistd.h>

/* The tests run in an empty folder, where this is the one file. */
static const char path[] = "file";

static void expect_alone_and_remove(void) {
    glob_t found;
    assert_int_equal(glob("*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    globfree(&found);
    assert_int_equal(unlink(path), 0);
}

static const float weights[3][4] = {{0, 1, 0, 1}, {0, 0, 0, 0}, {1, 1, 0, 0}};
static const int32_t mapping[] = {2, -1, 0, 1};

static tensor weights_tensor(void) {
    tensor array = {.data = (const uint8_t *)weights, .rank = 2, .shape = {3, 4}};
    int64_t bytes = 0;
    tensor_set_dtype(&array, RIDGE_FLOAT32);
    assert_ok(tensor_lay_out(&array, false, &bytes));
    return array;
}

static ridge_embedding_layout open_table(const char *name, ridge_table_file **file) {
    ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
    STEP(ridge_table_file_open(path, file));
    STEP(ridge_table_file_layout(*file, name, &layout));
    return layout;
}

static void save_and_open_tables(void *unused) {
    ridge_embedding_layout layout = {sizeof layout, 32, 4, weights, 3, mapping, COUNT_OF(mapping), 2};
    const char *const names[] = {"users", "caf\xc3\xa9s"};
    STEP(ridge_table_file_save(path, names, (const ridge_embedding_layout *[]){&layout, &layout}, 2));
    ridge_table_file *file = NULL;
    ridge_embedding_layout found = open_table(names[1], &file);
    assert_string_equal(ridge_table_file_name(file, 1), names[1]);
    assert_true(found.bits == 32 && found.dim == 4 && found.row_count == 3 && found.padding_index == 2);
    assert_memory_equal(found.rows, weights, sizeof weights);
    assert_memory_equal(found.mapping, mapping, sizeof mapping);
    ridge_table_file_close(file);
    expect_alone_and_remove();
}

static void save_and_map_a_layer(void *unused) {
    ridge_linear_options options = RIDGE_LINEAR_OPTIONS_INIT, found = options;
    options.n = 3;
    options.k = 4;
    options.weight = options.bias = weights[0];
    options.storage = RIDGE_STORAGE_INT4;
    ridge_linear_layer *layer = NULL, *copy = NULL;
    ridge_table_file *file = NULL;
    float restored[3][4];
    assert_ok(ridge_linear_create(NULL, &options, &layer));
    STEP(ridge_table_file_save_with_layers(path, (const char *[]){"top"}, NULL,
                                           (const ridge_linear_layer *[]){layer}, 1));
    STEP(ridge_table_file_map(path, &file));
    STEP(ridge_table_file_layer(file, "top", &found));
    STEP(ridge_linear_create(NULL, &found, &copy));
    STEP(ridge_linear_dequantize(copy, restored[0]));
    for (size_t i = 0; i < 12; i++) {
        assert_float_equal(restored[i / 4][i % 4], weights[i / 4][i % 4], 1.0 / 14);
    }
    ridge_linear_destroy(copy);
    ridge_linear_destroy(layer);
    ridge_table_file_close(file);
    expect_alone_and_remove();
}

static void read_a_checkpoint_in_shards(void *unused) {
    static const char index[] = "{\"weight_map\": {\"weight.rows\": \"tables-1-quantize.safetensors\"}}";
    arena scope = {0};
    shard *shards = NULL;
    int64_t count = 0;
    STEP(read_shards(RIDGE_SOURCE_DIR "/tests/stored/index.json",
                     (mapped_file){(const uint8_t *)index, sizeof index - 1}, &scope, &shards, &count));
    assert_int_equal(count, 1);
    assert_non_null(tensor_set_find(&shards->set, "weight.rows"));
    arena_release(&scope);
}

static ridge_status write_in(arena *scope, ridge_status (*write)(output_file *, arena *)) {
    output_file *file = NULL;
    TRY(output_open(path, scope, &file));
    TRY(write(file, scope));
    return output_commit(file);
}

static ridge_status save(ridge_status (*write)(output_file *, arena *)) {
    arena scope = {0};
    ridge_status status = write_in(&scope, write);
    arena_release(&scope);
    return status;
}

static ridge_status write_npy(output_file *file, arena *scope) {
    tensor array = weights_tensor();
    return write_array(file, &array);
}

static void save_and_read_npy(void *unused) {
    arena scope = {0};
    tensor array;
    STEP(save(write_npy));
    STEP(read_array(path, &scope, &array));
    assert_memory_equal(array.data, weights, sizeof weights);
    arena_release(&scope);
    expect_alone_and_remove();
}

static ridge_status write_png(output_file *file, arena *scope) {
    tensor image = weights_tensor();
    return png_write(file, &image, scope);
}

static void save_and_read_png(void *unused) {
    arena scope = {0};
    mapped_file file;
    tensor image;
    STEP(save(write_png));
    STEP(file_map(path, &scope, &file));
    STEP(png_parse(file, &scope, &image));
    for (size_t i = 0; i < 12; i++) {
        assert_true(((const float *)image.data)[4 * i] == weights[i / 4][i % 4]);
    }
    arena_release(&scope);
    expect_alone_and_remove();
}

static tensor mapped_weights;

static ridge_status write_quantized(output_file *file, arena *scope) {
    ridge_context *context = NULL;
    table_recipe recipe = {"users", &mapped_weights, 8, .prune_fraction = 0.3, .source = "weights"};
    TRY(ridge_context_create(NULL, &context));
    ridge_status status = quantize_to_file(context, &recipe, 1, file);
    ridge_context_destroy(context);
    return status;
}

static void quantize_a_file(void *unused) {
    arena scope = {0};
    assert_ok(save(write_npy));
    assert_ok(read_array(path, &scope, &mapped_weights));
    STEP(save(write_quantized));
    ridge_table_file *file = NULL;
    assert_ok(ridge_table_file_open(path, &file));
    ridge_embedding_layout found = RIDGE_EMBEDDING_LAYOUT_INIT;
    assert_ok(ridge_table_file_layout(file, "users", &found));
    assert_memory_equal(found.mapping, ((int32_t[]){0, -1, 1}), 3 * sizeof(int32_t));
    ridge_table_file_close(file);
    arena_release(&scope);
    expect_alone_and_remove();
}

static void table_files(void **state) {
    exhaust(save_and_open_tables, NULL, EVERY_REQUEST);
    exhaust(save_and_map_a_layer, NULL, EVERY_REQUEST);
    exhaust(read_a_checkpoint_in_shards, NULL, EVERY_REQUEST);
    exhaust(quantize_a_file, NULL, EVERY_REQUEST);
}

static void arrays(void **state) {
    exhaust(save_and_read_npy, NULL, EVERY_REQUEST);
}

static void images(void **state) {
    exhaust(save_and_read_png, NULL, EVERY_REQUEST);
}

int main(void) {
    /* In memory, since each of the files is synced. */
    char folder[] = "/dev/shm/ridge-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) {
        return 1;
    }
    const struct CMUnitTest tests[] = {
        exhaustion_test(table_files),
        exhaustion_test(arrays),
        exhaustion_test(images),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures || rmdir(folder) != 0;
}
