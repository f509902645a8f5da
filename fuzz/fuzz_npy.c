/* A .npy or PNG file. What is accepted must be readable whole, and must come back the same when written. */
#include "fuzzing.h"

#include "core/half.h"
#include "io/npy.h"
#include "io/png.h"

#include <unistd.h>

static void check_npy(mapped_file file, arena *scope) {
    tensor array, again;
    ridge_status status = npy_parse(file, &array);
    EXPECT(status == RIDGE_OK || status == RIDGE_BAD_FILE);
    if (status != RIDGE_OK) {
        return;
    }
    read_whole_array(&array, file);

    output_file *copy = NULL;
    int ends[2];
    EXPECT(pipe(ends) == 0);
    arena writing = {0};
    EXPECT_OK(output_open(arena_format(scope, "/proc/self/fd/%d", ends[1]), &writing, &copy));
    EXPECT_OK(npy_write_header(copy, &array));
    arena_release(&writing);
    enum { HEADER_ROOM = 512 };
    int64_t bytes = tensor_count(&array) * array.element_size;
    uint8_t *written = allocate_exactly(scope, HEADER_ROOM + bytes);
    int64_t header_bytes = read(ends[0], written, HEADER_ROOM);
    close(ends[0]);
    close(ends[1]);
    EXPECT_OK(npy_parse((mapped_file){written, header_bytes + bytes}, &again));
    EXPECT(strcmp(again.type_name, array.type_name) == 0 && again.big_endian == array.big_endian);
    EXPECT(strcmp(format_shape(&again).text, format_shape(&array).text) == 0);
}

static uint32_t checksum(const uint8_t *bytes, int64_t count) {
    uint32_t sum = UINT32_MAX;
    for (int64_t bit = 0; bit < 8 * count; bit++) {
        sum = sum >> 1 ^ ((sum ^ bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320;
    }
    return ~sum;
}

/* Otherwise libpng would refuse nearly every changed chunk before reading it. */
static mapped_file with_right_checksums(mapped_file file, arena *scope) {
    enum { FIRST_CHUNK = 8, FIELD = 4 };
    uint8_t *bytes = memcpy(allocate_exactly(scope, file.size), file.data, (size_t)file.size);
    for (int64_t at = FIRST_CHUNK; at + FIELD <= file.size;) {
        int64_t end = at + 2 * FIELD + __builtin_bswap32(load_u32(bytes + at));
        if (end + FIELD <= file.size) {
            memcpy(bytes + end,
                   &(uint32_t){__builtin_bswap32(checksum(bytes + at + FIELD, end - at - FIELD))}, FIELD);
        }
        at = end + FIELD;
    }
    return (mapped_file){bytes, file.size};
}

static void check_png(mapped_file file, arena *scope) {
    tensor image;
    ridge_status status = png_parse(with_right_checksums(file, scope), scope, &image);
    EXPECT(status == RIDGE_OK || status == RIDGE_BAD_FILE || status == RIDGE_OUT_OF_MEMORY);
    if (status != RIDGE_OK) {
        return;
    }
    const float *levels = (const float *)image.data;
    for (int64_t i = 0, count = tensor_count(&image); i < count; i++) {
        EXPECT(levels[i] >= 0 && levels[i] <= 1);
    }
    output_file *sink = NULL;
    EXPECT_OK(output_open("/dev/null", scope, &sink));
    EXPECT_OK(png_write(sink, &image, scope));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mapped_file file = {data, (int64_t)size};
    arena scope = {0};
    if (png_has_magic(file)) {
        check_png(file, &scope);
    } else if (size > 0 && npy_has_magic(file)) {
        check_npy(file, &scope);
    }
    arena_release(&scope);
    return 0;
}
