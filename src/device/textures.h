/* What a device with fragment shaders has in place of launches. A shader cannot reach memory: it reads
 * textures, which are filled from device addresses, and draws into others, which are copied back to them.
 *
 * A program is a fragment shader in GLSL ES 3.00 without its #version line, built by the backend's `build`.
 * `precise` may be used, and is honoured from ES 3.2 on. It sees its inputs as the samplers `texture0`,
 * `texture1` and so on, and its numbers as `uniform uvec2 numbers[]`. */
#pragma once

#include "device/device.h"

typedef enum { TEXELS_R32F, TEXELS_RGBA32F, TEXELS_R32UI, TEXELS_RGBA32UI } texel_format;

enum {
    PORTABLE_TEXTURE_SIDE = 2048, /* What every driver has. */
    MAX_DRAW_INPUTS = 3,
    MAX_DRAW_OUTPUTS = 2
};

/* All zero is no texture. */
typedef struct {
    uint32_t name;
    texel_format format;
    int32_t width, height;
} texture;

typedef struct {
    int32_t first, count;
} row_span;

static inline row_span all_rows(texture whole) {
    return (row_span){0, whole.height};
}

static inline int64_t texel_bytes(texel_format format) {
    return format == TEXELS_R32F || format == TEXELS_R32UI ? 4 : 16;
}

typedef struct {
    void *program;
    texture inputs[MAX_DRAW_INPUTS];
    texture outputs[MAX_DRAW_OUTPUTS]; /* Of one size. */
    const uint32_t (*numbers)[2];
    int number_count;
    row_span rows; /* With a count of 0, all of them. */
} shader_draw;

typedef struct texture_backend {
    /* The rest may be called only between these two, and a texture lasts until `end`. Other threads wait. */
    ridge_status (*begin)(device *self);
    void (*end)(device *self);

    /* Its contents are undefined. */
    ridge_status (*create)(device *self, texel_format format, int64_t width, int64_t height, texture *made);
    /* Gives one up before `end`. Only a few can be held at once. */
    void (*recycle)(device *self, texture spent);
    /* These are queued. At `address`, rows are `stride` texels apart. */
    ridge_status (*load)(device *self, texture to, const void *address, int64_t stride);
    ridge_status (*store)(device *self, texture from, row_span rows, void *address, int64_t stride);
    ridge_status (*draw)(device *self, const shader_draw *draw);
} texture_backend;
