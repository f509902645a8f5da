/* Writing table files. Tensors go in order of falling element size, so that each is aligned. */
#include "io/table_file.h"

#include "core/json.h"
#include "io/layer_entry.h"
#include "ops/embedding/repack.h"
#include "ops/linear/layer.h"

enum { REPACKED_BYTES = 1 << 20 };

/* A tensor of the file, and where its bytes come from. */
typedef struct {
    const table_entry *entry;
    int which; /* A layer_tensor; or for a table, one of these two. */
} tensor_source;

enum { TABLE_MAPPING, TABLE_ROWS };

typedef struct {
    named_tensor *tensors;
    tensor_source *sources;
    int64_t count;
} file_plan;

/* The rank is 0 if there is no such tensor. */
static tensor shape_of(tensor_source source) {
    const ridge_embedding_layout *layout = &source.entry->layout;
    if (source.entry->layer) {
        return layer_tensor_shape(&source.entry->layer->form, (layer_tensor)source.which);
    }
    tensor shape = {0};
    if (source.which == TABLE_ROWS) {
        shape = (tensor){.rank = 2,
                         .shape = {layout->row_count, ridge_embedding_row_bytes(layout->bits, layout->dim)}};
    } else if (source.which == TABLE_MAPPING && source.entry->pruned) {
        shape = (tensor){.rank = 1, .shape = {layout->mapping_count}};
    }
    tensor_set_dtype(&shape, source.which == TABLE_ROWS ? RIDGE_UINT8 : RIDGE_INT32);
    return shape;
}

static ridge_status plan_tensors(const table_entry *entries, int64_t count, arena *scope, file_plan *plan) {
    *plan = (file_plan){arena_allocate(scope, LAYER_TENSORS * count, sizeof *plan->tensors),
                        arena_allocate(scope, LAYER_TENSORS * count, sizeof *plan->sources)};
    TRY(allocated(plan->tensors ? plan->sources : NULL));
    for (int64_t size = 4; size > 0; size /= 2) {
        for (int64_t i = 0; i < LAYER_TENSORS * count; i++) {
            const tensor_source source = {&entries[i / LAYER_TENSORS], (int)(i % LAYER_TENSORS)};
            const tensor shape = shape_of(source);
            if (shape.rank == 0 || shape.element_size != size) {
                continue;
            }
            const char *suffix = source.entry->layer          ? layer_suffix((layer_tensor)source.which)
                                 : source.which == TABLE_ROWS ? ".rows"
                                                              : ".mapping";
            plan->sources[plan->count] = source;
            plan->tensors[plan->count] =
                (named_tensor){arena_format(scope, "%s%s", source.entry->name, suffix), shape};
            TRY(allocated(plan->tensors[plan->count++].name));
        }
    }
    return RIDGE_OK;
}

static ridge_status write_table_settings(settings to, const ridge_embedding_layout *layout) {
    TRY(write_setting(to, "bits", layout->bits));
    TRY(write_setting(to, "dim", layout->dim));
    TRY(layout->padding_index >= 0 ? write_setting(to, "padding_index", layout->padding_index) : RIDGE_OK);
    TRY(layout->unknown == RIDGE_UNKNOWN_SKIP ? write_text_setting(to, "unknown", "skip") : RIDGE_OK);
    return layout->unknown == RIDGE_UNKNOWN_REPLACE ? write_setting(to, "unknown", layout->unknown_index)
                                                    : RIDGE_OK;
}

static ridge_status write_header(output_file *file, const table_entry *entries, int64_t count, arena *scope,
                                 file_plan *plan) {
    json_t *metadata =
        arena_json(scope, json_pack("{s:o}", TABLE_FILE_VERSION_KEY, json_sprintf("%d", TABLE_FILE_VERSION)));
    TRY(allocated(metadata));
    for (const table_entry *entry = entries; entry < entries + count; entry++) {
        const settings to = {metadata, scope, entry->name};
        const char *position = NULL;
        TRY(find_setting(to, "position", &position));
        if (position) {
            return fail(RIDGE_INVALID_ARGUMENT, "the name '%s' is used twice", entry->name);
        }
        TRY(entry->layer ? write_layer_settings(to, entry->layer) : write_table_settings(to, &entry->layout));
        TRY(write_setting(to, "position", entry - entries));
    }
    TRY(plan_tensors(entries, count, scope, plan));
    return safetensors_write_header(file, plan->tensors, plan->count, metadata);
}

ridge_status table_file_write_header(output_file *file, const table_entry *tables, int64_t count) {
    arena scope = {0};
    file_plan plan;
    ridge_status status = write_header(file, tables, count, &scope, &plan);
    arena_release(&scope);
    return status;
}

/* A file has PyTorch's layout, whatever the table's. */
static ridge_status write_rows(output_file *file, const ridge_embedding_layout *layout, arena *scope) {
    const int64_t row_bytes = ridge_embedding_row_bytes(layout->bits, layout->dim),
                  room = divide_up(REPACKED_BYTES, row_bytes);
    if (layout->row_count == 0 ||
        (format_of(layout).codes_at == 0 && format_of(layout).stride == row_bytes)) {
        return output_write(file, layout->rows, layout->row_count * row_bytes);
    }
    const row_parts parts = parts_of_rows(layout);
    uint8_t *rows = arena_allocate(scope, min_i64(room, layout->row_count), row_bytes);
    TRY(allocated(rows));
    for (int64_t first = 0; first < layout->row_count; first += room) {
        const int64_t count = min_i64(room, layout->row_count - first);
        repack_rows(&parts, first, count, rows);
        TRY(output_write(file, rows, count * row_bytes));
    }
    return RIDGE_OK;
}

static ridge_status write_tensor(output_file *file, tensor_source source, arena *scope) {
    const ridge_embedding_layout *layout = &source.entry->layout;
    if (source.entry->layer) {
        return write_layer_tensor(file, source.entry->layer, (layer_tensor)source.which);
    }
    return source.which == TABLE_ROWS
               ? write_rows(file, layout, scope)
               : output_write(file, layout->mapping, layout->mapping_count * (int64_t)sizeof(int32_t));
}

static ridge_status save(const char *path, const char *const *names,
                         const ridge_embedding_layout *const *layouts,
                         const ridge_linear_layer *const *layers, int64_t count, arena *scope) {
    table_entry *entries = arena_allocate(scope, count, sizeof *entries);
    TRY(allocated(entries));
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(require(names[i], "its name"), "table %" PRId64, i);
        entries[i] = (table_entry){names[i], .layer = layers ? layers[i] : NULL};
        if (entries[i].layer && layouts && layouts[i]) {
            return fail(RIDGE_INVALID_ARGUMENT, "'%s' has both a layout and a layer", names[i]);
        }
        TRY_IN(entries[i].layer ? RIDGE_OK : adopt_layout(&entries[i].layout, layouts ? layouts[i] : NULL),
               "table '%s'", names[i]);
        entries[i].pruned = entries[i].layout.mapping != NULL;
    }
    output_file *file = NULL;
    file_plan plan;
    TRY(output_check_name(path, ".safetensors"));
    TRY(output_open(path, scope, &file));
    TRY(write_header(file, entries, count, scope, &plan));
    for (int64_t i = 0; i < plan.count; i++) {
        TRY(write_tensor(file, plan.sources[i], scope));
    }
    return output_commit(file);
}

ridge_status ridge_table_file_save_with_layers(const char *path, const char *const *names,
                                               const ridge_embedding_layout *const *layouts,
                                               const ridge_linear_layer *const *layers, int64_t count) {
    TRY(require(path, "path"));
    TRY(require(names, "names"));
    TRY(require_count(count, "count"));
    arena scope = {0};
    ridge_status status = save(path, names, layouts, layers, count, &scope);
    arena_release(&scope);
    return status;
}

ridge_status ridge_table_file_save(const char *path, const char *const *names,
                                   const ridge_embedding_layout *const *layouts, int64_t count) {
    TRY(require(layouts, "layouts"));
    return ridge_table_file_save_with_layers(path, names, layouts, NULL, count);
}
