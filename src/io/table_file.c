#include "io/table_file.h"

#include "core/json.h"
#include "core/limits.h"
#include "core/text.h"
#include "io/arrays.h"
#include "ops/embedding/table.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };
static const char version_key[] = "format_version";
static const char rows_suffix[] = ".rows";

struct ridge_table_file {
    arena scope;
    const char *path;
    table_entry *tables; /* Sorted by name. */
    const table_entry **in_order;
    int64_t count;
};

static ridge_status read_setting(ridge_table_file *file, const tensor_set *set, const char *table,
                                 const char *setting, int64_t low, int64_t *value) {
    const char *key = arena_format(&file->scope, "%s.%s", table, setting);
    TRY(allocated(key));
    if (!json_object_get(set->metadata, key)) {
        return fail(RIDGE_BAD_FILE, "the metadata lacks '%s'", key);
    }
    return blame_file(parse_integer(json_text_at(set->metadata, key), key, low, INT64_MAX, value));
}

static ridge_status read_setting_if_there(ridge_table_file *file, const tensor_set *set, const char *table,
                                          const char *setting, int64_t *value) {
    const char *key = arena_format(&file->scope, "%s.%s", table, setting);
    TRY(allocated(key));
    return json_object_get(set->metadata, key) ? read_setting(file, set, table, setting, 0, value) : RIDGE_OK;
}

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

static ridge_status read_table(ridge_table_file *file, const tensor_set *set, const tensor *rows,
                               table_entry *table) {
    ridge_embedding_layout *layout = &table->layout;
    *layout = (ridge_embedding_layout)RIDGE_EMBEDDING_LAYOUT_INIT;
    int64_t bits = 0;
    TRY(read_setting(file, set, table->name, "bits", 1, &bits));
    TRY(read_setting(file, set, table->name, "dim", 1, &layout->dim));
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
    table->position = INT64_MAX;
    TRY(read_setting_if_there(file, set, table->name, "padding_index", &layout->padding_index));
    TRY(read_setting_if_there(file, set, table->name, "position", &table->position));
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

static ridge_status sort_tables(ridge_table_file *file) {
    qsort(file->tables, (size_t)file->count, sizeof *file->tables, compare_tables);
    file->in_order = arena_allocate(&file->scope, file->count, sizeof(void *));
    TRY(allocated(file->in_order));
    for (int64_t i = 0; i < file->count; i++) {
        file->in_order[i] = &file->tables[i];
    }
    qsort(file->in_order, (size_t)file->count, sizeof(void *), compare_positions);
    return RIDGE_OK;
}

static ridge_status read_tables(ridge_table_file *file, const tensor_set *set) {
    if (!json_object_get(set->metadata, version_key)) {
        return fail(RIDGE_BAD_FILE,
                    "it is not a table file (its metadata has no %s); 'ridge quantize' makes one",
                    version_key);
    }
    int64_t version = 0;
    if (parse_integer(json_text_at(set->metadata, version_key), version_key, 1, FORMAT_VERSION, &version)) {
        return fail(RIDGE_BAD_FILE, "its %s is '%s', and Ridge %s reads up to %d; a newer Ridge may open it",
                    version_key, json_text_at(set->metadata, version_key), RIDGE_VERSION, FORMAT_VERSION);
    }
    file->tables = arena_allocate(&file->scope, set->count, sizeof *file->tables);
    TRY(allocated(file->tables));
    for (int64_t i = 0; i < set->count; i++) {
        const char *name = set->tensors[i].name;
        const char *suffix = strrchr(name, '.');
        if (suffix && strcmp(suffix, rows_suffix) == 0) {
            table_entry *table = &file->tables[file->count++];
            table->name = arena_format(&file->scope, "%.*s", (int)(suffix - name), name);
            TRY(allocated(table->name));
            TRY_IN(read_table(file, set, &set->tensors[i].array, table), "table '%s'", table->name);
        }
    }
    return sort_tables(file);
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
        has_tables |= has_extension(key, ".bits");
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

const char *ridge_table_file_name(const ridge_table_file *file, int64_t index) {
    return file && index >= 0 && index < file->count ? file->in_order[index]->name : NULL;
}

static ridge_status no_such_table(const ridge_table_file *file, const char *name) {
    char names[512] = "";
    for (int64_t i = 0; i < file->count; i++) {
        append_to_list(names, sizeof names, file->tables[i].name);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "%s has no table '%s'; it has %s", file->path, name,
                file->count ? names : "none");
}

ridge_status ridge_table_file_layout(const ridge_table_file *file, const char *name,
                                     ridge_embedding_layout *layout) {
    TRY(require(file, "file"));
    TRY(require(name, "name"));
    ridge_embedding_layout found;
    TRY(adopt_struct(&found, sizeof found, layout, "layout"));
    table_entry key = {.name = name};
    const table_entry *table = bsearch(&key, file->tables, (size_t)file->count, sizeof key, compare_tables);
    if (!table) {
        return no_such_table(file, name);
    }
    found = table->layout;
    found.struct_size = layout->struct_size;
    memcpy(layout, &found, found.struct_size);
    return RIDGE_OK;
}

static ridge_status write_setting(json_t *metadata, arena *scope, const char *table, const char *setting,
                                  int64_t value) {
    const char *key = arena_format(scope, "%s.%s", table, setting);
    TRY(allocated(key));
    json_mark mark = json_begin();
    json_put(metadata, key, json_sprintf("%" PRId64, value)); /* Names are checked with the tensors'. */
    return json_check(mark);
}

static ridge_status name_tensor(named_tensor *named, arena *scope, const char *table, const char *suffix,
                                ridge_dtype dtype) {
    tensor_set_dtype(&named->array, dtype);
    named->name = arena_format(scope, "%s%s", table, suffix);
    return allocated(named->name);
}

static ridge_status write_header(output_file *file, const table_entry *tables, int64_t count, arena *scope) {
    json_t *metadata = arena_json(scope, json_pack("{s:o}", version_key, json_sprintf("%d", FORMAT_VERSION)));
    TRY(allocated(metadata));
    named_tensor *tensors = arena_allocate(scope, 2 * count, sizeof *tensors);
    TRY(allocated(tensors));
    named_tensor *next = tensors;
    for (const table_entry *table = tables; table < tables + count; table++) {
        if (table->pruned) {
            next->array = (tensor){.rank = 1, .shape = {table->layout.mapping_count}};
            TRY(name_tensor(next++, scope, table->name, ".mapping", RIDGE_INT32));
        }
    }
    for (const table_entry *table = tables; table < tables + count; table++) {
        const ridge_embedding_layout *layout = &table->layout;
        next->array = (tensor){
            .rank = 2, .shape = {layout->row_count, ridge_embedding_row_bytes(layout->bits, layout->dim)}};
        TRY(name_tensor(next++, scope, table->name, rows_suffix, RIDGE_UINT8));
        TRY(write_setting(metadata, scope, table->name, "bits", layout->bits));
        TRY(write_setting(metadata, scope, table->name, "dim", layout->dim));
        TRY(write_setting(metadata, scope, table->name, "position", table - tables));
        if (layout->padding_index >= 0) {
            TRY(write_setting(metadata, scope, table->name, "padding_index", layout->padding_index));
        }
    }
    return safetensors_write_header(file, tensors, next - tensors, metadata);
}

ridge_status table_file_write_header(output_file *file, const table_entry *tables, int64_t count) {
    arena scope = {0};
    ridge_status status = write_header(file, tables, count, &scope);
    arena_release(&scope);
    return status;
}

static ridge_status save(const char *path, const char *const *names,
                         const ridge_embedding_layout *const *layouts, int64_t count, arena *scope) {
    table_entry *tables = arena_allocate(scope, count, sizeof *tables);
    TRY(allocated(tables));
    for (int64_t i = 0; i < count; i++) {
        TRY_IN(require(names[i], "its name"), "table %" PRId64, i);
        TRY_IN(adopt_layout(&tables[i].layout, layouts[i]), "table '%s'", names[i]);
        tables[i].name = names[i];
        tables[i].pruned = tables[i].layout.mapping != NULL;
    }
    output_file *file = NULL;
    TRY(output_check_name(path, ".safetensors"));
    TRY(output_open(path, scope, &file));
    TRY(table_file_write_header(file, tables, count));
    for (int64_t i = 0; i < count; i++) {
        const ridge_embedding_layout *layout = &tables[i].layout;
        TRY(output_write(file, layout->mapping, layout->mapping_count * (int64_t)sizeof(int32_t)));
    }
    for (int64_t i = 0; i < count; i++) {
        const ridge_embedding_layout *layout = &tables[i].layout;
        TRY(output_write(file, layout->rows,
                         layout->row_count * ridge_embedding_row_bytes(layout->bits, layout->dim)));
    }
    return output_commit(file);
}

ridge_status ridge_table_file_save(const char *path, const char *const *names,
                                   const ridge_embedding_layout *const *layouts, int64_t count) {
    TRY(require(path, "path"));
    TRY(require(names, "names"));
    TRY(require(layouts, "layouts"));
    TRY(require_count(count, "count"));
    arena scope = {0};
    ridge_status status = save(path, names, layouts, count, &scope);
    arena_release(&scope);
    return status;
}
