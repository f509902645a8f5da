/* Reading table files. */
#include "io/table_file.h"

#include "core/json.h"
#include "core/limits.h"
#include "core/text.h"
#include "io/arrays.h"
#include "io/layer_entry.h"
#include "ops/embedding/table.h"

#include <string.h>

static const char version_key[] = TABLE_FILE_VERSION_KEY;

/* Of tables, or of layers. */
typedef struct {
    const char *noun;
    table_entry *entries; /* Sorted by name. */
    const table_entry **in_order;
    int64_t count;
} entry_list;

struct ridge_table_file {
    arena scope;
    const char *path;
    entry_list tables, layers;
};

static ridge_status read_mapping(ridge_table_file *file, const tensor_set *set, table_entry *table) {
    const char *name = arena_format(&file->scope, "%s.mapping", table->name);
    TRY(allocated(name));
    const tensor *mapping = tensor_set_find(set, name);
    if (!mapping) {
        return RIDGE_OK;
    }
    if (mapping->rank != 1) {
        return fail(RIDGE_BAD_FILE, "its mapping has the shape %s, and must be a list",
                    format_shape(mapping).text);
    }
    table->layout.mapping_count = mapping->shape[0];
    TRY_IN(blame_file(tensor_as(mapping, RIDGE_INT32, &file->scope, (const void **)&table->layout.mapping)),
           "its mapping");
    return RIDGE_OK;
}

static ridge_status read_unknown(settings from, ridge_embedding_layout *layout) {
    const char *policy = NULL;
    TRY(find_setting(from, "unknown", &policy));
    layout->unknown = !policy                       ? RIDGE_UNKNOWN_ERROR
                      : strcmp(policy, "skip") == 0 ? RIDGE_UNKNOWN_SKIP
                                                    : RIDGE_UNKNOWN_REPLACE;
    return layout->unknown == RIDGE_UNKNOWN_REPLACE ? read_setting(from, "unknown", 0, &layout->unknown_index)
                                                    : RIDGE_OK;
}

static ridge_status read_table(ridge_table_file *file, const tensor_set *set, const tensor *rows,
                               table_entry *table) {
    ridge_embedding_layout *layout = &table->layout;
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    layout->is_trusted = true;
    const settings from = {(json_t *)set->metadata, &file->scope, table->name};
    int64_t bits = 0;
    TRY(read_setting(from, "bits", 1, &bits));
    TRY(read_setting(from, "dim", 1, &layout->dim));
    layout->bits = (int32_t)min_i64(bits, INT32_MAX);
    TRY(blame_file(check_row_format(layout->bits, layout->dim)));
    int64_t row_bytes = ridge_embedding_row_bytes(layout->bits, layout->dim);
    if (rows->dtype != RIDGE_UINT8 || rows->rank != 2 || rows->shape[1] != row_bytes) {
        return fail(RIDGE_BAD_FILE,
                    "its rows are %s of shape %s, but %d bits and dimension %" PRId64
                    " need uint8 rows of %" PRId64 " bytes",
                    rows->type_name, format_shape(rows).text, layout->bits, layout->dim, row_bytes);
    }
    layout->rows = rows->data;
    layout->row_count = rows->shape[0];
    TRY(read_setting_if_there(from, "padding_index", &layout->padding_index));
    TRY(read_unknown(from, layout));
    return read_mapping(file, set, table);
}

static int compare_tables(const void *a, const void *b) {
    return strverscmp(((const table_entry *)a)->name, ((const table_entry *)b)->name);
}

static int compare_positions(const void *a, const void *b) {
    const table_entry *first = *(const table_entry *const *)a, *second = *(const table_entry *const *)b;
    return first->position == second->position  ? compare_tables(first, second)
           : first->position < second->position ? -1
                                                : 1;
}

static ridge_status sort_entries(entry_list *list, arena *scope) {
    qsort(list->entries, (size_t)list->count, sizeof *list->entries, compare_tables);
    list->in_order = arena_allocate(scope, list->count, sizeof(void *));
    TRY(allocated(list->in_order));
    for (int64_t i = 0; i < list->count; i++) {
        list->in_order[i] = &list->entries[i];
    }
    qsort(list->in_order, (size_t)list->count, sizeof(void *), compare_positions);
    return RIDGE_OK;
}

/* A table is known by its rows, and a layer by its codes and its storage. Other tensors are passed over. */
static ridge_status read_entry(ridge_table_file *file, const tensor_set *set, const named_tensor *named) {
    const char *suffix = strrchr(named->name, '.'), *storage = NULL;
    const bool is_table = suffix && strcmp(suffix, ".rows") == 0;
    if (!is_table && !(suffix && strcmp(suffix, layer_suffix(LAYER_CODES)) == 0)) {
        return RIDGE_OK;
    }
    const char *name = arena_format(&file->scope, "%.*s", (int)(suffix - named->name), named->name);
    TRY(allocated(name));
    const settings from = {(json_t *)set->metadata, &file->scope, name};
    TRY(find_setting(from, "storage", &storage));
    if (!is_table && !storage) {
        return RIDGE_OK;
    }
    entry_list *list = is_table ? &file->tables : &file->layers;
    table_entry *entry = &list->entries[list->count++];
    *entry = (table_entry){name, .position = INT64_MAX};
    TRY_IN(is_table ? read_table(file, set, &named->array, entry) : read_layer(from, set, &entry->options),
           "%s '%s'", list->noun, name);
    TRY_IN(read_setting_if_there(from, "position", &entry->position), "%s '%s'", list->noun, name);
    return RIDGE_OK;
}

static ridge_status read_tables(ridge_table_file *file, const tensor_set *set) {
    if (!json_object_get(set->metadata, version_key)) {
        return fail(RIDGE_BAD_FILE,
                    "it is not a table file (its metadata has no %s); 'ridge quantize' makes one",
                    version_key);
    }
    int64_t version = 0;
    if (parse_integer(json_text_at(set->metadata, version_key), version_key, 1, TABLE_FILE_VERSION,
                      &version)) {
        return fail(RIDGE_BAD_FILE, "its %s is '%s', and Ridge %s reads up to %d; a newer Ridge may open it",
                    version_key, json_text_at(set->metadata, version_key), RIDGE_VERSION, TABLE_FILE_VERSION);
    }
    file->tables = (entry_list){"table", arena_allocate(&file->scope, set->count, sizeof(table_entry))};
    file->layers = (entry_list){"layer", arena_allocate(&file->scope, set->count, sizeof(table_entry))};
    TRY(allocated(file->tables.entries ? file->layers.entries : NULL));
    for (int64_t i = 0; i < set->count; i++) {
        TRY(read_entry(file, set, &set->tensors[i]));
    }
    TRY(sort_entries(&file->tables, &file->scope));
    return sort_entries(&file->layers, &file->scope);
}

ridge_status table_file_recognise(const char *path, bool *is_table_file) {
    arena scope = {0};
    const json_t *metadata = NULL;
    ridge_status status = safetensors_peek(path, &scope, &metadata);
    /* Other programs' files may have a format_version too. */
    bool has_tables = json_object_size(metadata) == 1;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)metadata, key, value) {
        has_tables |= has_extension(key, ".bits") || has_extension(key, ".storage");
    }
    *is_table_file = has_tables && json_object_get(metadata, version_key);
    arena_release(&scope);
    return status;
}

/* A file that is going to be refused is not worth reading either. */
static ridge_status read_unless_large(const char *path, arena *scope, mapped_file *contents) {
    bool is_table_file = false;
    struct stat status;
    TRY(table_file_recognise(path, &is_table_file));
    bool fits = stat(path, &status) == 0 && status.st_size <= available_memory() / 4 * 3;
    ridge_status outcome =
        is_table_file && fits ? file_read(path, INT64_MAX, scope, contents) : RIDGE_OUT_OF_MEMORY;
    return outcome == RIDGE_OUT_OF_MEMORY ? file_map(path, scope, contents) : outcome;
}

typedef ridge_status file_loader(const char *path, arena *scope, mapped_file *contents);

static ridge_status open_into(ridge_table_file *file, const char *path, file_loader *load) {
    mapped_file contents;
    tensor_set set;
    file->path = arena_format(&file->scope, "%s", path);
    TRY(allocated(file->path));
    TRY(load(path, &file->scope, &contents));
    TRY_IN(parse_tensor_set(contents, &file->scope, &set), "%s", path);
    TRY_IN(read_tables(file, &set), "%s", path);
    return RIDGE_OK;
}

static ridge_status open_with(file_loader *load, const char *path, ridge_table_file **file) {
    TRY(require(path, "path"));
    TRY(require(file, "file"));
    *file = memory_allocate(sizeof **file);
    TRY(allocated(*file));
    ridge_status status = open_into(*file, path, load);
    if (status != RIDGE_OK) {
        ridge_table_file_close(*file);
        *file = NULL;
    }
    return status;
}

ridge_status ridge_table_file_open(const char *path, ridge_table_file **file) {
    return open_with(read_unless_large, path, file);
}

ridge_status ridge_table_file_map(const char *path, ridge_table_file **file) {
    return open_with(file_map, path, file);
}

void ridge_table_file_close(ridge_table_file *file) {
    if (file) {
        arena_release(&file->scope);
        memory_release(file);
    }
}

static const char *name_at(const entry_list *list, int64_t index) {
    return index >= 0 && index < list->count ? list->in_order[index]->name : NULL;
}

const char *ridge_table_file_name(const ridge_table_file *file, int64_t index) {
    return file ? name_at(&file->tables, index) : NULL;
}

const char *ridge_table_file_layer_name(const ridge_table_file *file, int64_t index) {
    return file ? name_at(&file->layers, index) : NULL;
}

static ridge_status find_entry(const ridge_table_file *file, const entry_list *list, const char *name,
                               const table_entry **found) {
    TRY(require(name, "name"));
    const table_entry key = {.name = name};
    *found = bsearch(&key, list->entries, (size_t)list->count, sizeof key, compare_tables);
    if (*found) {
        return RIDGE_OK;
    }
    char names[512] = "";
    for (int64_t i = 0; i < list->count; i++) {
        append_to_list(names, sizeof names, list->entries[i].name);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "%s has no %s '%s'; it has %s", file->path, list->noun, name,
                list->count ? names : "none");
}

ridge_status ridge_table_file_layout(const ridge_table_file *file, const char *name,
                                     ridge_embedding_layout *layout) {
    const table_entry *table = NULL;
    TRY(require(file, "file"));
    TRY(find_entry(file, &file->tables, name, &table));
    return answer_struct(layout, &table->layout, sizeof table->layout, "layout");
}

ridge_status ridge_table_file_layer(const ridge_table_file *file, const char *name,
                                    ridge_linear_options *options) {
    const table_entry *layer = NULL;
    TRY(require(file, "file"));
    TRY(find_entry(file, &file->layers, name, &layer));
    return answer_struct(options, &layer->options, sizeof layer->options, "options");
}
