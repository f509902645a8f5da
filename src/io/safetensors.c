/* Reading and writing the header of a safetensors file. The header is a JSON object with an *entry* for each
 * tensor: its dtype, its shape, and the range of the data that holds it. Every range is checked against the
 * file before a view points into it. */
#include "io/safetensors.h"

#include "core/half.h"
#include "core/json.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, HEADER_LIMIT = 100000000 /* The format's own. */ };

static const char metadata_key[] = "__metadata__";

bool safetensors_has_magic(mapped_file file) {
    /* No header is 4 GB long, so the length's upper half is zero. */
    return file.size > LENGTH_BYTES && load_u32(file.data + 4) == 0 && file.data[LENGTH_BYTES] == '{';
}

/* A checkpoint may hold types and ranks that Ridge has no use for; they must not stop it from opening. */
static void set_type(tensor *array, const char *name, size_t rank) {
    for (size_t dtype = RIDGE_BOOL; dtype < DTYPE_COUNT && rank <= MAX_RANK; dtype++) {
        if (strcmp(name, dtype_table[dtype].safetensors_name) == 0) {
            tensor_set_dtype(array, (ridge_dtype)dtype);
            return;
        }
    }
    array->dtype = DTYPE_OPAQUE;
    array->element_size = 1;
    snprintf(array->type_name, sizeof array->type_name, "%s", name);
}

/* `claimed` counts the bytes of all the tensors so far. */
static ridge_status parse_tensor(json_t *entry, mapped_file data, int64_t *claimed, tensor *array) {
    const char *type = NULL;
    json_t *shape = NULL;
    json_int_t begin = 0, end = 0;
    json_error_t error;
    errno = 0;
    if (json_unpack_ex(entry, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape,
                       "data_offsets", &begin, &end) != 0) {
        TRY(errno == ENOMEM ? out_of_memory() : RIDGE_OK);
        return fail(RIDGE_BAD_FILE, "its entry is damaged: %s", error.text);
    }
    if (!json_is_array(shape) || begin < 0 || end < begin) {
        return fail(RIDGE_BAD_FILE, "its shape or data_offsets is damaged");
    }
    if (end > data.size) {
        return fail(RIDGE_BAD_FILE,
                    "the file is truncated: the tensor ends at byte %lld of the data, which has %" PRId64,
                    end, data.size);
    }
    *claimed += end - begin;
    if (*claimed > data.size) {
        return fail(RIDGE_BAD_FILE, "it and the tensors before it overlap, which the format forbids");
    }
    set_type(array, type, json_array_size(shape));
    array->data = data.data + begin;
    array->rank = (int)min_i64((int64_t)json_array_size(shape), MAX_RANK);
    for (int axis = 0; axis < array->rank; axis++) {
        const json_t *extent = json_array_get(shape, (size_t)axis);
        array->shape[axis] = json_is_integer(extent) ? json_integer_value(extent) : -1;
    }
    int64_t bytes = 0;
    TRY(blame_file(tensor_lay_out(array, false, &bytes)));
    /* An unknown type has no known size, but whoever reads the shape must be able to rely on it. */
    if (array->dtype == DTYPE_OPAQUE && json_array_size(shape) <= MAX_RANK &&
        bytes / CHAR_BIT > end - begin) {
        return fail(RIDGE_BAD_FILE, "%s of shape %s cannot fit in the %lld bytes that data_offsets spans",
                    array->type_name, format_shape(array).text, end - begin);
    }
    if (array->dtype != DTYPE_OPAQUE && bytes != end - begin) {
        return fail(RIDGE_BAD_FILE, "%s of shape %s takes %" PRId64 " bytes, but data_offsets spans %lld",
                    array->type_name, format_shape(array).text, bytes, end - begin);
    }
    return RIDGE_OK;
}

/* Version order, so that table_2 comes before table_10. */
static int compare_names(const void *a, const void *b) {
    return strverscmp(((const named_tensor *)a)->name, ((const named_tensor *)b)->name);
}

static ridge_status parse_header(mapped_file file, arena *scope, json_t **header) {
    int64_t header_bytes = load_u32(file.data);
    if (header_bytes > HEADER_LIMIT) {
        return fail(RIDGE_BAD_FILE, "its header claims %" PRId64 " bytes; the limit is %d", header_bytes,
                    HEADER_LIMIT);
    }
    if (LENGTH_BYTES + header_bytes > file.size) {
        return fail(RIDGE_BAD_FILE, "it is truncated: it ends at byte %" PRId64 ", in a header of %" PRId64,
                    file.size, LENGTH_BYTES + header_bytes);
    }
    json_error_t error;
    ridge_status status =
        json_parse(file.data + LENGTH_BYTES, (size_t)header_bytes, JSON_REJECT_DUPLICATES, header, &error);
    if (status == RIDGE_BAD_FILE) {
        return fail(RIDGE_BAD_FILE, "its header is damaged at byte %d: %s", LENGTH_BYTES + error.position,
                    error.text);
    }
    TRY(status);
    return arena_defer(scope, release_json, *header);
}

ridge_status safetensors_peek(const char *path, arena *scope, const json_t **metadata) {
    mapped_file start;
    json_t *header = NULL;
    *metadata = NULL;
    TRY(file_read(path, LENGTH_BYTES + 1, scope, &start));
    if (safetensors_has_magic(start) && load_u32(start.data) <= HEADER_LIMIT) {
        TRY(file_read(path, LENGTH_BYTES + 1 + (int64_t)load_u32(start.data), scope, &start));
        ridge_status status = safetensors_has_magic(start) ? parse_header(start, scope, &header) : RIDGE_OK;
        TRY(status == RIDGE_BAD_FILE ? RIDGE_OK : status);
        *metadata = status == RIDGE_OK ? json_object_get(header, metadata_key) : NULL;
    }
    return RIDGE_OK;
}

ridge_status safetensors_parse(mapped_file file, arena *scope, tensor_set *set) {
    json_t *header = NULL;
    TRY(parse_header(file, scope, &header));
    const int64_t header_bytes = load_u32(file.data);
    *set = (tensor_set){.metadata = json_object_get(header, metadata_key)};
    set->tensors = arena_allocate(scope, (int64_t)json_object_size(header), sizeof *set->tensors);
    TRY(allocated(set->tensors));

    mapped_file data = {file.data + LENGTH_BYTES + header_bytes, file.size - LENGTH_BYTES - header_bytes};
    const char *name = NULL;
    json_t *entry = NULL;
    int64_t claimed = 0;
    json_object_foreach(header, name, entry) {
        if (strcmp(name, metadata_key) != 0) {
            named_tensor *next = &set->tensors[set->count++];
            next->name = name;
            TRY_IN(parse_tensor(entry, data, &claimed, &next->array), "tensor '%s'", name);
        }
    }
    qsort(set->tensors, (size_t)set->count, sizeof *set->tensors, compare_names);
    return RIDGE_OK;
}

const tensor *tensor_set_find(const tensor_set *set, const char *name) {
    named_tensor key = {.name = name};
    const named_tensor *found = bsearch(&key, set->tensors, (size_t)set->count, sizeof key, compare_names);
    return found ? &found->array : NULL;
}

static ridge_status describe_tensor(json_t *header, const named_tensor *named, int64_t *offset) {
    const tensor *array = &named->array;
    if (json_object_get(header, named->name)) {
        return fail(RIDGE_INVALID_ARGUMENT, "two tensors would be called '%s'", named->name);
    }
    TRY_IN(json_require_utf8(named->name, "names"), "cannot store '%s'", named->name);
    json_mark mark = json_begin();
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++) {
        json_push(shape, json_integer(array->shape[axis]));
    }
    json_int_t begin = *offset;
    *offset += tensor_count(array) * array->element_size;
    json_put(header, named->name,
             json_pack("{s:s, s:o, s:[II]}", "dtype", traits_of(array->dtype)->safetensors_name, "shape",
                       shape, "data_offsets", begin, (json_int_t)*offset));
    return json_check(mark);
}

static ridge_status write_header(output_file *file, const named_tensor *tensors, int64_t count,
                                 json_t *metadata, arena *scope) {
    json_t *header = arena_json(scope, json_pack("{s:O*}", metadata_key, metadata));
    TRY(allocated(header));
    int64_t offset = 0;
    for (int64_t i = 0; i < count; i++) {
        TRY(describe_tensor(header, &tensors[i], &offset));
    }
    /* Padded with spaces, as the format allows, so that the data starts on a cache line. */
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    int64_t total = round_up(LENGTH_BYTES + (int64_t)length, CACHE_LINE);
    char *bytes = arena_allocate(scope, total, 1);
    TRY(allocated(bytes));
    int64_t header_bytes = total - LENGTH_BYTES;
    memcpy(bytes, &header_bytes, LENGTH_BYTES);
    memset(bytes + LENGTH_BYTES, ' ', (size_t)header_bytes);
    if (length == 0 || json_dumpb(header, bytes + LENGTH_BYTES, length, JSON_COMPACT) != length) {
        return out_of_memory();
    }
    return output_write(file, bytes, total);
}

ridge_status safetensors_write_header(output_file *file, const named_tensor *tensors, int64_t count,
                                      json_t *metadata) {
    arena scope = {0};
    ridge_status status = write_header(file, tensors, count, metadata, &scope);
    arena_release(&scope);
    return status;
}
