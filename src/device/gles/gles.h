/* What the parts of the OpenGL ES backend share. */
#pragma once

#include "device/gles/driver.h"
#include "device/textures.h"

enum { POOLED_TEXTURES = 16 };

/* Making a texture takes longer than filling it, so those of one call are kept for the next. */
typedef struct {
    texture kept;
    int64_t last_job; /* It is in use if this is the current one. */
} pooled_texture;

typedef struct {
    device base;
    pooled_texture pool[POOLED_TEXTURES];
    int64_t job; /* Counts the calls of `begin`. */
} gles_device;

extern const texture_backend gles_textures;
/* Keeps no more than `bytes` of textures. */
void gles_trim_pool(gles_device *self, int64_t bytes);

/* A place in one of GL's buffers. */
typedef struct {
    GLuint buffer;
    GLintptr offset;
} gles_place;

ridge_status gles_resolve(const void *address, int64_t bytes, gles_place *place);

typedef struct {
    GLuint name;
    GLint numbers; /* The uniform's location. */
} gles_program;

ridge_status gles_build(device *self, const char *source, const char *defines, void **program);
void gles_release_program(device *self, void *program);
