/* Textures, their way to and from buffers, and drawing. */
#include "device/gles/gles.h"

#include "core/memory.h"
#include "core/status.h"

#include <assert.h>

/* The most that stays in the pool between calls. */
enum { POOL_BYTES = 256 << 20 };

static const struct {
    GLenum internal, channels, type;
} formats[] = {
    [TEXELS_R32F] = {GL_R32F, GL_RED, GL_FLOAT},
    [TEXELS_RGBA32F] = {GL_RGBA32F, GL_RGBA, GL_FLOAT},
    [TEXELS_R32UI] = {GL_R32UI, GL_RED_INTEGER, GL_UNSIGNED_INT},
    [TEXELS_RGBA32UI] = {GL_RGBA32UI, GL_RGBA_INTEGER, GL_UNSIGNED_INT},
};

static void discard(pooled_texture *entry) {
    gl.DeleteTextures(1, &entry->kept.name);
    *entry = (pooled_texture){0};
}

void gles_trim_pool(gles_device *self, int64_t bytes) {
    for (pooled_texture *entry = self->pool; entry < self->pool + POOLED_TEXTURES; entry++) {
        int64_t size = texel_bytes(entry->kept.format) * entry->kept.width * entry->kept.height;
        if (size > bytes) {
            discard(entry);
        } else {
            bytes -= size;
        }
    }
}

static ridge_status begin(device *self) {
    TRY(gles_enter());
    ((gles_device *)self)->job++;
    return RIDGE_OK;
}

static void end(device *self) {
    gles_trim_pool((gles_device *)self, POOL_BYTES);
    gles_leave();
}

static ridge_status make_storage(texture *wanted) {
    gl.GenTextures(1, &wanted->name);
    gl.BindTexture(GL_TEXTURE_2D, wanted->name);
    gl.TexStorage2D(GL_TEXTURE_2D, 1, formats[wanted->format].internal, wanted->width, wanted->height);
    /* These formats cannot be filtered, and with the default filters they would read as 0. */
    gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    gl.TexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    return gles_check("making a texture");
}

static ridge_status create(device *base, texel_format format, int64_t width, int64_t height, texture *made) {
    gles_device *self = (gles_device *)base;
    assert(min_i64(width, height) > 0 && max_i64(width, height) <= gl.max_texture_side);
    pooled_texture *oldest = self->pool;
    for (pooled_texture *entry = self->pool; entry < self->pool + POOLED_TEXTURES; entry++) {
        if (entry->last_job < self->job && entry->kept.format == format && entry->kept.width == width &&
            entry->kept.height == height) {
            entry->last_job = self->job;
            *made = entry->kept;
            return RIDGE_OK;
        }
        oldest = entry->last_job < oldest->last_job ? entry : oldest;
    }
    assert(oldest->last_job < self->job);
    discard(oldest);
    *oldest = (pooled_texture){{0, format, (int32_t)width, (int32_t)height}, self->job};
    ridge_status status = make_storage(&oldest->kept);
    if (status != RIDGE_OK) {
        discard(oldest);
    }
    *made = oldest->kept;
    return status;
}

static void recycle(device *base, texture spent) {
    gles_device *self = (gles_device *)base;
    for (pooled_texture *entry = self->pool; entry < self->pool + POOLED_TEXTURES; entry++) {
        entry->last_job -= entry->kept.name == spent.name;
    }
}

/* Binds the buffer that holds the rows, and gives their offset as GL wants it. */
static ridge_status bind_rows(GLenum target, texture like, int32_t rows, const void *address, int64_t stride,
                              void **offset) {
    gles_place place;
    TRY(gles_resolve(address, ((rows - 1) * stride + like.width) * texel_bytes(like.format), &place));
    gl.BindBuffer(target, place.buffer);
    gl.PixelStorei(target == GL_PIXEL_PACK_BUFFER ? GL_PACK_ROW_LENGTH : GL_UNPACK_ROW_LENGTH,
                   rows > 1 ? (GLint)stride : 0);
    *offset = (void *)place.offset;
    return RIDGE_OK;
}

static ridge_status load(device *self, texture to, const void *address, int64_t stride) {
    void *offset = NULL;
    TRY(bind_rows(GL_PIXEL_UNPACK_BUFFER, to, to.height, address, stride, &offset));
    gl.BindTexture(GL_TEXTURE_2D, to.name);
    gl.TexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, to.width, to.height, formats[to.format].channels,
                     formats[to.format].type, offset);
    return gles_check("copying into a texture");
}

static void attach_outputs(const texture outputs[MAX_DRAW_OUTPUTS]) {
    GLenum used[MAX_DRAW_OUTPUTS];
    for (GLenum i = 0; i < MAX_DRAW_OUTPUTS; i++) {
        gl.FramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0 + i, GL_TEXTURE_2D, outputs[i].name, 0);
        used[i] = outputs[i].name ? GL_COLOR_ATTACHMENT0 + i : GL_NONE;
    }
    gl.DrawBuffers(MAX_DRAW_OUTPUTS, used);
}

/* ES 3.0 promises only that the attached texture reads as four channels, and in one form of the driver's
 * choice. */
static bool reads_as_it_is(texel_format format) {
    GLint channels = 0, type = 0;
    if (format == TEXELS_RGBA32F || format == TEXELS_RGBA32UI) {
        return true;
    }
    gl.GetIntegerv(GL_IMPLEMENTATION_COLOR_READ_FORMAT, &channels);
    gl.GetIntegerv(GL_IMPLEMENTATION_COLOR_READ_TYPE, &type);
    return (GLenum)channels == formats[format].channels && (GLenum)type == formats[format].type;
}

/* Reads all four channels to the host, a band of rows at a time, and writes the first to the bound buffer. */
static ridge_status store_first_channel(texture from, row_span rows, GLintptr offset, int64_t stride) {
    enum { BAND_TEXELS = 1 << 18 };
    const texel_format wide = from.format == TEXELS_R32F ? TEXELS_RGBA32F : TEXELS_RGBA32UI;
    const int32_t band = (int32_t)min_i64(divide_up(BAND_TEXELS, from.width), rows.count);
    uint32_t *words = memory_allocate((int64_t)band * from.width * texel_bytes(wide));
    TRY(allocated(words));
    gl.BindBuffer(GL_PIXEL_PACK_BUFFER, 0);
    gl.PixelStorei(GL_PACK_ROW_LENGTH, 0);
    for (int32_t done = 0; done < rows.count; done += band) {
        const int32_t count = (int32_t)min_i64(band, rows.count - done);
        gl.ReadPixels(0, rows.first + done, from.width, count, formats[wide].channels, formats[wide].type,
                      words);
        for (int64_t i = 0; i < (int64_t)count * from.width; i++) {
            words[i] = words[4 * i];
        }
        for (int64_t row = 0; row < count; row++) {
            gl.BufferSubData(GL_COPY_WRITE_BUFFER, offset + (done + row) * stride * texel_bytes(from.format),
                             from.width * texel_bytes(from.format), words + row * from.width);
        }
    }
    memory_release(words);
    return RIDGE_OK;
}

static ridge_status store(device *self, texture from, row_span rows, void *address, int64_t stride) {
    void *offset = NULL;
    attach_outputs((texture[MAX_DRAW_OUTPUTS]){from});
    if (reads_as_it_is(from.format)) {
        TRY(bind_rows(GL_PIXEL_PACK_BUFFER, from, rows.count, address, stride, &offset));
        gl.ReadPixels(0, rows.first, from.width, rows.count, formats[from.format].channels,
                      formats[from.format].type, offset);
    } else {
        TRY(bind_rows(GL_COPY_WRITE_BUFFER, from, rows.count, address, stride, &offset));
        TRY(store_first_channel(from, rows, (GLintptr)offset, stride));
    }
    return gles_check("copying out of a texture");
}

static ridge_status draw(device *self, const shader_draw *call) {
    const gles_program *program = call->program;
    row_span rows = call->rows.count ? call->rows : all_rows(call->outputs[0]);
    gl.UseProgram(program->name);
    gl.Uniform2uiv(program->numbers, call->number_count, (const GLuint *)call->numbers);
    for (GLenum unit = 0; unit < MAX_DRAW_INPUTS; unit++) {
        gl.ActiveTexture(GL_TEXTURE0 + unit);
        gl.BindTexture(GL_TEXTURE_2D, call->inputs[unit].name);
    }
    attach_outputs(call->outputs);
    gl.Viewport(0, rows.first, call->outputs[0].width, rows.count);
    gl.DrawArrays(GL_TRIANGLES, 0, 3);
    return gles_check("running a shader");
}

const texture_backend gles_textures = {begin, end, create, recycle, load, store, draw};
