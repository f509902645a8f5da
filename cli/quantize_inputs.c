#include "cli/quantize_inputs.h"

#include "cli/result_file.h"
#include "core/status.h"
#include "io/arrays.h"
#include "io/checkpoint.h"
#include "io/npy.h"
#include "report/grid.h"

bool can_be_table(const table_recipe *candidate) {
    const tensor *array = candidate->weights;
    return (array->rank == 2 && dtype_is_float(array->dtype)) || is_torchrec_table(candidate->name, array);
}

static const char *stem_of(const char *path, arena *scope) {
    const char *name = basename(path);
    const char *dot = strrchr(name, '.');
    return arena_format(scope, "%.*s", (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)), name);
}

/* One input's files. */
typedef struct {
    shard *shards;
    int64_t count;
} input_files;

static ridge_status read_input(const char *path, bool is_alone, arena *scope, input_files *read) {
    mapped_file file;
    TRY(file_map(path, scope, &file));
    if (is_shard_index(file)) {
        TRY_IN(read_shards(path, file, scope, &read->shards, &read->count), "%s", path);
        return RIDGE_OK;
    }
    *read = (input_files){arena_allocate(scope, 1, sizeof *read->shards), 1};
    TRY(allocated(read->shards));
    read->shards->path = path;
    TRY_IN(parse_tensor_set(file, scope, &read->shards->set), "%s", path);
    if (!npy_has_magic(file)) {
        return RIDGE_OK;
    }
    named_tensor *only = read->shards->set.tensors;
    if (only->array.rank != 2 || !dtype_is_float(only->array.dtype)) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s holds %s of shape %s; weights are floats, rows by columns",
                    path, only->array.type_name, format_shape(&only->array).text);
    }
    only->name = is_alone ? only->name : stem_of(path, scope);
    return allocated(only->name);
}

/* Takes NAME + `suffix` out of the candidates, and gives its tensor; or NULL. */
static const tensor *take_part(candidate_list *all, const char *name, const char *suffix) {
    for (table_recipe *other = all->tables; other < all->tables + all->count; other++) {
        if (other->weights && strncmp(other->name, name, strlen(name)) == 0 &&
            strcmp(other->name + strlen(name), suffix) == 0) {
            const tensor *part = other->weights;
            other->weights = NULL;
            return part;
        }
    }
    return NULL;
}

/* TorchRec's scales and biases are parts of their tables, and may lie in other shards. */
static void join_torchrec_parts(candidate_list *all) {
    for (table_recipe *table = all->tables; table < all->tables + all->count; table++) {
        if (table->weights && is_torchrec_table(table->name, table->weights)) {
            table->torchrec = (torchrec_table){table->weights, take_part(all, table->name, TORCHREC_SCALES),
                                               take_part(all, table->name, TORCHREC_BIASES)};
        }
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < all->count; i++) {
        all->tables[kept] = all->tables[i];
        kept += all->tables[i].weights != NULL;
    }
    all->count = kept;
}

ridge_status read_candidates(const char *const *inputs, int count, const char *output, arena *scope,
                             candidate_list *all) {
    input_files *files = arena_allocate(scope, count, sizeof *files);
    TRY(allocated(files));
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        TRY(check_spares(output, inputs[i]));
        TRY(read_input(inputs[i], count == 1, scope, &files[i]));
        for (const shard *part = files[i].shards; part < files[i].shards + files[i].count; part++) {
            TRY(check_spares(output, part->path));
            total += part->set.count;
        }
    }
    *all = (candidate_list){arena_allocate(scope, total, sizeof *all->tables)};
    TRY(allocated(all->tables));
    for (int i = 0; i < count; i++) {
        for (const shard *part = files[i].shards; part < files[i].shards + files[i].count; part++) {
            for (const named_tensor *named = part->set.tensors; named < part->set.tensors + part->set.count;
                 named++) {
                all->tables[all->count++] = (table_recipe){named->name, &named->array, .source = part->path};
            }
        }
    }
    join_torchrec_parts(all);
    return RIDGE_OK;
}

void list_candidates(const candidate_list *all) {
    grid table = {0};
    for (const table_recipe *each = all->tables; each < all->tables + all->count; each++) {
        if (each->weights->rank != 2) {
            continue;
        }
        grid_add_row(&table);
        grid_set(&table, "2-D tensor", ALIGN_LEFT, TINT_NONE, "%s", each->name);
        grid_set(&table, "shape", ALIGN_LEFT, TINT_NONE, "%s", format_shape(each->weights).text);
        grid_set(&table, "type", ALIGN_LEFT, TINT_NONE, "%s", each->weights->type_name);
    }
    grid_write(&table, STYLE_PLAIN, stderr);
}
