#include "io/png.h"

#include "core/limits.h"
#include "core/status.h"
#include "core/text.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <string.h>

enum { CHANNELS = 4, SIGNATURE_BYTES = 8 };

bool png_has_magic(mapped_file file) {
    return file.size >= SIGNATURE_BYTES && png_sig_cmp(file.data, 0, SIGNATURE_BYTES) == 0;
}

static void on_error(png_structp png, png_const_charp message) {
    *(ridge_status *)png_get_error_ptr(png) =
        errno == ENOMEM ? out_of_memory() : fail(RIDGE_BAD_FILE, "this PNG is damaged: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
}

static void read_bytes(png_structp png, png_bytep out, size_t size) {
    mapped_file *rest = png_get_io_ptr(png);
    if ((int64_t)size > rest->size) {
        png_error(png, "it is cut short");
    }
    memcpy(out, rest->data, size);
    *rest = (mapped_file){rest->data + size, rest->size - (int64_t)size};
}

/* Has libpng make every kind of image 16-bit RGBA. */
static ridge_status decode(png_structp png, png_infop info, arena *scope, tensor *image) {
    png_read_info(png, info);
    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    png_set_swap(png);
    png_set_interlace_handling(png);
    int64_t height = png_get_image_height(png, info);
    int64_t row_samples = (int64_t)png_get_image_width(png, info) * CHANNELS;
    int64_t bytes = 0;
    *image = (tensor){.rank = 3, .shape = {height, row_samples / CHANNELS, CHANNELS}};
    tensor_set_dtype(image, RIDGE_FLOAT32);
    TRY(tensor_lay_out(image, false, &bytes));
    if (bytes + bytes / 2 > available_memory()) {
        return fail(RIDGE_OUT_OF_MEMORY, "an image of %" PRId64 " x %" PRId64 " needs %s of memory",
                    image->shape[1], height, format_bytes(1.5 * (double)bytes).text);
    }
    uint16_t *samples = arena_allocate(scope, height * row_samples, sizeof *samples);
    float *pixels = arena_allocate(scope, height * row_samples, sizeof *pixels);
    png_bytep *rows = (png_bytep *)arena_allocate(scope, height, sizeof *rows);
    TRY(allocated(samples && pixels ? (void *)rows : NULL));
    for (int64_t row = 0; row < height; row++) {
        rows[row] = (png_bytep)(samples + (height - 1 - row) * row_samples);
    }
    png_read_image(png, rows);
    for (int64_t i = 0; i < height * row_samples; i++) {
        pixels[i] = (float)samples[i] / UINT16_MAX;
    }
    image->data = (const uint8_t *)pixels;
    return RIDGE_OK;
}

static ridge_status decode_guarded(png_structp png, png_infop info, arena *scope, tensor *image) {
    if (setjmp(png_jmpbuf(png))) {
        return *(const ridge_status *)png_get_error_ptr(png);
    }
    errno = 0;
    return decode(png, info, scope, image);
}

ridge_status png_parse(mapped_file file, arena *scope, tensor *image) {
    ridge_status failure = RIDGE_OK;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &failure, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, read_bytes);
    ridge_status status = info ? decode_guarded(png, info, scope, image) : out_of_memory();
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

ridge_status png_check_shape(const tensor *image) {
    bool has_channels = image->rank == 2 || (image->rank == 3 && image->shape[2] <= CHANNELS);
    if (!has_channels || tensor_count(image) == 0 || image->shape[0] > PNG_USER_HEIGHT_MAX ||
        image->shape[1] > PNG_USER_WIDTH_MAX) {
        return fail(
            RIDGE_INVALID_ARGUMENT,
            "the shape %s is no image; that is (height, width) or (height, width, 1 to 4 channels), with "
            "sides from 1 to %d",
            format_shape(image).text, PNG_USER_WIDTH_MAX);
    }
    return RIDGE_OK;
}

ridge_status png_write(output_file *file, const tensor *image, arena *scope) {
    static const png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
    TRY(png_check_shape(image));
    int64_t count = tensor_count(image);
    png_image description = {.version = PNG_IMAGE_VERSION,
                             .width = (png_uint_32)image->shape[1],
                             .height = (png_uint_32)image->shape[0],
                             .format = formats[image->rank == 3 ? image->shape[2] - 1 : 0]};
    png_alloc_size_t size = (png_alloc_size_t)(2 * (count + image->shape[0]) + 4096);
    uint8_t *samples = arena_allocate(scope, count, 1);
    uint8_t *encoded = arena_allocate(scope, (int64_t)size, 1);
    TRY(allocated(samples ? encoded : NULL));
    for (int64_t i = 0; i < count; i++) {
        double level = dtype_load(image->dtype, image->data + i * image->element_size);
        samples[i] = (uint8_t)lround(UINT8_MAX * fmin(fmax(level, 0), 1));
    }
    png_int_32 bottom_up = -(png_int_32)(count / image->shape[0]);
    errno = 0;
    if (!png_image_write_to_memory(&description, encoded, &size, false, samples, bottom_up, NULL)) {
        return fail(errno == ENOMEM ? RIDGE_OUT_OF_MEMORY : RIDGE_IO_ERROR, "cannot encode the image: %s",
                    description.message);
    }
    return output_write(file, encoded, (int64_t)size);
}
