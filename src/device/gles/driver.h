/* OpenGL ES 3 without a window, through EGL. The process has one GL context, which threads take in turn. */
#pragma once

#include "core/base.h"

#include <GLES3/gl3.h>

#define GLES_FUNCTIONS(X)                                                                                    \
    X(GetError)                                                                                              \
    X(GetString)                                                                                             \
    X(GetIntegerv)                                                                                           \
    X(Flush)                                                                                                 \
    X(Finish)                                                                                                \
    X(PixelStorei)                                                                                           \
    X(Viewport)                                                                                              \
    X(Disable)                                                                                               \
    X(GenBuffers)                                                                                            \
    X(DeleteBuffers)                                                                                         \
    X(BindBuffer)                                                                                            \
    X(BufferData)                                                                                            \
    X(BufferSubData)                                                                                         \
    X(CopyBufferSubData)                                                                                     \
    X(MapBufferRange)                                                                                        \
    X(UnmapBuffer)                                                                                           \
    X(GenTextures)                                                                                           \
    X(DeleteTextures)                                                                                        \
    X(ActiveTexture)                                                                                         \
    X(BindTexture)                                                                                           \
    X(TexStorage2D)                                                                                          \
    X(TexSubImage2D)                                                                                         \
    X(TexParameteri)                                                                                         \
    X(GenFramebuffers)                                                                                       \
    X(BindFramebuffer)                                                                                       \
    X(FramebufferTexture2D)                                                                                  \
    X(DrawBuffers)                                                                                           \
    X(DrawArrays)                                                                                            \
    X(ReadPixels)                                                                                            \
    X(CreateShader)                                                                                          \
    X(DeleteShader)                                                                                          \
    X(ShaderSource)                                                                                          \
    X(CompileShader)                                                                                         \
    X(GetShaderiv)                                                                                           \
    X(GetShaderInfoLog)                                                                                      \
    X(CreateProgram)                                                                                         \
    X(DeleteProgram)                                                                                         \
    X(AttachShader)                                                                                          \
    X(LinkProgram)                                                                                           \
    X(GetProgramiv)                                                                                          \
    X(GetProgramInfoLog)                                                                                     \
    X(UseProgram)                                                                                            \
    X(GetUniformLocation)                                                                                    \
    X(Uniform1i)                                                                                             \
    X(Uniform2uiv)

#define DECLARE_GLES_FUNCTION(name) __typeof__(gl##name) *(name);
typedef struct {
    GLES_FUNCTIONS(DECLARE_GLES_FUNCTION)
    char renderer[128], version[128];
    GLint max_texture_side;
    bool has_precise, is_software;
} gles_driver;

/* Filled in by gles_load. */
extern gles_driver gl;

/* Loads the driver and makes the context, the first time. RIDGE_UNAVAILABLE says what is missing. */
ridge_status gles_load(void);

/* GL may be called only between these two, which nest. Leaving gives the thread back any context that the
 * program had on it. */
ridge_status gles_enter(void);
void gles_leave(void);

/* RIDGE_OK, or else a failure that says what was being done and what error GL has recorded. */
ridge_status gles_check(const char *doing);

/* Both: `return gles_check_and_leave("...");` */
ridge_status gles_check_and_leave(const char *doing);
