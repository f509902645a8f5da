/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
#include "io/npy.h"

#include "core/status.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[6] = "\x93NUMPY";

typedef struct {
    const uint8_t *file_start, *at, *end;
} cursor;

static ridge_status expected(const cursor *text, const char *what) {
    return fail(RIDGE_BAD_FILE, "its .npy header is damaged: expected %s at byte %td", what,
                text->at - text->file_start);
}

static bool accept(cursor *text, const char *token) {
    while (text->at < text->end && isspace(*text->at)) {
        text->at++;
    }
    size_t length = strlen(token);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, token, length) != 0) {
        return false;
    }
    text->at += length;
    return true;
}

static ridge_status parse_string(cursor *text, char *out, size_t size) {
    if (!accept(text, "'") && !accept(text, "\"")) {
        return expected(text, "a string");
    }
    const uint8_t *close = memchr(text->at, text->at[-1], (size_t)(text->end - text->at));
    if (!close || (size_t)(close - text->at) >= size) {
        return expected(text, "a short string");
    }
    snprintf(out, size, "%.*s", (int)(close - text->at), (const char *)text->at);
    text->at = close + 1;
    return RIDGE_OK;
}

static ridge_status parse_type(cursor *text, tensor *array) {
    if (accept(text, "[")) {
        return fail(RIDGE_BAD_FILE,
                    "it holds a structured array; save one field: np.save(path, array[name])");
    }
    char descr[sizeof array->type_name] = "";
    TRY(parse_string(text, descr, sizeof descr));
    array->big_endian = false; /* Of a key that is repeated, only the last value counts. */
    const char *code = descr + strspn(descr, "<>|=");
    if (code[0] == 'O') {
        return fail(RIDGE_BAD_FILE,
                    "it holds pickled Python objects, which Ridge never loads; convert it with "
                    "np.save(new_path, np.array(np.load(path, allow_pickle=True).tolist()))");
    }
    for (int dtype = RIDGE_BOOL; dtype < DTYPE_COUNT; dtype++) {
        if (dtype_table[dtype].npy_code && strcmp(code, dtype_table[dtype].npy_code) == 0) {
            tensor_set_dtype(array, (ridge_dtype)dtype);
            array->big_endian = descr[0] == '>' && array->element_size > 1;
            return RIDGE_OK;
        }
    }
    long size = isalpha((unsigned char)code[0]) ? strtol(code + 1, NULL, 10) : 0;
    if (size <= 0 || size > INT32_MAX || strpbrk(code, "'\\")) {
        return fail(RIDGE_BAD_FILE, "its element type '%s' is not one of numpy's", descr);
    }
    array->dtype = DTYPE_OPAQUE;
    array->element_size = code[0] == 'U' ? size * 4 : size; /* Unicode sizes count characters. */
    memcpy(array->type_name, descr, sizeof descr);
    return RIDGE_OK;
}

static ridge_status parse_shape(cursor *text, tensor *array) {
    if (!accept(text, "(")) {
        return expected(text, "'('");
    }
    for (array->rank = 0; !accept(text, ")"); array->rank++) {
        if (text->at == text->end || !isdigit(*text->at)) {
            return expected(text, "a size");
        }
        if (array->rank == MAX_RANK) {
            return fail(RIDGE_BAD_FILE, "it has more than %d dimensions, which is the limit", MAX_RANK);
        }
        int64_t size = 0;
        for (; text->at < text->end && isdigit(*text->at); text->at++) {
            if (!checked_multiply(size, 10, &size) || !checked_add(size, *text->at - '0', &size)) {
                return expected(text, "a size below 2^63");
            }
        }
        array->shape[array->rank] = size;
        accept(text, "L"); /* Python 2 wrote (3L, 4L). */
        accept(text, ",");
    }
    return RIDGE_OK;
}

static ridge_status parse_header(cursor *text, tensor *array, bool *column_major) {
    enum { TYPE = 1, ORDER = 2, SHAPE = 4 };
    unsigned seen = 0;
    if (!accept(text, "{")) {
        return expected(text, "'{'");
    }
    while (!accept(text, "}")) {
        char key[32];
        TRY(parse_string(text, key, sizeof key));
        if (!accept(text, ":")) {
            return expected(text, "':'");
        }
        if (strcmp(key, "descr") == 0) {
            TRY(parse_type(text, array));
            seen |= TYPE;
        } else if (strcmp(key, "shape") == 0) {
            TRY(parse_shape(text, array));
            seen |= SHAPE;
        } else if (strcmp(key, "fortran_order") == 0) {
            *column_major = accept(text, "True");
            if (!*column_major && !accept(text, "False")) {
                return expected(text, "True or False");
            }
            seen |= ORDER;
        } else {
            break;
        }
        accept(text, ",");
    }
    return seen == (TYPE | ORDER | SHAPE) ? RIDGE_OK : expected(text, "descr, fortran_order and shape");
}

bool npy_has_magic(mapped_file file) {
    return memcmp(file.data, magic, (size_t)min_i64(file.size, sizeof magic)) == 0;
}

ridge_status npy_parse(mapped_file file, tensor *array) {
    enum { VERSION_AT = 6, LENGTH_AT = 8, LONGEST_PREAMBLE = 12 };
    if (file.size < LONGEST_PREAMBLE) {
        return fail(RIDGE_BAD_FILE, "it is truncated: it ends at byte %" PRId64 ", in its header", file.size);
    }
    int version = file.data[VERSION_AT];
    if (version < 1 || version > 3) {
        return fail(RIDGE_BAD_FILE, "it has .npy format version %d, and Ridge reads 1 to 3", version);
    }
    int64_t header_bytes = 0;
    int64_t length_bytes = version == 1 ? 2 : 4;
    memcpy(&header_bytes, file.data + LENGTH_AT, (size_t)length_bytes);
    int64_t data_at = LENGTH_AT + length_bytes + header_bytes;
    if (data_at > file.size) {
        return fail(RIDGE_BAD_FILE, "it is truncated: it ends at byte %" PRId64 ", in a header of %" PRId64,
                    file.size, data_at);
    }
    *array = (tensor){.data = file.data + data_at};
    cursor text = {file.data, file.data + LENGTH_AT + length_bytes, array->data};
    bool column_major = false;
    int64_t bytes = 0;
    TRY(parse_header(&text, array, &column_major));
    TRY(blame_file(tensor_lay_out(array, column_major, &bytes)));
    if (bytes > file.size - data_at) {
        return fail(RIDGE_BAD_FILE,
                    "it is truncated: %s of shape %s takes %" PRId64 " bytes, and %" PRId64
                    " follow the header",
                    array->type_name, format_shape(array).text, bytes, file.size - data_at);
    }
    return RIDGE_OK;
}

ridge_status npy_write_header(output_file *file, const tensor *array) {
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    char descr[sizeof array->type_name];
    memcpy(descr, array->type_name, sizeof descr);
    if (array->dtype != DTYPE_OPAQUE) {
        const char *order = array->element_size == 1 ? "|" : array->big_endian ? ">" : "<";
        snprintf(descr, sizeof descr, "%s%s", order, traits_of(array->dtype)->npy_code);
    }
    char header[6 * ALIGNMENT];
    int length = PREAMBLE + snprintf(header + PREAMBLE, sizeof header - PREAMBLE,
                                     "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr,
                                     format_shape(array).text);
    int64_t total = round_up(length + 1, ALIGNMENT);
    const uint16_t version_and_length[2] = {1, (uint16_t)(total - PREAMBLE)};
    memcpy(header, magic, sizeof magic);
    memcpy(header + sizeof magic, version_and_length, sizeof version_and_length);
    memset(header + length, ' ', (size_t)(total - length));
    header[total - 1] = '\n';
    return output_write(file, header, total);
}
