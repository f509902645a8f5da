/* Building a fragment shader into a program. */
#include "device/gles/gles.h"

#include "core/memory.h"
#include "core/status.h"

#include <stdio.h>
#include <string.h>

extern const char cover_glsl[];

/* The version, and a #define for each -DNAME=VALUE. NULL without memory. */
static const char *preamble_for(const char *defines, arena *scope) {
    const char *text = gl.has_precise ? "#version 320 es\n" : "#version 300 es\n#define precise\n";
    char name[64], value[64];
    for (int length = 0; text && sscanf(defines, " -D%63[^=]=%63s%n", name, value, &length) == 2;
         defines += length) {
        text = arena_format(scope, "%s#define %s %s\n", text, name, value);
    }
    return text;
}

static ridge_status attach(GLuint program, GLenum stage, const char *preamble, const char *source) {
    const char *parts[] = {preamble, "#line 1\n", source};
    char log[MESSAGE_SIZE / 2] = "";
    GLint compiled = GL_FALSE;
    GLuint shader = gl.CreateShader(stage);
    gl.ShaderSource(shader, COUNT_OF(parts), parts, NULL);
    gl.CompileShader(shader);
    gl.GetShaderiv(shader, GL_COMPILE_STATUS, &compiled);
    gl.GetShaderInfoLog(shader, sizeof log, NULL, log);
    gl.AttachShader(program, shader);
    gl.DeleteShader(shader); /* It lasts as long as the program. */
    return compiled ? RIDGE_OK : fail(RIDGE_DEVICE_ERROR, "the shader does not compile:\n%s", log);
}

static ridge_status link_program(gles_program *program, const char *preamble, const char *source) {
    TRY(allocated(preamble));
    TRY(attach(program->name, GL_VERTEX_SHADER, preamble, cover_glsl));
    TRY(attach(program->name, GL_FRAGMENT_SHADER, preamble, source));
    GLint linked = GL_FALSE;
    gl.LinkProgram(program->name);
    gl.GetProgramiv(program->name, GL_LINK_STATUS, &linked);
    if (!linked) {
        char log[MESSAGE_SIZE / 2] = "";
        gl.GetProgramInfoLog(program->name, sizeof log, NULL, log);
        return fail(RIDGE_DEVICE_ERROR, "the shader does not link:\n%s", log);
    }
    gl.UseProgram(program->name);
    for (int unit = 0; unit < MAX_DRAW_INPUTS; unit++) {
        char sampler[16];
        snprintf(sampler, sizeof sampler, "texture%d", unit);
        gl.Uniform1i(gl.GetUniformLocation(program->name, sampler), unit);
    }
    program->numbers = gl.GetUniformLocation(program->name, "numbers");
    return gles_check("building a shader");
}

static ridge_status build_into(gles_program *program, const char *source, const char *defines) {
    TRY(gles_enter());
    arena scope = {0};
    program->name = gl.CreateProgram();
    ridge_status status = link_program(program, preamble_for(defines, &scope), source);
    arena_release(&scope);
    gles_leave();
    return status;
}

ridge_status gles_build(device *self, const char *source, const char *defines, void **program) {
    gles_program *made = memory_allocate(sizeof *made);
    TRY(allocated(made));
    ridge_status status = build_into(made, source, defines);
    if (status != RIDGE_OK) {
        gles_release_program(self, made);
        return status;
    }
    *program = made;
    return RIDGE_OK;
}

void gles_release_program(device *self, void *program) {
    if (gles_enter() == RIDGE_OK) {
        gl.DeleteProgram(((gles_program *)program)->name);
        gles_leave();
    }
    memory_release(program);
}
