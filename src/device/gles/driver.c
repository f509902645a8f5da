/* Loading EGL and OpenGL ES, choosing a renderer, and making its context current for each call. */
#include "device/gles/driver.h"

#include "core/once.h"
#include "core/status.h"
#include "core/symbols.h"

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

gles_driver gl;

#define EGL_FUNCTIONS(X)                                                                                     \
    X(GetProcAddress)                                                                                        \
    X(GetError)                                                                                              \
    X(GetPlatformDisplay)                                                                                    \
    X(Initialize)                                                                                            \
    X(BindAPI)                                                                                               \
    X(QueryAPI)                                                                                              \
    X(CreateContext)                                                                                         \
    X(DestroyContext)                                                                                        \
    X(MakeCurrent)                                                                                           \
    X(GetCurrentDisplay)                                                                                     \
    X(GetCurrentSurface)                                                                                     \
    X(GetCurrentContext)

#define DECLARE_EGL_FUNCTION(name) __typeof__(egl##name) *(name);
static struct { EGL_FUNCTIONS(DECLARE_EGL_FUNCTION) } egl;

enum { MAX_EGL_DEVICES = 32 };

typedef struct {
    EGLDisplay display;
    EGLContext context;
    EGLSurface draw, read;
} binding;

static binding own;
static pid_t owner_process;

/* The lock guards the other two, and all of GL's state. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;
static binding displaced;

static bool bind_context(binding wanted) {
    return egl.MakeCurrent(wanted.display, wanted.draw, wanted.read, wanted.context);
}

ridge_status gles_enter(void) {
    if (getpid() != owner_process) {
        return fail(RIDGE_UNAVAILABLE, "OpenGL ES was started before this process was forked, and its driver "
                                       "does not survive that");
    }
    pthread_mutex_lock(&lock);
    if (depth == 0) {
        displaced = (binding){egl.GetCurrentDisplay(), egl.GetCurrentContext(),
                              egl.GetCurrentSurface(EGL_DRAW), egl.GetCurrentSurface(EGL_READ)};
        if (!bind_context(own)) {
            pthread_mutex_unlock(&lock);
            return fail(RIDGE_DEVICE_ERROR, "cannot use OpenGL ES on this thread: EGL error %#x",
                        egl.GetError());
        }
    }
    depth++;
    return RIDGE_OK;
}

void gles_leave(void) {
    if (--depth == 0) {
        bind_context(displaced.context ? displaced : (binding){own.display});
    }
    pthread_mutex_unlock(&lock);
}

ridge_status gles_check(const char *doing) {
    GLenum error = gl.GetError();
    if (error == GL_OUT_OF_MEMORY) {
        return fail(RIDGE_OUT_OF_MEMORY, "%s: out of memory", doing);
    }
    return error == GL_NO_ERROR ? RIDGE_OK : fail(RIDGE_DEVICE_ERROR, "%s: OpenGL error %#x", doing, error);
}

ridge_status gles_check_and_leave(const char *doing) {
    ridge_status status = gles_check(doing);
    gles_leave();
    return status;
}

/* Whether the current context will do. */
static bool set_up_context(void) {
    if (!strstr((const char *)gl.GetString(GL_EXTENSIONS), "GL_EXT_color_buffer_float")) {
        return false;
    }
    GLint major = 0, minor = 0;
    GLuint framebuffer = 0;
    gl.GetIntegerv(GL_MAJOR_VERSION, &major);
    gl.GetIntegerv(GL_MINOR_VERSION, &minor);
    gl.GetIntegerv(GL_MAX_TEXTURE_SIZE, &gl.max_texture_side);
    snprintf(gl.renderer, sizeof gl.renderer, "%s", gl.GetString(GL_RENDERER));
    snprintf(gl.version, sizeof gl.version, "%s", gl.GetString(GL_VERSION));
    gl.has_precise = major > 3 || minor >= 2;
    gl.is_software = strstr(gl.renderer, "llvmpipe") || strstr(gl.renderer, "softpipe");
    gl.Disable(GL_DITHER);
    gl.GenFramebuffers(1, &framebuffer);
    gl.BindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    return gl.GetError() == GL_NO_ERROR;
}

static bool try_display(EGLenum platform, void *native) {
    static const EGLint version_3[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    own.display = egl.GetPlatformDisplay(platform, native, NULL);
    if (!egl.Initialize(own.display, NULL, NULL)) {
        return false;
    }
    EGLenum callers_api = egl.QueryAPI();
    egl.BindAPI(EGL_OPENGL_ES_API);
    own.context = egl.CreateContext(own.display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version_3);
    egl.BindAPI(callers_api);
    if (!own.context) {
        return false;
    }
    bool will_do = gles_enter() == RIDGE_OK;
    if (will_do) {
        will_do = set_up_context();
        gles_leave();
    }
    if (!will_do) {
        egl.DestroyContext(own.display, own.context);
    }
    return will_do;
}

static bool try_gpus(void) {
    PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)egl.GetProcAddress("eglQueryDevicesEXT");
    PFNEGLQUERYDEVICESTRINGEXTPROC ask =
        (PFNEGLQUERYDEVICESTRINGEXTPROC)egl.GetProcAddress("eglQueryDeviceStringEXT");
    EGLDeviceEXT devices[MAX_EGL_DEVICES];
    EGLint count = 0;
    if (!list || !ask || !list(MAX_EGL_DEVICES, devices, &count)) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        const char *extensions = ask(devices[i], EGL_EXTENSIONS);
        if (extensions && !strstr(extensions, "EGL_MESA_device_software") &&
            try_display(EGL_PLATFORM_DEVICE_EXT, devices[i])) {
            return true;
        }
    }
    return false;
}

#define WANT_EGL_FUNCTION(name) {"egl" #name, &egl.name},
#define WANT_GLES_FUNCTION(name) {"gl" #name, &gl.name},

static void *ask_egl(void *unused, const char *name) {
    return (void *)egl.GetProcAddress(name);
}

static ridge_status start_driver(void) {
    static const char cure[] =
        "install your GPU's driver, or libegl1, libegl-mesa0 and libgl1-mesa-dri to use the CPU";
    const wanted_symbol of_egl[] = {EGL_FUNCTIONS(WANT_EGL_FUNCTION){NULL}};
    const wanted_symbol of_gles[] = {GLES_FUNCTIONS(WANT_GLES_FUNCTION){NULL}};
    TRY(symbols_load("libEGL.so.1", of_egl, cure));
    const char *missing = symbols_find(ask_egl, NULL, of_gles);
    if (missing) {
        return fail(RIDGE_UNAVAILABLE, "EGL does not give %s; %s", missing, cure);
    }
    owner_process = getpid();
    return try_gpus() || try_display(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY)
               ? RIDGE_OK
               : fail(RIDGE_UNAVAILABLE,
                      "EGL has no device for OpenGL ES 3 that draws into float textures; %s", cure);
}

ridge_status gles_load(void) {
    static once_state state = ONCE_STATE_INIT;
    return set_up_once(&state, start_driver);
}
