#include "io/checkpoint.h"

#include "core/json.h"
#include "io/arrays.h"

static mapped_file without_byte_order_mark(mapped_file file) {
    const int64_t mark = file.size >= 3 && memcmp(file.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return mark ? (mapped_file){file.data + mark, file.size - mark} : file;
}

bool is_shard_index(mapped_file file) {
    const mapped_file text = without_byte_order_mark(file);
    int64_t first = 0;
    while (first < text.size && text.data[first] && strchr(" \t\r\n", text.data[first])) {
        first++;
    }
    return first < text.size && text.data[first] == '{' && !safetensors_has_magic(file);
}

static ridge_status read_weight_map(mapped_file index, arena *scope, json_t **map) {
    const mapped_file text = without_byte_order_mark(index);
    json_t *document = NULL;
    json_error_t error;
    const ridge_status status =
        json_parse(text.data, (size_t)text.size, JSON_REJECT_DUPLICATES, &document, &error);
    TRY(status == RIDGE_BAD_FILE ? fail(status, "it is not valid JSON: line %d: %s", error.line, error.text)
                                 : status);
    TRY(allocated(arena_json(scope, document)));
    *map = json_object_get(document, "weight_map");
    return json_object_size(*map)
               ? RIDGE_OK
               : fail(RIDGE_BAD_FILE, "it is JSON with no weight_map, so not the index of a checkpoint");
}

typedef struct {
    const char *file, *tensor;
} placed_tensor;

static int compare_places(const void *a, const void *b) {
    const placed_tensor *first = a, *second = b;
    const int order = strverscmp(first->file, second->file);
    return order ? order : strverscmp(first->tensor, second->tensor);
}

/* An index comes with a download, so it may not send Ridge to files elsewhere. */
static bool stays_in_folder(const char *file) {
    return file[0] && file[0] != '/' && strncmp(file, "../", 3) != 0 && !strstr(file, "/../");
}

static ridge_status list_places(json_t *map, placed_tensor *places) {
    const char *name = NULL;
    json_t *file = NULL;
    int64_t count = 0;
    json_object_foreach(map, name, file) {
        if (!json_is_string(file) || !stays_in_folder(json_string_value(file))) {
            return fail(RIDGE_BAD_FILE, "the shard of '%s' must be a file in the index's own folder", name);
        }
        places[count++] = (placed_tensor){json_string_value(file), name};
    }
    qsort(places, (size_t)count, sizeof *places, compare_places);
    return RIDGE_OK;
}

static ridge_status read_shard(const char *index_path, const placed_tensor *places, int64_t count,
                               arena *scope, shard *read) {
    tensor_set all;
    bool is_npy = false;
    read->path =
        arena_format(scope, "%.*s%s", (int)(basename(index_path) - index_path), index_path, places->file);
    read->set = (tensor_set){arena_allocate(scope, count, sizeof *read->set.tensors), count};
    TRY(allocated(read->path ? read->set.tensors : NULL));
    TRY(read_tensor_set(read->path, scope, &all, &is_npy));
    for (int64_t i = 0; i < count; i++) {
        const tensor *found = is_npy ? NULL : tensor_set_find(&all, places[i].tensor);
        if (!found) {
            return fail(RIDGE_BAD_FILE, "it puts '%s' in %s, which has no such tensor", places[i].tensor,
                        read->path);
        }
        read->set.tensors[i] = (named_tensor){places[i].tensor, *found};
    }
    return RIDGE_OK;
}

ridge_status read_shards(const char *index_path, mapped_file index, arena *scope, shard **shards,
                         int64_t *count) {
    json_t *map = NULL;
    TRY(read_weight_map(index, scope, &map));
    const int64_t total = (int64_t)json_object_size(map);
    placed_tensor *places = arena_allocate(scope, total, sizeof *places);
    *shards = arena_allocate(scope, total, sizeof **shards);
    TRY(allocated(places ? *shards : NULL));
    TRY(list_places(map, places));
    *count = 0;
    for (int64_t first = 0, end = 0; first < total; first = end) {
        while (end < total && strcmp(places[end].file, places[first].file) == 0) {
            end++;
        }
        TRY(read_shard(index_path, places + first, end - first, scope, &(*shards)[(*count)++]));
    }
    return RIDGE_OK;
}
